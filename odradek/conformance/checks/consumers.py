"""The consumer protocol of KIP-848, in which the coordinator assigns partitions."""

from typing import Any

from odradek.conformance.check import check
from odradek.conformance.created_resources import Topic
from odradek.conformance.drivers.consumers import Consumer, describe_consumers, partitions_of, settled_consumer
from odradek.conformance.drivers.groups import LONG_MS, Group, new_group, offering, short_ms, subscription
from odradek.conformance.drivers.partitions import Partition, shared_partition
from odradek.conformance.drivers.topics import creatable, create, missing_topic, new_topic, ready
from odradek.conformance.matching import SOME_TEXT, at_least, including, other_than
from odradek.conformance.probe import Probe
from odradek.wire.errors import ErrorCode

_LEAVE, _AWAY = -1, -2
_CLASSIC_MEMBER, _CONSUMER_MEMBER = 0, 1


async def _settled(t: Probe, partitions: int = 2, **joining: Any) -> tuple[Consumer, Topic]:
    topic = await new_topic(t, partitions)
    return await settled_consumer(await new_group(t), topic, **joining), topic


async def _newcomer(t: Probe, **joining: Any) -> Consumer:
    return Consumer(await new_group(t), missing_topic(t), **joining)


async def _second(t: Probe, first: Consumer, topic: Topic) -> Consumer:
    second = Consumer(first.group, topic)
    t.expect(await second.join())
    return second


@check("ConsumerGroupHeartbeat", only="4.4")
async def lone_member_gets_all(t: Probe) -> None:
    """A lone member gets an epoch, a heartbeat interval and every partition, by topic id."""
    topic = await new_topic(t, 3)
    consumer = Consumer(await new_group(t), topic)
    t.expect(await consumer.join(), member_id=consumer.id, member_epoch=at_least(1), heartbeat_interval_ms=at_least(1))
    await consumer.until_assigned(len(topic.partitions))
    t.equal("assignment", consumer.assigned, partitions_of(topic))


@check("ConsumerGroupHeartbeat 0", only="4.4")
async def id_from_the_coordinator(t: Probe) -> None:
    """In v0 a member that joins without an id is given one."""
    t.expect(await (await _newcomer(t)).join(member_id=""), member_id=SOME_TEXT)


@check("ConsumerGroupHeartbeat 1+", only="4.4")
async def id_from_the_client(t: Probe) -> None:
    """From v1 a member that joins without an id gets INVALID_REQUEST (KIP-1082)."""
    t.expect(await (await _newcomer(t)).join(member_id=""), ErrorCode.INVALID_REQUEST)


@check("ConsumerGroupHeartbeat", only="4.4")
async def incomplete_join(t: Probe) -> None:
    """A join without a rebalance timeout, a subscription or an empty list of partitions gets INVALID_REQUEST."""
    consumer = await _newcomer(t)
    for field, absent in (("rebalance_timeout_ms", -1), ("subscribed_topic_names", None), ("topic_partitions", None)):
        t.expect(await consumer.join(**{field: absent}), ErrorCode.INVALID_REQUEST)


@check("ConsumerGroupHeartbeat", only="4.4")
async def empty_names(t: Probe) -> None:
    """An empty group id, instance id or rack gets INVALID_REQUEST."""
    consumer = await _newcomer(t)
    for field in ("group_id", "instance_id", "rack_id"):
        t.expect(await consumer.join(**{field: ""}), ErrorCode.INVALID_REQUEST)


@check("ConsumerGroupHeartbeat", only="4.4")
async def meaningless_epoch(t: Probe) -> None:
    """An epoch below -2, or -2 without an instance id, gets INVALID_REQUEST."""
    consumer = await _newcomer(t)
    for epoch in (-3, _AWAY):
        t.expect(await consumer.heartbeat(member_epoch=epoch), ErrorCode.INVALID_REQUEST)


@check("ConsumerGroupHeartbeat", only="4.4")
async def unknown_assignor(t: Probe) -> None:
    """An assignor that the broker lacks gets UNSUPPORTED_ASSIGNOR."""
    t.expect(await (await _newcomer(t)).join(server_assignor="no-such-assignor"), ErrorCode.UNSUPPORTED_ASSIGNOR)


@check("ConsumerGroupHeartbeat", only="4.4")
async def unknown_group(t: Probe) -> None:
    """A heartbeat that is no join gets GROUP_ID_NOT_FOUND from a group that does not exist."""
    t.expect(await (await _newcomer(t)).heartbeat(member_epoch=1), ErrorCode.GROUP_ID_NOT_FOUND)


@check("ConsumerGroupHeartbeat", only="4.4")
async def unknown_member(t: Probe) -> None:
    """A member that the group does not have gets UNKNOWN_MEMBER_ID."""
    consumer, _ = await _settled(t)
    t.expect(await consumer.heartbeat(member_id="nobody"), ErrorCode.UNKNOWN_MEMBER_ID)


@check("ConsumerGroupHeartbeat", only="4.4")
async def fenced_epoch(t: Probe) -> None:
    """An epoch that is not the member's gets FENCED_MEMBER_EPOCH, and the member can join again."""
    consumer, topic = await _settled(t)
    t.expect(await consumer.heartbeat(member_epoch=consumer.epoch + 5), ErrorCode.FENCED_MEMBER_EPOCH)
    t.expect(await consumer.join())
    await consumer.until_assigned(len(topic.partitions))


@check("ConsumerGroupHeartbeat", only="4.4")
async def assignment_only_when_needed(t: Probe) -> None:
    """An unchanged assignment is null, unless the heartbeat has all its fields."""
    consumer, topic = await _settled(t)
    t.expect(await consumer.heartbeat(), assignment=None, member_epoch=consumer.epoch)
    t.expect(
        await consumer.acknowledge(rebalance_timeout_ms=LONG_MS, subscribed_topic_names=[topic.name]),
        assignment=other_than(None),
    )


@check("ConsumerGroupHeartbeat", only="4.4")
async def revoke_before_assign(t: Probe) -> None:
    """A partition goes to a new member only after its owner has acknowledged giving it up."""
    first, topic = await _settled(t)
    epoch, half, second = first.epoch, len(topic.partitions) // 2, await _second(t, first, topic)
    await first.until_assigned(half, acknowledge=False)
    t.equal("epoch while revoking", first.epoch, epoch)
    t.expect(await second.heartbeat())
    t.equal("assigned too early", second.assigned, [])
    t.expect(await first.acknowledge(), member_epoch=at_least(epoch + 1))
    await second.until_assigned(half)
    t.equal("partitions", sorted(first.assigned + second.assigned), partitions_of(topic))


@check("ConsumerGroupHeartbeat", only="4.4")
async def lost_answer(t: Probe) -> None:
    """The previous epoch is accepted from a member that owns nothing but its assignment."""
    first, topic = await _settled(t)
    previous = first.epoch
    await _second(t, first, topic)
    await first.until_assigned(len(topic.partitions) // 2)
    t.expect(await first.acknowledge(member_epoch=previous), member_epoch=at_least(previous + 1))


@check("ConsumerGroupHeartbeat", only="4.4")
async def leaving(t: Probe) -> None:
    """Epoch -1 leaves the group, and the member's partitions go to the others."""
    first, topic = await _settled(t)
    second, epoch = await _second(t, first, topic), first.epoch
    t.expect(await first.heartbeat(member_epoch=_LEAVE), member_epoch=_LEAVE)
    await second.until_assigned(len(topic.partitions))
    t.expect(await first.heartbeat(member_epoch=epoch), ErrorCode.UNKNOWN_MEMBER_ID)


@check("ConsumerGroupHeartbeat", only="4.4")
async def subscription_change(t: Probe) -> None:
    """A null subscription is unchanged, a new one needs no other field, and an empty one gives up everything."""
    (consumer, topic), added = await _settled(t), await new_topic(t)
    t.expect(await consumer.heartbeat(subscribed_topic_names=None), assignment=None)
    t.expect(await consumer.heartbeat(subscribed_topic_names=[topic.name, added.name]))

    async def has_added() -> bool:
        t.expect(await consumer.heartbeat())
        return any(topic_id == added.id for topic_id, _ in consumer.assigned)

    await t.becomes("the added topic is assigned", has_added, True)
    t.expect(await consumer.heartbeat(subscribed_topic_names=[]))
    await consumer.until_assigned(0)


@check("ConsumerGroupHeartbeat", needs="CreateTopics", only="4.4")
async def topic_appears(t: Probe) -> None:
    """A topic that is created after the subscription gets assigned."""
    missing = missing_topic(t)
    consumer = Consumer(await new_group(t), missing)
    t.expect(await consumer.join())
    t.given(await create(t, creatable(missing.name, 2)), "create a topic")
    await consumer.until_assigned(2)


@check("ConsumerGroupHeartbeat 1+", only="4.4")
async def pattern(t: Probe) -> None:
    """A pattern subscribes to the topics whose whole name it matches."""
    topic, group = await new_topic(t), await new_group(t)
    t.created.topics.append(longer := f"{topic.name}x")
    t.given(await create(t, creatable(longer)), "create a topic")
    await ready(t, longer)
    consumer = Consumer(group, subscribed_topic_names=None, subscribed_topic_regex=f"({topic.name})+")
    t.expect(await consumer.join())
    await consumer.until_assigned(1)
    t.equal("assignment", consumer.assigned, partitions_of(topic))


@check("ConsumerGroupHeartbeat 1+", only="4.4")
async def invalid_pattern(t: Probe) -> None:
    """A pattern that RE2 does not accept gets INVALID_REGULAR_EXPRESSION."""
    consumer = await _newcomer(t)
    for pattern in ("(", r"(a)\1"):
        t.expect(
            await consumer.join(subscribed_topic_regex=t.name("topic") + pattern), ErrorCode.INVALID_REGULAR_EXPRESSION
        )


@check("ConsumerGroupHeartbeat", only="4.4")
async def instance_in_use(t: Probe) -> None:
    """A second process with an instance id that is in use gets UNRELEASED_INSTANCE_ID."""
    first, topic = await _settled(t, instance_id="instance-1")
    t.expect(await Consumer(first.group, topic, instance_id="instance-1").join(), ErrorCode.UNRELEASED_INSTANCE_ID)


@check("ConsumerGroupHeartbeat", only="4.4")
async def instance_returns(t: Probe) -> None:
    """After epoch -2 the instance's next process gets its partitions at once, and the old id FENCED_INSTANCE_ID."""
    old, topic = await _settled(t, instance_id="instance-1")
    new, epoch = Consumer(old.group, topic, instance_id="instance-1"), old.epoch
    t.expect(await old.heartbeat(member_epoch=_AWAY, instance_id="instance-1"), member_epoch=_AWAY)
    t.expect(await new.join(), member_epoch=epoch)
    t.equal("assignment", new.assigned, partitions_of(topic))
    t.expect(await old.heartbeat(member_epoch=epoch, instance_id="instance-1"), ErrorCode.FENCED_INSTANCE_ID)


@check("ConsumerGroupHeartbeat", slow=True, only="4.4")
async def revocation_timeout(t: Probe) -> None:
    """A member that does not give up a partition within its rebalance timeout is removed."""
    first, topic = await _settled(t, rebalance_timeout_ms=short_ms(t))
    second = await _second(t, first, topic)
    await t.eventually(first.heartbeat, ErrorCode.UNKNOWN_MEMBER_ID, extra_s=short_ms(t) / 1000)
    await second.until_assigned(len(topic.partitions))


@check("OffsetCommit 9+", needs="OffsetFetch, ConsumerGroupHeartbeat", only="4.4")
async def commit(t: Probe) -> None:
    """A member commits at its epoch, and gets STALE_MEMBER_EPOCH for a higher one."""
    consumer, topic = await _settled(t)
    partition = Partition(t, topic, 0)
    t.expect(await consumer.commit(partition, 5))
    t.expect(await consumer.commit(partition, 6, consumer.epoch + 1), ErrorCode.STALE_MEMBER_EPOCH)
    t.expect(await consumer.group.commit(partition, 7), ErrorCode.UNKNOWN_MEMBER_ID)
    t.expect(await consumer.group.committed(partition), committed_offset=5)


@check("OffsetCommit 8", needs="ConsumerGroupHeartbeat", only="4.4")
async def commit_in_old_version(t: Probe) -> None:
    """Below v9 a member's commit gets UNSUPPORTED_VERSION."""
    consumer, topic = await _settled(t)
    t.expect(await consumer.commit(Partition(t, topic, 0), 5), ErrorCode.UNSUPPORTED_VERSION)


@check("OffsetFetch 9+", needs="ConsumerGroupHeartbeat", only="4.4")
async def fetch_offsets(t: Probe) -> None:
    """An OffsetFetch that names a member is checked: UNKNOWN_MEMBER_ID, or STALE_MEMBER_EPOCH."""
    consumer, _ = await _settled(t)
    group = consumer.group
    t.expect(await group.offsets(None, member_id=consumer.id, member_epoch=consumer.epoch))
    t.expect(
        await group.offsets(None, member_id=consumer.id, member_epoch=consumer.epoch + 1), ErrorCode.STALE_MEMBER_EPOCH
    )
    t.expect(await group.offsets(None, member_id="nobody", member_epoch=consumer.epoch), ErrorCode.UNKNOWN_MEMBER_ID)


@check("ConsumerGroupDescribe", needs="ConsumerGroupHeartbeat", only="4.4")
async def describe(t: Probe) -> None:
    """A group is described with its state, epochs and assignor, and each member with its partitions."""
    consumer, topic = await _settled(t, rack_id="rack-1", server_assignor="range")
    described = await t.eventually(
        lambda: describe_consumers(consumer.group), group_state="Stable", assignor_name="range"
    )
    t.expect(described, group_epoch=consumer.epoch, assignment_epoch=consumer.epoch)
    member = t.expect(t.only(described.members), member_id=consumer.id, member_epoch=consumer.epoch, rack_id="rack-1")
    t.expect(member, subscribed_topic_names=[topic.name], instance_id=None, member_type=_CONSUMER_MEMBER)
    for assignment in (member.assignment, member.target_assignment):
        t.expect(
            t.only(assignment.topic_partitions), topic_id=topic.id, topic_name=topic.name, partitions=including(0, 1)
        )


@check("ConsumerGroupDescribe", needs="JoinGroup, SyncGroup")
async def describe_classic_group(t: Probe) -> None:
    """A classic or unknown group gets the error that sends tools on to DescribeGroups."""
    group = await new_group(t)
    error = t.by_release(kafka_3=ErrorCode.UNSUPPORTED_VERSION, kafka_4=ErrorCode.GROUP_ID_NOT_FOUND)
    t.expect(await describe_consumers(group), error)
    await group.stable()
    t.expect(await describe_consumers(group), error)


@check("ConsumerGroupDescribe 1+", only="4.4")
async def describe_empty_id(t: Probe) -> None:
    """An empty group id gets INVALID_GROUP_ID."""
    t.expect(await describe_consumers(Group(t, "", t.target.controller)), ErrorCode.INVALID_GROUP_ID)


@check("ListGroups 5+", "DeleteGroups", needs="ConsumerGroupHeartbeat", only="4.4")
async def listed_and_deleted(t: Probe) -> None:
    """A consumer group is listed with its type, and can be deleted once it is Empty."""
    consumer, _ = await _settled(t)
    group = consumer.group
    t.expect(t.only(await group.listed(types_filter=["consumer"])), group_type="consumer", protocol_type="consumer")
    t.expect(await group.delete(), ErrorCode.NON_EMPTY_GROUP)
    t.expect(await consumer.heartbeat(member_epoch=_LEAVE))
    t.expect(t.only(await group.listed()), group_state="Empty")
    t.expect(await group.delete())


@check("ConsumerGroupHeartbeat", needs="OffsetCommit, OffsetFetch", only="4.4")
async def empty_classic_group_converts(t: Probe) -> None:
    """An empty classic group becomes a consumer group when a member joins, and keeps its offsets."""
    group, partition = await new_group(t), await shared_partition(t)
    t.given(await group.commit(partition, 5), "commit an offset")
    await settled_consumer(group, partition.topic)
    t.expect(await group.committed(partition), committed_offset=5)


@check("ConsumerGroupHeartbeat", needs="JoinGroup, SyncGroup", only="4.4")
async def other_protocol_does_not_convert(t: Probe) -> None:
    """A classic group whose members are not consumers gets GROUP_ID_NOT_FOUND."""
    consumer = await _newcomer(t)
    await consumer.group.stable(protocol_type="connect")
    t.expect(await consumer.join(), ErrorCode.GROUP_ID_NOT_FOUND)


@check("JoinGroup 5+", needs="ConsumerGroupDescribe 1+, ConsumerGroupHeartbeat", only="4.4")
async def classic_member_joins(t: Probe) -> None:
    """A classic consumer can join a consumer group, where it is never the leader."""
    consumer, topic = await _settled(t)
    member = await consumer.group.member(protocols=offering("range", metadata=subscription(topic.name)))
    t.expect(await member.join(), leader="", members=[], protocol_name="range")
    types = {each.member_id: each.member_type for each in (await describe_consumers(consumer.group)).members}
    t.equal("member types", types, {consumer.id: _CONSUMER_MEMBER, member.id: _CLASSIC_MEMBER})
