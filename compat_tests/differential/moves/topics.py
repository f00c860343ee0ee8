"""Topics and their settings."""

from compat_tests.differential.side import TOPICS

_TOPIC, _BROKER, _GROUP = 2, 4, 32

# Of these none makes Kafka do anything later by itself, as a short retention would.
_LOG_SETTINGS = {
    "cleanup.policy": ("compact", "delete", "compact,delete"),
    "max.message.bytes": ("200", "1048588"),
    "message.timestamp.type": ("LogAppendTime", "CreateTime"),
    "message.timestamp.after.max.ms": ("1000", "9223372036854775807"),
    "compression.type": ("producer", "uncompressed", "zstd", "gzip"),
    "min.insync.replicas": ("1", "2"),
}
_SETTINGS = {
    **_LOG_SETTINGS,
    "retention.ms": ("-1", "86400000"),
    "retention.bytes": ("-1", "100000000"),
    "segment.bytes": ("1048576", "1048575"),
    "segment.ms": ("86400000", "0"),
    "min.cleanable.dirty.ratio": ("0.25", "1.5"),
    "min.compaction.lag.ms": ("5000", "0"),
    "max.compaction.lag.ms": ("100000000", "1"),
    "delete.retention.ms": ("1000",),
    "index.interval.bytes": ("100",),
    "compression.gzip.level": ("9", "10", "-1"),
    "unclean.leader.election.enable": ("true", "FALSE"),
    "no.such.setting": ("1",),
}
_BROKER_SETTINGS = {
    "log.cleanup.policy": ("compact", "compact,delete"),
    "log.retention.ms": ("-1", "86400000"),
    "log.segment.bytes": ("1048576", "1048575"),
    "message.max.bytes": ("200",),
    "compression.type": ("producer", "zstd"),
    "max.connections": ("1000",),
    "num.partitions": ("3",),
    "log.retention.hours": ("1",),
    "auto.create.topics.enable": ("false",),
    "no.such.setting": ("1",),
}
_GROUP_SETTINGS = {
    "consumer.session.timeout.ms": ("50000", "1000"),
    "share.heartbeat.interval.ms": ("6000", "15001"),
    "share.record.lock.duration.ms": ("15000", "14999"),
    "share.delivery.count.limit": ("2", "11"),
    "share.partition.max.record.locks": ("4000", "4001"),
    "share.auto.offset.reset": ("latest", "none", "by_duration:PT1H", "by_duration:p1dt-1,5s", "by_duration:P1DT"),
    "share.isolation.level": ("read_committed", "READ_COMMITTED"),
    "share.renew.acknowledge.enable": ("False", "no"),
    "errors.deadletterqueue.topic.name": ("dlq.a", "__a"),
}


def _setting(world, table=_SETTINGS):
    name = world.pick(*table)
    value = world.pick(*table[name])
    return {"name": name, "value": world.usually(value, f" {value} ", "x", "", None, "-5", rate=0.1)}


def _settings(world):
    return [_setting(world) for _ in range(world.pick(0, 1, 1, 2))]


def first_topics(world):
    settings = [_setting(world, {name: values[:1]}) for name, values in _LOG_SETTINGS.items() if world.chance(0.08)]
    topics = [
        {"name": "@a", "num_partitions": 2, "replication_factor": 1},
        {"name": "@b", "num_partitions": world.pick(1, 3), "replication_factor": 1, "configs": settings},
    ]
    return "CreateTopics", {"topics": topics}


def placed(world, api, body):
    """Give new partitions their brokers, which Kafka would choose at random."""
    if api not in ("CreateTopics", "CreatePartitions") or body.get("validate_only"):
        return body
    topics = []
    for topic in body["topics"]:
        first = world.random.randrange(3)
        if api == "CreatePartitions" and topic.get("assignments") is None:
            more = range(topic["count"] - world.partitions.get(topic["name"], 1))
            topic = topic | {"assignments": [{"broker_ids": world.target.replicas(first + at)} for at in more]}
        elif api == "CreateTopics" and not topic.get("assignments") and topic["num_partitions"] not in (0, -2):
            indexes = range(abs(topic["num_partitions"]))
            layout = [{"partition_index": at, "broker_ids": world.target.replicas(first + at)} for at in indexes]
            topic = topic | {"num_partitions": -1, "replication_factor": -1, "assignments": layout}
        topics.append(topic)
    return body | {"topics": topics}


def create_topics(world):
    topics = []
    for name in world.some(
        lambda: world.usually(world.pick(*TOPICS), "@bad name!", "", "..", "@" + "x" * 249, rate=0.1)
    ):
        topic = {"name": name, "configs": _settings(world)}
        topic["num_partitions"] = world.usually(world.pick(1, 2, -1), 0, -2)
        topic["replication_factor"] = world.usually(world.pick(1, -1), 0, 2, -2)
        if world.chance(0.2):
            brokers = [world.usually([1], [], [2], [1, 1], rate=0.1) for _ in range(world.pick(1, 2))]
            topic["assignments"] = [{"partition_index": at, "broker_ids": ids} for at, ids in enumerate(brokers)]
            topic |= world.usually({"num_partitions": -1, "replication_factor": -1}, {})
        topics.append(topic)
    return "CreateTopics", {"topics": topics, "validate_only": world.chance(0.5)}


def delete_topics(world):
    names = world.some(lambda: world.usually(world.pick(*TOPICS), "@none", "@bad name!", rate=0.2), 2)
    by_name, by_id = ({"name": name} for name in names), ({"topic_id": world.topic_id(name)} for name in names)
    return "DeleteTopics", {"topic_names": names, "topics": list(world.pick(by_name, by_id)), "timeout_ms": 30_000}


def create_partitions(world):
    topics = []
    for name in world.some(world.topic, 2):
        more = world.usually(1, 0, -1, 2, rate=0.3)
        assignments = [
            {"broker_ids": world.usually([1], [], [2], [1, 1], rate=0.2)} for _ in range(world.usually(more, 0, 2))
        ]
        count = min(world.partitions.get(name, 1) + more, 4)
        topics.append({"name": name, "count": count, "assignments": world.pick(None, None, assignments)})
    return "CreatePartitions", {"topics": topics, "timeout_ms": 30_000, "validate_only": world.chance(0.4)}


def metadata(world):
    """Below v4 a request cannot ask that no topic be created, so there it names only those that exist."""
    if world.chance(0.25):
        names = [name for name in world.some(world.topic) if name in world.partitions]
        return "Metadata", {"topics": [{"name": name} for name in names]}, range(4)
    topics = [
        world.usually(
            {"name": name},
            {"name": None, "topic_id": world.topic_id(name)},
            {"name": name, "topic_id": world.topic_id(name)},
            rate=0.3,
        )
        for name in world.some(world.topic)
    ]
    body = {
        "topics": world.usually(topics, None, []),
        "allow_auto_topic_creation": False,
        "include_cluster_authorized_operations": world.chance(0.3),
        "include_topic_authorized_operations": world.chance(0.3),
    }
    return "Metadata", body, range(4, 99)


def describe_topic_partitions(world):
    names = world.some(world.topic, 4)
    cursor = {"topic_name": world.usually(world.pick(*names), "@c"), "partition_index": world.pick(0, 0, 1, 2, 9, -1)}
    body = {"topics": [{"name": name} for name in names], "cursor": world.pick(None, cursor)}
    return "DescribeTopicPartitions", body | {"response_partition_limit": world.pick(2000, 2000, 1, 2, 3, 0, -1)}


def describe_configs(world):
    resources = []
    for name in world.some(world.topic, 2):
        keys = world.usually(world.some(lambda: world.pick(*_SETTINGS)), None, [], rate=0.1)
        resources.append({"resource_type": _TOPIC, "resource_name": name, "configuration_keys": keys})
    if world.chance(0.2):
        keys = [
            world.pick(
                "num.partitions", "message.max.bytes", "log.retention.hours", "auto.create.topics.enable", "nope"
            )
        ]
        resources.append(
            {
                "resource_type": _BROKER,
                "resource_name": world.usually("1", "2", "x", rate=0.3),
                "configuration_keys": keys,
            }
        )
    if world.chance(0.1):
        keys = world.pick(None, [world.pick(*_GROUP_SETTINGS)])
        resources.append({"resource_type": _GROUP, "resource_name": world.pick("@g", ""), "configuration_keys": keys})
    body = {"resources": resources, "include_synonyms": world.chance(0.5), "include_documentation": world.chance(0.1)}
    return "DescribeConfigs", body


def alter_configs(world):
    resources = [
        {"resource_type": _TOPIC, "resource_name": name, "configs": _settings(world)}
        for name in world.some(world.topic, 2)
    ]
    body = {"resources": resources, "validate_only": world.chance(0.5)}
    if world.chance(0.3):
        return "AlterConfigs", body
    for resource in resources:
        for config in resource["configs"]:
            config["config_operation"] = world.pick(0, 0, 0, 1, 2, 3)
    return "IncrementalAlterConfigs", body


def try_broker_settings(world):
    """Only to have them validated, since all scripts share the broker."""
    configs = [_setting(world, _BROKER_SETTINGS) for _ in range(world.pick(1, 1, 2))]
    resource = {"resource_type": _BROKER, "resource_name": world.usually(world.pick("", "1"), "2", "x", "-1")}
    body = {"resources": [resource | {"configs": configs}], "validate_only": True}
    if world.chance(0.3):
        return "AlterConfigs", body
    for config in configs:
        config["config_operation"] = world.pick(0, 0, 0, 1, 2, 3)
    return "IncrementalAlterConfigs", body


def try_group_settings(world):
    config = _setting(world, _GROUP_SETTINGS) | {"config_operation": world.pick(0, 0, 0, 1, 2)}
    resource = {"resource_type": _GROUP, "resource_name": "@g", "configs": [config]}
    return "IncrementalAlterConfigs", {"resources": [resource], "validate_only": True}


def set_log_settings(world):
    config = _setting(world, _LOG_SETTINGS) | {"config_operation": world.pick(0, 0, 1)}
    return "IncrementalAlterConfigs", {
        "resources": [{"resource_type": _TOPIC, "resource_name": world.topic(), "configs": [config]}]
    }


def list_config_resources(world):
    """Not of groups: Kafka's have the settings that make it assign at once."""
    return "ListConfigResources", {"resource_types": world.some(lambda: world.pick(_TOPIC, _TOPIC, _BROKER, 16, 0, 3))}
