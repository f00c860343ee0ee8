"""Deletes expired offsets, and empty groups that have none left (KIP-211).

An offset never expires while its group subscribes to the topic. Once a classic group is empty, all its offsets are kept
for `offsets.retention.minutes` from then. Any other offset is kept that long from its commit.
"""

from collections.abc import Callable

import msgspec
from msgspec.structs import replace

from odradek.coordinator.groups.group_type import Group
from odradek.coordinator.groups.outcome_builder import OutcomeBuilder
from odradek.coordinator.offsets.records import NO_EXPIRY, OffsetCommitKey, OffsetCommitValue
from odradek.coordinator.outcome import AgeingTimer
from odradek.wire.uuids import ZERO_UUID

# Other requests are served between two steps.
_OFFSETS_PER_STEP = 2000
_DELETIONS_PER_STEP = 500


class CheckDue(msgspec.Struct, frozen=True):
    """It is time to look for expired offsets."""


class TopicsDeleted(msgspec.Struct, frozen=True):
    names: tuple[str, ...]
    position: int  # the end of the shard's log at that moment


class Sweep(msgspec.Struct, frozen=True):
    """One step through a group's offsets."""

    group_id: str
    topics: tuple[str, ...]  # still to do
    by_age: bool  # or only for deleted topics
    deleted_at: int = 0  # an offset without a topic id belongs to the deleted topic if its position is below this


Event = CheckDue | TopicsDeleted | Sweep


def on_loaded(builder: OutcomeBuilder) -> None:
    """Schedule the expiry check, and drop the offsets of topics that were deleted while there was no coordinator."""
    _schedule_check(builder)
    for group_id in builder.table.groups:
        if topics := builder.table.offsets.topics(group_id):
            builder.schedule(Sweep(group_id, tuple(topics), by_age=False), 0)


def on_event(builder: OutcomeBuilder, event: Event) -> None:
    table = builder.table
    match event:
        case CheckDue():
            _schedule_check(builder)
            for group_id in table.groups:
                builder.schedule(Sweep(group_id, tuple(table.offsets.topics(group_id)), by_age=True), 0)
        case TopicsDeleted():
            deleted = set(event.names)
            for group_id, each in table.groups.items():
                table.type_of(each).on_topics_deleted(builder, each)
                if topics := [topic for topic in table.offsets.topics(group_id) if topic in deleted]:
                    builder.schedule(Sweep(group_id, tuple(topics), by_age=False, deleted_at=event.position), 0)
        case Sweep():
            if group := table.groups.get(event.group_id):
                _sweep(builder, group, event)


def _schedule_check(builder: OutcomeBuilder) -> None:
    due_ms = builder.now.ageing_ms + builder.settings["offsets.retention.check.interval.ms"]
    builder.timers.append(AgeingTimer(CheckDue(), due_ms))


def _sweep(builder: OutcomeBuilder, group: Group, sweep: Sweep) -> None:
    offsets, image = builder.table.offsets, builder.table.image()
    if not sweep.topics:
        group_type = builder.table.type_of(group)
        if sweep.by_age and group.is_empty and group_type.is_only_offsets_when_empty and not offsets.has_any(group.id):
            group_type.delete(builder, group)
        return
    has_expired = _expiry_rule(builder, group) if sweep.by_age else None
    seen = done = 0
    while done < len(sweep.topics) and seen < _OFFSETS_PER_STEP:
        topic = sweep.topics[done]
        commits = offsets.in_topic(group.id, topic)
        for index, commit in commits.items():
            value = commit.value
            is_orphan = commit.outlived(topic, image) or (
                value.topic_id == ZERO_UUID and commit.position < sweep.deleted_at
            )
            if is_orphan or (
                has_expired and has_expired(topic, value) and not offsets.is_pending(group.id, topic, index)
            ):
                builder.write(OffsetCommitKey(group=group.id, topic=topic, partition=index), None)
                if len(builder.records) >= _DELETIONS_PER_STEP:
                    builder.schedule(replace(sweep, topics=sweep.topics[done:]), 0)
                    return
        seen += len(commits) + 1
        done += 1
    builder.schedule(replace(sweep, topics=sweep.topics[done:]), 0)


def _expiry_rule(builder: OutcomeBuilder, group: Group) -> Callable[[str, OffsetCommitValue], bool] | None:
    """Return a test for whether an offset has expired, or None if it is not known what the members read."""
    group_type = builder.table.type_of(group)
    subscribed = group.subscribed_topics() if group_type.can_expire_offsets(group) else None
    if subscribed is None:
        return None
    empty_since_ms = group_type.retention_start_ms(group)
    retention_ms: int = builder.settings["offsets.retention.minutes"] * 60_000

    def has_expired(topic: str, value: OffsetCommitValue) -> bool:
        if topic in subscribed:
            return False
        if value.expire_timestamp != NO_EXPIRY:
            return builder.now.age_of(value.commit_timestamp) >= value.expire_timestamp - value.commit_timestamp
        return builder.now.age_of(value.commit_timestamp if empty_since_ms is None else empty_since_ms) >= retention_ms

    return has_expired
