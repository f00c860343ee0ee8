"""Heartbeat, and what happens to a member whose heartbeats stop."""

from odradek.coordinator.groups.classic import rebalance
from odradek.coordinator.groups.classic.events import RebalanceNeeded, TryCompleteJoin
from odradek.coordinator.groups.classic.group import ClassicGroup
from odradek.coordinator.groups.classic.states import State
from odradek.coordinator.groups.outcome_builder import Caller, OutcomeBuilder
from odradek.coordinator.groups.rebalance_history import clients_of
from odradek.coordinator.groups.sessions import Contact
from odradek.wire.errors import ErrorCode
from odradek.wire.messages.heartbeat import HeartbeatRequest


def heartbeat(builder: OutcomeBuilder, group: ClassicGroup, request: HeartbeatRequest, caller: Caller) -> ErrorCode:
    """Renew the member's session. The error code is how a member learns of a rebalance."""
    member = group.current_member(request.member_id, request.group_instance_id, request.generation_id)
    builder.keep_alive(group.id, member.id, member.session_timeout_ms, caller.contact)
    return ErrorCode.REBALANCE_IN_PROGRESS if group.state is State.PREPARING else ErrorCode.NONE


def on_session_timeout(builder: OutcomeBuilder, group: ClassicGroup, member_id: str, *, is_gone: bool) -> None:
    """Remove a member whose session has run out, unless it is waiting in a parked request."""
    member = group.members.get(member_id)
    if member is None:
        rebalance.drop(builder, group, member_id)
        builder.follow_ups.append(TryCompleteJoin(group.id))
        return
    # Its connection answers in order, so no heartbeat can get past a parked request.
    is_parked = member_id in group.joining or member_id in group.syncing
    if is_parked and not is_gone and member_id not in group.new_members:
        builder.keep_alive(group.id, member_id, member.session_timeout_ms)
        return
    rebalance.drop(builder, group, member_id)
    builder.follow_ups.append(RebalanceNeeded(group.id, f"the session of {member_id} timed out", clients_of([member])))


def on_loaded(builder: OutcomeBuilder, group: ClassicGroup) -> None:
    """Give every member a whole session to find the new coordinator."""
    for member in group.members.values():
        builder.keep_alive(group.id, member.id, member.session_timeout_ms, Contact(None, member.client_id))
    if len(group.members) > builder.settings["group.max.size"]:
        builder.follow_ups.append(RebalanceNeeded(group.id, "the group is larger than group.max.size"))
