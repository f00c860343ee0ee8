"""DescribeShareGroupOffsets: the start offset and the lag of share groups in their partitions."""

from odradek.broker.apis.helpers.error_messages import always_with_a_message
from odradek.broker.apis.helpers.features import require_feature
from odradek.broker.apis.helpers.group_by_group import answer_each
from odradek.broker.coordination.group_coordinator import require_group_id
from odradek.broker.coordination.share_positions import Position
from odradek.broker.network.yield_budget import YieldBudget
from odradek.broker.requests.context import RequestContext
from odradek.broker.requests.routes import handles
from odradek.broker.security.access import Operation, Resource
from odradek.coordinator.controller.features import SHARE_VERSION
from odradek.coordinator.groups.modern import by_topic
from odradek.coordinator.groups.share.state_partitions import initialized_partitions
from odradek.wire.errors import ErrorCode, Refusal
from odradek.wire.messages.describe_share_group_offsets import (
    DescribeShareGroupOffsetsRequest,
    DescribeShareGroupOffsetsRequestGroup,
    DescribeShareGroupOffsetsResponse,
    DescribeShareGroupOffsetsResponseGroup,
    DescribeShareGroupOffsetsResponsePartition,
    DescribeShareGroupOffsetsResponseTopic,
)
from odradek.wire.uuids import ZERO_UUID

_BYTES_PER_PARTITION = 28


@handles(DescribeShareGroupOffsetsRequest)
async def describe_share_group_offsets(
    request: DescribeShareGroupOffsetsRequest, context: RequestContext
) -> DescribeShareGroupOffsetsResponse:
    groups = await answer_each(context, request.groups, lambda group: _describe(group, context), _bytes_in)
    return DescribeShareGroupOffsetsResponse(groups=groups)


async def _describe(
    group: DescribeShareGroupOffsetsRequestGroup, context: RequestContext
) -> DescribeShareGroupOffsetsResponseGroup:
    try:
        require_feature(context, SHARE_VERSION)
        context.require(Operation.DESCRIBE, Resource.group(group.group_id))
        if group.topics is None:
            asked = await _all_partitions(group.group_id, context)
        else:
            asked = {}
            async for topic in YieldBudget().over(group.topics):
                asked.setdefault(topic.topic_name, []).extend(topic.partitions)
        topics = await _describe_topics(group.group_id, asked, context)
    except Refusal as refusal:
        return DescribeShareGroupOffsetsResponseGroup(
            group_id=group.group_id, error_code=refusal.code, error_message=refusal.message
        )
    return DescribeShareGroupOffsetsResponseGroup(group_id=group.group_id, topics=topics)


async def _all_partitions(group_id: str, context: RequestContext) -> dict[str, list[int]]:
    with always_with_a_message():
        partitions = await context.services.groups.runtime.read(
            group_id, lambda shard: initialized_partitions(shard, group_id)
        )
    topics = context.broker.metadata.image.topics_by_id
    return {
        topics[id_].name: indexes
        for id_, indexes in by_topic(partitions).items()
        if id_ in topics and context.allows(Operation.DESCRIBE, Resource.topic(topics[id_].name))
    }


async def _describe_topics(
    group_id: str, asked: dict[str, list[int]], context: RequestContext
) -> list[DescribeShareGroupOffsetsResponseTopic]:
    """Describe the partitions. A topic that does not exist is no error: there is just no position in it."""
    known, budget = context.broker.metadata.image.topics, YieldBudget()
    denied = {name async for name in budget.over(asked) if not context.allows(Operation.DESCRIBE, Resource.topic(name))}
    ids = {name: known[name].id for name in asked if name in known and name not in denied}
    if ids:
        require_group_id(group_id)
    partitions = [(id_, index) for name, id_ in ids.items() for index in asked[name]]
    positions = await context.services.share_state.positions.read(group_id, partitions)
    topics = []
    async for name in budget.over(asked):
        topic = DescribeShareGroupOffsetsResponseTopic(topic_name=name, topic_id=ids.get(name, ZERO_UUID))
        otherwise = (
            Refusal(ErrorCode.TOPIC_AUTHORIZATION_FAILED, "Topic authorization failed.")
            if name in denied
            else Position()
        )
        async for index in budget.over(asked[name]):
            topic.partitions.append(_answer(index, positions.get((topic.topic_id, index), otherwise)))
        topics.append(topic)
    return topics


def _answer(index: int, position: Position | Refusal) -> DescribeShareGroupOffsetsResponsePartition:
    if isinstance(position, Refusal):
        message = position.message or position.code.name
        return DescribeShareGroupOffsetsResponsePartition(
            partition_index=index, start_offset=-1, error_code=position.code, error_message=message
        )
    return DescribeShareGroupOffsetsResponsePartition(partition_index=index, **position._asdict())


def _bytes_in(group: DescribeShareGroupOffsetsResponseGroup) -> int:
    return sum(len(topic.topic_name) + _BYTES_PER_PARTITION * len(topic.partitions) for topic in group.topics)
