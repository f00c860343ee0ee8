"""OffsetDelete: forget a group's offsets in topics that it no longer reads."""

from odradek.broker.apis.helpers.offset_requests import Vetted
from odradek.broker.coordination.group_coordinator import require_group_id
from odradek.broker.network.yield_budget import YieldBudget
from odradek.broker.requests.context import RequestContext
from odradek.broker.requests.routes import handles
from odradek.broker.security.access import Operation, Resource
from odradek.coordinator.offsets.delete import delete_offsets
from odradek.wire.messages.offset_delete import (
    OffsetDeleteRequest,
    OffsetDeleteResponse,
    OffsetDeleteResponsePartition,
    OffsetDeleteResponseTopic,
)


@handles(OffsetDeleteRequest)
async def offset_delete(request: OffsetDeleteRequest, context: RequestContext) -> OffsetDeleteResponse:
    group_id = request.group_id
    context.require(Operation.DELETE, Resource.group(group_id))
    require_group_id(group_id)
    budget = YieldBudget()
    asked = await Vetted.of(context, [(topic.name, topic.partitions) for topic in request.topics])
    doomed = [(topic.name, partition.partition_index) for topic, partition in asked.admitted]
    errors = await context.services.groups.write(group_id, lambda builder: delete_offsets(builder, group_id, doomed))
    return OffsetDeleteResponse(
        topics=[
            OffsetDeleteResponseTopic(
                name=answer.name,
                partitions=[
                    OffsetDeleteResponsePartition(partition_index=index, error_code=error)
                    async for index, error in budget.over(answer.errors)
                ],
            )
            async for answer in budget.over(asked.answers(errors))
        ]
    )
