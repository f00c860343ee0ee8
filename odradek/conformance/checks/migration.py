"""A live group changes between the classic protocol and that of KIP-848, and has members of both meanwhile."""

from typing import Any

from odradek.conformance.check import check
from odradek.conformance.created_resources import Topic, Undo
from odradek.conformance.drivers.consumers import Consumer, describe_consumers, settled_consumer
from odradek.conformance.drivers.groups import Group, Member, new_group, offering, subscription
from odradek.conformance.drivers.partitions import missing_partition, shared_partition
from odradek.conformance.drivers.topics import new_topic
from odradek.conformance.probe import Probe
from odradek.wire.codec import encode
from odradek.wire.errors import ErrorCode
from odradek.wire.messages.consumer_protocol import ConsumerProtocolAssignment, TopicPartition
from odradek.wire.messages.leave_group import LeaveGroupRequest, MemberIdentity

_LEAVE = -1


def _assignment(topic: Topic, *indexes: int) -> bytes:
    partitions = [TopicPartition(topic=topic.name, partitions=list(indexes))]
    return b"\0\0" + encode(ConsumerProtocolAssignment(assigned_partitions=partitions), 0)


async def _classic(group: Group, topic: Topic, **fields: Any) -> Member:
    return await group.member(protocols=offering("range", "sticky", metadata=subscription(topic.name)), **fields)


async def _at_the_groups_epoch(member: Member) -> None:
    """A new target may be put off, or worked out in the background."""
    t = member.group.t
    t.given(await member.join(), "join a consumer group as a classic member")
    await t.eventually(member.join, generation_id=(await describe_consumers(member.group)).group_epoch)


@check("ConsumerGroupHeartbeat", needs="JoinGroup, SyncGroup, ConsumerGroupDescribe", only="4.4")
async def upgrade_keeps_the_generation(t: Probe) -> None:
    """The generation becomes the group's epoch, and a newcomer that subscribes to nothing does not raise it."""
    group, topic = await new_group(t), (await shared_partition(t)).topic
    member = await _classic(group, topic)
    t.given(await member.join(), "join a group")
    t.given(await member.sync({member: _assignment(topic, 0)}), "sync a group")
    t.expect(await Consumer(group).join())
    t.expect(await describe_consumers(group), group_epoch=member.generation)


@check(
    "ConsumerGroupHeartbeat", needs="JoinGroup 4+, SyncGroup, Heartbeat, LeaveGroup, ConsumerGroupDescribe", only="4.4"
)
async def upgrade_of_a_round_without_members(t: Probe) -> None:
    """The epoch also carries on from a round that only waits for a handed-out member id."""
    group, topic = await new_group(t), (await shared_partition(t)).topic
    members = await group.stable_pair()
    newcomer = await group.member()
    handed_out = t.expect(await group.ask(newcomer.join_request()), ErrorCode.MEMBER_ID_REQUIRED).member_id
    # No description shows the id, and it would keep the group from being deleted if the upgrade does not happen.
    leaving = LeaveGroupRequest(
        group_id=group.name, member_id=handed_out, members=[MemberIdentity(member_id=handed_out)]
    )
    t.created.undo.append(Undo(leaving, group.broker))
    for member in members:
        t.given(await member.leave(), "leave a group")
    t.expect(await Consumer(group, topic).join())
    t.expect(await describe_consumers(group), group_epoch=members[0].generation + 1)


@check("ConsumerGroupHeartbeat", needs="JoinGroup, SyncGroup, Heartbeat", only="4.4")
async def unreadable_assignment(t: Probe) -> None:
    """An assignment that cannot be read stops an upgrade, and a JoinGroup that is held gets REBALANCE_IN_PROGRESS."""
    group, topic = await new_group(t), (await shared_partition(t)).topic
    newcomer = await group.joining(await group.stable())
    t.expect(await Consumer(group, topic).join(), ErrorCode.GROUP_ID_NOT_FOUND)
    t.expect(await newcomer.finish_join(), ErrorCode.REBALANCE_IN_PROGRESS)


@check("JoinGroup", needs="ConsumerGroupHeartbeat", only="4.4")
async def refusal_has_no_member_id(t: Probe) -> None:
    """Unlike a classic group, a consumer group does not echo the member id of a JoinGroup that it refuses."""
    group = await new_group(t)
    t.given(await Consumer(group, (await shared_partition(t)).topic).join(), "join a consumer group")
    member = await group.member(member_id="somebody", protocol_type="connect")
    t.expect(await member.join(), ErrorCode.INCONSISTENT_GROUP_PROTOCOL, member_id="")


@check("SyncGroup 5+", needs="ConsumerGroupHeartbeat, ConsumerGroupDescribe, JoinGroup", only="4.4")
async def second_protocol(t: Probe) -> None:
    """A classic member of a consumer group is told its first protocol, and a SyncGroup must name that one."""
    group, topic = await new_group(t), (await shared_partition(t)).topic
    await settled_consumer(group, topic)
    member = await _classic(group, topic)
    await _at_the_groups_epoch(member)
    t.expect(await member.sync(protocol_name="sticky"), ErrorCode.INCONSISTENT_GROUP_PROTOCOL)
    t.expect(await member.sync(protocol_name="range"))


@check("Heartbeat", needs="ConsumerGroupHeartbeat, ConsumerGroupDescribe, JoinGroup", only="4.4")
async def heartbeat_sets_no_target(t: Probe) -> None:
    """After a departure a classic member is sent round only once another member's request has set a new target."""
    group, topic = await new_group(t), missing_partition(t).topic
    staying, leaving = Consumer(group, topic), Consumer(group, topic)
    for consumer in (staying, leaving):
        t.given(await consumer.join(), "join a consumer group")
    member = await _classic(group, topic)
    await _at_the_groups_epoch(member)
    t.given(await leaving.heartbeat(member_epoch=_LEAVE), "leave a consumer group")
    t.expect(await member.heartbeat())
    await t.eventually(staying.heartbeat, member_epoch=member.generation + 1)
    t.expect(await member.heartbeat(), ErrorCode.REBALANCE_IN_PROGRESS)


@check("JoinGroup 5+", needs="ConsumerGroupHeartbeat, ConsumerGroupDescribe", only="4.4")
async def successor_keeps_the_vote(t: Probe) -> None:
    """A classic member that takes a static member's place keeps its choice of assignor, so the epoch stays."""
    group, topic = await new_group(t), (await shared_partition(t)).topic
    for consumer in (Consumer(group, topic), Consumer(group, topic, instance_id="one", server_assignor="range")):
        t.given(await consumer.join(), "join a consumer group")
    before = await describe_consumers(group)
    t.expect(await (await _classic(group, topic, group_instance_id="one")).join())
    t.expect(await describe_consumers(group), assignor_name="range", group_epoch=before.group_epoch)


@check("JoinGroup 5+", needs="ConsumerGroupHeartbeat, DescribeGroups", only="4.4")
async def downgrade_with_a_new_subscription(t: Probe) -> None:
    """A classic member that replaces the last KIP-848 member, with other topics, gets generation 0 and a rebalance."""
    group = await new_group(t)
    consumer = await settled_consumer(group, (await shared_partition(t)).topic, instance_id="one")
    member = await _classic(group, missing_partition(t).topic, group_instance_id="one")
    t.expect(await member.join(), generation_id=0)
    t.expect(await group.describe(), group_state="PreparingRebalance")
    t.expect(await member.join(), generation_id=consumer.epoch + 1, leader=member.id)


@check("DescribeGroups", needs="ConsumerGroupHeartbeat, ConsumerGroupDescribe, JoinGroup 5+", only="4.4")
async def downgrade_credits_the_target(t: Probe) -> None:
    """When the last KIP-848 member leaves, a classic member is shown with the partitions that it was waiting for."""
    group, topic = await new_group(t), await new_topic(t, 2)
    consumer = await settled_consumer(group, topic, server_assignor="range")
    await _at_the_groups_epoch(await _classic(group, topic, group_instance_id="first"))
    t.given(await consumer.heartbeat(member_epoch=_LEAVE), "leave a consumer group")
    t.expect(t.only((await group.describe()).members), member_assignment=_assignment(topic, 0))
