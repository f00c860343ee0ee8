"""The records that a transition writes for a streams group, and its changes to the group's soft state."""

from collections.abc import Iterable, Mapping

from odradek.coordinator.groups.draft import GroupDraft
from odradek.coordinator.groups.handover import RebalanceTimeout
from odradek.coordinator.groups.outcome_builder import OutcomeBuilder
from odradek.coordinator.groups.streams import records, replay
from odradek.coordinator.groups.streams.group import Member, StreamsGroup
from odradek.coordinator.groups.streams.tasks import Task, Tasks, task_ids
from odradek.wire.messages.streams_group_heartbeat import KeyValue, Topology


class Draft(GroupDraft[StreamsGroup]):
    def __init__(self, builder: OutcomeBuilder, group: StreamsGroup) -> None:
        super().__init__(builder, group, replay.replay)
        self.settings = builder.table.settings_of(group.id)
        self.is_new = builder.table.groups.get(group.id) is not group

    def change(self, change: replay.Change) -> None:
        replay.apply(self._own_copy(), change)
        self.builder.changes.append(change)

    def observe(self, change: replay.Change) -> None:
        """Like `change`, for what a heartbeat finds or reports. As in Kafka, a group has it from its second one."""
        replay.apply(self._own_copy(), change)
        if not self.is_new:
            self.builder.changes.append(change)

    def put_epoch(self, epoch: int, topics_hash: int, validated_epoch: int, configs: Mapping[str, str]) -> None:
        value = records.StreamsGroupMetadataValue(
            epoch=epoch,
            metadata_hash=topics_hash,
            validated_topology_epoch=validated_epoch,
            last_assignment_configs=[KeyValue(key=key, value=text) for key, text in configs.items()],
        )
        self._write(records.StreamsGroupMetadataKey(group_id=self.group.id), value)

    def put_topology(self, topology: Topology) -> None:
        value = records.StreamsGroupTopologyValue(epoch=topology.epoch, subtopologies=topology.subtopologies)
        self._write(records.StreamsGroupTopologyKey(group_id=self.group.id), value)

    def put_assignment_epoch(self, epoch: int, at_ms: int) -> None:
        value = records.StreamsGroupTargetAssignmentMetadataValue(assignment_epoch=epoch, assignment_timestamp=at_ms)
        self._write(records.StreamsGroupTargetAssignmentMetadataKey(group_id=self.group.id), value)

    def put_profile(self, member_id: str, profile: records.StreamsGroupMemberMetadataValue) -> None:
        self._write(records.StreamsGroupMemberMetadataKey(group_id=self.group.id, member_id=member_id), profile)

    def put_target(self, member_id: str, target: Tasks) -> None:
        self._write(
            records.StreamsGroupTargetAssignmentMemberKey(group_id=self.group.id, member_id=member_id),
            records.StreamsGroupTargetAssignmentMemberValue(
                active_tasks=task_ids(target.active), standby_tasks=task_ids(target.standby)
            ),
        )

    def put_assignment(self, member: Member) -> None:
        assert all(self.group.active_owners.get(task, member.id) == member.id for task in member.active_since)
        value = records.StreamsGroupCurrentMemberAssignmentValue(
            member_epoch=member.epoch,
            previous_member_epoch=member.previous_epoch,
            state=member.state,
            active_tasks=_stored(member.assigned.active, member.active_since),
            standby_tasks=_stored(member.assigned.standby),
            active_tasks_pending_revocation=_stored(member.revoking.active, member.active_since),
            standby_tasks_pending_revocation=_stored(member.revoking.standby),
        )
        self._write(records.StreamsGroupCurrentMemberAssignmentKey(group_id=self.group.id, member_id=member.id), value)

    def erase_member(self, member_id: str) -> None:
        ids = {"group_id": self.group.id, "member_id": member_id}
        self._write(records.StreamsGroupCurrentMemberAssignmentKey(**ids), None)
        self._write(records.StreamsGroupTargetAssignmentMemberKey(**ids), None)
        self._write(records.StreamsGroupMemberMetadataKey(**ids), None)
        self.builder.cancel(RebalanceTimeout(self.group.id, member_id))
        self.builder.end_session(self.group.id, member_id)

    def erase_group(self) -> None:
        """Write a tombstone for each record of an empty group. The draft is of no use afterwards."""
        self.builder.write(records.StreamsGroupTargetAssignmentMetadataKey(group_id=self.group.id), None)
        self.builder.write(records.StreamsGroupTopologyKey(group_id=self.group.id), None)
        self.builder.write(records.StreamsGroupMetadataKey(group_id=self.group.id), None)


def _stored(tasks: Iterable[Task], since: Mapping[Task, int] | None = None) -> list[records.AssignedTaskIds]:
    return [
        records.AssignedTaskIds(
            subtopology_id=each.subtopology_id,
            partitions=each.partitions,
            assignment_epochs=[since[Task(each.subtopology_id, index)] for index in each.partitions] if since else [],
        )
        for each in task_ids(tasks)
    ]
