"""Moves one member a step towards its target. This is what keeps a partition from having two owners.

A member first gives up what it must, and gets nothing until it says that it has. A partition is given only when nobody
holds it.

Kafka's counterpart is `CurrentAssignmentBuilder`.
"""

from collections.abc import Set

from msgspec.structs import replace

from odradek.coordinator.controller.image import MetadataImage
from odradek.coordinator.groups.consumer.draft import Draft
from odradek.coordinator.groups.consumer.group import ConsumerGroup, Member
from odradek.coordinator.groups.consumer.states import MemberState
from odradek.coordinator.groups.handover import RebalanceTimeout
from odradek.coordinator.groups.modern import Partition


def reconcile(draft: Draft, member_id: str, owned: Set[Partition] | None, *, has_new_topics: bool) -> Member:
    """Move the member one step, and return it as it then is.

    `owned` is what the member says that it has. None means no news, so it may have all that it was ever given.
    """
    group = draft.group
    member = group.members[member_id]
    if member.state is MemberState.STABLE and member.epoch == group.assignment_epoch and not has_new_topics:
        return member
    if not has_new_topics and _may_have_any(member.revoking, owned):
        return member
    moved = _step(group, member, owned, draft.builder.table.image())
    # To wait for a partition or to subscribe to nothing is a step too, after which the epoch before is no retry.
    reads_nothing = has_new_topics and not member.revoking and not group.topics_of(member)
    is_a_step = (member.state is MemberState.UNRELEASED or reads_nothing) and member.previous_epoch != member.epoch
    if moved == member and not is_a_step:
        return member
    moved = replace(moved, previous_epoch=member.epoch)
    draft.put_assignment(moved)
    if moved.state is MemberState.UNREVOKED and moved.classic is None:
        draft.builder.schedule(RebalanceTimeout(group.id, member_id), moved.profile.rebalance_timeout_ms)
    else:
        draft.builder.cancel(RebalanceTimeout(group.id, member_id))
    return moved


def wanted_by(group: ConsumerGroup, member: Member, image: MetadataImage) -> set[Partition]:
    """Return the part of the member's target that it still subscribes to."""
    return _subscribed_only(group.targets.get(member.id, frozenset()), group.topics_of(member), image)


def _step(group: ConsumerGroup, member: Member, owned: Set[Partition] | None, image: MetadataImage) -> Member:
    if _may_have_any(member.revoking, owned):
        still_read = _subscribed_only(member.assigned.keys(), group.topics_of(member), image)
        kept, lost = _split(member.assigned, still_read)
        return replace(member, assigned=kept, revoking=member.revoking | lost)
    wanted = wanted_by(group, member, image)
    kept, lost = _split(member.assigned, wanted)
    if _may_have_any(lost, owned):
        return replace(member, state=MemberState.UNREVOKED, assigned=kept, revoking=lost)
    free = [partition for partition in wanted if group.owners.get(partition, member.id) == member.id]
    return replace(
        member,
        epoch=group.assignment_epoch,
        state=MemberState.STABLE if len(free) == len(wanted) else MemberState.UNRELEASED,
        assigned=dict.fromkeys(free, group.assignment_epoch) | kept,
        revoking={},
    )


def _may_have_any(partitions: dict[Partition, int], owned: Set[Partition] | None) -> bool:
    return bool(partitions) and (owned is None or not owned.isdisjoint(partitions))


def _split(assigned: dict[Partition, int], keep: Set[Partition]) -> tuple[dict[Partition, int], dict[Partition, int]]:
    kept = {partition: epoch for partition, epoch in assigned.items() if partition in keep}
    return kept, {partition: epoch for partition, epoch in assigned.items() if partition not in keep}


def _subscribed_only(partitions: Set[Partition], names: Set[str], image: MetadataImage) -> set[Partition]:
    topics = image.topics_by_id
    return {(id_, index) for id_, index in partitions if id_ in topics and topics[id_].name in names}
