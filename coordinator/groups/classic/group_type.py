"""The classic group as a row in the table of group types."""

from collections.abc import Iterable

from odradek.coordinator.controller.image import MetadataImage
from odradek.coordinator.groups.classic import heartbeat, join, leave, rebalance, replay, sync
from odradek.coordinator.groups.classic.events import Event, RebalanceNeeded
from odradek.coordinator.groups.classic.group import ClassicGroup
from odradek.coordinator.groups.classic.records import GroupMetadataKey, GroupMetadataValue
from odradek.coordinator.groups.classic.states import State
from odradek.coordinator.groups.embedded import CONSUMER_PROTOCOL_TYPE, read_assignment
from odradek.coordinator.groups.group_type import GroupType, MemberSummary
from odradek.coordinator.groups.outcome_builder import Caller, OutcomeBuilder
from odradek.coordinator.groups.records import RecordType
from odradek.coordinator.offsets.commit import Committer
from odradek.wire.errors import ErrorCode, Refusal


class ClassicGroupType(GroupType[ClassicGroup]):
    group_class = ClassicGroup
    records = (RecordType(2, GroupMetadataKey, GroupMetadataValue, version=3),)
    changes = replay.Change
    events = Event
    is_only_offsets_when_empty = True

    apply = staticmethod(replay.apply)
    on_loaded = staticmethod(heartbeat.on_loaded)
    on_event = staticmethod(rebalance.on_event)
    on_session_timeout = staticmethod(heartbeat.on_session_timeout)
    join = staticmethod(join.join)
    sync = staticmethod(sync.sync)
    heartbeat = staticmethod(heartbeat.heartbeat)
    leave = staticmethod(leave.leave)

    def group_id_of(self, key: GroupMetadataKey) -> str:
        return key.group

    def replay(self, group: ClassicGroup, key: GroupMetadataKey, value: GroupMetadataValue) -> None:
        replay.replay(group, value)

    def summarize_members(self, group: ClassicGroup, image: MetadataImage) -> list[MemberSummary]:
        summaries = []
        for member in group.members.values():
            told = read_assignment(member.assignment) if group.protocol_type == CONSUMER_PROTOCOL_TYPE else None
            held = {topic.topic: sorted(topic.partitions) for topic in told.assigned_partitions} if told else {}
            summaries.append(MemberSummary(member.id, member.client_id, member.instance_id, held))
        return summaries

    def force_rebalance(self, builder: OutcomeBuilder, group: ClassicGroup, reason: str) -> None:
        builder.follow_ups.append(RebalanceNeeded(group.id, reason))

    def delete(self, builder: OutcomeBuilder, group: ClassicGroup) -> None:
        builder.write(GroupMetadataKey(group=group.id), None)

    def check_commit(
        self,
        builder: OutcomeBuilder,
        group: ClassicGroup,
        who: Committer,
        partitions: Iterable[tuple[bytes, int]],
        caller: Caller,
    ) -> None:
        """Accept the current generation, also in PreparingRebalance: consumers commit as they give up partitions."""
        member = group.current_member(who.member_id, who.instance_id, who.generation)
        if group.state is State.COMPLETING:
            raise Refusal(ErrorCode.REBALANCE_IN_PROGRESS)  # it has the new generation, but not yet its partitions
        builder.keep_alive(group.id, member.id, member.session_timeout_ms, caller.contact)

    def check_transactional_commit(
        self,
        builder: OutcomeBuilder,
        group: ClassicGroup,
        who: Committer,
        partitions: Iterable[tuple[bytes, int]],
        version: int,
    ) -> None:
        if not who.is_anonymous:
            group.current_member(who.member_id, who.instance_id, who.generation)

    def can_expire_offsets(self, group: ClassicGroup) -> bool:
        return group.state in (State.EMPTY, State.STABLE)

    def retention_start_ms(self, group: ClassicGroup) -> int | None:
        return group.state_since_ms if group.state is State.EMPTY and group.protocol_type else None
