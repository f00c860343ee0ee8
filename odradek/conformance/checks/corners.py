"""Requests that no client library sends, on which generated scripts showed brokers to differ."""

from odradek.conformance.check import check
from odradek.conformance.drivers.partitions import LATEST, shared_partition
from odradek.conformance.drivers.topics import create, topic_name
from odradek.conformance.probe import Probe
from odradek.wire.errors import ErrorCode
from odradek.wire.messages import alter_configs, create_topics, describe_configs, list_offsets
from odradek.wire.messages.produce import ProduceRequest

_TOPIC = 2


@check("ListOffsets 4+")
async def epoch_below_minus_one(t: Probe) -> None:
    """Only a leader epoch of -1 skips the check: -2 is FENCED_LEADER_EPOCH."""
    partition = await shared_partition(t)
    t.expect(await partition.offset_at(LATEST, current_leader_epoch=-2), ErrorCode.FENCED_LEADER_EPOCH)


@check("ListOffsets")
async def topic_named_twice(t: Probe) -> None:
    """A topic that a ListOffsets names twice gets INVALID_REQUEST: once, or from Kafka 3.9 twice."""
    partition = await shared_partition(t)
    asked = list_offsets.ListOffsetsPartition(partition_index=partition.index, timestamp=LATEST)
    topic = list_offsets.ListOffsetsTopic(name=partition.name, partitions=[asked])
    answer = await t.ask(list_offsets.ListOffsetsRequest(replica_id=-1, topics=[topic, topic]), partition.broker)
    t.equal("number of entries", len(answer.topics), t.by_release(kafka_3=2, kafka_4=1))
    t.expect(t.only(answer.topics[0].partitions), ErrorCode.INVALID_REQUEST)


@check("Produce")
async def topic_without_partitions(t: Probe) -> None:
    """A topic that a Produce names with no partition is left out of the response."""
    partition = await shared_partition(t)
    topic = partition.produce_data(None)
    topic.partition_data = []
    answer = await t.ask(ProduceRequest(acks=1, timeout_ms=10_000, topic_data=[topic]), partition.broker)
    t.equal("the topics answered", answer.responses, [])


@check("DescribeConfigs")
async def one_unknown_resource_type(t: Probe) -> None:
    """An unknown resource type fails every resource of a DescribeConfigs with INVALID_REQUEST."""
    name = (await shared_partition(t)).name
    resources = [
        describe_configs.DescribeConfigsResource(resource_type=kind, resource_name=name) for kind in (3, _TOPIC)
    ]
    answer = await t.ask(describe_configs.DescribeConfigsRequest(resources=resources))
    t.equal("the errors", [result.error_code for result in answer.results], [ErrorCode.INVALID_REQUEST] * 2)


@check("AlterConfigs")
async def bad_value_for_a_missing_topic(t: Probe) -> None:
    """Values are checked before the topic is looked for, so a bad one for a missing topic is INVALID_CONFIG."""
    configs = [alter_configs.AlterableConfig(name="retention.ms", value="soon")]
    resource = alter_configs.AlterConfigsResource(resource_type=_TOPIC, resource_name=topic_name(t), configs=configs)
    answer = await t.ask(alter_configs.AlterConfigsRequest(resources=[resource]))
    t.expect(t.only(answer.responses), ErrorCode.INVALID_CONFIG)


@check("CreateTopics 5+")
async def values_come_back_as_written(t: Probe) -> None:
    """CreateTopics reports an override in the spelling of the request."""
    given = create_topics.CreatableTopicConfig(name="unclean.leader.election.enable", value="FALSE")
    topic = create_topics.CreatableTopic(name=topic_name(t), num_partitions=1, replication_factor=1, configs=[given])
    result = t.expect(await create(t, topic, validate_only=True))
    t.equal("the value", [each.value for each in result.configs or () if each.name == given.name], ["FALSE"])
