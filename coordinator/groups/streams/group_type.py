"""The streams group as a row in the table of group types."""

from collections.abc import Iterable

from odradek.coordinator.controller.image import MetadataImage
from odradek.coordinator.groups.group_type import GroupType, MemberSummary
from odradek.coordinator.groups.handover import RebalanceTimeout, is_stale_commit
from odradek.coordinator.groups.outcome_builder import Caller, OutcomeBuilder
from odradek.coordinator.groups.streams import membership, records, replay, target
from odradek.coordinator.groups.streams.draft import Draft
from odradek.coordinator.groups.streams.group import StreamsGroup
from odradek.coordinator.groups.streams.tasks import Task
from odradek.coordinator.offsets.commit import Committer
from odradek.wire.errors import ErrorCode, Refusal


class StreamsGroupType(GroupType[StreamsGroup]):
    group_class = StreamsGroup
    records = records.RECORD_TYPES
    changes = replay.Change
    events = RebalanceTimeout | target.InitialDelayOver
    is_only_offsets_when_empty = True

    apply = staticmethod(replay.apply)
    replay = staticmethod(replay.replay)
    on_loaded = staticmethod(membership.on_loaded)

    def summarize_members(self, group: StreamsGroup, image: MetadataImage) -> list[MemberSummary]:
        return [
            MemberSummary(
                member.id,
                member.profile.client_id,
                member.profile.instance_id,
                group.topology.partitions_of(member.held().active, image),
                tuple(map(str, sorted(member.held().active))),
                tuple(map(str, sorted(member.assigned.standby))),
            )
            for member in group.members.values()
        ]

    def on_event(
        self, builder: OutcomeBuilder, group: StreamsGroup, event: RebalanceTimeout | target.InitialDelayOver
    ) -> None:
        if isinstance(event, target.InitialDelayOver):
            target.end_initial_delay(Draft(builder, group))
        elif event.member_id in group.members:
            membership.remove(Draft(builder, group), event.member_id, f"the rebalance of {event.member_id} timed out")

    def on_session_timeout(
        self, builder: OutcomeBuilder, group: StreamsGroup, member_id: str, *, is_gone: bool
    ) -> None:
        if member_id in group.members:
            membership.remove(Draft(builder, group), member_id, f"the session of {member_id} timed out")
        else:
            builder.end_session(group.id, member_id)

    def force_rebalance(self, builder: OutcomeBuilder, group: StreamsGroup, reason: str) -> None:
        if group.members:
            target.raise_epoch(Draft(builder, group), reason)

    def delete(self, builder: OutcomeBuilder, group: StreamsGroup) -> None:
        Draft(builder, group).erase_group()
        builder.cancel(target.InitialDelayOver(group.id))

    def check_commit(
        self,
        builder: OutcomeBuilder,
        group: StreamsGroup,
        who: Committer,
        partitions: Iterable[tuple[bytes, int]],
        caller: Caller,
    ) -> None:
        group.member(who.member_id)
        if caller.version < 9:
            raise Refusal(ErrorCode.UNSUPPORTED_VERSION)  # it could not be told that its epoch is stale
        if _is_stale(group, who, partitions, builder.table.image()):
            raise Refusal(ErrorCode.STALE_MEMBER_EPOCH)

    def check_transactional_commit(
        self,
        builder: OutcomeBuilder,
        group: StreamsGroup,
        who: Committer,
        partitions: Iterable[tuple[bytes, int]],
        version: int,
    ) -> None:
        if who != Committer() and _is_stale(group, who, partitions, builder.table.image()):
            raise Refusal(ErrorCode.STALE_MEMBER_EPOCH if version >= 6 else ErrorCode.ILLEGAL_GENERATION)

    def check_fetch(self, group: StreamsGroup, member_id: str, member_epoch: int) -> None:
        if member_epoch != group.member(member_id).epoch:
            raise Refusal(ErrorCode.STALE_MEMBER_EPOCH)


def _is_stale(
    group: StreamsGroup, who: Committer, partitions: Iterable[tuple[bytes, int]], image: MetadataImage
) -> bool:
    member = group.member(who.member_id)

    def held_since(topic_id: bytes, index: int) -> int | None:
        topic = image.topics_by_id.get(topic_id)
        subtopology = group.topology.readers.get(topic.name) if topic else None
        return None if subtopology is None else member.active_since.get(Task(subtopology, index))

    return is_stale_commit(who.generation, member.epoch, (held_since(*partition) for partition in partitions))
