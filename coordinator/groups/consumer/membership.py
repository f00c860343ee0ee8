"""Adds, replaces and removes the members of a consumer group."""

from msgspec.structs import replace

from odradek.coordinator.groups.consumer import migration, target
from odradek.coordinator.groups.consumer.draft import Draft
from odradek.coordinator.groups.consumer.group import ConsumerGroup, Member
from odradek.coordinator.groups.consumer.states import MemberState
from odradek.coordinator.groups.handover import STATIC_LEAVE_EPOCH, RebalanceTimeout
from odradek.coordinator.groups.modern import JOIN_EPOCH
from odradek.coordinator.groups.outcome_builder import OutcomeBuilder
from odradek.coordinator.groups.rebalance_history import clients_of
from odradek.coordinator.groups.sessions import Contact
from odradek.wire.errors import ErrorCode, Refusal


def check_room(draft: Draft, member_id: str) -> None:
    max_size = draft.builder.settings["group.consumer.max.size"]
    if member_id not in draft.group.members and len(draft.group.members) >= max_size:
        raise Refusal(ErrorCode.GROUP_MAX_SIZE_REACHED, f"The group is full: group.consumer.max.size is {max_size}.")


def keep_alive(builder: OutcomeBuilder, group_id: str, member: Member, contact: Contact) -> None:
    """Renew the session. A classic member chooses its session timeout. For the others the broker does."""
    classic = member.classic
    timeout_ms = builder.table.settings_of(group_id)["consumer.session.timeout.ms"]
    builder.keep_alive(group_id, member.id, classic.session_timeout_ms if classic else timeout_ms, contact)


def take_over(draft: Draft, old: Member, member_id: str) -> None:
    """Give a static member's partitions to its new id, without disturbing the other members."""
    if member_id != old.id and member_id in draft.group.members:
        raise Refusal(ErrorCode.INVALID_REQUEST, f"The member id {member_id} is taken.")
    inherited = draft.group.targets.get(old.id, frozenset())
    draft.erase_member(old.id)
    draft.builder.end_session(draft.group.id, old.id)
    draft.put_profile(member_id, old.profile)
    draft.put_target(member_id, inherited)
    draft.put_assignment(replace(old, id=member_id, epoch=JOIN_EPOCH, previous_epoch=JOIN_EPOCH))


def leave_temporarily(draft: Draft, member: Member) -> None:
    """Keep a stopped static member's partitions until its session ends. Its successor may commit at any epoch."""
    draft.put_assignment(
        replace(member, epoch=STATIC_LEAVE_EPOCH, assigned=dict.fromkeys(member.assigned, 0), revoking={})
    )
    draft.builder.cancel(RebalanceTimeout(draft.group.id, member.id))


def remove(draft: Draft, member_ids: list[str], reason: str) -> None:
    """Remove the members and raise the epoch, so that the next heartbeat reassigns their partitions."""
    clients = clients_of(draft.group.members[member_id].profile for member_id in member_ids)
    for member_id in member_ids:
        draft.erase_member(member_id)
        draft.builder.end_session(draft.group.id, member_id)
    target.forget_unused_patterns(draft)
    if migration.can_downgrade(draft):
        migration.downgrade(draft, reason, clients)
    else:
        target.raise_epoch(draft, reason, clients)


def on_loaded(builder: OutcomeBuilder, group: ConsumerGroup) -> None:
    for member in group.members.values():
        keep_alive(builder, group.id, member, Contact(None, member.profile.client_id))
        if member.state is MemberState.UNREVOKED and member.revoking:
            builder.schedule(RebalanceTimeout(group.id, member.id), member.profile.rebalance_timeout_ms)
