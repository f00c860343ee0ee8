"""The records that a transition writes for a consumer group."""

from odradek.coordinator.groups.consumer import records
from odradek.coordinator.groups.consumer.group import ConsumerGroup, Member
from odradek.coordinator.groups.consumer.replay import replay
from odradek.coordinator.groups.draft import GroupDraft
from odradek.coordinator.groups.handover import RebalanceTimeout
from odradek.coordinator.groups.modern import Partition, by_topic
from odradek.coordinator.groups.outcome_builder import OutcomeBuilder


class Draft(GroupDraft[ConsumerGroup]):
    def __init__(self, builder: OutcomeBuilder, group: ConsumerGroup) -> None:
        super().__init__(builder, group, replay)

    def put_epoch(self, epoch: int, topics_hash: int) -> None:
        value = records.ConsumerGroupMetadataValue(epoch=epoch, metadata_hash=topics_hash)
        self._write(records.ConsumerGroupMetadataKey(group_id=self.group.id), value)

    def put_assignment_epoch(self, epoch: int, at_ms: int) -> None:
        value = records.ConsumerGroupTargetAssignmentMetadataValue(assignment_epoch=epoch, assignment_timestamp=at_ms)
        self._write(records.ConsumerGroupTargetAssignmentMetadataKey(group_id=self.group.id), value)

    def put_profile(self, member_id: str, profile: records.ConsumerGroupMemberMetadataValue) -> None:
        self._write(records.ConsumerGroupMemberMetadataKey(group_id=self.group.id, member_id=member_id), profile)

    def put_target(self, member_id: str, target: frozenset[Partition]) -> None:
        topics = [records.TopicPartition(topic_id=id_, partitions=indexes) for id_, indexes in by_topic(target).items()]
        self._write(
            records.ConsumerGroupTargetAssignmentMemberKey(group_id=self.group.id, member_id=member_id),
            records.ConsumerGroupTargetAssignmentMemberValue(topic_partitions=topics),
        )

    def put_assignment(self, member: Member) -> None:
        assert all(self.group.owners.get(partition, member.id) == member.id for partition in member.held())
        value = records.ConsumerGroupCurrentMemberAssignmentValue(
            member_epoch=member.epoch,
            previous_member_epoch=member.previous_epoch,
            state=member.state,
            assigned_partitions=_stored(member.assigned),
            partitions_pending_revocation=_stored(member.revoking),
        )
        self._write(records.ConsumerGroupCurrentMemberAssignmentKey(group_id=self.group.id, member_id=member.id), value)

    def put_matches(self, pattern: str, value: records.ConsumerGroupRegularExpressionValue | None) -> None:
        self._write(
            records.ConsumerGroupRegularExpressionKey(group_id=self.group.id, regular_expression=pattern), value
        )

    def erase_member(self, member_id: str) -> None:
        ids = {"group_id": self.group.id, "member_id": member_id}
        self._write(records.ConsumerGroupCurrentMemberAssignmentKey(**ids), None)
        self._write(records.ConsumerGroupTargetAssignmentMemberKey(**ids), None)
        self._write(records.ConsumerGroupMemberMetadataKey(**ids), None)
        self.builder.cancel(RebalanceTimeout(self.group.id, member_id))

    def erase_group(self) -> None:
        """Write a tombstone for each of the group's records. The draft is of no use afterwards."""
        for member_id in list(self.group.members):
            self.erase_member(member_id)
        for pattern in list(self.group.matches):
            self.put_matches(pattern, None)
        self._write(records.ConsumerGroupTargetAssignmentMetadataKey(group_id=self.group.id), None)
        self.builder.write(records.ConsumerGroupMetadataKey(group_id=self.group.id), None)


def _stored(epochs: dict[Partition, int]) -> list[records.TopicPartitions]:
    return [
        records.TopicPartitions(
            topic_id=topic_id, partitions=indexes, assignment_epochs=[epochs[topic_id, index] for index in indexes]
        )
        for topic_id, indexes in by_topic(epochs).items()
    ]
