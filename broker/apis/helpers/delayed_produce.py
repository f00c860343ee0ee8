"""Delays the response to a Produce until replicas have its batches, or the disk has. Kafka's is `DelayedProduce`.

Kafka reads nothing more from a producer's connection meanwhile, so each of its requests takes a round of replication.
Here the next Produce is appended at once, and all that are in flight share a round. The replies keep their order.
"""

import trio

from odradek.broker.apis.helpers.leader_hints import LeaderHints
from odradek.broker.apis.helpers.partition_append import ACKS_ALL, PartitionAppend, Unacknowledged
from odradek.broker.requests.context import Delayed, RequestContext
from odradek.wire.errors import ErrorCode, Refusal
from odradek.wire.messages.produce import LeaderIdAndEpoch, NodeEndpoint, ProduceRequest, ProduceResponse

_FIRST_WITH_HINTS = 10
_NOT_LEADER = ErrorCode.NOT_LEADER_OR_FOLLOWER


def complete(
    request: ProduceRequest,
    response: ProduceResponse,
    writes: list[PartitionAppend],
    waiting: list[Unacknowledged],
    context: RequestContext,
) -> ProduceResponse | Delayed:
    """Complete the response now, or delay it until the writes that are `waiting` may be acknowledged."""
    if waiting:
        for write in writes:
            write.records = None  # or a connection would hold on to every request that waits
        return DelayedProduce(request, response, writes, waiting, context)
    _add_leader_hints(response, writes, context)
    return response


class DelayedProduce(Delayed):
    __slots__ = ("_acks_all", "_context", "_deadline", "_waiting", "_writes", "response")

    response: ProduceResponse

    def __init__(
        self,
        request: ProduceRequest,
        response: ProduceResponse,
        writes: list[PartitionAppend],
        waiting: list[Unacknowledged],
        context: RequestContext,
    ) -> None:
        self.response = response
        self._writes = writes
        self._waiting = waiting
        self._context = context
        self._acks_all = request.acks == ACKS_ALL
        self._deadline = trio.current_time() + request.timeout_ms / 1000

    def is_ready(self) -> bool:
        return all(each.partition.may_acknowledge(each.end_offset, self._acks_all) for each in self._waiting)

    async def finish(self) -> None:
        """Wait for each write in turn. All replicate at once, so that takes no longer than for the slowest."""
        acks_all = self._acks_all
        try:
            for each in self._waiting:
                try:
                    await each.partition.acknowledged(each.end_offset, each.leader_epoch, acks_all, self._deadline)
                except Refusal as refusal:
                    each.write.result.error_code = self._code_for(each.write, refusal)  # the batch's offsets stay
        finally:
            for each in self._waiting:
                each.partition.rejected_batches.unacknowledged.pop(each.write, None)
        _add_leader_hints(self.response, self._writes, self._context)

    def _code_for(self, write: PartitionAppend, refusal: Refusal) -> ErrorCode:
        is_deleted = write.topic not in self._context.broker.metadata.image.topics
        return ErrorCode.UNKNOWN_TOPIC_OR_PARTITION if is_deleted else refusal.code


def _add_leader_hints(response: ProduceResponse, writes: list[PartitionAppend], context: RequestContext) -> None:
    hints = None
    for write in writes:
        if (code := write.result.error_code) and code == _NOT_LEADER and context.version >= _FIRST_WITH_HINTS:
            hints = hints or LeaderHints(context)
            leader, epoch = hints.leader_of(write.topic, b"", write.result.index)
            write.result.current_leader = LeaderIdAndEpoch(leader_id=leader, leader_epoch=epoch)
    if hints:
        response.node_endpoints = [
            NodeEndpoint(node_id=broker, host=host, port=port, rack=rack)
            for broker, (host, port, rack) in hints.addresses.items()
        ]
