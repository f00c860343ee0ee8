"""All that changes a classic group: its record, and the changes to soft state between two records."""

from typing import assert_never

import msgspec
from msgspec.structs import replace

from odradek.coordinator.groups.classic.group import ClassicGroup, Member
from odradek.coordinator.groups.classic.records import GroupMetadataValue
from odradek.coordinator.groups.classic.states import NEXT_STATES, State
from odradek.coordinator.groups.rebalance_history import Client, with_rebalance


class _Change(msgspec.Struct, frozen=True):
    group_id: str


class PendingMemberAdded(_Change, frozen=True):
    member_id: str


class MemberJoined(_Change, frozen=True):
    """A member's JoinGroup is parked until the join phase ends. A static member may replace its earlier id."""

    member: Member
    protocol_type: str
    replaces: str | None = None


class MemberUpdated(_Change, frozen=True):
    member: Member


class MemberDropped(_Change, frozen=True):
    """A member is removed, or a pending member's id is withdrawn."""

    member_id: str


class ParkedReleased(_Change, frozen=True):
    """Every parked request has been answered, while the state stays as it is."""


class Downgraded(_Change, frozen=True):
    pass


class RebalancePrepared(_Change, frozen=True):
    reason: str
    at_ms: int
    initial_delay_left_ms: int | None


class RebalanceCaused(_Change, frozen=True):
    """A cause of the rebalance that is being prepared, be it the first or a later one."""

    reason: str
    at_ms: int
    clients: tuple[Client, ...]


class InitialDelayExtended(_Change, frozen=True):
    left_ms: int


class JoinCompleted(_Change, frozen=True):
    protocol: str
    leader: str
    at_ms: int


class SyncArrived(_Change, frozen=True):
    member_id: str
    is_parked: bool


Change = (
    PendingMemberAdded
    | MemberJoined
    | MemberUpdated
    | MemberDropped
    | ParkedReleased
    | Downgraded
    | RebalancePrepared
    | RebalanceCaused
    | InitialDelayExtended
    | JoinCompleted
    | SyncArrived
)


def replay(group: ClassicGroup, value: GroupMetadataValue) -> None:
    """Set the group to its stored generation, which ends any rebalance.

    The record names one protocol, so the others that the members offered are kept from memory.
    """
    earlier = group.members
    # A static member's restart rewrites the generation. What it subscribes to now is assigned only in the next one.
    if value.generation != group.generation:
        group.subscriptions = tuple(stored.subscription for stored in value.members)
        group.was_downgraded = False
    group.state = State.STABLE if value.members else State.EMPTY
    group.state_since_ms = None if value.current_state_timestamp == -1 else value.current_state_timestamp
    group.generation = value.generation
    group.protocol_type = value.protocol_type
    group.protocol = value.protocol
    group.leader = value.leader
    group.members, group.static_members = {}, {}
    group.supporters.clear()
    for stored in value.members:
        protocols = {value.protocol or "": stored.subscription}
        known = earlier.get(stored.member_id)
        member = Member(
            id=stored.member_id,
            instance_id=stored.group_instance_id,
            client_id=stored.client_id,
            client_host=stored.client_host,
            rebalance_timeout_ms=stored.session_timeout if stored.rebalance_timeout == -1 else stored.rebalance_timeout,
            session_timeout_ms=stored.session_timeout,
            protocols=known.protocols if known and protocols.items() <= known.protocols.items() else protocols,
            assignment=stored.assignment,
        )
        _put(group, member)
    group.joining, group.new_members, group.syncing = {}, {}, {}
    group.unsynced = {member_id: None for member_id in group.unsynced if member_id in group.members}
    group.initial_delay_left_ms = None


def apply(group: ClassicGroup, change: Change) -> None:
    match change:
        case PendingMemberAdded():
            group.pending_members[change.member_id] = None
        case MemberJoined():
            _join(group, change)
        case MemberUpdated():
            _put(group, change.member)
        case MemberDropped():
            _drop(group, change.member_id)
        case ParkedReleased():
            group.joining, group.syncing = {}, {}
        case Downgraded():
            group.was_downgraded = True
        case RebalancePrepared():
            _prepare_rebalance(group, change)
        case RebalanceCaused():
            cause = change.reason, change.at_ms, change.clients
            group.rebalances = with_rebalance(group.rebalances, group.generation + 1, *cause)
        case InitialDelayExtended():
            group.initial_delay_left_ms, group.grew = change.left_ms, False
        case JoinCompleted():
            _complete_join(group, change)
        case SyncArrived():
            group.unsynced.pop(change.member_id, None)
            if change.is_parked:
                group.syncing[change.member_id] = None
        case _:
            assert_never(change)


def _move(group: ClassicGroup, state: State, at_ms: int) -> None:
    assert state in NEXT_STATES[group.state], (group.state, state)
    group.state, group.state_since_ms = state, at_ms


def _prepare_rebalance(group: ClassicGroup, change: RebalancePrepared) -> None:
    if group.state is State.COMPLETING:
        for member in list(group.members.values()):
            group.members[member.id] = replace(member, assignment=b"")
    _move(group, State.PREPARING, change.at_ms)
    group.syncing, group.unsynced = {}, {}
    group.initial_delay_left_ms, group.grew = change.initial_delay_left_ms, False
    group.rebalance_reason = change.reason


def _complete_join(group: ClassicGroup, change: JoinCompleted) -> None:
    _move(group, State.COMPLETING, change.at_ms)
    group.generation += 1
    group.protocol, group.leader = change.protocol, change.leader
    group.subscriptions = tuple(member.metadata(change.protocol) for member in group.members.values())
    group.was_downgraded = False
    group.joining, group.new_members = {}, {}
    group.unsynced = dict.fromkeys(group.members)
    group.initial_delay_left_ms = None


def _join(group: ClassicGroup, change: MemberJoined) -> None:
    member = change.member
    if change.replaces is not None:
        was_leader = group.leader == change.replaces
        _drop(group, change.replaces)
        if was_leader:
            group.leader = member.id
    elif member.id not in group.members:
        group.pending_members.pop(member.id, None)
        group.new_members[member.id] = None
        group.grew = True
    _put(group, member)
    group.protocol_type = change.protocol_type
    group.leader = group.leader or member.id
    group.joining[member.id] = None


def _put(group: ClassicGroup, member: Member) -> None:
    if member.id in group.members:
        _withdraw_support(group, group.members[member.id])
    group.members[member.id] = member
    group.supporters.update(member.protocols.keys())
    if member.instance_id is not None:
        group.static_members[member.instance_id] = member.id


def _drop(group: ClassicGroup, member_id: str) -> None:
    for waiting in (group.pending_members, group.joining, group.new_members, group.syncing, group.unsynced):
        waiting.pop(member_id, None)
    member = group.members.pop(member_id, None)
    if member is None:
        return
    _withdraw_support(group, member)
    if member.instance_id is not None:
        group.static_members.pop(member.instance_id, None)
    if group.leader == member_id:
        group.leader = next(iter(group.members), None)


def _withdraw_support(group: ClassicGroup, member: Member) -> None:
    for name in member.protocols:
        group.supporters[name] -= 1
        if not group.supporters[name]:
            del group.supporters[name]
