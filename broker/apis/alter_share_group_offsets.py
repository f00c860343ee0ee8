"""AlterShareGroupOffsets: start an empty share group afresh at given offsets. A missing group is created."""

from odradek.broker.apis.helpers.error_messages import always_with_a_message
from odradek.broker.apis.helpers.features import require_feature
from odradek.broker.network.yield_budget import YieldBudget
from odradek.broker.requests.context import RequestContext
from odradek.broker.requests.routes import handles
from odradek.broker.security.access import Operation, Resource
from odradek.coordinator.controller.features import SHARE_VERSION
from odradek.coordinator.groups.modern import Partition
from odradek.wire.errors import ErrorCode, Refusal
from odradek.wire.messages.alter_share_group_offsets import (
    AlterShareGroupOffsetsRequest,
    AlterShareGroupOffsetsResponse,
    AlterShareGroupOffsetsResponsePartition,
    AlterShareGroupOffsetsResponseTopic,
)
from odradek.wire.uuids import ZERO_UUID


@handles(AlterShareGroupOffsetsRequest)
async def alter_share_group_offsets(
    request: AlterShareGroupOffsetsRequest, context: RequestContext
) -> AlterShareGroupOffsetsResponse:
    require_feature(context, SHARE_VERSION)
    context.require(Operation.READ, Resource.group(request.group_id), explain=True)
    if not request.group_id:
        raise Refusal(ErrorCode.INVALID_GROUP_ID, "The group id is invalid.")
    topics: dict[str, AlterShareGroupOffsetsResponseTopic] = {}
    start_offsets: dict[Partition, int] = {}
    budget = YieldBudget()
    async for asked in budget.over(request.topics):
        name, image = asked.topic_name, context.broker.metadata.image
        is_allowed = context.allows(Operation.READ, Resource.topic(name))
        topic_id = image.topics[name].id if name in image.topics else ZERO_UUID
        if not asked.partitions and (topic_id == ZERO_UUID or not is_allowed):
            continue
        topic = topics.setdefault(name, AlterShareGroupOffsetsResponseTopic(topic_name=name, topic_id=topic_id))
        async for each in budget.over(asked.partitions):
            topic.partitions.append(
                answer := AlterShareGroupOffsetsResponsePartition(partition_index=each.partition_index)
            )
            if not is_allowed:
                _fail(answer, Refusal(ErrorCode.TOPIC_AUTHORIZATION_FAILED, "Topic authorization failed."))
            elif topic.topic_id == ZERO_UUID or image.partition(name, each.partition_index) is None:
                _fail(answer, Refusal(ErrorCode.UNKNOWN_TOPIC_OR_PARTITION))
            else:
                start_offsets[topic.topic_id, each.partition_index] = each.start_offset
    with always_with_a_message():
        failures = await context.services.groups.share.alter_offsets(request.group_id, start_offsets)
    for topic in topics.values():
        for answer in topic.partitions:
            if failure := failures.get((topic.topic_id, answer.partition_index)):
                _fail(answer, failure)
    return AlterShareGroupOffsetsResponse(responses=list(topics.values()))


def _fail(answer: AlterShareGroupOffsetsResponsePartition, refusal: Refusal) -> None:
    answer.error_code, answer.error_message = refusal.code, refusal.message or refusal.code.name
