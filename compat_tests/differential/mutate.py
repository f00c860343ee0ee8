"""One blind change to a request, found from its declaration, to reach the cases that nobody thought of."""

from copy import deepcopy

from compat_tests.differential.explained.registry import repeats
from compat_tests.differential.script import fields_of, partitions_written, values_of
from odradek.wire.declaration import Fixed
from odradek.wire.fields import ArrayOf

# Changing these would start a timer, reach what other scripts use, make the client a broker or create much.
_LEFT_ALONE = (
    *("timeout_ms", "session_timeout_ms", "rebalance_timeout_ms", "transaction_timeout_ms", "max_wait_ms"),
    *("retention_time_ms", "batch_size", "duration_filter", "allow_auto_topic_creation", "replica_id", "replica_state"),
    *("group_id", "groups_names", "resource_name", "entity", "entity_name", "records", "metadata", "broker_id"),
    *("resource_name_filter", "permission_type"),
    *(
        "num_partitions",
        "count",
        "response_partition_limit",
        "cursor",
        "value",
        "commit_timestamp",
        "replica_directory_id",
    ),
)
_SHARED_RESOURCES = {4, 16}  # all scripts share the broker, and its subscriptions to client metrics
# There an empty name is a group like any other, and null means every topic.
_SHARED_WHEN_EMPTY = {"DescribeGroups": "groups", "DescribeTopicPartitions": "topics", "AlterConfigs": "resources"}


def mutated(sound, api, version, random):
    if api.name == "DescribeShareGroupOffsets":
        return sound  # Kafka takes half a minute over a partition that does not exist
    body = deepcopy(sound)
    spots = [spot for spot in _spots(body, api.request, version) if spot[1].name != _SHARED_WHEN_EMPTY.get(api.name)]
    if spots:
        node, field = random.choice(spots)
        options = _options(node.get(field.name, field.default), field.type, random)
        if field.is_nullable_in(version):
            options.append(None)
        if options:
            node[field.name] = random.choice(options)
    if api.name == "Produce" and body["acks"] == 0 and (sound["acks"] or repeats(partitions_written(body))):
        return sound  # no answer would show what became of its batches
    is_shared = api.name == "UpdateFeatures" or not _SHARED_RESOURCES.isdisjoint(values_of(body, "resource_type"))
    if is_shared and sound.get("validate_only") and not body.get("validate_only"):
        return sound
    return body


def _spots(node, shape, version):
    for field in fields_of(shape, version):
        if field.name in _LEFT_ALONE:
            continue
        yield node, field
        if isinstance(field.type, ArrayOf) and isinstance(field.type.element, type):
            for element in node.get(field.name) or ():
                yield from _spots(element, field.type.element, version)


def _options(value, kind, random):
    if isinstance(kind, ArrayOf):
        return [[], [*value, deepcopy(random.choice(value))], value[::-1]] if value else [[]]
    if kind == "string":
        return ["", "@other"]
    if kind == "bytes":
        return [b"", b"\xff"]
    if not isinstance(kind, Fixed):
        return []
    if kind.code == "?":
        return [not value]
    if kind.code == "16s":
        return ["", "#never"]
    if isinstance(value, str):  # a symbol
        return [-1, value[0] + "0"]
    return [-2, -1, 0, 1, *(near for near in (value - 1, value + 1) if abs(near) < 127)]
