"""Looks after the batches that are on their way behind one that was turned away for a passing reason.

If that reason has passed when they arrive, two things can go wrong. A log takes any sequence from a producer that it
does not know, so the second batch would land before the first. From a producer that it knows, the log refuses it as
out of order. librdkafka then raises its epoch and numbers all that is unacknowledged anew, in every partition, so
that a batch which had been written is written twice. So they get the same answer as the first.
"""

import msgspec

from odradek.wire.errors import ErrorCode
from odradek.wire.records.batch import BatchHeader

RETRIED_BY_PRODUCERS = (
    ErrorCode.KAFKA_STORAGE_ERROR,
    ErrorCode.LEADER_NOT_AVAILABLE,
    ErrorCode.NOT_ENOUGH_REPLICAS,
    ErrorCode.NOT_ENOUGH_REPLICAS_AFTER_APPEND,
    ErrorCode.NOT_LEADER_OR_FOLLOWER,
    ErrorCode.REQUEST_TIMED_OUT,
    ErrorCode.UNKNOWN_TOPIC_OR_PARTITION,
)

_MAX_PRODUCERS = 1000
_MAX_BEHIND = 4  # an idempotent producer has at most five batches in flight


class _Rejected(msgspec.Struct):
    connection_id: int
    producer_epoch: int
    sequence: int
    code: ErrorCode
    behind: int = 0


class RejectedBatches(dict[int, _Rejected]):
    """By producer id. Batches overtake only within one connection."""

    def __init__(self) -> None:
        self.unacknowledged: dict[object, tuple[BatchHeader, int]] = {}
        """Batches that are in the log and wait for their answer, with their connections."""

    def reject_the_unacknowledged(self) -> None:
        """The leader is deposed. Their connections are read on meanwhile, so this cannot wait for their answers."""
        for header, connection_id in self.unacknowledged.values():
            self.reject(header, connection_id, ErrorCode.NOT_LEADER_OR_FOLLOWER)
        self.unacknowledged.clear()

    def reject(
        self, header: BatchHeader, connection_id: int, code: ErrorCode = ErrorCode.OUT_OF_ORDER_SEQUENCE_NUMBER
    ) -> None:
        """`code` is for the batches behind this one."""
        if not self.overtakes(header, connection_id):
            self[header.producer_id] = _Rejected(connection_id, header.producer_epoch, header.base_sequence, code)
            if len(self) > _MAX_PRODUCERS:
                del self[next(iter(self))]

    def overtakes(self, header: BatchHeader, connection_id: int) -> bool:
        first = self.get(header.producer_id)
        return (
            first is not None
            and (first.connection_id, first.producer_epoch) == (connection_id, header.producer_epoch)
            and first.sequence < header.base_sequence
        )

    def answer_to_gap(self, header: BatchHeader, connection_id: int) -> ErrorCode:
        """A producer that sends more than it can have had in flight has given the first batch up, and must be told."""
        if self.overtakes(header, connection_id):
            first = self[header.producer_id]
            first.behind += 1
            if first.behind <= _MAX_BEHIND:
                return first.code
        return ErrorCode.OUT_OF_ORDER_SEQUENCE_NUMBER
