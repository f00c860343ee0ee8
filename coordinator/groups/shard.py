"""Hands each record, change and event of one partition of `__consumer_offsets` to the type of group that it is for.

Kafka's counterpart is `GroupCoordinatorShard`.
"""

from collections.abc import Callable
from typing import Any

from odradek.coordinator.controller.image import MetadataImage
from odradek.coordinator.groups.all_types import GROUP_TYPES
from odradek.coordinator.groups.classic.group import ClassicGroup
from odradek.coordinator.groups.group_type import GroupTypes
from odradek.coordinator.groups.log_format import decode_record, encode_record
from odradek.coordinator.groups.outcome_builder import OutcomeBuilder
from odradek.coordinator.groups.records import Entry
from odradek.coordinator.groups.sessions import ClientGone, SessionChanged, SessionTimeout
from odradek.coordinator.groups.settings import BrokerSettings
from odradek.coordinator.groups.table import GroupTable, OffsetsGroupCreated
from odradek.coordinator.offsets import expiry
from odradek.coordinator.offsets.records import OffsetCommitKey, OffsetsCommitted
from odradek.coordinator.outcome import Now, Outcome


class GroupShard(GroupTable):
    def __init__(
        self, settings: BrokerSettings, image: Callable[[], MetadataImage], types: GroupTypes = GROUP_TYPES
    ) -> None:
        super().__init__(settings, image, types)

    def encode(self, record: Entry | OffsetsCommitted) -> list[tuple[bytes, bytes | None]]:
        return encode_record(record, self.types)

    def decode(self, key: bytes, value: bytes | None) -> Entry | OffsetsCommitted | None:
        return decode_record(key, value, self.types)

    def replay(self, record: Entry | OffsetsCommitted, offset: int, producer_id: int | None) -> None:
        if isinstance(record, OffsetsCommitted):
            self._ensure_group(record.group)
            self.offsets.replay(record, offset, producer_id)
        elif isinstance(record.key, OffsetCommitKey):
            self.offsets.replay_tombstone(record.key)
        else:
            self._replay_group(record.key, record.value)

    def replay_marker(self, producer_id: int, commit: bool) -> None:
        self.offsets.replay_marker(producer_id, commit)

    def apply(self, change: Any) -> None:
        if isinstance(change, SessionChanged):
            if change.session is None:
                self.sessions.pop(change.key, None)
            else:
                self.sessions[change.key] = change.session
        elif isinstance(change, OffsetsGroupCreated):
            self._ensure_group(change.group_id)
        else:
            group = self.groups[change.group_id]
            group_type = self.type_of(group)
            if isinstance(change, group_type.changes):  # else the same outcome has changed the group's type
                group_type.apply(group, change)

    def on_loaded(self, now: Now) -> Outcome[None]:
        builder = OutcomeBuilder(self, now)
        for group in self.groups.values():
            self.type_of(group).on_loaded(builder, group)
        expiry.on_loaded(builder)
        return builder.outcome(None)

    def on_event(self, event: Any, now: Now) -> Outcome[None]:
        builder = OutcomeBuilder(self, now)
        if isinstance(event, expiry.Event):
            expiry.on_event(builder, event)
            return builder.outcome(None)
        group = self.groups.get(event.group_id)
        if isinstance(event, SessionTimeout | ClientGone):
            if group is None:
                builder.end_session(event.group_id, event.member_id)
            else:
                is_gone = isinstance(event, ClientGone)
                self.type_of(group).on_session_timeout(builder, group, event.member_id, is_gone=is_gone)
        elif group is not None and isinstance(event, self.type_of(group).events):  # a timer can outlast its group
            self.type_of(group).on_event(builder, group, event)
        return builder.outcome(None)

    def _replay_group(self, key: Any, value: Any) -> None:
        """Replay a record on a group of its own type. The tombstones of a type that the group once had do nothing."""
        group_type = self.types.by_key[type(key)]
        group_id = group_type.group_id_of(key)
        group = self.groups.get(group_id)
        if group is None or self.type_of(group) is not group_type:
            if value is None:
                return
            group = self.groups[group_id] = group_type.group_class(group_id)
        if value is None and type(key) is group_type.records[0].key:
            del self.groups[group_id]
            if self.offsets.has_any(group_id):
                self._ensure_group(group_id)
        else:
            group_type.replay(group, key, value)

    def _ensure_group(self, group_id: str) -> None:
        """Give offsets that have no group an empty classic one, as Kafka does."""
        if group_id not in self.groups:
            self.groups[group_id] = ClassicGroup(group_id)
