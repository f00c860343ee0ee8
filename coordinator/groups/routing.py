"""Hands the four requests of the classic protocol to the type of the group that they name."""

from odradek.coordinator.groups.classic import join as classic_join
from odradek.coordinator.groups.classic.group import ClassicGroup, empty_record
from odradek.coordinator.groups.classic.records import GroupMetadataKey
from odradek.coordinator.groups.group_type import Group
from odradek.coordinator.groups.outcome_builder import Caller, OutcomeBuilder
from odradek.coordinator.outcome import Parked
from odradek.wire.errors import ErrorCode, Refusal
from odradek.wire.messages.heartbeat import HeartbeatRequest
from odradek.wire.messages.join_group import JoinGroupRequest, JoinGroupResponse
from odradek.wire.messages.leave_group import MemberIdentity
from odradek.wire.messages.sync_group import SyncGroupRequest, SyncGroupResponse


def join(builder: OutcomeBuilder, request: JoinGroupRequest, caller: Caller) -> JoinGroupResponse | Parked:
    """Handle a JoinGroup. An empty group of another type becomes a classic one, if that type allows it."""
    group = builder.table.groups.get(request.group_id)
    if group is not None:
        group_type = builder.table.type_of(group)
        if isinstance(group, ClassicGroup) or not (group.is_empty and group_type.is_only_offsets_when_empty):
            return group_type.join(builder, group, request, caller)
        group_type.delete(builder, group)
    if request.member_id:
        raise Refusal(ErrorCode.UNKNOWN_MEMBER_ID)
    builder.write(GroupMetadataKey(group=request.group_id), empty_record("", 0, builder.now.ms))
    return classic_join.join(builder, ClassicGroup(request.group_id), request, caller)


def sync(builder: OutcomeBuilder, request: SyncGroupRequest, caller: Caller) -> SyncGroupResponse | Parked:
    group = _group(builder, request.group_id)
    return builder.table.type_of(group).sync(builder, group, request, caller)


def heartbeat(builder: OutcomeBuilder, request: HeartbeatRequest, caller: Caller) -> ErrorCode:
    group = _group(builder, request.group_id)
    return builder.table.type_of(group).heartbeat(builder, group, request, caller)


def leave(builder: OutcomeBuilder, group_id: str, leavers: list[MemberIdentity]) -> list[ErrorCode]:
    group = _group(builder, group_id)
    return builder.table.type_of(group).leave(builder, group, leavers)


def _group(builder: OutcomeBuilder, group_id: str) -> Group:
    """Return the group, or an empty one if it does not exist, so that the member is unknown and joins afresh."""
    return builder.table.groups.get(group_id) or ClassicGroup(group_id)
