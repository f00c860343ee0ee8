"""All that changes a share group.

Compaction keeps only the last record of each key, so on load they can come in any order and with gaps.
"""

from collections.abc import Iterable
from typing import Any, assert_never

import msgspec
from msgspec.structs import replace

from odradek.coordinator.groups.modern import Partition, RebalanceCaused
from odradek.coordinator.groups.share import records
from odradek.coordinator.groups.share.group import Attempt, Member, ShareGroup, StatePartitions


class _Change(msgspec.Struct, frozen=True):
    group_id: str


class TopicsChecked(_Change, frozen=True):
    revision: int


class AttemptChanged(_Change, frozen=True):
    topic_id: bytes
    attempt: Attempt | None


Change = TopicsChecked | AttemptChanged | RebalanceCaused


def replay(group: ShareGroup, key: records.Key, value: Any) -> None:
    match key:
        case records.ShareGroupMetadataKey():
            group.epoch, group.topics_hash = value.epoch, value.metadata_hash
        case records.ShareGroupMemberMetadataKey():
            if value is None:
                group.members.pop(key.member_id, None)
            else:
                _update_member(group, key.member_id, profile=value)
        case records.ShareGroupTargetAssignmentMetadataKey():
            group.assignment_epoch = value.assignment_epoch if value else -1
            group.assigned_at_ms = value.assignment_timestamp if value else 0
        case records.ShareGroupTargetAssignmentMemberKey():
            group.targets.pop(key.member_id, None)
            if value is not None:
                group.targets[key.member_id] = _flat(value.topic_partitions)
        case records.ShareGroupCurrentMemberAssignmentKey():
            if value is not None:
                epochs = {"epoch": value.member_epoch, "previous_epoch": value.previous_member_epoch}
                _update_member(group, key.member_id, assigned=_flat(value.assigned_partitions), **epochs)
            elif key.member_id in group.members:
                _update_member(group, key.member_id, assigned=frozenset(), epoch=-1, previous_epoch=-1)
        case records.ShareGroupStatePartitionMetadataKey():
            group.has_had_partitions, group.topics_checked_at = value is not None, -1
            value = value or records.ShareGroupStatePartitionMetadataValue()
            deleting = frozenset(topic.topic_id for topic in value.deleting_topics)
            group.partitions = StatePartitions(
                _flat(value.initializing_topics), _flat(value.initialized_topics), deleting
            )
        case _:
            assert_never(key)


def apply(group: ShareGroup, change: Change) -> None:
    match change:
        case TopicsChecked():
            group.topics_checked_at = change.revision
        case AttemptChanged():
            group.attempts.pop(change.topic_id, None)
            if change.attempt is not None:
                group.attempts[change.topic_id] = change.attempt
        case RebalanceCaused():
            group.note_rebalance(change)
        case _:
            assert_never(change)


def _update_member(group: ShareGroup, member_id: str, **fields: Any) -> None:
    group.members[member_id] = replace(group.members.get(member_id) or Member(id=member_id), **fields)


def _flat(topics: Iterable[Any]) -> frozenset[Partition]:
    return frozenset((topic.topic_id, index) for topic in topics for index in topic.partitions)
