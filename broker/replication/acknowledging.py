"""The time between a batch's append and its acknowledgement, in which replicas copy it or the disk syncs it.

Kafka reads nothing more from a producer's connection meanwhile, so each of its requests takes a round of replication.
Here the next Produce is appended at once, and all that are in flight share a round. The replies keep their order.
"""

import math
from collections.abc import Callable

import trio

from odradek.broker.replication.producing import ACKS_ALL, Write
from odradek.wire.errors import Refusal


class Unacknowledged:
    """The writes of one request that are not safe yet. `then` is called once each has its result."""

    __slots__ = ("_acks", "_deadline", "_then", "_writes")

    def __init__(self, writes: list[Write], acks: int, timeout_ms: int, then: Callable[[], None]) -> None:
        self._writes = writes
        self._acks = acks
        self._then = then
        # Kafka's timeout is for replicas alone: a sync takes as long as it takes.
        self._deadline = trio.current_time() + timeout_ms / 1000 if acks == ACKS_ALL else math.inf

    def is_ready(self) -> bool:
        return all(write.is_safe(self._acks) for write in self._writes)

    async def finish(self) -> None:
        """All partitions replicate at once, so waiting for each in turn takes no longer than for the slowest."""
        try:
            for write in self._writes:
                try:
                    await write.until_safe(self._acks, self._deadline)
                except Refusal as refusal:
                    write.fail(refusal)
        finally:
            for write in self._writes:
                write.partition.first_batches.unacknowledged.pop(write, None)
        self._then()
