"""The share group as a row in the table of group types."""

from odradek.coordinator.controller.image import MetadataImage
from odradek.coordinator.groups.group_type import GroupType, MemberSummary
from odradek.coordinator.groups.outcome_builder import OutcomeBuilder
from odradek.coordinator.groups.sessions import Contact
from odradek.coordinator.groups.share import records, replay, state_partitions
from odradek.coordinator.groups.share.describe import assigned_topics
from odradek.coordinator.groups.share.draft import Draft
from odradek.coordinator.groups.share.group import ShareGroup
from odradek.coordinator.groups.share.heartbeat import keep_alive


class ShareGroupType(GroupType[ShareGroup]):
    group_class = ShareGroup
    records = records.RECORD_TYPES
    changes = replay.Change
    has_offsets = False

    apply = staticmethod(replay.apply)
    replay = staticmethod(replay.replay)
    on_topics_deleted = staticmethod(state_partitions.forget_deleted_topics)

    def summarize_members(self, group: ShareGroup, image: MetadataImage) -> list[MemberSummary]:
        summaries = []
        for member in group.members.values():
            assignment = {topic.topic_name: topic.partitions for topic in assigned_topics(member, image)}
            summaries.append(MemberSummary(member.id, member.profile.client_id, None, assignment))
        return summaries

    def on_loaded(self, builder: OutcomeBuilder, group: ShareGroup) -> None:
        for member in group.members.values():
            keep_alive(builder, group.id, member, Contact(None, member.profile.client_id))

    def on_session_timeout(self, builder: OutcomeBuilder, group: ShareGroup, member_id: str, *, is_gone: bool) -> None:
        if member_id in group.members:
            Draft(builder, group).remove_member(group.members[member_id], f"the session of {member_id} timed out")
        else:
            builder.end_session(group.id, member_id)

    def force_rebalance(self, builder: OutcomeBuilder, group: ShareGroup, reason: str) -> None:
        if group.members:
            Draft(builder, group).raise_epoch(reason)

    def delete(self, builder: OutcomeBuilder, group: ShareGroup) -> None:
        Draft(builder, group).erase_group()
