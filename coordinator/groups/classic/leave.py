"""LeaveGroup: members go without waiting for their sessions to end, or an administrator removes them."""

from collections.abc import Container

from odradek.coordinator.groups.classic import rebalance
from odradek.coordinator.groups.classic.events import RebalanceNeeded
from odradek.coordinator.groups.classic.group import ClassicGroup
from odradek.coordinator.groups.outcome_builder import OutcomeBuilder
from odradek.coordinator.groups.rebalance_history import clients_of
from odradek.wire.errors import ErrorCode, Refusal
from odradek.wire.messages.leave_group import MemberIdentity


def leave(builder: OutcomeBuilder, group: ClassicGroup, leavers: list[MemberIdentity]) -> list[ErrorCode]:
    """Remove these members, with one rebalance for them all. Returns an error code for each."""
    errors = []
    gone: dict[str, None] = {}
    for leaver in leavers:
        try:
            member_id = _identify(group, leaver, gone)
        except Refusal as refusal:
            errors.append(refusal.code)
            continue
        gone[member_id] = None
        rebalance.drop(builder, group, member_id)
        errors.append(ErrorCode.NONE)
    if gone:
        clients = clients_of(group.members[member_id] for member_id in gone if member_id in group.members)
        builder.follow_ups.append(RebalanceNeeded(group.id, f"{', '.join(gone)} left", clients))
    return errors


def _identify(group: ClassicGroup, leaver: MemberIdentity, gone: Container[str]) -> str:
    """Return the id of the member that leaves. An administrator names a static member by its instance id alone."""
    if leaver.member_id in group.pending_members and leaver.member_id not in gone:
        return leaver.member_id
    instance_id = leaver.group_instance_id
    holder = leaver.member_id if instance_id is None else group.static_members.get(instance_id, "")
    if holder in gone:
        raise Refusal(ErrorCode.UNKNOWN_MEMBER_ID)
    return group.member(leaver.member_id or holder, instance_id).id
