"""CreateTopics, DeleteTopics and CreatePartitions."""

from functools import partial

from msgspec.structs import replace

from odradek.conformance.check import check
from odradek.conformance.drivers.batches import batch
from odradek.conformance.drivers.configs import FROM_BROKER, FROM_DEFAULT, FROM_TOPIC, TOPIC, Resource
from odradek.conformance.drivers.partitions import Partition, shared_partition
from odradek.conformance.drivers.topics import (
    NO_SUCH_BROKER,
    add_partitions,
    creatable,
    create,
    delete,
    look_up,
    missing_topic,
    new_topic,
    placed,
    ready,
    topic_name,
)
from odradek.conformance.matching import SOME_TEXT, at_least, between, including, other_than
from odradek.conformance.probe import Probe
from odradek.wire.errors import ErrorCode
from odradek.wire.messages.create_partitions import (
    CreatePartitionsRequest,
    CreatePartitionsTopic,
)
from odradek.wire.messages.create_topics import CreateTopicsRequest
from odradek.wire.messages.delete_topics import DeleteTopicsRequest, DeleteTopicState

_LONGEST_NAME = 249

# What Kafka Streams asks for when it creates a changelog topic.
_STREAMS_CONFIGS = {
    "cleanup.policy": "compact,delete",
    "retention.ms": "-1",
    "segment.bytes": "52428800",
    "min.compaction.lag.ms": "1000",
    "message.timestamp.type": "CreateTime",
}


async def _expect_absent(t: Probe, name: str) -> None:
    await t.eventually(lambda: look_up(t, name), ErrorCode.UNKNOWN_TOPIC_OR_PARTITION)


@check("CreateTopics", needs="Metadata 4+")
async def creation(t: Probe) -> None:
    """A created topic has the partitions and replicas asked for, and the answer tells them and its id."""
    name = topic_name(t)
    result = t.expect(
        await create(t, creatable(name, 2)), name=name, num_partitions=2, replication_factor=1, error_message=None
    )
    topic = await ready(t, name, 2)
    t.equal("replicas", [len(each.replica_nodes) for each in topic.partitions], [1, 1])
    t.expect(result, topic_id=topic.id)


@check("CreateTopics 4+")
async def defaults(t: Probe) -> None:
    """Partitions and replicas of -1 mean the broker's defaults (KIP-464)."""
    name, partitions = topic_name(t), t.setting("num.partitions", 1)
    t.expect(await create(t, creatable(name, -1, -1)), num_partitions=partitions, replication_factor=at_least(1))
    t.equal("partitions", len((await ready(t, name)).partitions), partitions)


@check("CreateTopics")
async def already_exists(t: Probe) -> None:
    """A name that is taken gets TOPIC_ALREADY_EXISTS."""
    name = (await shared_partition(t)).name
    t.expect(await create(t, creatable(name)), ErrorCode.TOPIC_ALREADY_EXISTS, name=name, error_message=SOME_TEXT)


@check("CreateTopics 1+", needs="Metadata 4+")
async def validate_only(t: Probe) -> None:
    """With validate_only, mistakes are reported and nothing is created."""
    name = topic_name(t)
    t.expect(await create(t, creatable(name, 0), validate_only=True), ErrorCode.INVALID_PARTITIONS)
    for _ in range(2):
        t.expect(await create(t, creatable(name, 3), validate_only=True), num_partitions=3)
    t.expect(await look_up(t, name), ErrorCode.UNKNOWN_TOPIC_OR_PARTITION)


@check("CreateTopics")
async def illegal_characters(t: Probe) -> None:
    """A name with anything but ASCII letters, digits, '.', '_' and '-' gets INVALID_TOPIC_EXCEPTION."""
    for ending in (" x", "/x", "ž", "\n"):
        t.expect(await create(t, creatable(topic_name(t, ending))), ErrorCode.INVALID_TOPIC_EXCEPTION)


@check("CreateTopics 1+")
async def reserved_names(t: Probe) -> None:
    """The names '', '.' and '..' get INVALID_TOPIC_EXCEPTION."""
    for name in ("", ".", ".."):
        t.expect(await create(t, creatable(name), validate_only=True), ErrorCode.INVALID_TOPIC_EXCEPTION)


@check("CreateTopics 1+")
async def name_length(t: Probe) -> None:
    """A name may have 249 characters, and not 250."""
    name = t.name("topic").ljust(_LONGEST_NAME, "x")
    t.created.topics += [name, name + "x"]
    t.expect(await create(t, creatable(name), validate_only=True))
    t.expect(await create(t, creatable(name + "x"), validate_only=True), ErrorCode.INVALID_TOPIC_EXCEPTION)


@check("CreateTopics")
async def colliding_names(t: Probe) -> None:
    """A name that differs from another only in '.' against '_' gets INVALID_TOPIC_EXCEPTION."""
    dotted = topic_name(t, ".x")
    t.created.topics.append(underscored := dotted[:-2] + "_x")
    t.expect(await create(t, creatable(dotted)))
    t.expect(await create(t, creatable(underscored)), ErrorCode.INVALID_TOPIC_EXCEPTION)


@check("CreateTopics")
async def invalid_partitions(t: Probe) -> None:
    """A partition count of 0, or below -1, gets INVALID_PARTITIONS."""
    for count in (0, -2):
        t.expect(await create(t, creatable(topic_name(t), count)), ErrorCode.INVALID_PARTITIONS, num_partitions=-1)


@check("CreateTopics")
async def invalid_replication_factor(t: Probe) -> None:
    """No replicas, or more than there are brokers, get INVALID_REPLICATION_FACTOR."""
    for count in (0, -2, 32_000):
        t.expect(await create(t, creatable(topic_name(t), 1, count)), ErrorCode.INVALID_REPLICATION_FACTOR)


@check("CreateTopics 1+")
async def too_many_partitions(t: Probe) -> None:
    """A request for more than 10,000 partitions gets POLICY_VIOLATION."""
    t.expect(await create(t, creatable(topic_name(t), 10_001), validate_only=True), ErrorCode.POLICY_VIOLATION)


@check("CreateTopics")
async def assignment(t: Probe) -> None:
    """Replicas go where an assignment puts them, and the first one leads."""
    name, brokers = topic_name(t), sorted(t.target.brokers, reverse=True)[:3]
    t.expect(await create(t, placed(name, brokers, brokers[::-1])), num_partitions=2, replication_factor=len(brokers))
    first, second = (await ready(t, name, 2)).partitions
    t.expect(first, replica_nodes=brokers, leader_id=brokers[0])
    t.expect(second, replica_nodes=brokers[::-1], leader_id=brokers[-1])


@check("CreateTopics")
async def invalid_assignment(t: Probe) -> None:
    """An unknown, repeated or no broker, or a first partition other than 0, gets INVALID_REPLICA_ASSIGNMENT."""
    name, broker = topic_name(t), t.target.controller
    for topic in (
        placed(name, [NO_SUCH_BROKER]),
        placed(name, [broker, broker]),
        placed(name, []),
        placed(name, [broker], first=1),
    ):
        t.expect(await create(t, topic), ErrorCode.INVALID_REPLICA_ASSIGNMENT)


@check("CreateTopics")
async def assignment_with_counts(t: Probe) -> None:
    """An assignment together with a partition count or replication factor gets INVALID_REQUEST."""
    topic = placed(topic_name(t), [t.target.controller])
    t.expect(await create(t, replace(topic, num_partitions=1)), ErrorCode.INVALID_REQUEST)
    t.expect(await create(t, replace(topic, replication_factor=1)), ErrorCode.INVALID_REQUEST)


@check("CreateTopics", needs="Metadata 4+")
async def invalid_config(t: Probe) -> None:
    """An unknown setting, or a bad or null value, gets INVALID_CONFIG and no topic."""
    name = topic_name(t)
    for key, value in (
        ("no.such.setting", "1"),
        ("retention.ms", "soon"),
        ("cleanup.policy", "x"),
        ("retention.ms", None),
    ):
        t.expect(await create(t, creatable(name, configs={key: value})), ErrorCode.INVALID_CONFIG)
    t.expect(await look_up(t, name), ErrorCode.UNKNOWN_TOPIC_OR_PARTITION)


@check("CreateTopics 5+")
async def settings_in_the_answer(t: Probe) -> None:
    """The answer lists the topic's settings, defaults too, each with a real source (KIP-525)."""
    plain = t.expect(await create(t, creatable(topic_name(t))), topic_config_error_code=0, num_partitions=1)
    t.equal("the settings are null", plain.configs is None, False)
    result = t.expect(await create(t, creatable(topic_name(t), configs={"retention.ms": "123456789"})))
    configs = {each.name: each for each in result.configs or ()}
    t.expect(configs.pop("retention.ms"), value="123456789", config_source=FROM_TOPIC)
    t.equal("settings", list(configs), including("cleanup.policy", "max.message.bytes"))
    for each in configs.values():
        t.expect(each, config_source=between(FROM_BROKER, FROM_DEFAULT))


@check("CreateTopics 4+", needs="DescribeConfigs 1+")
async def streams_settings(t: Probe) -> None:
    """The settings that Kafka Streams gives its topics are accepted, and reported as given."""
    name = topic_name(t)
    t.expect(await create(t, creatable(name, 1, -1, _STREAMS_CONFIGS)))
    await ready(t, name)
    await Resource(t, TOPIC, name).until_overrides(_STREAMS_CONFIGS)


@check("CreateTopics")
async def created_twice_in_a_request(t: Probe) -> None:
    """A name that is in a request twice gets INVALID_REQUEST."""
    topic = creatable(topic_name(t))
    t.expect(t.only((await t.ask(CreateTopicsRequest(topics=[topic, topic]))).topics), ErrorCode.INVALID_REQUEST)


@check("CreateTopics")
async def creations_fail_alone(t: Probe) -> None:
    """The topics of one request are created or refused each on its own."""
    good, bad = topic_name(t), topic_name(t)
    results = {
        each.name: each
        for each in (await t.ask(CreateTopicsRequest(topics=[creatable(bad, 0), creatable(good)]))).topics
    }
    t.expect(results[bad], ErrorCode.INVALID_PARTITIONS)
    t.expect(results[good])


@check("DeleteTopics", needs="Metadata 4+")
async def delete_by_name(t: Probe) -> None:
    """A deleted topic leaves Metadata."""
    topic = await new_topic(t)
    t.expect(await delete(t, topic.name), name=topic.name, topic_id=topic.id)
    await _expect_absent(t, topic.name)


@check("DeleteTopics 6+", needs="Metadata 10+")
async def delete_by_id(t: Probe) -> None:
    """A topic can be deleted by its id, and the answer names it."""
    topic = await new_topic(t)
    t.expect(await delete(t, None, topic.id), name=topic.name, topic_id=topic.id)
    await _expect_absent(t, topic.name)


@check("DeleteTopics")
async def delete_unknown(t: Probe) -> None:
    """Deleting an unknown topic gets UNKNOWN_TOPIC_OR_PARTITION."""
    t.expect(await delete(t, topic_name(t)), ErrorCode.UNKNOWN_TOPIC_OR_PARTITION)


@check("DeleteTopics 6+")
async def delete_unknown_id(t: Probe) -> None:
    """Deleting an unknown id gets UNKNOWN_TOPIC_ID, with the id echoed."""
    missing = missing_topic(t)
    t.expect(await delete(t, None, missing.id), ErrorCode.UNKNOWN_TOPIC_ID, topic_id=missing.id, name=None)


@check("DeleteTopics 6+")
async def delete_by_both_or_neither(t: Probe) -> None:
    """Both a name and an id, or neither, get INVALID_REQUEST."""
    missing = missing_topic(t)
    t.expect(await delete(t, missing.name, missing.id), ErrorCode.INVALID_REQUEST)
    t.expect(await delete(t, None), ErrorCode.INVALID_REQUEST)


@check("DeleteTopics")
async def deleted_twice_in_a_request(t: Probe) -> None:
    """A name that is in a request twice gets INVALID_REQUEST."""
    name = (await shared_partition(t)).name
    request = DeleteTopicsRequest(topics=[DeleteTopicState(name=name)] * 2, topic_names=[name] * 2, timeout_ms=30_000)
    t.expect(t.only((await t.ask(request)).responses), ErrorCode.INVALID_REQUEST)


@check("Fetch 13+", needs="CreateTopics, Metadata 10+, Produce, DeleteTopics")
async def recreated(t: Probe) -> None:
    """A topic that is created again is empty and has a new id, and the old id is unknown."""
    old = await Partition(t, await new_topic(t, leader=t.target.controller), 0).fill(batch())
    t.expect(await delete(t, old.name))
    for broker in t.target.brokers:
        await t.eventually(partial(look_up, t, old.name, broker), ErrorCode.UNKNOWN_TOPIC_OR_PARTITION)
    t.expect(await create(t, placed(old.name, [old.broker])))
    new = Partition(t, await ready(t, old.name), 0)
    t.equal("id", new.topic.id, other_than(old.topic.id))
    await t.eventually(new.fetch, high_watermark=0)
    t.expect(await old.fetch(), ErrorCode.UNKNOWN_TOPIC_ID)


@check("CreatePartitions", needs="Produce")
async def grow(t: Probe) -> None:
    """A topic grows to the count asked for, with its records and id kept and the new partitions writable."""
    old = await Partition(t, await new_topic(t), 0).fill(batch())
    t.expect(await add_partitions(t, old.name, 2), name=old.name)
    topic = await ready(t, old.name, 2)
    t.equal("id and partitions", (topic.id, len(topic.partitions)), (old.topic.id, 2))
    t.expect(await old.produce(batch()), base_offset=1)
    t.expect(await Partition(t, topic, 1).produce(batch()), base_offset=0)


@check("CreatePartitions")
async def grow_with_assignment(t: Probe) -> None:
    """New partitions go where the assignment puts them."""
    name, broker = (await new_topic(t, replicas=1)).name, max(t.target.brokers)
    t.expect(await add_partitions(t, name, 2, [broker]))
    t.expect((await ready(t, name, 2)).partitions[1], replica_nodes=[broker])


@check("CreatePartitions")
async def cannot_shrink(t: Probe) -> None:
    """A count that is not above the present one gets INVALID_PARTITIONS."""
    name = (await shared_partition(t)).name
    for count in (1, 0, -1):
        t.expect(await add_partitions(t, name, count), ErrorCode.INVALID_PARTITIONS)


@check("CreatePartitions")
async def grow_by_too_many(t: Probe) -> None:
    """Growing by more than 10,000 partitions gets POLICY_VIOLATION, or Kafka 3.9's UNKNOWN_SERVER_ERROR."""
    error = t.by_release(kafka_3=ErrorCode.UNKNOWN_SERVER_ERROR, kafka_4=ErrorCode.POLICY_VIOLATION)
    t.expect(await add_partitions(t, (await new_topic(t)).name, 10_002, validate_only=True), error)


@check("CreatePartitions")
async def grow_unknown(t: Probe) -> None:
    """Growing an unknown topic gets UNKNOWN_TOPIC_OR_PARTITION."""
    t.expect(await add_partitions(t, topic_name(t), 2), ErrorCode.UNKNOWN_TOPIC_OR_PARTITION)


@check("CreatePartitions")
async def grow_with_invalid_assignment(t: Probe) -> None:
    """An assignment of the wrong length or with an unknown broker gets INVALID_REPLICA_ASSIGNMENT."""
    name = (await new_topic(t, replicas=1)).name
    t.expect(await add_partitions(t, name, 3, [t.target.controller]), ErrorCode.INVALID_REPLICA_ASSIGNMENT)
    t.expect(await add_partitions(t, name, 2, [NO_SUCH_BROKER]), ErrorCode.INVALID_REPLICA_ASSIGNMENT)


@check("CreatePartitions")
async def grow_validate_only(t: Probe) -> None:
    """With validate_only the topic does not grow."""
    name = (await shared_partition(t)).name
    for _ in range(2):
        t.expect(await add_partitions(t, name, 2, validate_only=True))
    t.equal("partitions", len((await look_up(t, name)).partitions), 1)


@check("CreatePartitions")
async def grown_twice_in_a_request(t: Probe) -> None:
    """A topic that is in a request twice gets INVALID_REQUEST."""
    topic = CreatePartitionsTopic(name=(await shared_partition(t)).name, count=2, assignments=None)
    t.expect(
        (await t.ask(CreatePartitionsRequest(topics=[topic, topic], timeout_ms=30_000))).results[0],
        ErrorCode.INVALID_REQUEST,
    )
