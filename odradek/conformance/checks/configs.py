"""Describing, changing and listing settings."""

from odradek.conformance.check import check
from odradek.conformance.drivers.batches import batch
from odradek.conformance.drivers.configs import (
    APPEND,
    BROKER,
    DELETE,
    FROM_BROKER,
    FROM_CLUSTER,
    FROM_DEFAULT,
    FROM_GROUP,
    FROM_TOPIC,
    GROUP,
    SET,
    SUBTRACT,
    TOPIC,
    Resource,
    topic_settings,
)
from odradek.conformance.drivers.partitions import Partition, shared_partition
from odradek.conformance.drivers.topics import NO_SUCH_BROKER, new_topic, topic_name
from odradek.conformance.matching import SOME_TEXT, between, excluding, including
from odradek.conformance.probe import Probe
from odradek.wire.errors import ErrorCode
from odradek.wire.messages.incremental_alter_configs import IncrementalAlterConfigsRequest
from odradek.wire.messages.list_config_resources import ListConfigResourcesRequest

_WEEK, _DAY = "604800001", "86400001"  # off by one, so that neither is anybody's default
_LONG, _LIST = 5, 7
_NO_SUCH_RESOURCE_TYPE = 99


async def _unchanged(t: Probe) -> Resource:
    return Resource(t, TOPIC, (await shared_partition(t)).name)


def _broker(t: Probe) -> Resource:
    return Resource(t, BROKER, str(t.target.controller))


async def _listed(t: Probe, *types: int) -> list[tuple[int, str]]:
    response = t.expect(await t.ask(ListConfigResourcesRequest(resource_types=list(types))))
    return [(each.resource_type, each.resource_name) for each in response.config_resources]


@check("DescribeConfigs")
async def all_keys(t: Probe) -> None:
    """A null or empty key list means every setting, defaults included."""
    topic = await _unchanged(t)
    for keys in (None, list[str]()):
        result = t.expect(await topic.describe(keys), resource_type=TOPIC, resource_name=topic.name)
        usual = including("cleanup.policy", "retention.ms", "segment.bytes", "max.message.bytes", "min.insync.replicas")
        t.equal("settings", [each.name for each in result.configs], usual)


@check("DescribeConfigs")
async def named_keys(t: Probe) -> None:
    """A key list selects settings, and an unknown key is passed over."""
    result = t.expect(await (await _unchanged(t)).describe(["retention.ms", "no.such.setting"]))
    t.equal("settings", [each.name for each in result.configs], ["retention.ms"])


@check("DescribeConfigs 1+")
async def sources(t: Probe) -> None:
    """Only a topic's overrides have source 1, and every other setting has a real source."""
    topic = await topic_settings(t, {"retention.ms": _WEEK})
    await topic.until_overrides({"retention.ms": _WEEK})
    for each in (await topic.describe()).configs:
        t.expect(each, config_source=between(FROM_TOPIC, FROM_DEFAULT))


@check("DescribeConfigs 0")
async def is_default(t: Probe) -> None:
    """v0 has a flag in place of the source, and it does not mark an override as a default."""
    topic = await topic_settings(t, {"retention.ms": _WEEK})
    t.expect(await topic.entry("retention.ms"), value=_WEEK, is_default=False)


@check("DescribeConfigs 1+")
async def synonyms(t: Probe) -> None:
    """Synonyms come only when asked for, from the override down to the broker's default."""
    topic = await topic_settings(t, {"cleanup.policy": "compact"})
    t.expect(await topic.entry("cleanup.policy"), value="compact", synonyms=[])
    synonyms = (await topic.entry("cleanup.policy", include_synonyms=True)).synonyms
    t.expect(synonyms[0], name="cleanup.policy", value="compact", source=FROM_TOPIC)
    t.expect(synonyms[-1], name="log.cleanup.policy", value="delete", source=FROM_DEFAULT)


@check("DescribeConfigs 3+")
async def types_and_documentation(t: Probe) -> None:
    """A setting has a type, and documentation only when that is asked for."""
    topic = await _unchanged(t)
    t.expect(await topic.entry("retention.ms"), config_type=_LONG, documentation=None)
    t.expect(
        await topic.entry("cleanup.policy", include_documentation=True), config_type=_LIST, documentation=SOME_TEXT
    )


@check("DescribeConfigs")
async def describe_unknown_topic(t: Probe) -> None:
    """An unknown topic gets UNKNOWN_TOPIC_OR_PARTITION and an illegal name INVALID_TOPIC_EXCEPTION."""
    t.expect(await Resource(t, TOPIC, topic_name(t)).describe(), ErrorCode.UNKNOWN_TOPIC_OR_PARTITION, configs=[])
    t.expect(await Resource(t, TOPIC, topic_name(t, "!")).describe(), ErrorCode.INVALID_TOPIC_EXCEPTION, configs=[])


@check("DescribeConfigs")
async def describe_broker(t: Probe) -> None:
    """A broker describes itself, and tells settings that are fixed from those that can change."""
    t.expect(await _broker(t).entry("broker.id"), value=str(t.target.controller), read_only=True)
    t.expect(await _broker(t).entry("message.max.bytes"), read_only=False, is_sensitive=False)


@check("DescribeConfigs")
async def describe_another_broker(t: Probe) -> None:
    """The name of another broker, or one that is no number, gets INVALID_REQUEST."""
    for name in (str(NO_SUCH_BROKER), "first"):
        t.expect(await Resource(t, BROKER, name).describe(), ErrorCode.INVALID_REQUEST)


@check("DescribeConfigs 1+")
async def describe_cluster_defaults(t: Probe) -> None:
    """The empty broker name means the cluster-wide defaults, and nothing else."""
    for each in t.expect(await Resource(t, BROKER, "").describe()).configs:
        t.expect(each, config_source=FROM_CLUSTER)


@check("DescribeConfigs", "AlterConfigs", "IncrementalAlterConfigs")
async def unknown_resource_type(t: Probe) -> None:
    """An unknown resource type gets INVALID_REQUEST."""
    resource = Resource(t, _NO_SUCH_RESOURCE_TYPE, t.name("thing"))
    t.expect(await resource.describe(), ErrorCode.INVALID_REQUEST)
    t.expect(await resource.replace_all({}), ErrorCode.INVALID_REQUEST)
    t.expect(await resource.change(), ErrorCode.INVALID_REQUEST)


@check("AlterConfigs", needs="DescribeConfigs 1+")
async def alter_replaces_all(t: Probe) -> None:
    """AlterConfigs replaces the whole set of overrides."""
    topic = await topic_settings(t, {"retention.ms": _WEEK})
    t.expect(await topic.replace_all({"segment.ms": _DAY}), resource_type=TOPIC, resource_name=topic.name)
    await topic.until_overrides({"segment.ms": _DAY})
    t.expect(await topic.replace_all({}))
    await topic.until_overrides({})


@check("IncrementalAlterConfigs", needs="DescribeConfigs 1+")
async def incremental_touches_only_named(t: Probe) -> None:
    """SET and DELETE touch only the named settings."""
    topic = await topic_settings(t, {"retention.ms": _WEEK, "flush.ms": _DAY})
    t.expect(await topic.change((SET, "segment.ms", _DAY), (DELETE, "flush.ms", None)), resource_name=topic.name)
    await topic.until_overrides({"retention.ms": _WEEK, "segment.ms": _DAY})


@check("IncrementalAlterConfigs", needs="DescribeConfigs 1+")
async def append_and_subtract(t: Probe) -> None:
    """APPEND adds what a list lacks, and SUBTRACT takes it out."""
    topic = await topic_settings(t, {"cleanup.policy": "delete"})
    for operation, value, result in ((APPEND, "compact,delete", "delete,compact"), (SUBTRACT, "delete", "compact")):
        t.expect(await topic.change((operation, "cleanup.policy", value)))
        await topic.until_overrides({"cleanup.policy": result})


@check("IncrementalAlterConfigs")
async def append_to_a_number(t: Probe) -> None:
    """APPEND to a setting that is no list gets INVALID_CONFIG."""
    t.expect(await (await _unchanged(t)).change((APPEND, "retention.ms", "1")), ErrorCode.INVALID_CONFIG)


@check("AlterConfigs", "IncrementalAlterConfigs", needs="DescribeConfigs 1+")
async def invalid_change(t: Probe) -> None:
    """One unknown setting or bad value gets INVALID_CONFIG, and nothing changes."""
    topic = await _unchanged(t)
    for key, value in (("no.such.setting", "1"), ("retention.ms", "soon"), ("min.cleanable.dirty.ratio", "2")):
        t.expect(await topic.replace_all({"segment.ms": _DAY, key: value}), ErrorCode.INVALID_CONFIG)
        t.expect(await topic.change((SET, "segment.ms", _DAY), (SET, key, value)), ErrorCode.INVALID_CONFIG)
    await topic.until_overrides({})


@check("AlterConfigs", "IncrementalAlterConfigs")
async def null_value(t: Probe) -> None:
    """Setting a value to null gets INVALID_REQUEST."""
    topic = await _unchanged(t)
    t.expect(await topic.replace_all({"retention.ms": None}), ErrorCode.INVALID_REQUEST)
    t.expect(await topic.change((SET, "retention.ms", None)), ErrorCode.INVALID_REQUEST)


@check("IncrementalAlterConfigs")
async def key_named_twice(t: Probe) -> None:
    """Two changes to one setting get INVALID_REQUEST."""
    t.expect(
        await (await _unchanged(t)).change((SET, "retention.ms", _DAY), (DELETE, "retention.ms", None)),
        ErrorCode.INVALID_REQUEST,
    )


@check("AlterConfigs", "IncrementalAlterConfigs", needs="DescribeConfigs 1+")
async def validate_only(t: Probe) -> None:
    """With validate_only nothing changes."""
    topic = await topic_settings(t)
    t.expect(await topic.replace_all({"retention.ms": _WEEK}, validate_only=True))
    t.expect(await topic.change((SET, "flush.ms", _DAY), validate_only=True))
    t.expect(await topic.change((SET, "segment.ms", _DAY)))
    await topic.until_overrides({"segment.ms": _DAY})


@check("AlterConfigs", "IncrementalAlterConfigs")
async def alter_unknown_topic(t: Probe) -> None:
    """Changing an unknown topic gets UNKNOWN_TOPIC_OR_PARTITION."""
    topic = Resource(t, TOPIC, topic_name(t))
    t.expect(await topic.replace_all({"retention.ms": _WEEK}), ErrorCode.UNKNOWN_TOPIC_OR_PARTITION)
    t.expect(await topic.change((SET, "retention.ms", _WEEK)), ErrorCode.UNKNOWN_TOPIC_OR_PARTITION)


@check("IncrementalAlterConfigs", needs="Produce")
async def change_takes_effect(t: Probe) -> None:
    """A changed setting applies to the next writes, with no restart."""
    partition = await Partition(t, await new_topic(t), 0).fill(batch(bytes(500)))
    t.expect(await Resource(t, TOPIC, partition.name).change((SET, "max.message.bytes", "200")))
    await t.eventually(lambda: partition.produce(batch(bytes(500))), ErrorCode.MESSAGE_TOO_LARGE)


@check("IncrementalAlterConfigs", broker_wide=True)
async def read_only_broker_setting(t: Probe) -> None:
    """A broker setting that is fixed cannot be changed: INVALID_REQUEST."""
    t.expect(await _broker(t).change((SET, "broker.rack", "elsewhere"), validate_only=True), ErrorCode.INVALID_REQUEST)


@check("IncrementalAlterConfigs", needs="DescribeConfigs 1+", broker_wide=True)
async def cluster_default(t: Probe) -> None:
    """A cluster-wide default reaches topics that do not override it, with source 3."""
    cluster, topic, key = Resource(t, BROKER, ""), await _unchanged(t), "log.index.interval.bytes"
    value = str(4100 + t.version(IncrementalAlterConfigsRequest))
    await cluster.set_for_now(key, value, before=(await cluster.values_from(FROM_CLUSTER)).get(key))
    await t.eventually(lambda: topic.entry("index.interval.bytes"), value=value, config_source=FROM_CLUSTER)


@check("IncrementalAlterConfigs", needs="DescribeConfigs 1+", broker_wide=True)
async def broker_override(t: Probe) -> None:
    """A setting of one broker is described with source 2."""
    broker, key = _broker(t), "log.cleaner.delete.retention.ms"
    value = str(int(_DAY) + t.version(IncrementalAlterConfigsRequest))
    await broker.set_for_now(key, value, before=(await broker.values_from(FROM_BROKER)).get(key))
    await t.eventually(lambda: broker.entry(key), value=value, config_source=FROM_BROKER)


@check("IncrementalAlterConfigs", needs="DescribeConfigs 1+, ConsumerGroupHeartbeat 1+", only="4.4")
async def group_setting(t: Probe) -> None:
    """A group's setting can be set before the group exists, within the broker's bounds."""
    group, key = Resource(t, GROUP, t.name("group")), "consumer.session.timeout.ms"
    value = str(t.setting("group.consumer.max.session.timeout.ms", 60_000))
    await group.set_for_now(key, value)
    await group.until_overrides({key: value}, FROM_GROUP)
    t.expect(await group.change((SET, key, str(int(value) + 1))), ErrorCode.INVALID_CONFIG)


@check("ListConfigResources 1+", only="4.4")
async def list_resources(t: Probe) -> None:
    """Resources are listed by type, and an empty list of types means all (KIP-1142)."""
    topic, broker = (TOPIC, (await _unchanged(t)).name), (BROKER, str(t.target.controller))
    t.equal("all", await _listed(t), including(topic, broker))
    t.equal("brokers", sorted(await _listed(t, BROKER)), sorted((BROKER, str(each)) for each in t.target.brokers))


@check("ListConfigResources 0")
async def list_only_metrics_in_v0(t: Probe) -> None:
    """In v0 only subscriptions to client metrics are listed."""
    name = (await _unchanged(t)).name
    t.equal("names", [each for _, each in await _listed(t)], excluding(name))


@check("ListConfigResources 1+", only="4.4")
async def list_unknown_type(t: Probe) -> None:
    """An unknown resource type gets UNSUPPORTED_VERSION."""
    t.expect(
        await t.ask(ListConfigResourcesRequest(resource_types=[_NO_SUCH_RESOURCE_TYPE])), ErrorCode.UNSUPPORTED_VERSION
    )
