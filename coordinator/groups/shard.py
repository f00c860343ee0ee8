"""One partition of `__consumer_offsets` as the runtime sees it: each record, change and event goes to its owner."""

from typing import Any

from odradek.coordinator.groups.classic import events as classic_events
from odradek.coordinator.groups.classic import heartbeat as classic_heartbeat
from odradek.coordinator.groups.classic import rebalance
from odradek.coordinator.groups.classic import replay as classic_replay
from odradek.coordinator.groups.classic.group import ClassicGroup
from odradek.coordinator.groups.classic.records import GroupMetadataKey
from odradek.coordinator.groups.consumer import membership
from odradek.coordinator.groups.consumer import records as consumer_records
from odradek.coordinator.groups.consumer import replay as consumer_replay
from odradek.coordinator.groups.consumer.draft import Draft, RebalanceTimeout
from odradek.coordinator.groups.consumer.group import ConsumerGroup
from odradek.coordinator.groups.log_format import Entry, decode_entry, encode_entry
from odradek.coordinator.groups.outcome_builder import OutcomeBuilder
from odradek.coordinator.groups.sessions import ClientGone, SessionChanged, SessionTimeout
from odradek.coordinator.groups.table import GroupTable, OffsetsGroupCreated
from odradek.coordinator.offsets import expiry
from odradek.coordinator.offsets.records import OffsetCommitKey
from odradek.coordinator.outcome import Now, Outcome


class GroupShard(GroupTable):
    def encode(self, record: Entry) -> tuple[bytes, bytes | None]:
        return encode_entry(record)

    def decode(self, key: bytes, value: bytes | None) -> Entry | None:
        return decode_entry(key, value)

    def replay(self, record: Entry, offset: int, producer_id: int | None) -> None:
        key, value = record.key, record.value
        if isinstance(key, OffsetCommitKey):
            if value is not None and key.group not in self.groups:
                self.groups[key.group] = ClassicGroup(key.group)
            self.offsets.replay(key, value, offset, producer_id)
        elif isinstance(key, GroupMetadataKey):
            self._replay_classic(key.group, value)
        else:
            self._replay_consumer(key, value)

    def replay_marker(self, producer_id: int, commit: bool) -> None:
        self.offsets.replay_marker(producer_id, commit)

    def apply(
        self, change: SessionChanged | OffsetsGroupCreated | classic_replay.Change | consumer_replay.Change
    ) -> None:
        if isinstance(change, SessionChanged):
            if change.session is None:
                self.sessions.pop(change.key, None)
            else:
                self.sessions[change.key] = change.session
        elif isinstance(change, OffsetsGroupCreated):
            self.groups.setdefault(change.group_id, ClassicGroup(change.group_id))
        elif isinstance(change, classic_replay.Change):
            classic_replay.apply(self.classic_group(change.group_id), change)
        elif isinstance(
            group := self.groups[change.group_id], ConsumerGroup
        ):  # the same outcome may have downgraded it
            consumer_replay.apply(group, change)

    def on_loaded(self, now: Now) -> Outcome[None]:
        builder = OutcomeBuilder(self, now)
        for group in self.groups.values():
            if isinstance(group, ClassicGroup):
                classic_heartbeat.on_loaded(builder, group)
            else:
                membership.on_loaded(builder, group)
        expiry.on_loaded(builder)
        return builder.outcome(None)

    def on_event(
        self, event: SessionTimeout | ClientGone | RebalanceTimeout | classic_events.Event | expiry.Event, now: Now
    ) -> Outcome[None]:
        builder = OutcomeBuilder(self, now)
        if isinstance(event, expiry.Event):
            expiry.on_event(builder, event)
        elif isinstance(event, SessionTimeout | ClientGone | RebalanceTimeout):
            self._on_silence(builder, event)
        elif isinstance(group := self.groups.get(event.group_id), ClassicGroup):
            rebalance.on_event(builder, group, event)
        return builder.outcome(None)

    def _on_silence(self, builder: OutcomeBuilder, event: SessionTimeout | ClientGone | RebalanceTimeout) -> None:
        group, member_id = self.groups.get(event.group_id), event.member_id
        if isinstance(group, ConsumerGroup) and member_id in group.members:
            what = "rebalance" if isinstance(event, RebalanceTimeout) else "session"
            membership.remove(Draft(builder, group), [member_id], f"the {what} of {member_id} timed out")
        elif isinstance(event, RebalanceTimeout):
            return
        elif isinstance(group, ClassicGroup):
            classic_heartbeat.on_session_timeout(builder, group, member_id, is_gone=isinstance(event, ClientGone))
        else:
            builder.end_session(event.group_id, member_id)

    def _replay_classic(self, group_id: str, value: Any) -> None:
        group = self.groups.get(group_id)
        if value is not None:
            if not isinstance(group, ClassicGroup):
                group = self.groups[group_id] = ClassicGroup(group_id)
            classic_replay.replay(group, value)
        elif isinstance(group, ClassicGroup):
            self._forget(group_id)

    def _replay_consumer(self, key: consumer_records.Key, value: Any) -> None:
        group = self.groups.get(key.group_id)
        if not isinstance(group, ConsumerGroup):
            if value is None:
                return
            group = self.groups[key.group_id] = ConsumerGroup(key.group_id)
        if value is None and isinstance(key, consumer_records.ConsumerGroupMetadataKey):
            self._forget(key.group_id)
        else:
            consumer_replay.replay(group, key, value)

    def _forget(self, group_id: str) -> None:
        """A group that changes its protocol leaves its offsets behind, and offsets always belong to some group."""
        del self.groups[group_id]
        if self.offsets.has_any(group_id):
            self.groups[group_id] = ClassicGroup(group_id)
