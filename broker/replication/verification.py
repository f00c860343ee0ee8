"""Guards that tie a coordinator's "this partition is in the transaction" to the append that follows (KIP-890).

Asking the coordinator takes time, and the transaction may end meanwhile. A write that landed after the marker
would open a transaction that nobody ends, and hold back every read_committed consumer for good.
"""

from dataclasses import dataclass

from odradek.wire.errors import ErrorCode, Refusal


@dataclass(slots=True, eq=False)
class VerificationGuard:
    """Good until the producer's next marker, or the partition's next leader epoch."""

    producer_id: int
    producer_epoch: int
    lowest_sequence: int
    created_ms: int


class VerificationGuards:
    """The guards of one partition, one for each producer whose first write is under way."""

    __slots__ = ("_guards",)

    def __init__(self) -> None:
        self._guards: dict[int, VerificationGuard] = {}

    def begin(self, producer_id: int, producer_epoch: int, sequence: int, now_ms: int) -> VerificationGuard:
        guard = self._guards.get(producer_id)
        if guard is None:
            guard = self._guards[producer_id] = VerificationGuard(producer_id, producer_epoch, sequence, now_ms)
        elif producer_epoch > guard.producer_epoch:
            guard.producer_epoch, guard.lowest_sequence = producer_epoch, sequence
        elif producer_epoch == guard.producer_epoch:
            guard.lowest_sequence = min(guard.lowest_sequence, sequence)
        return guard

    def check(self, guard: VerificationGuard | None, sequence: int) -> None:
        if guard is None or self._guards.get(guard.producer_id) is not guard:
            raise Refusal(ErrorCode.INVALID_TXN_STATE, "The transaction ended before this write reached the log.")
        if sequence > guard.lowest_sequence:
            # An earlier batch was turned away by a busy coordinator. It will be sent again, and must land first.
            raise Refusal(ErrorCode.OUT_OF_ORDER_SEQUENCE_NUMBER)

    def revoke(self, producer_id: int) -> None:
        self._guards.pop(producer_id, None)

    def revoke_all(self) -> None:
        self._guards.clear()

    def expire(self, created_before_ms: int) -> None:
        self._guards = {key: guard for key, guard in self._guards.items() if guard.created_ms >= created_before_ms}
