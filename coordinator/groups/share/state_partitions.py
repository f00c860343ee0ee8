"""Keeps the group and the share coordinator agreed on which partitions have state.

Each change takes three steps: the group records what it intends, the share coordinator does it, and the group records
that it is done. So a crash between two steps leaves no state that the group does not know of.
"""

from collections.abc import Collection, Iterable, Mapping

import msgspec
from msgspec.structs import replace

from odradek.coordinator.groups import admin
from odradek.coordinator.groups.modern import Partition, existing_topics
from odradek.coordinator.groups.outcome_builder import OutcomeBuilder
from odradek.coordinator.groups.share.draft import Draft
from odradek.coordinator.groups.share.group import Attempt, ShareGroup, StatePartitions
from odradek.coordinator.groups.share.replay import AttemptChanged
from odradek.coordinator.groups.table import GroupTable
from odradek.coordinator.share_state.key import NO_START_OFFSET
from odradek.wire.errors import ErrorCode, Refusal


class Initialization(msgspec.Struct, frozen=True):
    """What the share coordinator is to be asked for. A heartbeat has it as an effect."""

    group_id: str
    state_epoch: int
    start_offsets: Mapping[Partition, int]


def uninitialized(draft: Draft) -> list[Partition]:
    """Return the subscribed partitions that have no state, unless a request about their topic is on its way."""
    group, builder = draft.group, draft.builder
    patience_ms = max(
        builder.settings["group.share.initialize.retry.interval.ms"], builder.settings["offsets.commit.timeout.ms"]
    )
    busy = {id_ for id_, each in group.attempts.items() if builder.now.monotonic_ms - each.started_ms < patience_ms}
    return [
        (topic.id, index)
        for topic in existing_topics(group.subscribed_topics(), draft.image)
        if topic.id not in busy
        for index in range(len(topic.partitions))
        if (topic.id, index) not in group.partitions.initialized
    ]


def initialize_new(draft: Draft, partitions: list[Partition]) -> None:
    """Have state made for these partitions. One that is added to a topic of the group's is read from its beginning."""
    known = {topic_id for topic_id, _ in draft.group.partitions.initialized}
    start_offsets = {partition: 0 if partition[0] in known else NO_START_OFFSET for partition in partitions}
    draft.builder.effects.append(_begin_initializing(draft, start_offsets))


def begin_altering(builder: OutcomeBuilder, group_id: str, start_offsets: Mapping[Partition, int]) -> Initialization:
    """Begin to set the start offsets of an empty group. One that does not exist is created."""
    draft = Draft.of(builder, group_id, create=True)
    _require_empty(draft.group)
    return _begin_initializing(draft, start_offsets)


def _begin_initializing(draft: Draft, start_offsets: Mapping[Partition, int]) -> Initialization:
    before, topic_ids = draft.group.partitions, {topic_id for topic_id, _ in start_offsets}
    if start_offsets:
        initializing = before.initializing.union(start_offsets)
        draft.put_partitions(replace(before, initializing=initializing, deleting=before.deleting - topic_ids))
        _begin_attempts(draft, topic_ids)
    return Initialization(draft.group.id, draft.group.epoch, start_offsets)


def end_initializing(builder: OutcomeBuilder, asked: Initialization, done: Collection[Partition]) -> set[Partition]:
    """Record which partitions have their state now, and return them. A heartbeat asks again for the others.

    An answer does not count once a later request is on its way, which would wipe out what members had done by then.
    """
    draft = Draft.of(builder, asked.group_id)
    before, attempts = draft.group.partitions, draft.group.attempts
    current = {id_ for id_, _ in asked.start_offsets if id_ not in attempts or attempts[id_].epoch == asked.state_epoch}
    ready = {
        each for each in done if each[0] in current and (each in before.initializing or each in before.initialized)
    }
    initialized = before.initialized | ready
    after = replace(before, initializing=before.initializing - initialized, initialized=initialized)
    if after != before:
        draft.put_partitions(after)
    _end_attempts(draft, current)
    return ready


def begin_deleting_offsets(
    builder: OutcomeBuilder, group_id: str, topic_ids: Iterable[bytes]
) -> list[Partition] | None:
    """Return the partitions to delete of those topics that have state, or None if the group has never had any."""
    draft = Draft.of(builder, group_id)
    _require_empty(draft.group)
    if not draft.group.has_had_partitions:
        return None
    return _begin_deleting(draft, draft.group.partitions.topic_ids().intersection(topic_ids))


def delete_group(builder: OutcomeBuilder, group_id: str) -> list[Partition]:
    """Delete an empty group of any type, unless it has share state: then return the partitions to delete first."""
    group = builder.table.group(group_id)
    partitions = []
    if isinstance(group, ShareGroup) and group.is_empty:
        partitions = _begin_deleting(Draft(builder, group), group.partitions.topic_ids())
    if not partitions:
        admin.delete_group(builder, group_id)
    return partitions


def _begin_deleting(draft: Draft, topic_ids: frozenset[bytes]) -> list[Partition]:
    before, topics = draft.group.partitions, draft.image.topics_by_id
    existing = sorted(topic_id for topic_id in topic_ids if topic_id in topics)
    partitions = [(topic_id, index) for topic_id in existing for index in range(len(topics[topic_id].partitions))]
    if partitions:
        initializing, initialized = (some.difference(partitions) for some in (before.initializing, before.initialized))
        draft.put_partitions(StatePartitions(initializing, initialized, before.deleting | topic_ids))
        _begin_attempts(draft, existing)
    return partitions


def end_deleting(builder: OutcomeBuilder, group_id: str, asked: set[bytes], failed: set[bytes]) -> None:
    draft = Draft.of(builder, group_id)
    before = draft.group.partitions
    if deleted := (asked - failed) & before.deleting:
        draft.put_partitions(replace(before, deleting=before.deleting - deleted))
    _end_attempts(draft, asked & before.deleting)


def forget_deleted_topics(builder: OutcomeBuilder, group: ShareGroup) -> None:
    """Drop the partitions of topics that are gone. The share coordinator drops their state by itself."""
    draft = Draft(builder, group)
    if any(topic_id not in draft.image.topics_by_id for topic_id in group.partitions.topic_ids()):
        draft.put_partitions(group.partitions)


def initialized_partitions(table: GroupTable, group_id: str) -> list[Partition]:
    """Return the partitions in which the group has a position: none if it is not a share group."""
    group = table.groups.get(group_id)
    return sorted(group.partitions.initialized) if isinstance(group, ShareGroup) else []


def _require_empty(group: ShareGroup) -> None:
    if not group.is_empty:
        raise Refusal(ErrorCode.NON_EMPTY_GROUP, "The group is not empty.")


def _begin_attempts(draft: Draft, topic_ids: Iterable[bytes]) -> None:
    attempt = Attempt(draft.group.epoch, draft.builder.now.monotonic_ms)
    draft.builder.changes += [AttemptChanged(draft.group.id, topic_id, attempt) for topic_id in topic_ids]


def _end_attempts(draft: Draft, topic_ids: Iterable[bytes]) -> None:
    draft.builder.changes += [AttemptChanged(draft.group.id, topic_id, None) for topic_id in topic_ids]
