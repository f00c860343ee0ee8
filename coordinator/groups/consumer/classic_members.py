"""Serves members that speak the classic protocol in a consumer group.

To such a member every step looks like a rebalance in which somebody else leads. Its JoinGroup says what it owns and
moves it a step, its SyncGroup fetches the result, and its Heartbeat tells it to rejoin when another step is due.
"""

from odradek.coordinator.groups.classic import join as classic_join
from odradek.coordinator.groups.consumer import membership, migration, target
from odradek.coordinator.groups.consumer.draft import Draft
from odradek.coordinator.groups.consumer.group import ConsumerGroup, Member
from odradek.coordinator.groups.consumer.reconcile import reconcile, wanted_by
from odradek.coordinator.groups.consumer.replay import ToldToRejoin
from odradek.coordinator.groups.consumer.states import MemberState
from odradek.coordinator.groups.embedded import CONSUMER_PROTOCOL_TYPE, read_subscription
from odradek.coordinator.groups.handover import RebalanceTimeout
from odradek.coordinator.groups.outcome_builder import Caller, OutcomeBuilder
from odradek.wire.errors import ErrorCode, Refusal
from odradek.wire.messages.heartbeat import HeartbeatRequest
from odradek.wire.messages.join_group import JoinGroupRequest, JoinGroupResponse
from odradek.wire.messages.leave_group import MemberIdentity
from odradek.wire.messages.sync_group import SyncGroupRequest, SyncGroupResponse
from odradek.wire.uuids import random_uuid, uuid_text


class RefusedByConsumerGroup(Refusal):
    """A refusal of a JoinGroup that, unlike a classic group's, does not echo the member id."""


def join(builder: OutcomeBuilder, group: ConsumerGroup, request: JoinGroupRequest, caller: Caller) -> JoinGroupResponse:
    try:
        return _join(builder, group, request, caller)
    except Refusal as refusal:
        raise RefusedByConsumerGroup(refusal.code, refusal.message) from None


def _join(
    builder: OutcomeBuilder, group: ConsumerGroup, request: JoinGroupRequest, caller: Caller
) -> JoinGroupResponse:
    if builder.settings["group.consumer.migration.policy"].lower() == "disabled":
        raise Refusal(ErrorCode.INCONSISTENT_GROUP_PROTOCOL)
    draft = Draft(builder, group)
    instance_id = request.group_instance_id
    earlier = group.members[group.static_members[instance_id]] if instance_id in group.static_members else None
    if earlier is None:
        membership.check_room(draft, request.member_id)
    _check_protocols(group, request)
    member_id = request.member_id or uuid_text(random_uuid(caller.random))
    if classic_join.must_fetch_id_first(request, caller):
        return JoinGroupResponse(error_code=ErrorCode.MEMBER_ID_REQUIRED, member_id=member_id)
    if instance_id is not None and request.member_id:
        group.member(member_id, instance_id)
    elif earlier is not None:
        membership.take_over(draft, earlier, member_id)
    subscription = read_subscription(request.protocols[0].metadata)
    if subscription is None:
        raise Refusal(ErrorCode.INCONSISTENT_GROUP_PROTOCOL)
    member = draft.group.members.get(member_id) or Member(id=member_id)
    profile = migration.profile_of(classic_join.member_from(member_id, request, caller), subscription, member.profile)
    has_new_topics = target.update_member(draft, member_id, profile)
    # A static member may have replaced the last one of the new protocol. Then a leader assigns from now on.
    turns_classic = earlier is not None and earlier.classic is None and migration.can_downgrade(draft)
    if not turns_classic:
        target.update_target(draft)
    if not turns_classic or draft.group.assignment_epoch == draft.group.epoch:
        owned = migration.partitions_of(subscription.owned_partitions, builder.table.image())
        reconcile(draft, member_id, owned, has_new_topics=has_new_topics)
    member = draft.group.members[member_id]
    membership.keep_alive(builder, group.id, member, caller.contact)
    builder.changes.append(ToldToRejoin(group.id, member_id, False))
    builder.schedule(RebalanceTimeout(group.id, member_id), profile.rebalance_timeout_ms)  # for its SyncGroup
    if turns_classic:
        reason = None if migration.needs_no_rebalance(draft.group) else f"{member_id} came back as a classic member"
        migration.downgrade(draft, reason)
    return JoinGroupResponse(
        generation_id=member.epoch,
        protocol_type=CONSUMER_PROTOCOL_TYPE,
        protocol_name=request.protocols[0].name,
        member_id=member_id,
    )


def sync(builder: OutcomeBuilder, group: ConsumerGroup, request: SyncGroupRequest, caller: Caller) -> SyncGroupResponse:
    member = _current_member(group, request.member_id, request.group_instance_id, request.generation_id)
    assert member.classic is not None
    # Its JoinGroup may have been answered before the upgrade, and the error for a wrong protocol is fatal to clients.
    names = (None, member.classic.supported_protocols[0].name, group.told_protocols.get(member.id))
    if request.protocol_type not in (None, CONSUMER_PROTOCOL_TYPE) or request.protocol_name not in names:
        raise Refusal(ErrorCode.INCONSISTENT_GROUP_PROTOCOL)
    membership.keep_alive(builder, group.id, member, caller.contact)
    if group.assignment_epoch > member.epoch and member.state is not MemberState.UNREVOKED:
        return SyncGroupResponse(error_code=_request_rejoin(builder, group, member))
    if member.id not in group.told_to_rejoin:
        builder.cancel(RebalanceTimeout(group.id, member.id))
    assignment = migration.classic_assignment(member, member.assigned, builder.table.image())
    return SyncGroupResponse(
        protocol_type=request.protocol_type, protocol_name=request.protocol_name, assignment=assignment
    )


def heartbeat(builder: OutcomeBuilder, group: ConsumerGroup, request: HeartbeatRequest, caller: Caller) -> ErrorCode:
    member = _current_member(group, request.member_id, request.group_instance_id, request.generation_id)
    membership.keep_alive(builder, group.id, member, caller.contact)
    if all(other.classic for other in group.members.values()):  # so no other heartbeat will bring a new target
        draft = Draft(builder, group)
        target.follow_topics(draft)
        if target.is_target_due(draft):
            return _request_rejoin(builder, group, member)
    if member.epoch < group.assignment_epoch or member.state is MemberState.UNREVOKED:
        return _request_rejoin(builder, group, member)
    if member.state is MemberState.UNRELEASED:
        wanted = wanted_by(group, member, builder.table.image())
        if all(group.owners.get(partition, member.id) == member.id for partition in wanted):
            return _request_rejoin(builder, group, member)
    return ErrorCode.NONE


def leave(builder: OutcomeBuilder, group: ConsumerGroup, leavers: list[MemberIdentity]) -> list[ErrorCode]:
    """Remove these members. Administrators remove members of the new protocol this way too."""
    errors = []
    gone: dict[str, None] = {}
    for leaver in leavers:
        instance_id = leaver.group_instance_id
        holder = "" if instance_id is None else group.static_members.get(instance_id, "")
        try:
            gone[group.member(leaver.member_id or holder, instance_id).id] = None
        except Refusal as refusal:
            errors.append(refusal.code)
        else:
            errors.append(ErrorCode.NONE)
    if gone:
        membership.remove(Draft(builder, group), list(gone), f"{', '.join(gone)} left")
    return errors


def _check_protocols(group: ConsumerGroup, request: JoinGroupRequest) -> None:
    """Refuse a member with no protocol in common with the others: the group needs one if it becomes classic again."""
    shared = {protocol.name for protocol in request.protocols}
    for member in group.members.values():
        if member.classic is not None:
            shared.intersection_update(protocol.name for protocol in member.classic.supported_protocols)
    if request.protocol_type != CONSUMER_PROTOCOL_TYPE or not shared:
        raise Refusal(ErrorCode.INCONSISTENT_GROUP_PROTOCOL)


def _current_member(group: ConsumerGroup, member_id: str, instance_id: str | None, generation: int) -> Member:
    member = group.member(member_id, instance_id)
    if member.classic is None:
        raise Refusal(ErrorCode.UNKNOWN_MEMBER_ID)
    if generation != member.epoch:
        raise Refusal(ErrorCode.ILLEGAL_GENERATION)
    return member


def _request_rejoin(builder: OutcomeBuilder, group: ConsumerGroup, member: Member) -> ErrorCode:
    """Tell the member to rejoin. The rebalance timeout runs from the first time that the member is told."""
    if member.id not in group.told_to_rejoin:
        builder.changes.append(ToldToRejoin(group.id, member.id, True))
        builder.schedule(RebalanceTimeout(group.id, member.id), member.profile.rebalance_timeout_ms)
    return ErrorCode.REBALANCE_IN_PROGRESS
