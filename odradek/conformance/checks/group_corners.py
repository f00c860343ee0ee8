"""Rare requests about groups and their offsets, on which generated scripts showed brokers to differ."""

from odradek.conformance.check import check
from odradek.conformance.created_resources import Topic
from odradek.conformance.drivers.consumers import Consumer, describe_consumers, settled_consumer
from odradek.conformance.drivers.groups import Group, metadata_limit_bytes, new_group, offering, subscription
from odradek.conformance.drivers.partitions import Partition, missing_partition, shared_partition
from odradek.conformance.drivers.topics import new_topic
from odradek.conformance.matching import at_least, one_of
from odradek.conformance.probe import Probe
from odradek.wire.errors import ErrorCode
from odradek.wire.messages import offset_commit, offset_delete
from odradek.wire.messages.consumer_group_heartbeat import TopicPartitions
from odradek.wire.messages.leave_group import MemberIdentity

_AWAY = -2


async def _commit_entries(group: Group, *entries: tuple[Topic, list[int]]) -> list[list[int]]:
    """The indexes in each entry of the answer."""
    topics = [
        offset_commit.OffsetCommitRequestTopic(
            name=topic.name,
            topic_id=topic.id,
            partitions=[offset_commit.OffsetCommitRequestPartition(partition_index=index) for index in indexes],
        )
        for topic, indexes in entries
    ]
    answer = await group.ask(offset_commit.OffsetCommitRequest(group_id=group.name, topics=topics))
    return [[each.partition_index for each in topic.partitions] for topic in answer.topics]


async def _delete_offset(group: Group, partition: Partition) -> offset_delete.OffsetDeleteResponsePartition:
    t = group.t
    return t.only(t.only(t.expect(await group.delete_offset(partition)).topics).partitions)


async def _move_on(consumer: Consumer, *names: str) -> int:
    """Let go of everything and subscribe to these topics. Returns the epoch that the member has just left.

    No check waits for an epoch by its number: some brokers raise every group's epoch when any topic is made.
    """
    t, earlier = consumer.group.t, consumer.epoch
    consumer.assigned = []
    t.given(await consumer.resubscribe(*names), "change the subscription")
    if consumer.epoch == earlier:
        await t.eventually(consumer.acknowledge, member_epoch=at_least(earlier + 1))
    return earlier


async def _with_an_earlier_epoch(t: Probe, *names: str) -> tuple[Consumer, int]:
    """A member that has just been moved on from that epoch, subscribes to these names, and holds nothing."""
    consumer = await settled_consumer(await new_group(t), await new_topic(t, 1))
    return consumer, await _move_on(consumer, *names)


@check("OffsetCommit")
async def topic_committed_twice(t: Probe) -> None:
    """A topic named twice is answered twice (once by Kafka 3.9), but in one entry if any partition is refused."""
    group, topic = await new_group(t), (await shared_partition(t)).topic
    await t.eventually(lambda: group.commit(Partition(t, topic, 0), 1))
    twice = t.by_release(kafka_3=[[0]], kafka_4=[[0], [0]])
    t.equal("the entries", await _commit_entries(group, (topic, [0]), (topic, [0])), twice)
    t.equal("the entries", await _commit_entries(group, (topic, [0]), (topic, [99])), [[99, 0]])


@check("OffsetCommit")
async def topic_committed_without_partitions(t: Probe) -> None:
    """A topic named with no partition is answered only if it is unknown."""
    group, topic = await new_group(t), (await shared_partition(t)).topic
    await t.becomes("the entries", lambda: _commit_entries(group, (topic, [])), [])
    t.equal("the entries", await _commit_entries(group, (missing_partition(t).topic, [])), [[]])


@check("OffsetCommit", needs="DeleteGroups")
async def commit_that_stores_nothing(t: Probe) -> None:
    """A commit makes its group even if its only offset is refused as too large."""
    group, partition = await new_group(t), await shared_partition(t)
    metadata = "x" * (metadata_limit_bytes(t) + 1)
    t.expect(await group.commit(partition, 1, metadata), ErrorCode.OFFSET_METADATA_TOO_LARGE)
    # Kafka 3.9 drops groups without members or offsets whenever a topic is deleted.
    may_be_gone = one_of(ErrorCode.NONE, ErrorCode.GROUP_ID_NOT_FOUND)
    t.expect(await group.delete(), t.by_release(kafka_3=may_be_gone, kafka_4=ErrorCode.NONE))


@check("OffsetCommit 9+", needs="ConsumerGroupHeartbeat", only="4.4")
async def large_metadata_at_an_earlier_epoch(t: Probe) -> None:
    """The size of the metadata is checked before whether the member held the partition at that epoch."""
    partition, metadata = await shared_partition(t), "x" * (metadata_limit_bytes(t) + 1)
    consumer, epoch = await _with_an_earlier_epoch(t)
    t.expect(await consumer.commit(partition, 1, epoch), ErrorCode.STALE_MEMBER_EPOCH)
    answer = await consumer.group.commit(
        partition, 1, metadata, member_id=consumer.id, generation_id_or_member_epoch=epoch
    )
    t.expect(answer, ErrorCode.OFFSET_METADATA_TOO_LARGE)


@check("OffsetDelete", needs="JoinGroup, SyncGroup, Heartbeat")
async def subscription_in_an_open_round(t: Probe) -> None:
    """A newcomer's subscription protects offsets only once its round has closed."""
    group, partition = await new_group(t), await shared_partition(t)
    leader = await group.stable()
    newcomer = await group.joining(leader, protocols=offering("range", metadata=subscription(partition.name)))
    t.expect(await _delete_offset(group, partition))
    t.given(await leader.join(), "join again")
    t.given(await newcomer.finish_join(), "join as the second member")
    t.expect(await _delete_offset(group, partition), ErrorCode.GROUP_SUBSCRIBED_TO_TOPIC)


@check("OffsetDelete", needs="JoinGroup, SyncGroup")
async def subscription_that_ends_early(t: Probe) -> None:
    """A subscription's topics are read even if the later fields of its version are missing."""
    group, partition = await new_group(t), await shared_partition(t)
    await group.stable(protocols=offering("range", metadata=b"\0\3" + subscription("another")[2:]))
    t.expect(await _delete_offset(group, partition))


@check("JoinGroup 7+")
async def empty_protocol_name(t: Probe) -> None:
    """An elected protocol with an empty name is answered as null."""
    member = await (await new_group(t)).member(protocols=offering(""))
    t.expect(await member.join(), protocol_name=None)


@check("SyncGroup 5+", needs="JoinGroup, Heartbeat")
async def other_protocol_in_an_open_round(t: Probe) -> None:
    """A protocol that the member offered but the group did not elect is inconsistent, even while a round is open."""
    group = await new_group(t)
    leader = await group.stable(protocols=offering("range", "sticky"))
    await group.joining(leader)
    t.expect(await leader.sync(protocol_name="sticky"), ErrorCode.INCONSISTENT_GROUP_PROTOCOL)


@check("LeaveGroup 3+", needs="JoinGroup 5+, SyncGroup 3+")
async def instance_that_has_just_left(t: Probe) -> None:
    """Members leave in order, so an instance id that has left earlier in the request is unknown, not fenced."""
    group = await new_group(t)
    member = await group.stable(group_instance_id="one")
    answer = await group.remove(*(MemberIdentity(member_id=id_, group_instance_id="one") for id_ in (member.id, "x")))
    t.equal("the errors", [each.error_code for each in answer.members], [ErrorCode.NONE, ErrorCode.UNKNOWN_MEMBER_ID])


@check("ConsumerGroupHeartbeat 1+", only="4.4")
async def bad_pattern_from_a_fenced_member(t: Probe) -> None:
    """The member's epoch is checked before its pattern."""
    consumer = Consumer(await new_group(t), (await shared_partition(t)).topic)
    t.given(await consumer.join(), "join a consumer group")
    t.expect(await consumer.heartbeat(member_epoch=99, subscribed_topic_regex="["), ErrorCode.FENCED_MEMBER_EPOCH)


@check("ConsumerGroupHeartbeat 1+", needs="ConsumerGroupDescribe", only="4.4")
async def pattern_that_matches_nothing(t: Probe) -> None:
    """Adding a pattern that matches no topic leaves the group's epoch alone, and dropping it raises the epoch."""
    topic = (await shared_partition(t)).topic
    consumer = await settled_consumer(await new_group(t), topic)
    epoch = consumer.epoch
    t.expect(await consumer.resubscribe(topic.name, subscribed_topic_regex=t.name("nothing")))
    t.expect(await describe_consumers(consumer.group), group_epoch=epoch)
    t.expect(await consumer.resubscribe(topic.name, subscribed_topic_regex=""))
    t.expect(await describe_consumers(consumer.group), group_epoch=epoch + 1)


@check("ConsumerGroupHeartbeat", only="4.4")
async def retry_that_names_another_topic(t: Probe) -> None:
    """The previous epoch is fenced if the member names a topic that it does not hold, even with no partition."""
    topic = (await shared_partition(t)).topic
    consumer, epoch = await _with_an_earlier_epoch(t)
    t.expect(await consumer.heartbeat(member_epoch=epoch, topic_partitions=[]))
    named = [TopicPartitions(topic_id=topic.id, partitions=[])]
    t.expect(await consumer.heartbeat(member_epoch=epoch, topic_partitions=named), ErrorCode.FENCED_MEMBER_EPOCH)


@check("ConsumerGroupHeartbeat", only="4.4")
async def previous_epoch_of_a_waiting_member(t: Probe) -> None:
    """Once a member that waits for a partition has used its new epoch, the previous one is fenced."""
    group, topic, other = await new_group(t), await new_topic(t, 2), missing_partition(t).topic
    owner = await settled_consumer(group, topic)
    waiting = Consumer(group, other)
    t.given(await waiting.join(), "join a consumer group")
    await t.eventually(waiting.heartbeat, member_epoch=at_least(owner.epoch + 1))
    earlier = await _move_on(waiting, topic.name)
    epoch = waiting.epoch
    t.expect(await waiting.acknowledge(), member_epoch=epoch)
    t.expect(await waiting.acknowledge(member_epoch=earlier), ErrorCode.FENCED_MEMBER_EPOCH)


@check("ConsumerGroupHeartbeat 1+", only="4.4")
async def previous_epoch_of_a_member_that_reads_nothing(t: Probe) -> None:
    """Once a member without topics has added a pattern that matches none, its previous epoch is fenced."""
    consumer, earlier = await _with_an_earlier_epoch(t)
    epoch = consumer.epoch
    t.expect(await consumer.resubscribe(subscribed_topic_regex=t.name("nothing")), member_epoch=epoch)
    t.expect(await consumer.acknowledge(member_epoch=earlier), ErrorCode.FENCED_MEMBER_EPOCH)


@check("ConsumerGroupHeartbeat 1+", only="4.4")
async def previous_epoch_of_a_member_whose_topic_is_missing(t: Probe) -> None:
    """A member that names a missing topic and adds a pattern that matches none may still retry its previous epoch."""
    missing = t.name("missing")
    consumer, earlier = await _with_an_earlier_epoch(t, missing)
    epoch = consumer.epoch
    t.given(await consumer.resubscribe(missing, subscribed_topic_regex=t.name("nothing")), "add a pattern")
    t.expect(await consumer.acknowledge(member_epoch=earlier), member_epoch=epoch)


@check("ConsumerGroupHeartbeat 0", only="4.4")
async def stepping_away_without_a_member_id(t: Probe) -> None:
    """Version 0 allows an empty member id with epoch -2, and then fences it."""
    consumer = Consumer(await new_group(t), (await shared_partition(t)).topic, instance_id="one")
    t.given(await consumer.join(), "join a consumer group")
    answer = await consumer.heartbeat(member_id="", member_epoch=_AWAY, instance_id="one")
    t.expect(answer, ErrorCode.FENCED_INSTANCE_ID)
