"""What each API answers to a user who may not use a topic, a group or a transactional id. Each check makes one."""

from odradek.broker.security.access import ResourceType
from odradek.conformance.check import check
from odradek.conformance.drivers import configs
from odradek.conformance.drivers.configs import SET, Resource
from odradek.conformance.drivers.consumers import Consumer, describe_consumers, settled_consumer
from odradek.conformance.drivers.coordinators import TRANSACTION_KEY, find
from odradek.conformance.drivers.groups import Group, lasting_group, new_group
from odradek.conformance.drivers.partitions import LATEST, Partition, shared_partition
from odradek.conformance.drivers.producers import Transactional, new_transactional
from odradek.conformance.drivers.rules import (
    A_USER,
    A_USER_WITHOUT_RIGHTS,
    become_restricted,
    needs_no_cluster_rights,
    possible_user,
)
from odradek.conformance.drivers.streams import StreamThread, describe_streams
from odradek.conformance.drivers.streams import reading as subtopology_reading
from odradek.conformance.drivers.topics import add_partitions, creatable, create, delete, new_topic, topic_name
from odradek.conformance.probe import Probe
from odradek.wire.errors import ErrorCode
from odradek.wire.messages.describe_topic_partitions import DescribeTopicPartitionsRequest, TopicRequest
from odradek.wire.messages.streams_group_topology_description_update import StreamsGroupTopologyDescriptionUpdateRequest

_TOPIC, _GROUP, _TRANSACTION = ResourceType.TOPIC, ResourceType.GROUP, ResourceType.TRANSACTIONAL_ID
_NO_TOPIC = ErrorCode.TOPIC_AUTHORIZATION_FAILED
_NO_GROUP = ErrorCode.GROUP_AUTHORIZATION_FAILED
_NO_TRANSACTION = ErrorCode.TRANSACTIONAL_ID_AUTHORIZATION_FAILED

_A_PRODUCER = f"{A_USER}, InitProducerId"


async def _forbidden_partition(t: Probe) -> Partition:
    user, partition = await possible_user(t), Partition(t, await new_topic(t), 0)
    await become_restricted(t, user, (_TOPIC, partition.name))
    return partition


async def _forbidden_group(t: Probe) -> tuple[Group, Partition]:
    user, group, partition = await possible_user(t), await new_group(t), await shared_partition(t)
    await become_restricted(t, user, (_GROUP, group.name), allowed=((_TOPIC, partition.name),))
    return group, partition


async def _producer_without(t: Probe, kind: int) -> tuple[Transactional, Group, Partition]:
    """It may use two of its transactional id, its group and its topic."""
    user, partition = await possible_user(t), Partition(t, await new_topic(t), 0)
    producer, group = await new_transactional(t), await new_group(t)
    names: dict[int, str] = {_TRANSACTION: producer.name, _GROUP: group.name, _TOPIC: partition.name}
    denied = (kind, names.pop(kind))
    await become_restricted(t, user, denied, allowed=tuple(names.items()))
    return producer, group, partition


@check(
    "Fetch", "ListOffsets", "OffsetForLeaderEpoch", "DescribeProducers", needs=A_USER_WITHOUT_RIGHTS, broker_wide=True
)
async def reading(t: Probe) -> None:
    """The records, offsets and producers of a forbidden topic get TOPIC_AUTHORIZATION_FAILED."""
    partition = await _forbidden_partition(t)
    t.expect(await partition.fetch(), _NO_TOPIC, high_watermark=-1)
    t.expect(await partition.offset_at(LATEST), _NO_TOPIC, offset=-1)
    t.expect(await partition.producers(), _NO_TOPIC)
    await needs_no_cluster_rights(t)  # ClusterAction would do for the next
    t.expect(await partition.end_of_epoch(0), _NO_TOPIC, end_offset=-1)


@check("DeleteTopics", "CreatePartitions", "DeleteRecords", needs=A_USER_WITHOUT_RIGHTS, broker_wide=True)
async def changing_a_topic(t: Probe) -> None:
    """A forbidden topic cannot be grown, trimmed or deleted: TOPIC_AUTHORIZATION_FAILED."""
    partition = await _forbidden_partition(t)
    t.expect(await add_partitions(t, partition.name, 2), _NO_TOPIC)
    t.expect(await partition.delete_before(0), _NO_TOPIC, low_watermark=-1)
    await needs_no_cluster_rights(t)  # Delete on the cluster covers every topic
    t.expect(await delete(t, partition.name), _NO_TOPIC)


@check("DescribeTopicPartitions", needs=A_USER, broker_wide=True)
async def page_of_a_topic(t: Probe) -> None:
    """A forbidden topic's page has TOPIC_AUTHORIZATION_FAILED and no partitions."""
    request = DescribeTopicPartitionsRequest(topics=[TopicRequest(name=(await _forbidden_partition(t)).name)])
    t.expect(t.only((await t.ask(request)).topics), _NO_TOPIC, partitions=[])


@check("DescribeConfigs", "AlterConfigs", "IncrementalAlterConfigs", needs=A_USER, broker_wide=True)
async def topic_settings(t: Probe) -> None:
    """The settings of a forbidden topic get TOPIC_AUTHORIZATION_FAILED."""
    topic = Resource(t, configs.TOPIC, (await _forbidden_partition(t)).name)
    t.expect(await topic.describe(), _NO_TOPIC, configs=[])
    t.expect(await topic.replace_all({}), _NO_TOPIC)
    t.expect(await topic.change((SET, "retention.ms", "1")), _NO_TOPIC)


@check("OffsetCommit", "OffsetFetch", "OffsetDelete", needs=A_USER, broker_wide=True)
async def offsets_of_a_topic(t: Probe) -> None:
    """The right to a group gives none to its offsets for a forbidden topic: TOPIC_AUTHORIZATION_FAILED."""
    user, group, partition = await possible_user(t), await lasting_group(t), Partition(t, await new_topic(t), 0)
    await become_restricted(t, user, (_TOPIC, partition.name), allowed=((_GROUP, group.name),))
    t.expect(await group.commit(partition, 1), _NO_TOPIC)
    t.expect(await group.committed(partition), _NO_TOPIC, committed_offset=-1)
    t.expect(t.only(t.only((await group.delete_offset(partition)).topics).partitions), _NO_TOPIC)


@check("ConsumerGroupHeartbeat", "ConsumerGroupDescribe", needs=A_USER, only="4.4", broker_wide=True)
async def subscribing(t: Probe) -> None:
    """Subscribing to a forbidden topic, or describing a group that has it, gets TOPIC_AUTHORIZATION_FAILED."""
    user, group, topic = await possible_user(t), await new_group(t), await new_topic(t)
    await settled_consumer(group, topic)
    await become_restricted(t, user, (_TOPIC, topic.name), allowed=((_GROUP, group.name),))
    t.expect(await Consumer(group, topic).join(), _NO_TOPIC)
    t.expect(await describe_consumers(group), _NO_TOPIC, members=[])


@check("AddPartitionsToTxn 0-3", "TxnOffsetCommit", needs=_A_PRODUCER, broker_wide=True)
async def topic_in_a_transaction(t: Probe) -> None:
    """A transaction cannot take in a forbidden topic or its offsets: TOPIC_AUTHORIZATION_FAILED."""
    producer, group, partition = await _producer_without(t, _TOPIC)
    t.expect(await producer.add(partition), _NO_TOPIC)
    t.expect(await producer.commit_offset(group, partition, 1, add=False), _NO_TOPIC)


@check("FindCoordinator", "JoinGroup", "SyncGroup", "LeaveGroup", needs=A_USER, broker_wide=True)
async def membership(t: Probe) -> None:
    """A forbidden group cannot be found, joined or left: GROUP_AUTHORIZATION_FAILED."""
    group, _ = await _forbidden_group(t)
    t.expect(await find(t, group.name), _NO_GROUP, node_id=-1)
    member = await group.member(member_id="member")
    t.expect(await member.join(), _NO_GROUP)
    t.expect(await member.sync(protocol_name="range"), _NO_GROUP)
    t.expect(await member.leave(), _NO_GROUP)


@check("OffsetCommit", "OffsetFetch 2+", "OffsetDelete", needs=A_USER, broker_wide=True)
async def offsets_of_a_group(t: Probe) -> None:
    """The offsets of a forbidden group get GROUP_AUTHORIZATION_FAILED."""
    group, partition = await _forbidden_group(t)
    t.expect(await group.commit(partition, 1), _NO_GROUP)
    t.expect(await group.offsets([partition]), _NO_GROUP)
    t.expect(await group.delete_offset(partition), _NO_GROUP)


@check("DescribeGroups", "DeleteGroups", "ListGroups", needs=f"{A_USER_WITHOUT_RIGHTS}, OffsetCommit", broker_wide=True)
async def administering_a_group(t: Probe) -> None:
    """A forbidden group is not listed, and describing or deleting it gets GROUP_AUTHORIZATION_FAILED."""
    user, group = await possible_user(t), await lasting_group(t)
    await become_restricted(t, user, (_GROUP, group.name))
    t.expect(await group.describe(), _NO_GROUP)
    t.expect(await group.delete(), _NO_GROUP)
    await needs_no_cluster_rights(t)
    t.equal("listed", await group.listed(), [])


@check("ConsumerGroupHeartbeat", "ConsumerGroupDescribe", needs=A_USER, only="4.4", broker_wide=True)
async def consumer_group(t: Probe) -> None:
    """A forbidden consumer group gets GROUP_AUTHORIZATION_FAILED."""
    group, partition = await _forbidden_group(t)
    t.expect(await Consumer(group, partition.topic).join(), _NO_GROUP)
    t.expect(await describe_consumers(group), _NO_GROUP)


@check(
    "StreamsGroupHeartbeat",
    "StreamsGroupDescribe",
    "StreamsGroupTopologyDescriptionUpdate",
    needs=A_USER,
    only="4.4",
    broker_wide=True,
)
async def streams_group(t: Probe) -> None:
    """A forbidden streams group gets GROUP_AUTHORIZATION_FAILED."""
    group, partition = await _forbidden_group(t)
    t.expect(await StreamThread(group, subtopology_reading(partition.topic)).join(), _NO_GROUP)
    t.expect(await describe_streams(group), _NO_GROUP)
    t.expect(await group.ask(StreamsGroupTopologyDescriptionUpdateRequest(group_id=group.name)), _NO_GROUP)


@check("StreamsGroupHeartbeat", "StreamsGroupDescribe", needs=A_USER, only="4.4", broker_wide=True)
async def topic_of_a_topology(t: Probe) -> None:
    """A topology with a forbidden topic can be neither brought nor described: TOPIC_AUTHORIZATION_FAILED."""
    user, group, topic = await possible_user(t), await new_group(t), await new_topic(t)
    thread = StreamThread(group, subtopology_reading(topic))
    t.given(await thread.join(), "join a streams group")
    await become_restricted(t, user, (_TOPIC, topic.name), allowed=((_GROUP, group.name),))
    t.expect(await thread.join(), _NO_TOPIC)
    t.expect(await describe_streams(group), _NO_TOPIC, topology=None, members=[])


@check(
    "DescribeConfigs",
    "IncrementalAlterConfigs",
    needs=f"{A_USER}, ConsumerGroupHeartbeat 1+",
    only="4.4",
    broker_wide=True,
)
async def group_settings(t: Probe) -> None:
    """The settings of a forbidden group get GROUP_AUTHORIZATION_FAILED."""
    group = Resource(t, configs.GROUP, (await _forbidden_group(t))[0].name)
    t.expect(await group.describe(), _NO_GROUP, configs=[])
    t.expect(await group.change(validate_only=True), _NO_GROUP)


@check("AddOffsetsToTxn", "TxnOffsetCommit", needs=_A_PRODUCER, broker_wide=True)
async def group_in_a_transaction(t: Probe) -> None:
    """A transaction cannot take in a forbidden group: GROUP_AUTHORIZATION_FAILED."""
    producer, group, partition = await _producer_without(t, _GROUP)
    t.expect(await producer.add_group(group), _NO_GROUP)
    t.expect(await producer.commit_offset(group, partition, 1, add=False), _NO_GROUP)


@check(
    "FindCoordinator 1+", "InitProducerId", "DescribeTransactions", "ListTransactions", needs=A_USER, broker_wide=True
)
async def transactional_id(t: Probe) -> None:
    """A forbidden transactional id is not listed, and asking for it gets TRANSACTIONAL_ID_AUTHORIZATION_FAILED."""
    producer, _, _ = await _producer_without(t, _TRANSACTION)
    t.expect(await find(t, producer.name, TRANSACTION_KEY), _NO_TRANSACTION, node_id=-1)
    t.expect(await producer.init(), _NO_TRANSACTION, producer_id=-1)
    t.expect(await producer.describe(), _NO_TRANSACTION)
    t.equal("listed", await producer.listed(), [])


@check(
    "AddPartitionsToTxn 0-3", "AddOffsetsToTxn", "TxnOffsetCommit", "EndTxn 0-4", needs=_A_PRODUCER, broker_wide=True
)
async def steps_of_a_transaction(t: Probe) -> None:
    """Knowing the producer id gives no right to a transaction: TRANSACTIONAL_ID_AUTHORIZATION_FAILED."""
    producer, group, partition = await _producer_without(t, _TRANSACTION)
    t.expect(await producer.add(partition), _NO_TRANSACTION)
    t.expect(await producer.add_group(group), _NO_TRANSACTION)
    t.expect(await producer.commit_offset(group, partition, 1, add=False), _NO_TRANSACTION)
    t.expect(await producer.end(commit=True), _NO_TRANSACTION)


@check("CreateTopics", needs=A_USER_WITHOUT_RIGHTS, broker_wide=True)
async def creating(t: Probe) -> None:
    """A user who may create neither this topic nor all gets TOPIC_AUTHORIZATION_FAILED."""
    user, name = await possible_user(t), topic_name(t)
    await become_restricted(t, user, (_TOPIC, name))
    await needs_no_cluster_rights(t)
    t.expect(await create(t, creatable(name)), _NO_TOPIC)
