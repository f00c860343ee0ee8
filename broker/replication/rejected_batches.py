"""After a retriable error, fails the producer's batches in flight with the same error, to keep their order.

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
    """The first rejected batch of each producer, by its id. Batches overtake only within one connection."""

    def __init__(self) -> None:
        self.unacknowledged: dict[object, tuple[BatchHeader, int]] = {}
        """Batches that are in the log and wait for their answer, with their connections."""

    def reject_the_unacknowledged(self) -> None:
        """Count all waiting batches as rejected, when the leader is deposed: their connections are still being read."""
        for header, connection_id in self.unacknowledged.values():
            self.reject(header, connection_id, ErrorCode.NOT_LEADER_OR_FOLLOWER)
        self.unacknowledged.clear()

    def reject(
        self, header: BatchHeader, connection_id: int, code: ErrorCode = ErrorCode.OUT_OF_ORDER_SEQUENCE_NUMBER
    ) -> None:
        """Note that a batch was rejected. `code` is the answer for the batches behind it."""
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
        """The error for a batch after a gap. One that sends more than it had in flight has given the first up."""
        if self.overtakes(header, connection_id):
            first = self[header.producer_id]
            first.behind += 1
            if first.behind <= _MAX_BEHIND:
                return first.code
        return ErrorCode.OUT_OF_ORDER_SEQUENCE_NUMBER
