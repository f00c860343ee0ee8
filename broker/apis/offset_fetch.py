"""OffsetFetch: the committed offsets of one group, or from version 8 of several. From version 10 topics go by id."""

from msgspec.structs import replace

from odradek.broker.apis.helpers.group_by_group import answer_each
from odradek.broker.apis.helpers.offset_requests import find_topic
from odradek.broker.network.yield_budget import YieldBudget
from odradek.broker.requests.context import RequestContext
from odradek.broker.requests.routes import handles
from odradek.broker.security.access import Operation, Resource
from odradek.coordinator.offsets.fetch import fetch, no_offset
from odradek.wire.errors import ErrorCode, Refusal
from odradek.wire.messages.offset_fetch import (
    OffsetFetchRequest,
    OffsetFetchRequestGroup,
    OffsetFetchRequestTopics,
    OffsetFetchResponse,
    OffsetFetchResponseGroup,
    OffsetFetchResponsePartition,
    OffsetFetchResponseTopic,
    OffsetFetchResponseTopics,
)

_BYTES_PER_OFFSET = 20


@handles(OffsetFetchRequest)
async def offset_fetch(request: OffsetFetchRequest, context: RequestContext) -> OffsetFetchResponse:
    async def answer_all(groups: list[OffsetFetchRequestGroup]) -> list[OffsetFetchResponseGroup]:
        return await answer_each(
            context, groups, lambda group: _fetch(group, request.require_stable, context), _bytes_in
        )

    if context.version >= 8:
        return OffsetFetchResponse(groups=await answer_all(request.groups))
    topics = None
    if request.topics is not None:
        topics = [
            OffsetFetchRequestTopics(name=topic.name, partition_indexes=topic.partition_indexes)
            for topic in request.topics
        ]
    [answer] = await answer_all([OffsetFetchRequestGroup(group_id=request.group_id, topics=topics)])
    found = answer.topics
    if answer.error_code and context.version < 2:  # which has no place for the group's error but in each partition
        found = [_refused(topic, ErrorCode(answer.error_code)) for topic in topics or ()]
    return OffsetFetchResponse(error_code=answer.error_code, topics=await YieldBudget().map(_in_old_layout, found))


async def _fetch(
    group: OffsetFetchRequestGroup, require_stable: bool, context: RequestContext
) -> OffsetFetchResponseGroup:
    try:
        context.require(Operation.DESCRIBE, Resource.group(group.group_id))
        allowed, refused = await _vet(group.topics or [], context)
        query = group if group.topics is None else replace(group, topics=allowed)
        found = await context.services.groups.runtime.read(
            group.group_id, lambda shard: fetch(shard, query, require_stable=require_stable)
        )
    except Refusal as refusal:
        return OffsetFetchResponseGroup(group_id=group.group_id, error_code=refusal.code)
    if group.topics is None:
        found = [topic for topic in found if context.allows(Operation.DESCRIBE, Resource.topic(topic.name))]
    return OffsetFetchResponseGroup(group_id=group.group_id, topics=found + refused)


async def _vet(
    topics: list[OffsetFetchRequestTopics], context: RequestContext
) -> tuple[list[OffsetFetchRequestTopics], list[OffsetFetchResponseTopics]]:
    """Check the topics that are asked for. A name that is unknown is no error: there is just no offset for it."""
    allowed, refused = [], []
    async for topic in YieldBudget().over(topics):
        try:
            name = find_topic(context, topic.topic_id, Operation.DESCRIBE).name if context.version >= 10 else topic.name
            context.require(Operation.DESCRIBE, Resource.topic(name))
        except Refusal as refusal:
            refused.append(_refused(topic, refusal.code))
        else:
            allowed.append(replace(topic, name=name))
    return allowed, refused


def _refused(topic: OffsetFetchRequestTopics, error: ErrorCode) -> OffsetFetchResponseTopics:
    partitions = [no_offset(index, error) for index in topic.partition_indexes]
    return OffsetFetchResponseTopics(name=topic.name, topic_id=topic.topic_id, partitions=partitions)


def _bytes_in(group: OffsetFetchResponseGroup) -> int:
    return sum(_BYTES_PER_OFFSET + len(each.metadata or "") for topic in group.topics for each in topic.partitions)


def _in_old_layout(topic: OffsetFetchResponseTopics) -> OffsetFetchResponseTopic:
    partitions = [
        OffsetFetchResponsePartition(
            partition_index=partition.partition_index,
            committed_offset=partition.committed_offset,
            committed_leader_epoch=partition.committed_leader_epoch,
            metadata=partition.metadata,
            error_code=partition.error_code,
        )
        for partition in topic.partitions
    ]
    return OffsetFetchResponseTopic(name=topic.name, partitions=partitions)
