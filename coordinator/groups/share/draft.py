"""The records that a transition writes for a share group."""

from collections.abc import Iterable

from odradek.coordinator.groups.draft import GroupDraft
from odradek.coordinator.groups.modern import Partition, RebalanceCaused, by_topic, topics_hash
from odradek.coordinator.groups.outcome_builder import OutcomeBuilder
from odradek.coordinator.groups.rebalance_history import clients_of
from odradek.coordinator.groups.share import records
from odradek.coordinator.groups.share.group import Member, ShareGroup, StatePartitions
from odradek.coordinator.groups.share.replay import replay


class Draft(GroupDraft[ShareGroup]):
    def __init__(self, builder: OutcomeBuilder, group: ShareGroup) -> None:
        super().__init__(builder, group, replay)
        self.image = builder.table.image()

    @classmethod
    def of(cls, builder: OutcomeBuilder, group_id: str, *, create: bool = False) -> "Draft":
        """Open a share group. Refuses a group of another type. A new one exists from its first record."""
        if create and group_id not in builder.table.groups:
            return cls(builder, ShareGroup(group_id))
        return cls(builder, builder.table.group_of(ShareGroup, group_id))

    def raise_epoch(self, reason: str, causes: Iterable[Member] = ()) -> None:
        value = records.ShareGroupMetadataValue(
            epoch=self.group.epoch + 1, metadata_hash=topics_hash(self.group.subscribed_topics(), self.image)
        )
        self._write(records.ShareGroupMetadataKey(group_id=self.group.id), value)
        clients = clients_of(member.profile for member in causes)
        self.builder.changes.append(RebalanceCaused(self.group.id, reason, self.builder.now.ms, clients))
        if self.group.is_empty:
            self.put_assignment_epoch(0)

    def put_assignment_epoch(self, at_ms: int) -> None:
        """Record that the targets are those of the group's epoch."""
        value = records.ShareGroupTargetAssignmentMetadataValue(
            assignment_epoch=self.group.epoch, assignment_timestamp=at_ms
        )
        self._write(records.ShareGroupTargetAssignmentMetadataKey(group_id=self.group.id), value)

    def put_profile(self, member_id: str, profile: records.ShareGroupMemberMetadataValue) -> None:
        self._write(records.ShareGroupMemberMetadataKey(group_id=self.group.id, member_id=member_id), profile)

    def put_target(self, member_id: str, target: frozenset[Partition]) -> None:
        topics = [records.TopicPartition(topic_id=id_, partitions=indexes) for id_, indexes in by_topic(target).items()]
        self._write(
            records.ShareGroupTargetAssignmentMemberKey(group_id=self.group.id, member_id=member_id),
            records.ShareGroupTargetAssignmentMemberValue(topic_partitions=topics),
        )

    def put_assignment(self, member: Member) -> None:
        topics = by_topic(member.assigned)
        value = records.ShareGroupCurrentMemberAssignmentValue(
            member_epoch=member.epoch,
            previous_member_epoch=member.previous_epoch,
            assigned_partitions=[records.TopicPartitions(topic_id=id_, partitions=topics[id_]) for id_ in topics],
        )
        self._write(records.ShareGroupCurrentMemberAssignmentKey(group_id=self.group.id, member_id=member.id), value)

    def put_partitions(self, partitions: StatePartitions) -> None:
        """Record which partitions have state. Those of deleted topics are left out."""
        topics = self.image.topics_by_id

        def stored(some: frozenset[Partition]) -> list[records.TopicPartitionsInfo]:
            return [
                records.TopicPartitionsInfo(topic_id=id_, topic_name=topics[id_].name, partitions=indexes)
                for id_, indexes in by_topic(some).items()
                if id_ in topics
            ]

        value = records.ShareGroupStatePartitionMetadataValue(
            initializing_topics=stored(partitions.initializing),
            initialized_topics=stored(partitions.initialized),
            deleting_topics=[
                records.TopicInfo(topic_id=id_, topic_name=topics[id_].name)
                for id_ in sorted(partitions.deleting)
                if id_ in topics
            ],
        )
        self._write(records.ShareGroupStatePartitionMetadataKey(group_id=self.group.id), value)

    def remove_member(self, member: Member, reason: str) -> None:
        ids = {"group_id": self.group.id, "member_id": member.id}
        self._write(records.ShareGroupCurrentMemberAssignmentKey(**ids), None)
        self._write(records.ShareGroupTargetAssignmentMemberKey(**ids), None)
        self._write(records.ShareGroupMemberMetadataKey(**ids), None)
        self.builder.end_session(self.group.id, member.id)
        self.raise_epoch(reason, [member])

    def erase_group(self) -> None:
        """Write a tombstone for each record of an empty group. The draft is of no use afterwards."""
        self.builder.write(records.ShareGroupTargetAssignmentMetadataKey(group_id=self.group.id), None)
        self.builder.write(records.ShareGroupStatePartitionMetadataKey(group_id=self.group.id), None)
        self.builder.write(records.ShareGroupMetadataKey(group_id=self.group.id), None)
