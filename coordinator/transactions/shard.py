"""The transactional ids of one partition of `__transaction_state`, with their timeouts and expiry.

Kafka's counterpart is `TransactionStateManager`.
"""

from collections.abc import Callable

import msgspec

from odradek.coordinator.outcome import AgeingTimer, CancelTimer, Now, Outcome
from odradek.coordinator.transactions import log_format
from odradek.coordinator.transactions.ending import abort_and_fence
from odradek.coordinator.transactions.states import State
from odradek.coordinator.transactions.transaction import CheckTimeout, IdExpired, SendMarkers, Transaction


class ProducerSeen(msgspec.Struct, frozen=True):
    """A change to soft state: the producer of this id last spoke on this connection."""

    id: str
    connection_id: int


class PartitionsAdded(msgspec.Struct, frozen=True):
    """A change to soft state: the producer itself added a partition to its open transaction, on this connection."""

    id: str
    connection_id: int


class Countdown(msgspec.Struct, frozen=True):
    """A change to soft state: when the id's transaction began, or when the id fell idle, on clocks that never step."""

    id: str
    since_ageing_ms: int
    since_monotonic_ms: int


class Sweeps(msgspec.Struct, frozen=True):
    """How often overdue transactions and ids are looked for. With 1, each is dealt with on time."""

    timeout_ms: int = 1
    expiry_ms: int = 1


class TransactionShard:
    def __init__(
        self,
        id_expiration_ms: int,
        is_connected: Callable[[int], bool],
        sweeps: Sweeps | None = None,
        *,
        has_tags: Callable[[], bool] = lambda: True,
    ) -> None:
        """`has_tags` tells whether `transaction.version` allows tagged fields in the log."""
        self._sweeps = sweeps or Sweeps()
        self._has_tags = has_tags
        self.transactions: dict[str, Transaction] = {}
        self._connections: dict[str, int] = {}
        self._added_on: dict[str, int] = {}
        self._countdowns: dict[str, Countdown] = {}
        self._id_expiration_ms = id_expiration_ms
        self._is_connected = is_connected

    def encode(self, record: Transaction | IdExpired) -> list[tuple[bytes, bytes | None]]:
        return [log_format.encode(record, has_tags=self._has_tags())]

    def decode(self, key: bytes, value: bytes | None) -> Transaction | IdExpired | None:
        return log_format.decode(key, value)

    def replay(self, record: Transaction | IdExpired, offset: int, producer_id: int | None) -> None:
        if isinstance(record, IdExpired):
            self.transactions.pop(record.id, None)
            self._connections.pop(record.id, None)
            self._countdowns.pop(record.id, None)
            return
        before = self.transactions.get(record.id)
        self.transactions[record.id] = record
        if not (before and before.state is record.state is State.ONGOING):
            self._countdowns.pop(record.id, None)  # the check that follows each change starts the next
            self._added_on.pop(record.id, None)

    def replay_marker(self, producer_id: int, commit: bool) -> None:
        """Do nothing: the coordinator's own records are never part of a transaction."""

    def apply(self, change: ProducerSeen | PartitionsAdded | Countdown) -> None:
        match change:
            case ProducerSeen():
                self._connections[change.id] = change.connection_id
            case PartitionsAdded():
                self._added_on[change.id] = max(change.connection_id, self._added_on.get(change.id, 0))
            case Countdown():
                self._countdowns[change.id] = change

    def predates_transaction(self, transactional_id: str, connection_id: int) -> bool:
        """Whether the producer has added to its open transaction on a newer connection. Connection ids only rise.

        That is not stored, so a new coordinator says no until the producer adds another partition.
        """
        return connection_id < self._added_on.get(transactional_id, 0)

    def on_loaded(self, now: Now) -> Outcome[None]:
        """Resume the timeouts, and send the markers of decided transactions. A second copy of a marker does no harm."""
        known = self.transactions.values()
        countdowns = [_resume_countdown(current, now) for current in known if not current.state.is_ending]
        return Outcome(
            None,
            changes=countdowns,
            timers=[self._deadline(countdown) for countdown in countdowns],
            effects=[SendMarkers(current) for current in known if current.state.is_ending],
        )

    def on_event(self, event: CheckTimeout, now: Now) -> Outcome[None]:
        current = self.transactions.get(event.id)
        if current is None or current.state.is_ending:
            return Outcome(None, timers=(CancelTimer(event),))
        countdown = self._countdowns.get(event.id) or Countdown(event.id, now.ageing_ms, now.monotonic_ms)
        deadline = self._deadline(countdown)
        if deadline.left_ms(now) > 0:
            return Outcome(None, changes=(countdown,), timers=(deadline,))
        if current.state is State.ONGOING:
            return abort_and_fence(current, now)
        # When a test advances the clock, a producer that is still connected has not really been idle that long.
        real_time_left_ms = countdown.since_monotonic_ms + self._id_expiration_ms - now.monotonic_ms
        connection_id = self._connections.get(current.id)
        if real_time_left_ms > 0 and connection_id is not None and self._is_connected(connection_id):
            return Outcome(None, timers=(AgeingTimer(event, now.ageing_ms + real_time_left_ms),))
        return Outcome(None, records=(IdExpired(current.id),))

    def _deadline(self, countdown: Countdown) -> AgeingTimer:
        current = self.transactions[countdown.id]
        allowed_ms = current.timeout_ms if current.state is State.ONGOING else self._id_expiration_ms
        sweep_ms = self._sweeps.timeout_ms if current.state is State.ONGOING else self._sweeps.expiry_ms
        due_ms = countdown.since_ageing_ms + allowed_ms
        return AgeingTimer(CheckTimeout(current.id), due_ms + -due_ms % sweep_ms)


def _resume_countdown(current: Transaction, now: Now) -> Countdown:
    """Work out from the stored timestamp how much time has passed. One that lies in the future counts as now."""
    stored_ms = current.started_ms if current.state is State.ONGOING else current.updated_ms
    real_age_ms = max(0, now.ms - stored_ms)
    age_ms = real_age_ms + now.skew_since(stored_ms)
    return Countdown(current.id, now.ageing_ms - age_ms, now.monotonic_ms - real_age_ms)
