"""The four requests of the classic protocol go to a classic group, or to a consumer group that has classic members."""

from odradek.coordinator.groups.classic import heartbeat as classic_heartbeat
from odradek.coordinator.groups.classic import join as classic_join
from odradek.coordinator.groups.classic import leave as classic_leave
from odradek.coordinator.groups.classic import sync as classic_sync
from odradek.coordinator.groups.classic.group import ClassicGroup, empty_record
from odradek.coordinator.groups.classic.records import GroupMetadataKey
from odradek.coordinator.groups.consumer import classic_members
from odradek.coordinator.groups.consumer.draft import Draft
from odradek.coordinator.groups.consumer.group import ConsumerGroup
from odradek.coordinator.groups.outcome_builder import Caller, OutcomeBuilder
from odradek.coordinator.groups.table import Group
from odradek.coordinator.outcome import Parked
from odradek.wire.errors import ErrorCode, Refusal
from odradek.wire.messages.heartbeat import HeartbeatRequest
from odradek.wire.messages.join_group import JoinGroupRequest, JoinGroupResponse
from odradek.wire.messages.leave_group import MemberIdentity
from odradek.wire.messages.sync_group import SyncGroupRequest, SyncGroupResponse


class RefusedByConsumerGroup(Refusal):
    """Unlike a classic group, it does not echo the member id of a JoinGroup that it refuses."""


def join(builder: OutcomeBuilder, request: JoinGroupRequest, caller: Caller) -> JoinGroupResponse | Parked:
    """A group without members goes to whichever protocol comes first, with its offsets."""
    group = builder.table.groups.get(request.group_id)
    if isinstance(group, ConsumerGroup) and group.members:
        try:
            return classic_members.join(builder, group, request, caller)
        except Refusal as refusal:
            raise RefusedByConsumerGroup(refusal.code, refusal.message) from None
    if not isinstance(group, ClassicGroup):
        if request.member_id:
            raise Refusal(ErrorCode.UNKNOWN_MEMBER_ID)
        if group is not None:
            Draft(builder, group).erase_group()
        group = ClassicGroup(request.group_id)
        builder.write(GroupMetadataKey(group=group.id), empty_record("", 0, builder.now.ms))
    return classic_join.join(builder, group, request, caller)


def sync(builder: OutcomeBuilder, request: SyncGroupRequest, caller: Caller) -> SyncGroupResponse | Parked:
    group = _group(builder, request.group_id)
    if isinstance(group, ClassicGroup):
        return classic_sync.sync(builder, group, request, caller)
    return classic_members.sync(builder, group, request, caller)


def heartbeat(builder: OutcomeBuilder, request: HeartbeatRequest, caller: Caller) -> ErrorCode:
    group = _group(builder, request.group_id)
    if isinstance(group, ClassicGroup):
        return classic_heartbeat.heartbeat(builder, group, request, caller)
    return classic_members.heartbeat(builder, group, request, caller)


def leave(builder: OutcomeBuilder, group_id: str, leavers: list[MemberIdentity]) -> list[ErrorCode]:
    group = _group(builder, group_id)
    if isinstance(group, ClassicGroup):
        return classic_leave.leave(builder, group, leavers)
    return classic_members.leave(builder, group, leavers)


def _group(builder: OutcomeBuilder, group_id: str) -> Group:
    """To a member, a group that does not exist is one that does not know it, and it joins afresh."""
    return builder.table.groups.get(group_id) or ClassicGroup(group_id)
