"""ListOffsets: the start or end of partitions, or the first offset at or after a time."""

from collections import Counter

import trio

from odradek.broker.apis.helpers.fetching import DEBUGGING_CONSUMER, READ_COMMITTED
from odradek.broker.network.yield_budget import YieldBudget
from odradek.broker.replication.fetch_session import CONSUMER
from odradek.broker.replication.offset_lookup import EARLIEST, LANDMARKS, LATEST, look_up
from odradek.broker.requests.context import RequestContext
from odradek.broker.requests.routes import handles
from odradek.broker.security.access import Operation, Resource
from odradek.storage.segment import TimedOffset
from odradek.wire.errors import ErrorCode, Refusal
from odradek.wire.messages.list_offsets import (
    ListOffsetsPartition,
    ListOffsetsPartitionResponse,
    ListOffsetsRequest,
    ListOffsetsResponse,
    ListOffsetsTopic,
    ListOffsetsTopicResponse,
)

_FIRST_WITH_OFFSET_NOT_AVAILABLE = 5


@handles(ListOffsetsRequest)
async def list_offsets(request: ListOffsetsRequest, context: RequestContext) -> ListOffsetsResponse:
    times_asked = Counter((topic.name, asked.partition_index) for topic in request.topics for asked in topic.partitions)
    allowed, denied, topics, budget = [], [], [], YieldBudget()
    async for topic in budget.over(request.topics):
        if _may_ask(request, context, topic.name):
            allowed.append(topic)
        else:
            denied.append(await _failed(topic, ErrorCode.TOPIC_AUTHORIZATION_FAILED, budget))
    if allowed and not 0 <= request.isolation_level <= READ_COMMITTED:
        code = ErrorCode.UNKNOWN_SERVER_ERROR
        return ListOffsetsResponse(topics=[await _failed(topic, code, budget) for topic in request.topics])
    for topic in await _each_once(allowed):
        results = []
        async for asked in budget.over({asked.partition_index: asked for asked in topic.partitions}.values()):
            result = ListOffsetsPartitionResponse(partition_index=asked.partition_index)
            results.append(result)
            try:
                if times_asked[topic.name, asked.partition_index] > 1:
                    raise Refusal(ErrorCode.INVALID_REQUEST)
                if found := _find(request, context, topic.name, asked):
                    result.offset, result.timestamp, result.leader_epoch = found
            except Refusal as refusal:
                result.error_code = _for_version(refusal.code, context.version)
            if asked.timestamp not in (EARLIEST, LATEST):
                await trio.lowlevel.checkpoint()  # it read the log, and perhaps inflated a batch
        topics.append(ListOffsetsTopicResponse(name=topic.name, partitions=results))
    return ListOffsetsResponse(topics=topics + denied)


async def _failed(topic: ListOffsetsTopic, code: ErrorCode, budget: YieldBudget) -> ListOffsetsTopicResponse:
    """Mirror a topic of the request, with its repeats."""
    results = [
        ListOffsetsPartitionResponse(partition_index=asked.partition_index, error_code=code)
        async for asked in budget.over(topic.partitions)
    ]
    return ListOffsetsTopicResponse(name=topic.name, partitions=results)


async def _each_once(topics: list[ListOffsetsTopic]) -> list[ListOffsetsTopic]:
    merged: dict[str, ListOffsetsTopic] = {}
    async for topic in YieldBudget().over(topics):
        merged.setdefault(topic.name, ListOffsetsTopic(name=topic.name)).partitions.extend(topic.partitions)
    return [topic for topic in merged.values() if topic.partitions]


def _may_ask(request: ListOffsetsRequest, context: RequestContext, topic: str) -> bool:
    is_broker = request.replica_id >= 0 and context.allows(Operation.CLUSTER_ACTION, Resource.cluster())
    return is_broker or context.allows(Operation.DESCRIBE, Resource.topic(topic))


def _find(
    request: ListOffsetsRequest, context: RequestContext, topic: str, asked: ListOffsetsPartition
) -> TimedOffset | None:
    if asked.timestamp < 0 and (asked.timestamp not in LANDMARKS or context.version < LANDMARKS[asked.timestamp]):
        raise Refusal(ErrorCode.UNSUPPORTED_VERSION)
    partition = context.services.replicas.held_here(topic, asked.partition_index)
    partition.check_epoch(asked.current_leader_epoch)
    if request.replica_id != DEBUGGING_CONSUMER:
        partition.leading()
    log = partition.log
    if request.replica_id != CONSUMER:
        return look_up(partition, asked.timestamp, log.end_offset, for_client=False)
    visible_end = log.last_stable_offset if request.isolation_level == READ_COMMITTED else log.high_watermark
    return look_up(partition, asked.timestamp, visible_end, for_client=True)


def _for_version(code: ErrorCode, version: int) -> ErrorCode:
    if code == ErrorCode.OFFSET_NOT_AVAILABLE and version < _FIRST_WITH_OFFSET_NOT_AVAILABLE:
        return ErrorCode.LEADER_NOT_AVAILABLE
    return code
