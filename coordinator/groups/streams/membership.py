"""Adds, changes, replaces and removes the members of a streams group."""

from msgspec.structs import replace

from odradek.coordinator.groups.handover import STATIC_LEAVE_EPOCH, RebalanceTimeout
from odradek.coordinator.groups.modern import JOIN_EPOCH
from odradek.coordinator.groups.outcome_builder import Caller, OutcomeBuilder
from odradek.coordinator.groups.rebalance_history import clients_of
from odradek.coordinator.groups.sessions import Contact
from odradek.coordinator.groups.streams import target
from odradek.coordinator.groups.streams.draft import Draft
from odradek.coordinator.groups.streams.group import NO_PROFILE, Member, MemberState, StreamsGroup
from odradek.coordinator.groups.streams.records import StreamsGroupMemberMetadataValue
from odradek.coordinator.groups.streams.tasks import NO_TASKS
from odradek.wire.errors import ErrorCode, Refusal
from odradek.wire.messages.streams_group_heartbeat import StreamsGroupHeartbeatRequest


def open_to_join(builder: OutcomeBuilder, group_id: str) -> Draft:
    """Return the group that a member joins. An empty classic group gives way and leaves its offsets.

    That is the offline migration: stop every instance, and start them with `group.protocol=streams`.
    """
    group = builder.table.groups.get(group_id)
    if group is not None:
        if group.kind != "classic" or not group.is_empty:
            return Draft(builder, builder.table.group_of(StreamsGroup, group_id))
        builder.table.type_of(group).delete(builder, group)
    return Draft(builder, StreamsGroup(group_id))


def admit(draft: Draft, member_id: str, instance_id: str | None) -> None:
    """Let a member join. Of two processes with one instance id the first stays."""
    group = draft.group
    if instance_id not in group.static_members:
        max_size = draft.builder.settings["group.streams.max.size"]
        if member_id not in group.members and len(group.members) >= max_size:
            raise Refusal(ErrorCode.GROUP_MAX_SIZE_REACHED, f"The group is full: group.streams.max.size is {max_size}.")
        return
    old = group.members[group.static_members[instance_id]]
    if old.epoch != STATIC_LEAVE_EPOCH:
        raise Refusal(ErrorCode.UNRELEASED_INSTANCE_ID, f"The instance id {instance_id} is still in use by {old.id}.")
    if member_id != old.id and member_id in group.members:
        raise Refusal(ErrorCode.INVALID_REQUEST, f"The member id {member_id} is taken.")
    inherited = group.targets.get(old.id, NO_TASKS)
    draft.erase_member(old.id)
    draft.put_profile(member_id, old.profile)
    draft.put_target(member_id, inherited)
    draft.put_assignment(replace(old, id=member_id, epoch=JOIN_EPOCH, previous_epoch=JOIN_EPOCH))


def update_member(draft: Draft, request: StreamsGroupHeartbeatRequest, caller: Caller) -> str | None:
    """Store what a member says of itself. Returns a reason to raise the epoch, if that is one."""
    known = draft.group.members.get(request.member_id)
    old = known.profile if known else NO_PROFILE
    new = _profile(old, request, caller)
    if known and new == old:
        return None
    draft.put_profile(request.member_id, new)
    if known is None:
        return f"{request.member_id} joined"
    # A static member restarts without a rebalance, though on another host.
    if request.instance_id is None or _what_assignors_see(new) != _what_assignors_see(old):
        return f"{request.member_id} changed its metadata"
    return None


def leave_temporarily(draft: Draft, member: Member) -> None:
    """Keep a stopped static member's tasks until its session ends. Its successor may commit at any epoch."""
    since = dict.fromkeys(member.assigned.active, 0)
    draft.put_assignment(replace(member, epoch=STATIC_LEAVE_EPOCH, revoking=NO_TASKS, active_since=since))
    draft.builder.cancel(RebalanceTimeout(draft.group.id, member.id))


def remove(draft: Draft, member_id: str, reason: str) -> None:
    """Remove the member and raise the epoch, so that the next heartbeat reassigns its tasks."""
    clients = clients_of([draft.group.members[member_id].profile])
    draft.erase_member(member_id)
    target.raise_epoch(draft, reason, clients)


def keep_alive(draft: Draft, member_id: str, contact: Contact) -> None:
    draft.builder.keep_alive(draft.group.id, member_id, draft.settings["streams.session.timeout.ms"], contact)


def on_loaded(builder: OutcomeBuilder, group: StreamsGroup) -> None:
    draft = Draft(builder, group)
    for member in group.members.values():
        keep_alive(draft, member.id, Contact(None, member.profile.client_id))
        if member.state is MemberState.UNREVOKED and member.revoking:
            builder.schedule(RebalanceTimeout(group.id, member.id), member.profile.rebalance_timeout_ms)


def _profile(
    old: StreamsGroupMemberMetadataValue, request: StreamsGroupHeartbeatRequest, caller: Caller
) -> StreamsGroupMemberMetadataValue:
    is_joining, tags = request.member_epoch == JOIN_EPOCH, request.client_tags
    return StreamsGroupMemberMetadataValue(
        instance_id=request.instance_id or old.instance_id,
        rack_id=request.rack_id or old.rack_id,
        client_id=caller.contact.client_id,
        client_host=caller.client_host,
        rebalance_timeout_ms=old.rebalance_timeout_ms
        if request.rebalance_timeout_ms == -1
        else request.rebalance_timeout_ms,
        topology_epoch=request.topology.epoch if request.topology else old.topology_epoch,
        process_id=old.process_id if request.process_id is None else request.process_id,
        user_endpoint=request.user_endpoint or (None if is_joining else old.user_endpoint),
        client_tags=old.client_tags if tags is None else sorted(tags, key=lambda tag: tag.key),
    )


def _what_assignors_see(profile: StreamsGroupMemberMetadataValue) -> tuple[object, ...]:
    return profile.topology_epoch, profile.rack_id, profile.client_tags, profile.process_id
