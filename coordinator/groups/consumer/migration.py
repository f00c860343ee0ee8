"""A live group changes its protocol, so that a service can move to the new one, or back, one process at a time.

It becomes a consumer group when its first member of the new protocol joins, and a classic one when the last has gone.
"""

from collections.abc import Iterable

from msgspec.structs import replace

from odradek.coordinator.controller.image import MetadataImage
from odradek.coordinator.coordinators import OFFSETS_TOPIC
from odradek.coordinator.groups.classic import group as classic
from odradek.coordinator.groups.classic import rebalance
from odradek.coordinator.groups.classic.events import JoinDeadline, RebalanceNeeded, SyncDeadline
from odradek.coordinator.groups.classic.records import GroupMetadataKey, GroupMetadataValue
from odradek.coordinator.groups.classic.replay import Downgraded, MemberUpdated
from odradek.coordinator.groups.classic.states import State
from odradek.coordinator.groups.consumer import target
from odradek.coordinator.groups.consumer.draft import Draft
from odradek.coordinator.groups.consumer.group import NO_PROFILE, ConsumerGroup, Member
from odradek.coordinator.groups.consumer.records import (
    ClassicMemberMetadata,
    ClassicProtocol,
    ConsumerGroupMemberMetadataValue,
)
from odradek.coordinator.groups.consumer.replay import Upgraded
from odradek.coordinator.groups.consumer.states import MemberState
from odradek.coordinator.groups.embedded import (
    CONSUMER_PROTOCOL_TYPE,
    read_assignment,
    read_subscription,
    write_assignment,
)
from odradek.coordinator.groups.modern import FIRST_EPOCH, Partition, by_topic
from odradek.coordinator.groups.outcome_builder import OutcomeBuilder
from odradek.coordinator.groups.rebalance_history import Client
from odradek.wire.errors import ErrorCode, Refusal
from odradek.wire.messages.consumer_protocol import (
    ConsumerProtocolAssignment,
    ConsumerProtocolSubscription,
    TopicPartition,
)

_MEMBER_OVERHEAD = 400  # bytes: its fixed fields, and the framing of its three tombstones


class UnreadableMember(Refusal):
    """A member's subscription or assignment prevents an upgrade. Raised before the outcome has anything in it."""


def create_or_upgrade(builder: OutcomeBuilder, group_id: str) -> Draft:
    """Return the consumer group that a member joins. A group of a type that cannot become one is refused."""
    group = builder.table.groups.get(group_id)
    if group is None:
        return _create(builder, group_id)
    if isinstance(group, classic.ClassicGroup):
        return _upgrade(builder, group)
    return Draft(builder, builder.table.group_of(ConsumerGroup, group_id))


def abandon_upgrade(builder: OutcomeBuilder, group_id: str) -> None:
    """Fail the parked requests after an `UnreadableMember`. Kafka does so before it looks at the members' bytes."""
    rebalance.release_all(builder, builder.table.group_of(classic.ClassicGroup, group_id))


def _create(builder: OutcomeBuilder, group_id: str, epoch: int = FIRST_EPOCH) -> Draft:
    draft = Draft(builder, ConsumerGroup(group_id))
    draft.put_epoch(epoch, 0)
    draft.put_assignment_epoch(epoch, 0)
    return draft


def _upgrade(builder: OutcomeBuilder, group: classic.ClassicGroup) -> Draft:
    """Turn a classic group into a consumer group. The generation becomes the epoch, and assignments become targets."""
    if group.members:
        _check_upgrade(builder, group)
    read = {member.id: _read_member(group, member) for member in group.members.values()}
    builder.atomic = True
    builder.write(GroupMetadataKey(group=group.id), None)
    builder.cancel(JoinDeadline(group.id))
    builder.cancel(SyncDeadline(group.id))
    draft = _create(builder, group.id, FIRST_EPOCH if group.is_empty else max(group.generation, FIRST_EPOCH))
    image = builder.table.image()
    claims = {}
    for member in group.members.values():
        subscription, assignment = read[member.id]
        claims[member.id] = partitions_of(subscription.owned_partitions, image)
        assigned = _unowned(draft, partitions_of(assignment.assigned_partitions, image), group.generation)
        draft.put_profile(member.id, profile_of(member, subscription))
        draft.put_target(member.id, frozenset(assigned))
        epoch = group.generation
        draft.put_assignment(Member(id=member.id, epoch=epoch, previous_epoch=epoch, assigned=assigned))
        rebalance.release(builder, group, member.id, ErrorCode.REBALANCE_IN_PROGRESS)
        builder.keep_alive(group.id, member.id, member.session_timeout_ms)
    # In the middle of a cooperative rebalance a member may still be reading partitions that are assigned to nobody.
    for member_id, claimed in claims.items():
        if revoking := _unowned(draft, claimed, group.generation):
            upgraded = draft.group.members[member_id]
            draft.put_assignment(replace(upgraded, state=MemberState.UNREVOKED, revoking=revoking))
    # Otherwise the topics count as changed, so a new target replaces the rebalance that was cut short.
    if group.state is State.STABLE:
        target.adopt_topics(draft)
    if group.members:
        builder.changes.append(
            Upgraded(group.id, tuple(group.members), None if group.was_downgraded else group.protocol)
        )
    return draft


def can_downgrade(draft: Draft) -> bool:
    members, settings = draft.group.members, draft.builder.settings
    return (
        0 < len(members) <= settings["group.max.size"]
        and settings["group.consumer.migration.policy"].lower() in ("bidirectional", "downgrade")
        and all(member.classic for member in members.values())
        and _fits_one_batch(draft)
    )


def needs_no_rebalance(group: ConsumerGroup) -> bool:
    """Whether each member can have its whole target from a SyncGroup, and none waits to be told of a partition."""
    return group.assignment_epoch == group.epoch and all(
        member.state is MemberState.STABLE
        and _downgraded_assignment(group, member) == group.targets.get(member.id, frozenset())
        for member in group.members.values()
    )


def downgrade(draft: Draft, rebalance_reason: str | None, clients: tuple[Client, ...] = ()) -> None:
    """Turn a consumer group into a classic one. The last epoch that a member can know becomes the generation."""
    builder, group = draft.builder, draft.group
    members = [_as_classic(group, member, builder.table.image()) for member in group.members.values()]
    protocol = classic.elect_protocol(members)
    record = GroupMetadataValue(
        protocol_type=CONSUMER_PROTOCOL_TYPE,
        generation=draft.original.epoch,
        protocol=protocol,
        leader=members[0].id,
        current_state_timestamp=builder.now.ms,
        members=[classic.stored(member, protocol) for member in members],
    )
    draft.erase_group()
    builder.atomic = True
    builder.write(GroupMetadataKey(group=group.id), record)
    builder.changes += [MemberUpdated(group.id, member) for member in members]
    builder.changes.append(Downgraded(group.id))
    if rebalance_reason is not None:
        builder.follow_ups.append(RebalanceNeeded(group.id, rebalance_reason, clients))


def profile_of(
    member: classic.Member,
    subscription: ConsumerProtocolSubscription,
    old: ConsumerGroupMemberMetadataValue = NO_PROFILE,
) -> ConsumerGroupMemberMetadataValue:
    """Return a classic member's metadata record. What a JoinGroup does not say stays as it was."""
    protocols = [ClassicProtocol(name=name, metadata=metadata) for name, metadata in member.protocols.items()]
    return ConsumerGroupMemberMetadataValue(
        instance_id=old.instance_id if member.instance_id is None else member.instance_id,
        rack_id=subscription.rack_id or old.rack_id,
        client_id=member.client_id,
        client_host=member.client_host,
        subscribed_topic_names=sorted(set(subscription.topics)),
        rebalance_timeout_ms=member.rebalance_timeout_ms,
        server_assignor=old.server_assignor,
        classic_member_metadata=ClassicMemberMetadata(
            session_timeout_ms=member.session_timeout_ms, supported_protocols=protocols
        ),
    )


def partitions_of(named: list[TopicPartition], image: MetadataImage) -> set[Partition]:
    topics = image.topics
    return {(topics[each.topic].id, index) for each in named if each.topic in topics for index in each.partitions}


def classic_assignment(member: Member, partitions: Iterable[Partition], image: MetadataImage) -> bytes:
    """The bytes that a classic leader would have sent to the member."""
    assert member.classic is not None
    named = [
        TopicPartition(topic=image.topics_by_id[topic_id].name, partitions=indexes)
        for topic_id, indexes in by_topic(partitions).items()
        if topic_id in image.topics_by_id
    ]
    subscription = member.classic.supported_protocols[0].metadata
    return write_assignment(ConsumerProtocolAssignment(assigned_partitions=named), subscription)


def _fits_one_batch(draft: Draft) -> bool:
    """Estimate, on the high side, whether the group fits one record.

    If not it stays as it is, which serves its members too.
    """
    image = draft.builder.table.image()
    size = 0
    for member in draft.group.members.values():
        as_classic = _as_classic(draft.group, member, image)
        names = (draft.group.id, member.id) * 4 + (as_classic.client_id, as_classic.instance_id or "")
        size += _MEMBER_OVERHEAD + len("".join(names).encode())
        size += len(as_classic.assignment) + max(map(len, as_classic.protocols.values()))
    limit = image.topic_overrides(OFFSETS_TOPIC).get("max.message.bytes", draft.builder.settings["message.max.bytes"])
    return size + _MEMBER_OVERHEAD < int(limit)


def _downgraded_assignment(group: ConsumerGroup, member: Member) -> frozenset[Partition]:
    """Return the member's target, less what others still hold: the next upgrade believes this assignment."""
    wanted = group.targets.get(member.id, ())
    return frozenset(each for each in wanted if group.owners.get(each, member.id) == member.id).union(member.assigned)


def _as_classic(group: ConsumerGroup, member: Member, image: MetadataImage) -> classic.Member:
    assert member.classic is not None
    return classic.Member(
        id=member.id,
        instance_id=member.profile.instance_id,
        client_id=member.profile.client_id,
        client_host=member.profile.client_host,
        rebalance_timeout_ms=member.profile.rebalance_timeout_ms,
        session_timeout_ms=member.classic.session_timeout_ms,
        protocols={protocol.name: protocol.metadata for protocol in member.classic.supported_protocols},
        assignment=classic_assignment(member, _downgraded_assignment(group, member), image),
    )


def _unowned(draft: Draft, partitions: Iterable[Partition], epoch: int) -> dict[Partition, int]:
    return {partition: epoch for partition in partitions if partition not in draft.group.owners}


def _check_upgrade(builder: OutcomeBuilder, group: classic.ClassicGroup) -> None:
    if builder.settings["group.consumer.migration.policy"].lower() not in ("bidirectional", "upgrade"):
        raise _no_upgrade(group, "group.consumer.migration.policy forbids it")
    if group.protocol_type != CONSUMER_PROTOCOL_TYPE:
        raise _no_upgrade(group, "its members are not consumers")
    if len(group.members) > builder.settings["group.consumer.max.size"]:
        raise _no_upgrade(group, "it is larger than group.consumer.max.size")


def _read_member(
    group: classic.ClassicGroup, member: classic.Member
) -> tuple[ConsumerProtocolSubscription, ConsumerProtocolAssignment]:
    subscription, assignment = read_subscription(member.metadata(group.protocol)), read_assignment(member.assignment)
    if subscription is None or assignment is None:
        raise _no_upgrade(group, f"the subscription or assignment of {member.id} cannot be read", UnreadableMember)
    if assignment.user_data:
        raise _no_upgrade(
            group, "its assignor sends data of its own, which the broker's assignors would lose", UnreadableMember
        )
    return subscription, assignment


def _no_upgrade(group: classic.ClassicGroup, why: str, kind: type[Refusal] = Refusal) -> Refusal:
    return kind(ErrorCode.GROUP_ID_NOT_FOUND, f"The classic group {group.id} cannot become a consumer group: {why}.")
