"""The consumer group as a row in the table of group types."""

from collections.abc import Iterable

from odradek.coordinator.controller.image import MetadataImage
from odradek.coordinator.groups.consumer import classic_members, membership, records, replay, target
from odradek.coordinator.groups.consumer.draft import Draft
from odradek.coordinator.groups.consumer.group import ConsumerGroup
from odradek.coordinator.groups.group_type import GroupType, MemberSummary
from odradek.coordinator.groups.handover import RebalanceTimeout, is_stale_commit
from odradek.coordinator.groups.modern import by_topic
from odradek.coordinator.groups.outcome_builder import Caller, OutcomeBuilder
from odradek.coordinator.offsets.commit import Committer
from odradek.wire.errors import ErrorCode, Refusal


class ConsumerGroupType(GroupType[ConsumerGroup]):
    group_class = ConsumerGroup
    records = records.RECORD_TYPES
    changes = replay.Change
    events = RebalanceTimeout
    is_only_offsets_when_empty = True

    apply = staticmethod(replay.apply)
    replay = staticmethod(replay.replay)
    on_loaded = staticmethod(membership.on_loaded)
    join = staticmethod(classic_members.join)
    sync = staticmethod(classic_members.sync)
    heartbeat = staticmethod(classic_members.heartbeat)
    leave = staticmethod(classic_members.leave)

    def summarize_members(self, group: ConsumerGroup, image: MetadataImage) -> list[MemberSummary]:
        topics, summaries = image.topics_by_id, []
        for member in group.members.values():
            held = {topics[id_].name: indexes for id_, indexes in by_topic(member.held()).items() if id_ in topics}
            summaries.append(MemberSummary(member.id, member.profile.client_id, member.profile.instance_id, held))
        return summaries

    def on_event(self, builder: OutcomeBuilder, group: ConsumerGroup, event: RebalanceTimeout) -> None:
        if event.member_id in group.members:
            membership.remove(Draft(builder, group), [event.member_id], f"the rebalance of {event.member_id} timed out")

    def on_session_timeout(
        self, builder: OutcomeBuilder, group: ConsumerGroup, member_id: str, *, is_gone: bool
    ) -> None:
        if member_id in group.members:
            membership.remove(Draft(builder, group), [member_id], f"the session of {member_id} timed out")
        else:
            builder.end_session(group.id, member_id)

    def force_rebalance(self, builder: OutcomeBuilder, group: ConsumerGroup, reason: str) -> None:
        if group.members:
            target.raise_epoch(Draft(builder, group), reason)

    def delete(self, builder: OutcomeBuilder, group: ConsumerGroup) -> None:
        Draft(builder, group).erase_group()

    def check_commit(
        self,
        builder: OutcomeBuilder,
        group: ConsumerGroup,
        who: Committer,
        partitions: Iterable[tuple[bytes, int]],
        caller: Caller,
    ) -> None:
        if caller.version < 9 and group.member(who.member_id).classic is None:
            raise Refusal(ErrorCode.UNSUPPORTED_VERSION)  # it could not be told that its epoch is stale
        _check_member_epoch(group, who, partitions, ErrorCode.STALE_MEMBER_EPOCH)

    def check_transactional_commit(
        self,
        builder: OutcomeBuilder,
        group: ConsumerGroup,
        who: Committer,
        partitions: Iterable[tuple[bytes, int]],
        version: int,
    ) -> None:
        if who != Committer():
            stale = ErrorCode.STALE_MEMBER_EPOCH if version >= 6 else ErrorCode.ILLEGAL_GENERATION
            _check_member_epoch(group, who, partitions, stale)

    def check_fetch(self, group: ConsumerGroup, member_id: str, member_epoch: int) -> None:
        member = group.member(member_id)
        if member_epoch != member.epoch:
            raise Refusal(ErrorCode.ILLEGAL_GENERATION if member.classic else ErrorCode.STALE_MEMBER_EPOCH)


def _check_member_epoch(
    group: ConsumerGroup, who: Committer, partitions: Iterable[tuple[bytes, int]], stale: ErrorCode
) -> None:
    member = group.member(who.member_id)
    held_since = (member.assigned.get(partition, member.revoking.get(partition)) for partition in partitions)
    if is_stale_commit(who.generation, member.epoch, held_since):
        raise Refusal(ErrorCode.ILLEGAL_GENERATION if member.classic else stale)
