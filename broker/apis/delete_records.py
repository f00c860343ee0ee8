"""DeleteRecords: move the start of logs forward. The reply waits until every live replica has done the same."""

import trio

from odradek.broker.network.yield_budget import YieldBudget
from odradek.broker.replication.partition import Partition
from odradek.broker.requests.context import RequestContext
from odradek.broker.requests.routes import handles
from odradek.broker.security.access import Operation, Resource
from odradek.coordinator.coordinators import INTERNAL_TOPICS
from odradek.wire.errors import ErrorCode, Refusal
from odradek.wire.messages.delete_records import (
    DeleteRecordsPartition,
    DeleteRecordsPartitionResult,
    DeleteRecordsRequest,
    DeleteRecordsResponse,
    DeleteRecordsTopicResult,
)

_HIGH_WATERMARK = -1


class _Cut:
    """A new log start offset that the leader has, and that the followers are yet to take up."""

    def __init__(self, context: RequestContext, topic: str, asked: DeleteRecordsPartition) -> None:
        context.require(Operation.DELETE, Resource.topic(topic))
        if topic in INTERNAL_TOPICS and context.broker.metadata.image.partition(topic, asked.partition_index):
            raise Refusal(ErrorCode.INVALID_TOPIC_EXCEPTION)
        self._partition: Partition = context.services.replicas.led_here(topic, asked.partition_index)
        self._leader_epoch = self._partition.leader_epoch
        log = self._partition.log
        if log.config.compact and not log.config.delete:
            raise Refusal(ErrorCode.POLICY_VIOLATION)
        self._offset = log.high_watermark if asked.offset == _HIGH_WATERMARK else asked.offset
        if self._offset < 0:
            raise Refusal(ErrorCode.OFFSET_OUT_OF_RANGE)
        self._partition.delete_before(self._offset)

    def low_watermark(self) -> int:
        return self._partition.low_watermark() if self._partition.is_leader else -1

    async def until_made_everywhere(self, deadline: float) -> None:
        await self._partition.until(lambda: self.low_watermark() >= self._offset, self._leader_epoch, deadline)


@handles(DeleteRecordsRequest)
async def delete_records(request: DeleteRecordsRequest, context: RequestContext) -> DeleteRecordsResponse:
    deadline = trio.current_time() + request.timeout_ms / 1000
    wanted: dict[str, dict[int, DeleteRecordsPartition]] = {}  # of two offsets for one partition the last counts
    for topic in request.topics:
        if topic.partitions:
            wanted.setdefault(topic.name, {}).update({asked.partition_index: asked for asked in topic.partitions})
    topics, cuts, budget = [], [], YieldBudget()
    for name, partitions in wanted.items():
        results = []
        for asked in partitions.values():
            await budget.step()
            result = DeleteRecordsPartitionResult(partition_index=asked.partition_index, low_watermark=-1)
            results.append(result)
            try:
                cuts.append((_Cut(context, name, asked), result))
            except Refusal as refusal:
                result.error_code = refusal.code
        topics.append(DeleteRecordsTopicResult(name=name, partitions=results))

    for cut, result in cuts:
        try:
            await context.services.replicas.log_manager.checkpoint()  # or a crash would bring the records back
            await cut.until_made_everywhere(deadline)
        except Refusal as refusal:
            result.error_code = refusal.code
        if result.error_code in (ErrorCode.NONE, ErrorCode.REQUEST_TIMED_OUT):  # a timeout tells how far it got
            result.low_watermark = cut.low_watermark()
    return DeleteRecordsResponse(topics=topics)
