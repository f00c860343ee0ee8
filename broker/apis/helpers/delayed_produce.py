"""The time between a batch's append and its acknowledgement, in which replicas copy it or the disk syncs it.

Kafka reads nothing more from a producer's connection meanwhile, so each of its requests takes a round of replication.
Here the next Produce is appended at once, and all that are in flight share a round. The replies keep their order.
"""

from collections.abc import Callable
from functools import partial

import trio

from odradek.broker.apis.helpers.leader_hints import LeaderHints
from odradek.broker.apis.helpers.partition_append import PartitionAppend
from odradek.broker.requests.context import RequestContext
from odradek.wire.errors import ErrorCode, Refusal
from odradek.wire.messages.produce import LeaderIdAndEpoch, NodeEndpoint, ProduceRequest, ProduceResponse

_FIRST_WITH_HINTS = 10
_NOT_LEADER = ErrorCode.NOT_LEADER_OR_FOLLOWER


def complete(
    request: ProduceRequest,
    response: ProduceResponse,
    writes: list[PartitionAppend],
    unsafe: list[PartitionAppend],
    context: RequestContext,
) -> None:
    """Complete the response now, or leave the call unfinished until the writes that are `unsafe` no longer are."""
    if unsafe:
        for write in writes:
            write.records = None  # or a connection would hold on to every request that waits
        then = partial(_add_leader_hints, response, writes, context)
        context.unfinished = _DelayedProduce(unsafe, request.acks, request.timeout_ms, then)
    else:
        _add_leader_hints(response, writes, context)


class _DelayedProduce:
    """The writes of one request that are not safe yet. `then` is called once each has its result."""

    __slots__ = ("_acks", "_deadline", "_then", "_writes")

    def __init__(self, writes: list[PartitionAppend], acks: int, timeout_ms: int, then: Callable[[], None]) -> None:
        self._writes = writes
        self._acks = acks
        self._then = then
        self._deadline = trio.current_time() + timeout_ms / 1000

    def is_ready(self) -> bool:
        return all(write.is_acknowledgeable(self._acks) for write in self._writes)

    async def finish(self) -> None:
        """All partitions replicate at once, so waiting for each in turn takes no longer than for the slowest."""
        try:
            for write in self._writes:
                try:
                    await write.until_acknowledgeable(self._acks, self._deadline)
                except Refusal as refusal:
                    write.fail(refusal)
        finally:
            for write in self._writes:
                write.partition.rejected_batches.unacknowledged.pop(write, None)
        self._then()


def _add_leader_hints(response: ProduceResponse, writes: list[PartitionAppend], context: RequestContext) -> None:
    hints = None
    for write in writes:
        if write.result.error_code == _NOT_LEADER and context.version >= _FIRST_WITH_HINTS:
            hints = hints or LeaderHints(context)
            leader, epoch = hints.leader_of(write.topic, b"", write.result.index)
            write.result.current_leader = LeaderIdAndEpoch(leader_id=leader, leader_epoch=epoch)
    if hints:
        response.node_endpoints = [
            NodeEndpoint(node_id=broker, host=host, port=port, rack=rack)
            for broker, (host, port, rack) in hints.addresses.items()
        ]
