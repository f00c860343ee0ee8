"""The share-partitions of one partition of `__share_group_state`. Kafka's counterpart is `ShareCoordinatorShard`.

The topic is not compacted, as a share-partition needs its last snapshot and every update since. Instead, all that lies
before the oldest snapshot in use is deleted, and a snapshot that has grown old is written again so that it holds
nothing back.
"""

from collections.abc import Callable
from enum import Enum, auto
from typing import Any

import msgspec
from msgspec.structs import replace

from odradek.coordinator.controller.image import MetadataImage
from odradek.coordinator.groups.records import Entry
from odradek.coordinator.groups.settings import BrokerSettings
from odradek.coordinator.outcome import AgeingTimer, Now, Outcome
from odradek.coordinator.share_state import log_format
from odradek.coordinator.share_state.batches import combine
from odradek.coordinator.share_state.key import NO_START_OFFSET, SharePartitionKey
from odradek.coordinator.share_state.log_format import ShareSnapshotKey, ShareSnapshotValue, ShareUpdateValue


class Event(Enum):
    COLD_SNAPSHOTS_DUE = auto()
    PRUNING_DUE = auto()
    TOPICS_DELETED = auto()


_INTERVALS = {
    Event.COLD_SNAPSHOTS_DUE: "share.coordinator.cold.partition.snapshot.interval.ms",
    Event.PRUNING_DUE: "share.coordinator.state.topic.prune.interval.ms",
}


class Prune(msgspec.Struct, frozen=True):
    """The effect that deletes the log before this offset."""

    offset: int


class ShareState(msgspec.Struct):
    value: ShareSnapshotValue  # the last snapshot, with the updates since then applied
    snapshot_offset: int
    highest_leader_epoch: int  # it outlasts a new initialisation, which sets the value's to 0
    updates: int = 0  # since the snapshot


def snapshot(key: SharePartitionKey, value: ShareSnapshotValue | None) -> Entry:
    return Entry(ShareSnapshotKey(group_id=key.group_id, topic_id=key.topic_id, partition=key.partition), value)


def updated(value: ShareSnapshotValue, update: ShareUpdateValue) -> ShareSnapshotValue:
    return replace(
        value,
        leader_epoch=update.leader_epoch,
        start_offset=value.start_offset if update.start_offset == NO_START_OFFSET else update.start_offset,
        delivery_complete_count=update.delivery_complete_count,
        state_batches=combine(value.state_batches + update.state_batches, update.start_offset),
    )


class ShareShard:
    def __init__(self, settings: BrokerSettings, image: Callable[[], MetadataImage]) -> None:
        self.settings = settings
        self.image = image
        self.states: dict[SharePartitionKey, ShareState] = {}
        self._last_offset = 0

    def encode(self, record: Entry) -> list[tuple[bytes, bytes | None]]:
        return [log_format.encode_entry(record)]

    def decode(self, key: bytes, value: bytes | None) -> Entry | None:
        return log_format.decode_entry(key, value)

    def replay(self, record: Entry, offset: int, producer_id: int | None) -> None:
        key, value = SharePartitionKey(record.key.group_id, record.key.topic_id, record.key.partition), record.value
        state, self._last_offset = self.states.get(key), offset
        if value is None:
            self.states.pop(key, None)
            return
        leader_epoch = max(value.leader_epoch, state.highest_leader_epoch if state else 0)
        if isinstance(value, ShareSnapshotValue):
            self.states[key] = ShareState(value, offset, leader_epoch)
        elif state is not None:  # else its snapshot was pruned, and a later one follows
            self.states[key] = ShareState(
                updated(state.value, value), state.snapshot_offset, leader_epoch, state.updates + 1
            )

    def replay_marker(self, producer_id: int, commit: bool) -> None:
        """Do nothing: no transaction writes to this topic."""

    def apply(self, change: Any) -> None:
        raise AssertionError("the share coordinator has no soft state")

    def on_loaded(self, now: Now) -> Outcome[None]:
        return Outcome(None, timers=[self._timer(each, now) for each in _INTERVALS], follow_ups=[Event.TOPICS_DELETED])

    def on_event(self, event: Event, now: Now) -> Outcome[None]:
        if event is Event.TOPICS_DELETED:
            topics = self.image().topics_by_id
            return Outcome(None, records=[snapshot(key, None) for key in self.states if key.topic_id not in topics])
        if event is Event.COLD_SNAPSHOTS_DUE:
            return Outcome(None, records=self._cold_snapshots(now), timers=[self._timer(event, now)])
        needed_from = min((state.snapshot_offset for state in self.states.values()), default=self._last_offset)
        return Outcome(None, effects=[Prune(needed_from)] if needed_from else [], timers=[self._timer(event, now)])

    def _timer(self, event: Event, now: Now) -> AgeingTimer:
        return AgeingTimer(event, now.ageing_ms + self.settings[_INTERVALS[event]])

    def _cold_snapshots(self, now: Now) -> list[Entry]:
        """Write old snapshots again, unless each is already such a copy with no update since: nothing could go then."""
        states = self.states.values()
        if all(each.value.create_timestamp != each.value.write_timestamp and not each.updates for each in states):
            return []
        return [
            snapshot(key, replace(state.value, snapshot_epoch=state.value.snapshot_epoch + 1, write_timestamp=now.ms))
            for key, state in self.states.items()
            if now.age_of(state.value.write_timestamp) >= self.settings[_INTERVALS[Event.COLD_SNAPSHOTS_DUE]]
        ]
