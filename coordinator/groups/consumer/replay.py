"""All that changes a consumer group.

Compaction keeps only the last record of each key, so on load they can come in any order and with gaps.
"""

from collections import Counter
from collections.abc import Iterable
from typing import Any, assert_never

import msgspec
from msgspec.structs import replace

from odradek.coordinator.groups.consumer import records
from odradek.coordinator.groups.consumer.group import ConsumerGroup, Member
from odradek.coordinator.groups.consumer.states import MemberState
from odradek.coordinator.groups.modern import Partition, RebalanceCaused


class _Change(msgspec.Struct, frozen=True):
    group_id: str


class TopicsChecked(_Change, frozen=True):
    revision: int


class PatternMatched(_Change, frozen=True):
    pattern: str
    revision: int


class ToldToRejoin(_Change, frozen=True):
    member_id: str
    is_told: bool


class Upgraded(_Change, frozen=True):
    """The protocol is the one that the classic group's members were told."""

    member_ids: tuple[str, ...]
    protocol: str | None


Change = TopicsChecked | PatternMatched | ToldToRejoin | RebalanceCaused | Upgraded


def replay(group: ConsumerGroup, key: records.Key, value: Any) -> None:
    match key:
        case records.ConsumerGroupMetadataKey():
            group.epoch, group.topics_hash = value.epoch, value.metadata_hash
        case records.ConsumerGroupMemberMetadataKey():
            _replay_profile(group, key.member_id, value)
        case records.ConsumerGroupTargetAssignmentMetadataKey():
            group.assignment_epoch = value.assignment_epoch if value else -1
            group.assigned_at_ms = value.assignment_timestamp if value else 0
        case records.ConsumerGroupTargetAssignmentMemberKey():
            group.targets.pop(key.member_id, None)
            if value is not None:
                group.targets[key.member_id] = frozenset(
                    (topic.topic_id, index) for topic in value.topic_partitions for index in topic.partitions
                )
        case records.ConsumerGroupCurrentMemberAssignmentKey():
            _replay_assignment(group, key.member_id, value)
        case records.ConsumerGroupRegularExpressionKey():
            if value is None:
                group.matches.pop(key.regular_expression, None)
                group.matched_at.pop(key.regular_expression, None)
            else:
                group.matches[key.regular_expression] = frozenset(value.topics)
        case _:
            assert_never(key)


def apply(group: ConsumerGroup, change: Change) -> None:
    match change:
        case TopicsChecked():
            group.topics_checked_at = change.revision
        case PatternMatched():
            group.matched_at[change.pattern] = change.revision
        case ToldToRejoin():
            group.told_to_rejoin.pop(change.member_id, None)
            if change.is_told:
                group.told_to_rejoin[change.member_id] = None
            else:
                group.told_protocols.pop(change.member_id, None)
        case RebalanceCaused():
            group.note_rebalance(change)
        case Upgraded():
            group.told_protocols = dict.fromkeys(change.member_ids, change.protocol)
        case _:
            assert_never(change)


def _replay_profile(
    group: ConsumerGroup, member_id: str, profile: records.ConsumerGroupMemberMetadataValue | None
) -> None:
    member = group.members.get(member_id) or Member(id=member_id)
    _count(group, member, -1)
    group.index_instance(member_id, member.profile.instance_id, profile.instance_id if profile else None)
    if profile is None:
        _release(group, member)
        group.members.pop(member_id, None)
        group.told_to_rejoin.pop(member_id, None)
        return
    member = group.members[member_id] = replace(member, profile=profile)
    _count(group, member, 1)


def _replay_assignment(
    group: ConsumerGroup, member_id: str, value: records.ConsumerGroupCurrentMemberAssignmentValue | None
) -> None:
    if value is None and member_id not in group.members:
        return
    member = group.members.get(member_id) or Member(id=member_id)
    value = value or records.ConsumerGroupCurrentMemberAssignmentValue(member_epoch=-1, previous_member_epoch=-1)
    _release(group, member)
    member = group.members[member_id] = replace(
        member,
        epoch=value.member_epoch,
        previous_epoch=value.previous_member_epoch,
        state=MemberState(value.state),
        assigned=_with_epochs(value.assigned_partitions, value.member_epoch),
        revoking=_with_epochs(value.partitions_pending_revocation, value.member_epoch),
    )
    group.owners.update(dict.fromkeys(member.held(), member_id))


def _release(group: ConsumerGroup, member: Member) -> None:
    for partition in member.held():
        if group.owners.get(partition) == member.id:  # compaction may have taken the record that let it go
            del group.owners[partition]


def _with_epochs(topics: list[records.TopicPartitions], member_epoch: int) -> dict[Partition, int]:
    """Records from before KIP-1251 have no epoch for each partition."""
    return {
        (topic.topic_id, index): epoch
        for topic in topics
        for index, epoch in zip(
            topic.partitions, topic.assignment_epochs or [max(member_epoch, 0)] * len(topic.partitions), strict=True
        )
    }


def _count(group: ConsumerGroup, member: Member, step: int) -> None:
    _tally(group.subscribers, member.profile.subscribed_topic_names, step)
    _tally(group.pattern_users, [member.pattern] if member.pattern else [], step)


def _tally(counts: Counter[str], names: Iterable[str], step: int) -> None:
    for name in names:
        counts[name] += step
        if not counts[name]:
            del counts[name]
