"""JoinGroup: a member asks to be part of the next generation."""

from uuid import UUID

from msgspec.structs import replace

from odradek.coordinator.groups.classic import rebalance
from odradek.coordinator.groups.classic.events import InJoin, RebalanceNeeded, TryCompleteJoin
from odradek.coordinator.groups.classic.group import ClassicGroup, Member, elect_protocol
from odradek.coordinator.groups.classic.records import GroupMetadataKey
from odradek.coordinator.groups.classic.replay import MemberJoined, MemberUpdated, PendingMemberAdded
from odradek.coordinator.groups.classic.states import State
from odradek.coordinator.groups.outcome_builder import Caller, OutcomeBuilder
from odradek.coordinator.groups.rebalance_history import clients_of
from odradek.coordinator.groups.sessions import SessionTimeout
from odradek.coordinator.outcome import Parked
from odradek.wire.errors import ErrorCode, Refusal
from odradek.wire.messages.join_group import JoinGroupRequest, JoinGroupResponse

# A new member that gave up and reconnected comes back under another id, so its parked request must not count for ever.
_NEW_MEMBER_JOIN_TIMEOUT_MS = 5 * 60 * 1000
_MAX_STRING_BYTES = 32767
_MAX_ID_PREFIX = 8000  # characters, so that a member id always fits a protocol string
_MAX_REASON = 255

Answer = JoinGroupResponse | Parked


def join(builder: OutcomeBuilder, group: ClassicGroup, request: JoinGroupRequest, caller: Caller) -> Answer:
    """Handle a JoinGroup. It is parked until the join phase ends, unless it can be answered at once."""
    _check_storable(request, caller)
    if not _has_room(group, request.member_id, builder.settings["group.max.size"]):
        if request.member_id in group.members or request.member_id in group.pending_members:
            rebalance.drop(builder, group, request.member_id)
            builder.follow_ups.append(TryCompleteJoin(group.id))
        return JoinGroupResponse(error_code=ErrorCode.GROUP_MAX_SIZE_REACHED)
    if not group.accepts(request.protocol_type, offered_protocols(request)):
        return JoinGroupResponse(error_code=ErrorCode.INCONSISTENT_GROUP_PROTOCOL, member_id=request.member_id)
    if not request.member_id:
        return _join_without_id(builder, group, request, caller)
    if request.member_id in group.pending_members and request.group_instance_id is None:
        return _park(builder, group, member_from(request.member_id, request, caller), request, caller, "joined")
    return _rejoin(builder, group, group.member(request.member_id, request.group_instance_id), request, caller)


def offered_protocols(request: JoinGroupRequest) -> dict[str, bytes]:
    protocols: dict[str, bytes] = {}
    for protocol in request.protocols:
        protocols.setdefault(protocol.name, protocol.metadata)
    return protocols


def rebalance_timeout_ms(request: JoinGroupRequest, caller: Caller) -> int:
    """Return the member's rebalance timeout. Version 0 has one timeout for both purposes."""
    return request.rebalance_timeout_ms if caller.version >= 1 else request.session_timeout_ms


def must_fetch_id_first(request: JoinGroupRequest, caller: Caller) -> bool:
    """Return whether the member must come back with an id (KIP-394).

    A client that times out and retries would otherwise leave a member behind each time.
    """
    return caller.version >= 4 and not request.member_id and request.group_instance_id is None


def _check_storable(request: JoinGroupRequest, caller: Caller) -> None:
    """Refuse a name too long to store, which would keep the whole group from being written.

    Bad UTF-8 grows when it is read.
    """
    names = (request.protocol_type, request.group_instance_id, caller.contact.client_id, *offered_protocols(request))
    if any(name and len(name.encode()) > _MAX_STRING_BYTES for name in names):
        raise Refusal(ErrorCode.INVALID_REQUEST)


def _has_room(group: ClassicGroup, member_id: str, max_size: int) -> bool:
    """Return whether the member fits. A rebalance admits the first to come, so a group can shrink to a lower limit."""
    present = group.joining if group.state is State.PREPARING else group.members
    return member_id in present or len(present) < max_size


def _join_without_id(builder: OutcomeBuilder, group: ClassicGroup, request: JoinGroupRequest, caller: Caller) -> Answer:
    # franz-go relies on the prefix to see that a static leader's old id was its own.
    instance_id = request.group_instance_id
    prefix = caller.contact.client_id if instance_id is None else instance_id
    member_id = f"{prefix[:_MAX_ID_PREFIX]}-{UUID(bytes=caller.random.randbytes(16), version=4)}"
    if must_fetch_id_first(request, caller):
        builder.changes.append(PendingMemberAdded(group.id, member_id))
        builder.keep_alive(group.id, member_id, request.session_timeout_ms, caller.contact)
        return JoinGroupResponse(error_code=ErrorCode.MEMBER_ID_REQUIRED, member_id=member_id)
    if instance_id in group.static_members:
        return _take_over(builder, group, group.members[group.static_members[instance_id]], member_id, request, caller)
    return _park(builder, group, member_from(member_id, request, caller), request, caller, "joined")


def _rejoin(
    builder: OutcomeBuilder, group: ClassicGroup, member: Member, request: JoinGroupRequest, caller: Caller
) -> Answer:
    """Handle a known member's JoinGroup.

    An unchanged member has probably just lost our answer. A stable group's leader rejoins to have it reassigned.
    """
    updated = _updated(member, request, caller)
    has_changed = list(updated.protocols.items()) != list(member.protocols.items())
    is_leader = member.id == group.leader
    if has_changed or group.state is State.PREPARING or (is_leader and group.state is State.STABLE):
        return _park(
            builder, group, updated, request, caller, "changed its metadata" if has_changed else "joined again"
        )
    builder.keep_alive(group.id, member.id, member.session_timeout_ms, caller.contact)
    return _current_generation(group, member.id, group.leader, list(group.members.values()) if is_leader else [])


def _take_over(
    builder: OutcomeBuilder, group: ClassicGroup, old: Member, member_id: str, request: JoinGroupRequest, caller: Caller
) -> Answer:
    """Replace a static member that has restarted. Its new id fences the old one, and it keeps its assignment."""
    member = replace(_updated(old, request, caller), id=member_id)
    members = [member if other is old else other for other in group.members.values()]
    rebalance.release(builder, group, old.id, ErrorCode.FENCED_INSTANCE_ID)
    builder.end_session(group.id, old.id)
    # While the leader is assigning, it does so to the old id: that takes another rebalance too.
    if group.state is not State.STABLE or elect_protocol(members) != group.protocol:
        return _park(builder, group, member, request, caller, "restarted", replaces=old.id)
    is_leader = old.id == group.leader
    leader = member.id if is_leader else group.leader
    builder.write(GroupMetadataKey(group=group.id), group.stable_record(members, leader, builder.now.ms))
    builder.changes.append(MemberUpdated(group.id, member))
    builder.keep_alive(group.id, member.id, member.session_timeout_ms, caller.contact)
    if is_leader and caller.version >= 9:
        # The leader has to know that it leads, as it watches the topics for the whole group (KIP-814).
        return replace(_current_generation(group, member.id, leader, members), skip_assignment=True)
    # An older client would assign if it knew, so it is told that its earlier self leads.
    return _current_generation(group, member.id, group.leader, [])


def _park(
    builder: OutcomeBuilder,
    group: ClassicGroup,
    member: Member,
    request: JoinGroupRequest,
    caller: Caller,
    what: str,
    replaces: str | None = None,
) -> Parked:
    reason = f"{member.id} {what}: {request.reason[:_MAX_REASON]}" if request.reason else f"{member.id} {what}"
    builder.changes.append(MemberJoined(group.id, member, request.protocol_type, replaces))
    builder.keep_alive(group.id, member.id, member.session_timeout_ms, caller.contact)
    if member.id in group.new_members or (member.id not in group.members and replaces is None):
        builder.schedule(SessionTimeout(group.id, member.id), _NEW_MEMBER_JOIN_TIMEOUT_MS)
    if group.state is State.PREPARING and member.id in group.members:
        builder.follow_ups.append(TryCompleteJoin(group.id))  # it answers the rebalance, and is no cause of it
    else:
        builder.follow_ups.append(RebalanceNeeded(group.id, reason, clients_of([member])))
    return Parked(InJoin(group.id, member.id))


def _current_generation(
    group: ClassicGroup, member_id: str, leader: str | None, members: list[Member]
) -> JoinGroupResponse:
    return JoinGroupResponse(
        generation_id=group.generation,
        protocol_type=group.protocol_type,
        protocol_name=group.protocol,
        leader=leader or "",
        member_id=member_id,
        members=rebalance.member_metadata(members, group.protocol),
    )


def member_from(member_id: str, request: JoinGroupRequest, caller: Caller) -> Member:
    return Member(
        id=member_id,
        instance_id=request.group_instance_id,
        client_id=caller.contact.client_id,
        client_host=caller.client_host,
        rebalance_timeout_ms=rebalance_timeout_ms(request, caller),
        session_timeout_ms=request.session_timeout_ms,
        protocols=offered_protocols(request),
    )


def _updated(member: Member, request: JoinGroupRequest, caller: Caller) -> Member:
    return replace(
        member,
        rebalance_timeout_ms=rebalance_timeout_ms(request, caller),
        session_timeout_ms=request.session_timeout_ms,
        protocols=offered_protocols(request),
    )
