"""Guards that tie a coordinator's "this partition is in the transaction" to the append that follows (KIP-890).

Asking the coordinator takes time, and the transaction may end meanwhile. A write that landed after the marker
would open a transaction that nobody ends, and hold back every read_committed consumer for good.
"""

from dataclasses import dataclass

from odradek.wire.errors import ErrorCode, Refusal


@dataclass(slots=True, eq=False)
class VerificationGuard:
    created_ms: int
    voided_by: ErrorCode = ErrorCode.NONE


class VerificationGuards:
    """The guards of one partition, one for each producer whose first write of a transaction is under way."""

    __slots__ = ("_guards",)

    def __init__(self) -> None:
        self._guards: dict[int, VerificationGuard] = {}

    def begin(self, producer_id: int, now_ms: int) -> VerificationGuard:
        return self._guards.setdefault(producer_id, VerificationGuard(now_ms))

    def check(self, guard: VerificationGuard | None) -> None:
        """None is the guard of a write that found its transaction open, which it no longer is."""
        code = ErrorCode.INVALID_TXN_STATE if guard is None else guard.voided_by
        if code != ErrorCode.NONE:
            raise Refusal(code)

    def void(self, producer_id: int, code: ErrorCode = ErrorCode.INVALID_TXN_STATE) -> None:
        if guard := self._guards.pop(producer_id, None):
            guard.voided_by = code

    def void_all(self) -> None:
        """A follower copies markers without looking at guards. The producer has done no wrong, and may try again."""
        for producer_id in list(self._guards):
            self.void(producer_id, ErrorCode.NOT_LEADER_OR_FOLLOWER)

    def expire(self, created_before_ms: int) -> None:
        """A write that the coordinator refused leaves its guard behind."""
        for producer_id in [key for key, guard in self._guards.items() if guard.created_ms < created_before_ms]:
            self.void(producer_id, ErrorCode.NOT_ENOUGH_REPLICAS)
