"""OffsetDelete: forget a group's offsets in topics that it no longer reads."""

from odradek.broker.call import Call
from odradek.broker.coordination.groups import require_group_id
from odradek.broker.coordination.offset_requests import Vetted
from odradek.broker.dispatch import handles
from odradek.broker.pacing import Pace
from odradek.broker.security.access import Operation, Resource
from odradek.coordinator.offsets.delete import delete_offsets
from odradek.wire.messages.offset_delete import (
    OffsetDeleteRequest,
    OffsetDeleteResponse,
    OffsetDeleteResponsePartition,
    OffsetDeleteResponseTopic,
)


@handles(OffsetDeleteRequest)
async def offset_delete(request: OffsetDeleteRequest, call: Call) -> OffsetDeleteResponse:
    group_id = request.group_id
    call.require(Operation.DELETE, Resource.group(group_id))
    require_group_id(group_id)
    pace = Pace()
    asked = await Vetted.of(call, [(topic.name, topic.partitions) for topic in request.topics])
    doomed = [(topic.name, partition.partition_index) for topic, partition in asked.admitted]
    errors = await call.node.groups.write(group_id, lambda plan: delete_offsets(plan, group_id, doomed))
    return OffsetDeleteResponse(
        topics=[
            OffsetDeleteResponseTopic(
                name=answer.name,
                partitions=[
                    OffsetDeleteResponsePartition(partition_index=index, error_code=error)
                    async for index, error in pace.over(answer.errors)
                ],
            )
            async for answer in pace.over(asked.answers(errors))
        ]
    )
