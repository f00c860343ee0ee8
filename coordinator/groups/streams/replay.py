"""All that changes a streams group.

Compaction keeps only the last record of each key, so on load they can come in any order and with gaps.
"""

from typing import Any, assert_never

import msgspec
from msgspec.structs import replace

from odradek.coordinator.groups.modern import RebalanceCaused
from odradek.coordinator.groups.streams import records
from odradek.coordinator.groups.streams.group import NO_TOPOLOGY, Member, MemberState, StreamsGroup, TaskOffsets
from odradek.coordinator.groups.streams.internal_topics import ConfiguredTopology
from odradek.coordinator.groups.streams.tasks import Task, Tasks, tasks_in
from odradek.coordinator.groups.streams.topology import Topology
from odradek.wire.messages.streams_group_topology_description_update import TopologyDescription


class _Change(msgspec.Struct, frozen=True):
    group_id: str


class TopicsChecked(_Change, frozen=True):
    revision: int
    configured: ConfiguredTopology


class InitialDelayChanged(_Change, frozen=True):
    is_running: bool


class OffsetsReported(_Change, frozen=True):
    member_id: str
    offsets: TaskOffsets


class EndpointsChanged(_Change, frozen=True):
    pass


class ShutdownRequested(_Change, frozen=True):
    member_id: str


class DescriptionRequested(_Change, frozen=True):
    at_ms: int


class DescriptionReceived(_Change, frozen=True):
    description: TopologyDescription


Change = (
    TopicsChecked
    | InitialDelayChanged
    | OffsetsReported
    | EndpointsChanged
    | ShutdownRequested
    | DescriptionRequested
    | DescriptionReceived
    | RebalanceCaused
)


def replay(group: StreamsGroup, key: records.Key, value: Any) -> None:
    match key:
        case records.StreamsGroupMetadataKey():
            group.epoch, group.topics_hash = value.epoch, value.metadata_hash
            group.validated_epoch = value.validated_topology_epoch
            group.assignment_configs = {each.key: each.value for each in value.last_assignment_configs or ()}
        case records.StreamsGroupTopologyKey():
            group.topology = Topology(value.epoch, value.subtopologies) if value else NO_TOPOLOGY
        case records.StreamsGroupMemberMetadataKey():
            _replay_profile(group, key.member_id, value)
        case records.StreamsGroupTargetAssignmentMetadataKey():
            group.assignment_epoch = value.assignment_epoch if value else -1
            group.assigned_at_ms = value.assignment_timestamp if value else 0
        case records.StreamsGroupTargetAssignmentMemberKey():
            group.targets.pop(key.member_id, None)
            if value is not None:
                group.targets[key.member_id] = Tasks(tasks_in(value.active_tasks), tasks_in(value.standby_tasks))
        case records.StreamsGroupCurrentMemberAssignmentKey():
            _replay_assignment(group, key.member_id, value)
        case _:
            assert_never(key)


def apply(group: StreamsGroup, change: Change) -> None:
    match change:
        case TopicsChecked():
            group.topics_checked_at, group.configured = change.revision, change.configured
        case InitialDelayChanged():
            group.is_in_initial_delay = change.is_running
        case OffsetsReported():
            group.task_offsets[change.member_id] = change.offsets
        case EndpointsChanged():
            group.endpoints_epoch += 1
        case ShutdownRequested():
            if group.members and group.shutdown_requested_by is None:
                group.shutdown_requested_by = change.member_id
        case DescriptionRequested():
            group.description_requests += 1
            group.description_requested_at_ms = change.at_ms
        case DescriptionReceived():
            group.description = change.description
        case RebalanceCaused():
            group.note_rebalance(change)
        case _:
            assert_never(change)


def _replay_profile(
    group: StreamsGroup, member_id: str, profile: records.StreamsGroupMemberMetadataValue | None
) -> None:
    member = group.members.get(member_id) or Member(id=member_id)
    group.index_instance(member_id, member.profile.instance_id, profile.instance_id if profile else None)
    if profile is not None:
        group.members[member_id] = replace(member, profile=profile)
        return
    _release(group, member)
    group.members.pop(member_id, None)
    group.task_offsets.pop(member_id, None)
    if not group.members:
        group.shutdown_requested_by = None  # the application has stopped, and may start again


def _replay_assignment(
    group: StreamsGroup, member_id: str, value: records.StreamsGroupCurrentMemberAssignmentValue | None
) -> None:
    if value is None and member_id not in group.members:
        return
    member = group.members.get(member_id) or Member(id=member_id)
    value = value or records.StreamsGroupCurrentMemberAssignmentValue(
        member_epoch=-1, previous_member_epoch=-1, state=member.state
    )
    _release(group, member)
    member = group.members[member_id] = replace(
        member,
        epoch=value.member_epoch,
        previous_epoch=value.previous_member_epoch,
        state=MemberState(value.state),
        assigned=Tasks(tasks_in(value.active_tasks), tasks_in(value.standby_tasks)),
        revoking=Tasks(
            tasks_in(value.active_tasks_pending_revocation), tasks_in(value.standby_tasks_pending_revocation)
        ),
        active_since=_epochs(value.active_tasks + value.active_tasks_pending_revocation, value.member_epoch),
    )
    held = member.held()
    group.active_owners.update(dict.fromkeys(held.active, member_id))
    for task in held.standby:
        group.standby_owners[task] = group.standby_owners.get(task, frozenset()) | {member_id}


def _release(group: StreamsGroup, member: Member) -> None:
    held = member.held()
    for task in held.active:
        if group.active_owners.get(task) == member.id:  # compaction may have taken the record that let it go
            del group.active_owners[task]
    for task in held.standby:
        if others := group.standby_owners.pop(task) - {member.id}:
            group.standby_owners[task] = others


def _epochs(listed: list[records.AssignedTaskIds], member_epoch: int) -> dict[Task, int]:
    """Return the epoch at which each task was assigned. Older records lack them, and then the member's stands in."""
    return {
        Task(each.subtopology_id, partition): epoch
        for each in listed
        for partition, epoch in zip(
            each.partitions, each.assignment_epochs or [max(member_epoch, 0)] * len(each.partitions), strict=True
        )
    }
