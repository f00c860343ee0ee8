"""Keeps a producer's first batches in order.

A log takes any sequence from a producer that it does not know. So if the first batch is turned away for a passing
reason, and the second, already on its way, arrives once that has passed, the second would land first.
"""

from typing import NamedTuple

from odradek.wire.errors import ErrorCode, Refusal
from odradek.wire.records.batch import BatchHeader

_MAX_PRODUCERS = 1000


class _TurnedAway(NamedTuple):
    connection_id: int
    producer_epoch: int
    sequence: int


class FirstBatches(dict[int, _TurnedAway]):
    """By producer id, for producers that the log does not know. Batches overtake only within one connection."""

    def turned_away(self, header: BatchHeader, connection_id: int) -> None:
        if not self._overtakes(header, connection_id):
            self[header.producer_id] = _TurnedAway(connection_id, header.producer_epoch, header.base_sequence)
            if len(self) > _MAX_PRODUCERS:
                del self[next(iter(self))]

    def check(self, header: BatchHeader, connection_id: int) -> None:
        if self._overtakes(header, connection_id):
            raise Refusal(ErrorCode.OUT_OF_ORDER_SEQUENCE_NUMBER)

    def _overtakes(self, header: BatchHeader, connection_id: int) -> bool:
        first = self.get(header.producer_id)
        return (
            first is not None
            and (first.connection_id, first.producer_epoch) == (connection_id, header.producer_epoch)
            and first.sequence < header.base_sequence
        )
