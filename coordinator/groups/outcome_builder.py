"""A transition's inputs, and its outcome while it is being put together."""

from collections.abc import Hashable
from random import Random
from typing import Any, TypeVar

import msgspec

from odradek.coordinator.groups.records import Entry
from odradek.coordinator.groups.sessions import Contact, Session, SessionChanged, SessionTimeout
from odradek.coordinator.groups.table import GroupTable
from odradek.coordinator.offsets.records import OffsetsCommitted
from odradek.coordinator.outcome import CancelTimer, LivenessTimer, Now, Outcome, Parked, Producer, Reply, Timer
from odradek.wire.declaration import Struct

T = TypeVar("T")


class Caller(msgspec.Struct, frozen=True):
    """What a transition knows of a request besides its body."""

    version: int
    contact: Contact
    client_host: str
    random: Random  # for new member ids


class OutcomeBuilder:
    """Collects a transition's outcome.

    Steps never change the table, so a refusal at any point leaves nothing behind.
    """

    def __init__(self, table: GroupTable, now: Now) -> None:
        self.table = table
        self.settings = table.settings
        self.now = now
        self.records: list[Entry | OffsetsCommitted] = []
        self.changes: list[Any] = []
        self.timers: list[Timer] = []
        self.replies: list[Reply] = []
        self.effects: list[Any] = []
        self.follow_ups: list[Hashable] = []
        self.transaction: Producer | None = None
        self.atomic = False

    def write(self, key: Struct, value: Struct | None) -> None:
        self.records.append(Entry(key, value))

    def schedule(self, event: Hashable, after_ms: int) -> None:
        self.timers.append(LivenessTimer(event, after_ms))

    def cancel(self, event: Hashable) -> None:
        self.timers.append(CancelTimer(event))

    def keep_alive(self, group_id: str, member_id: str, timeout_ms: int, contact: Contact | None = None) -> None:
        """Start the member's session afresh. Without a contact, its last one stands."""
        key = SessionTimeout(group_id, member_id)
        session = Session(timeout_ms, self.now.monotonic_ms, contact or self.table.sessions[key].contact)
        self.changes.append(SessionChanged(key, session))
        self.schedule(key, timeout_ms)

    def end_session(self, group_id: str, member_id: str) -> None:
        key = SessionTimeout(group_id, member_id)
        self.changes.append(SessionChanged(key, None))
        self.cancel(key)

    def outcome(self, response: T | Parked) -> Outcome[T]:
        return Outcome(
            response,
            records=self.records,
            changes=self.changes,
            timers=self.timers,
            replies=self.replies,
            effects=self.effects,
            follow_ups=self.follow_ups,
            transaction=self.transaction,
            atomic=self.atomic,
        )
