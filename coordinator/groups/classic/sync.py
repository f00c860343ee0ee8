"""SyncGroup: the leader hands in the assignment, and every member collects its part."""

from msgspec.structs import replace

from odradek.coordinator.groups.classic.events import InSync
from odradek.coordinator.groups.classic.group import ClassicGroup, Member
from odradek.coordinator.groups.classic.records import GroupMetadataKey
from odradek.coordinator.groups.classic.replay import SyncArrived
from odradek.coordinator.groups.classic.states import State
from odradek.coordinator.groups.outcome_builder import Caller, OutcomeBuilder
from odradek.coordinator.outcome import Parked, Reply
from odradek.wire.errors import ErrorCode, Refusal
from odradek.wire.messages.sync_group import SyncGroupRequest, SyncGroupResponse


def sync(
    builder: OutcomeBuilder, group: ClassicGroup, request: SyncGroupRequest, caller: Caller
) -> SyncGroupResponse | Parked:
    member = group.current_member(request.member_id, request.group_instance_id, request.generation_id)
    # A consumer group told each member its own favourite. Another name in the answer, or the error, is fatal to it.
    told = next(iter(member.protocols)) if group.was_downgraded else group.protocol
    names = (None, group.protocol, told)
    if request.protocol_type not in (None, group.protocol_type) or request.protocol_name not in names:
        raise Refusal(ErrorCode.INCONSISTENT_GROUP_PROTOCOL)
    if group.state is State.PREPARING:
        raise Refusal(ErrorCode.REBALANCE_IN_PROGRESS)
    must_wait = group.state is State.COMPLETING and member.id != group.leader
    if group.state is State.COMPLETING and not must_wait:
        member = _store_assignment(builder, group, request)[member.id]
    builder.changes.append(SyncArrived(group.id, member.id, is_parked=must_wait))
    builder.keep_alive(group.id, member.id, member.session_timeout_ms, caller.contact)
    if must_wait:
        return Parked(InSync(group.id, member.id))
    return replace(_assignment_response(group, member), protocol_name=request.protocol_name or group.protocol)


def _store_assignment(builder: OutcomeBuilder, group: ClassicGroup, request: SyncGroupRequest) -> dict[str, Member]:
    """Write the leader's assignment, which makes the group Stable. A member that it left out gets no bytes."""
    shares = {share.member_id: share.assignment for share in request.assignments}
    members = {member.id: replace(member, assignment=shares.get(member.id, b"")) for member in group.members.values()}
    builder.write(GroupMetadataKey(group=group.id), group.stable_record(members.values(), group.leader, builder.now.ms))
    for member_id in group.syncing:
        builder.replies.append(Reply(InSync(group.id, member_id), _assignment_response(group, members[member_id])))
        builder.keep_alive(group.id, member_id, members[member_id].session_timeout_ms)
    return members


def _assignment_response(group: ClassicGroup, member: Member) -> SyncGroupResponse:
    return SyncGroupResponse(
        protocol_type=group.protocol_type, protocol_name=group.protocol, assignment=member.assignment
    )
