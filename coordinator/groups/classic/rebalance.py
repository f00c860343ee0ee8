"""The join phase of a rebalance: it collects a JoinGroup from every member, and ends with a new generation."""

from typing import assert_never

from odradek.coordinator.groups.classic.events import (
    Event,
    InJoin,
    InSync,
    JoinDeadline,
    RebalanceNeeded,
    SyncDeadline,
    TryCompleteJoin,
)
from odradek.coordinator.groups.classic.group import ClassicGroup, Member, elect_protocol, empty_record
from odradek.coordinator.groups.classic.records import GroupMetadataKey
from odradek.coordinator.groups.classic.replay import (
    InitialDelayExtended,
    JoinCompleted,
    MemberDropped,
    ParkedReleased,
    RebalanceCaused,
    RebalancePrepared,
)
from odradek.coordinator.groups.classic.states import NEXT_STATES, State
from odradek.coordinator.groups.outcome_builder import OutcomeBuilder
from odradek.coordinator.groups.rebalance_history import clients_of
from odradek.coordinator.outcome import Reply
from odradek.wire.errors import ErrorCode
from odradek.wire.messages.join_group import JoinGroupResponse, JoinGroupResponseMember
from odradek.wire.messages.sync_group import SyncGroupResponse


def on_event(builder: OutcomeBuilder, group: ClassicGroup, event: Event) -> None:
    match event:
        case RebalanceNeeded():
            if State.PREPARING in NEXT_STATES[group.state]:
                _prepare_rebalance(builder, group, event.reason)
            if group.members or group.state is not State.EMPTY:
                builder.changes.append(RebalanceCaused(group.id, event.reason, builder.now.ms, event.clients))
            builder.follow_ups.append(TryCompleteJoin(group.id))
        case TryCompleteJoin():
            if group.state is State.PREPARING and _have_all_joined(group):
                _complete_join(builder, group)
        case JoinDeadline():
            if group.state is State.PREPARING and not _extend_initial_delay(builder, group):
                _complete_join(builder, group)
        case SyncDeadline():
            _drop_unsynced(builder, group)
        case _:
            assert_never(event)


def drop(builder: OutcomeBuilder, group: ClassicGroup, member_id: str) -> None:
    """Take a member out. The caller sees to the rebalance."""
    release(builder, group, member_id, ErrorCode.UNKNOWN_MEMBER_ID)
    builder.changes.append(MemberDropped(group.id, member_id))
    builder.end_session(group.id, member_id)


def release(builder: OutcomeBuilder, group: ClassicGroup, member_id: str, error: ErrorCode) -> None:
    """Fail whatever request the member has parked."""
    if member_id in group.joining:
        kept_id = "" if error is ErrorCode.UNKNOWN_MEMBER_ID else member_id
        builder.replies.append(
            Reply(InJoin(group.id, member_id), JoinGroupResponse(error_code=error, member_id=kept_id))
        )
    if member_id in group.syncing:
        builder.replies.append(Reply(InSync(group.id, member_id), SyncGroupResponse(error_code=error)))


def release_all(builder: OutcomeBuilder, group: ClassicGroup) -> None:
    """Fail all parked requests, so that their members join again."""
    for member_id in group.joining | group.syncing:
        release(builder, group, member_id, ErrorCode.REBALANCE_IN_PROGRESS)
        builder.keep_alive(group.id, member_id, group.members[member_id].session_timeout_ms)
    builder.changes.append(ParkedReleased(group.id))


def member_metadata(members: list[Member], protocol: str | None) -> list[JoinGroupResponseMember]:
    """List the members with their metadata, from which the leader works out an assignment."""
    return [
        JoinGroupResponseMember(
            member_id=member.id, group_instance_id=member.instance_id, metadata=member.metadata(protocol)
        )
        for member in members
    ]


def _prepare_rebalance(builder: OutcomeBuilder, group: ClassicGroup, reason: str) -> None:
    timeout_ms, delay_left_ms = group.rebalance_timeout_ms(), None
    if group.state is State.EMPTY:
        if not group.members:
            return
        # Members tend to start together, and a short wait spares them a rebalance each (KIP-134).
        delay_ms = builder.settings["group.initial.rebalance.delay.ms"]
        if delay_ms:
            timeout_ms, delay_left_ms = delay_ms, max(timeout_ms - delay_ms, 0)
        else:
            timeout_ms = delay_left_ms = 0
    for member_id in group.syncing:
        refusal = SyncGroupResponse(error_code=ErrorCode.REBALANCE_IN_PROGRESS)
        builder.replies.append(Reply(InSync(group.id, member_id), refusal))
        builder.keep_alive(group.id, member_id, group.members[member_id].session_timeout_ms)
    builder.changes.append(RebalancePrepared(group.id, reason, builder.now.ms, delay_left_ms))
    builder.cancel(SyncDeadline(group.id))
    builder.schedule(JoinDeadline(group.id), timeout_ms)


def _have_all_joined(group: ClassicGroup) -> bool:
    """Return whether all have joined. An empty group cannot know who is still to come, so it waits out its delay."""
    return (
        group.initial_delay_left_ms is None and len(group.joining) == len(group.members) and not group.pending_members
    )


def _extend_initial_delay(builder: OutcomeBuilder, group: ClassicGroup) -> bool:
    """Wait longer if members keep arriving. As in Kafka, only for a group's very first generation."""
    left_ms = group.initial_delay_left_ms
    if not (left_ms and group.grew and group.generation == 0):
        return False
    delay_ms = min(builder.settings["group.initial.rebalance.delay.ms"], left_ms)
    builder.changes.append(InitialDelayExtended(group.id, left_ms - delay_ms))
    builder.schedule(JoinDeadline(group.id), delay_ms)
    return True


def _complete_join(builder: OutcomeBuilder, group: ClassicGroup) -> None:
    """End the join phase, and remove those that missed it. Only their session timeout removes static members."""
    members = []
    for member in group.members.values():
        if member.id in group.joining or member.instance_id is not None:
            members.append(member)
        else:
            drop(builder, group, member.id)
            reason = f"{member.id} did not join again in time"
            builder.changes.append(RebalanceCaused(group.id, reason, builder.now.ms, clients_of([member])))
    builder.cancel(JoinDeadline(group.id))
    if not members:
        record = empty_record(group.protocol_type, group.generation + 1, builder.now.ms)
        builder.write(GroupMetadataKey(group=group.id), record)
    elif not group.joining:
        # Nobody is here to lead. The floor keeps a timeout of zero from becoming a busy loop.
        builder.schedule(JoinDeadline(group.id), max(group.rebalance_timeout_ms(), 1000))
    else:
        _start_generation(builder, group, members)


def _start_generation(builder: OutcomeBuilder, group: ClassicGroup, members: list[Member]) -> None:
    protocol = elect_protocol(members)
    leader = group.leader if group.leader in group.joining else next(iter(group.joining))
    builder.changes.append(JoinCompleted(group.id, protocol, leader, builder.now.ms))
    for member in members:
        builder.keep_alive(group.id, member.id, member.session_timeout_ms)
        response = JoinGroupResponse(
            generation_id=group.generation + 1,
            protocol_type=group.protocol_type,
            protocol_name=protocol,
            leader=leader,
            member_id=member.id,
            members=member_metadata(members, protocol) if member.id == leader else [],
        )
        builder.replies.append(Reply(InJoin(group.id, member.id), response))
    builder.schedule(SyncDeadline(group.id), max(member.rebalance_timeout_ms for member in members))


def _drop_unsynced(builder: OutcomeBuilder, group: ClassicGroup) -> None:
    """Remove members that sent no SyncGroup. Heartbeats would keep them alive, while nobody reads their partitions."""
    for member_id in group.unsynced:
        drop(builder, group, member_id)
    if group.unsynced:
        clients = clients_of(group.members[member_id] for member_id in group.unsynced)
        reason = f"{', '.join(group.unsynced)} did not sync in time"
        builder.follow_ups.append(RebalanceNeeded(group.id, reason, clients))
