"""Guards that tie a coordinator's "this partition is in the transaction" to the append that follows (KIP-890).

Asking the coordinator takes time, and the transaction may end meanwhile. A write that landed after the marker
would open a transaction that nobody ends, and hold back every read_committed consumer for good.
"""

from collections.abc import Callable

import msgspec

from odradek.storage.producers import MOST_AWAITED
from odradek.wire.errors import ErrorCode, Refusal
from odradek.wire.records.batch import BatchHeader

MOST_PER_PRODUCER = 16  # a sound one has writes of at most two epochs under way


class VerificationGuard(msgspec.Struct, eq=False):
    producer_epoch: int
    transactions_v2: bool
    created_ms: int
    voided_by: ErrorCode = ErrorCode.NONE

    def is_overtaken_by(self, header: BatchHeader) -> bool:
        """Whether this batch ends the guarded transaction, or opens it so that no guard is needed any more."""
        if self.transactions_v2 and header.is_control:
            # Such a marker carries the epoch of the transaction that follows, which may have begun already.
            return header.producer_epoch > self.producer_epoch
        return header.producer_epoch >= self.producer_epoch


class VerificationGuards:
    """The guards of one partition, for the producers whose first write of a transaction is under way."""

    __slots__ = ("_guards",)

    def __init__(self) -> None:
        self._guards: dict[int, list[VerificationGuard]] = {}

    def begin(self, producer_id: int, producer_epoch: int, transactions_v2: bool, now_ms: int) -> VerificationGuard:
        """Return the producer's guard. The oldest make room, and a write that loses its own is retried."""
        guards = self._guards.setdefault(producer_id, [])
        if len(self._guards) > MOST_AWAITED:
            self._void(next(iter(self._guards)), lambda _: True, ErrorCode.NOT_ENOUGH_REPLICAS)
        for guard in guards:
            if (guard.producer_epoch, guard.transactions_v2) == (producer_epoch, transactions_v2):
                return guard
        if len(guards) == MOST_PER_PRODUCER:
            guards.pop(0).voided_by = ErrorCode.NOT_ENOUGH_REPLICAS
        guards.append(VerificationGuard(producer_epoch, transactions_v2, now_ms))
        return guards[-1]

    def check(self, guard: VerificationGuard | None) -> None:
        """Refuse a write whose guard no longer stands. None is that of a write whose transaction has since ended."""
        code = ErrorCode.INVALID_TXN_STATE if guard is None else guard.voided_by
        if code != ErrorCode.NONE:
            raise Refusal(code)

    def appended(self, header: BatchHeader) -> None:
        if header.producer_id in self._guards:
            self._void(header.producer_id, lambda guard: guard.is_overtaken_by(header), ErrorCode.INVALID_TXN_STATE)

    def void_all(self) -> None:
        """Void every guard, as a follower copies markers without looking at them. The producers may try again."""
        for producer_id in list(self._guards):
            self._void(producer_id, lambda _: True, ErrorCode.NOT_LEADER_OR_FOLLOWER)

    def expire(self, created_before_ms: int) -> None:
        """Drop the old guards, which writes that the coordinator refused have left behind."""
        for producer_id in list(self._guards):
            self._void(producer_id, lambda guard: guard.created_ms < created_before_ms, ErrorCode.NOT_ENOUGH_REPLICAS)

    def _void(self, producer_id: int, applies: Callable[[VerificationGuard], bool], code: ErrorCode) -> None:
        for guard in self._guards.pop(producer_id):
            if applies(guard):
                guard.voided_by = code
            else:
                self._guards.setdefault(producer_id, []).append(guard)
