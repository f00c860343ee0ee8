"""OffsetForLeaderEpoch: where an epoch ended. A consumer whose position lies beyond has read lost records (KIP-320)."""

from functools import partial

from odradek.broker.network.yield_budget import YieldBudget
from odradek.broker.requests.context import RequestContext
from odradek.broker.requests.routes import handles
from odradek.broker.security.access import Operation, Resource
from odradek.wire.errors import ErrorCode, Refusal
from odradek.wire.messages.offset_for_leader_epoch import (
    EpochEndOffset,
    OffsetForLeaderEpochRequest,
    OffsetForLeaderEpochResponse,
    OffsetForLeaderPartition,
    OffsetForLeaderTopicResult,
)


@handles(OffsetForLeaderEpochRequest)
async def offset_for_leader_epoch(
    request: OffsetForLeaderEpochRequest, context: RequestContext
) -> OffsetForLeaderEpochResponse:
    is_broker = context.allows(Operation.CLUSTER_ACTION, Resource.cluster())

    def end_of(topic: str, asked: OffsetForLeaderPartition) -> EpochEndOffset:
        try:
            log = context.services.replicas.led_here(topic, asked.partition, asked.current_leader_epoch).log
        except Refusal as refusal:
            return EpochEndOffset(partition=asked.partition, error_code=refusal.code)
        epoch, end_offset = log.epochs.end_of(asked.leader_epoch, log.end_offset)
        return EpochEndOffset(partition=asked.partition, leader_epoch=epoch, end_offset=end_offset)

    topics, denied, budget = [], [], YieldBudget()
    for each in request.topics:
        if is_broker or context.allows(Operation.DESCRIBE, Resource.topic(each.topic)):
            partitions = await budget.map(partial(end_of, each.topic), each.partitions)
            topics.append(OffsetForLeaderTopicResult(topic=each.topic, partitions=partitions))
        else:
            partitions = await budget.map(_denial, each.partitions)
            denied.append(OffsetForLeaderTopicResult(topic=each.topic, partitions=partitions))
    return OffsetForLeaderEpochResponse(topics=topics + denied)


def _denial(asked: OffsetForLeaderPartition) -> EpochEndOffset:
    return EpochEndOffset(partition=asked.partition, error_code=ErrorCode.TOPIC_AUTHORIZATION_FAILED)
