"""The transactional ids of one partition of `__transaction_state`, and what time does to them."""

from collections.abc import Callable

import msgspec

from odradek.coordinator.outcome import AgeingTimer, CancelTimer, Now, Outcome
from odradek.coordinator.transactions import log_format
from odradek.coordinator.transactions.ending import abort_and_fence
from odradek.coordinator.transactions.states import State
from odradek.coordinator.transactions.transaction import Forgotten, Review, SendMarkers, Transaction


class Seen(msgspec.Struct, frozen=True):
    """A change to soft state: the producer of this id last spoke on this connection."""

    id: str
    connection_id: int


class TransactionShard:
    def __init__(self, id_expiration_ms: int, is_connected: Callable[[int], bool]) -> None:
        self.transactions: dict[str, Transaction] = {}
        self._connections: dict[str, int] = {}
        self._id_expiration_ms = id_expiration_ms
        self._is_connected = is_connected

    def encode(self, record: Transaction | Forgotten) -> tuple[bytes, bytes | None]:
        return log_format.encode(record)

    def decode(self, key: bytes, value: bytes | None) -> Transaction | Forgotten | None:
        return log_format.decode(key, value)

    def replay(self, record: Transaction | Forgotten, offset: int, producer_id: int | None) -> None:
        if isinstance(record, Forgotten):
            self.transactions.pop(record.id, None)
            self._connections.pop(record.id, None)
        else:
            self.transactions[record.id] = record

    def replay_marker(self, producer_id: int, commit: bool) -> None:
        """The coordinator's own records are never part of a transaction, so a marker among them ends nothing."""

    def apply(self, change: Seen) -> None:
        self._connections[change.id] = change.connection_id

    def on_loaded(self, now: Now) -> Outcome[None]:
        """The last coordinator may have written some of the markers. A second copy of one does no harm."""
        known = self.transactions.values()
        return Outcome(
            None,
            timers=[self._deadline(current) for current in known if not current.state.is_ending],
            effects=[SendMarkers(current) for current in known if current.state.is_ending],
        )

    def on_event(self, event: Review, now: Now) -> Outcome[None]:
        current = self.transactions.get(event.id)
        if current is None or current.state.is_ending:
            return Outcome(None, timers=(CancelTimer(event),))
        deadline = self._deadline(current)
        age_ms = now.age_of(deadline.since_ms)
        if age_ms < deadline.age_ms:
            return Outcome(None, timers=(deadline,))
        if current.state is State.ONGOING:
            return abort_and_fence(current, now)
        # When a test advances the clock, a producer that is still connected has not really been idle that long.
        real_time_left_ms = self._id_expiration_ms - (now.ms - current.updated_ms)
        connection_id = self._connections.get(current.id)
        if real_time_left_ms > 0 and connection_id is not None and self._is_connected(connection_id):
            return Outcome(None, timers=(AgeingTimer(event, current.updated_ms, age_ms + real_time_left_ms),))
        return Outcome(None, records=(Forgotten(current.id),))

    def _deadline(self, current: Transaction) -> AgeingTimer:
        if current.state is State.ONGOING:
            return AgeingTimer(Review(current.id), current.started_ms, current.timeout_ms)
        return AgeingTimer(Review(current.id), current.updated_ms, self._id_expiration_ms)
