"""Where two answers differ. Order counts, except in the lists that Kafka builds from a hash table."""

from dataclasses import dataclass
from itertools import groupby

from compat_tests.differential.script import Step
from odradek.coordinator.groups.embedded import read_assignment
from odradek.wire.errors import ErrorCode

UNORDERED = {
    "AddPartitionsToTxn": (
        "results_by_transaction",
        "topic_results",
        "results_by_topic_v3_and_below",
        "results_by_partition",
    ),
    "AlterClientQuotas": ("entries", "entity"),
    "AlterReplicaLogDirs": ("results", "partitions"),
    "AlterUserScramCredentials": ("results",),
    "ApiVersions": ("supported_features", "finalized_features"),
    "ConsumerGroupDescribe": ("groups", "members", "topic_partitions", "partitions", "subscribed_topic_names"),
    "ConsumerGroupHeartbeat": ("topic_partitions", "partitions"),
    "CreatePartitions": ("results",),
    "CreateTopics": ("configs",),
    "DeleteAcls": ("matching_acls",),
    "DeleteGroups": ("results",),
    "DeleteRecords": ("topics", "partitions"),
    "DeleteTopics": ("responses",),
    "DescribeAcls": ("resources", "acls"),
    "DescribeCluster": ("brokers",),
    "DescribeClientQuotas": ("entries", "entity", "values"),
    "DescribeConfigs": ("configs",),
    "DescribeGroups": ("groups", "members"),
    "DescribeLogDirs": ("topics", "partitions"),
    "DescribeProducers": ("active_producers",),
    "DescribeTransactions": ("topics", "partitions"),
    "DescribeUserScramCredentials": ("results", "credential_infos"),
    "ElectLeaders": ("replica_election_results", "partition_result"),
    "JoinGroup": ("members",),
    "ListConfigResources": ("config_resources",),
    "ListGroups": ("groups",),
    "ListOffsets": ("topics", "partitions"),
    "ListTransactions": ("transaction_states", "unknown_state_filters"),
    "Metadata": ("brokers", "topics", "partitions"),
    "Produce": ("responses", "partition_responses"),
    **dict.fromkeys(
        (
            *(f"{verb}ShareGroupState" for verb in ("Initialize", "Read", "Write", "Delete")),
            "ReadShareGroupStateSummary",
        ),
        ("results", "partitions"),
    ),
    **dict.fromkeys(("DeleteShareGroupOffsets", "ShareAcknowledge", "ShareFetch"), ("responses", "partitions")),
    "AlterShareGroupOffsets": ("responses",),
    "DescribeShareGroupOffsets": ("topics", "partitions"),
    "ShareGroupDescribe": ("groups", "members", "topic_partitions", "partitions", "subscribed_topic_names"),
    "ShareGroupHeartbeat": ("topic_partitions", "partitions"),
    "StreamsGroupDescribe": ("groups", "members"),
    "StreamsGroupHeartbeat": ("partitions_by_user_endpoint", "active_partitions", "standby_partitions"),
    "WriteTxnMarkers": ("markers", "topics", "partitions"),
}
_KEYS = (
    *("name", "topic", "topic_name", "topic_id", "group_id", "member_id", "transactional_id", "user", "api_key"),
    *("resource_type", "resource_name", "index", "partition_index", "partition_id", "producer_id", "key"),
    *("entity", "entity_type", "mechanism", "partition", "node_id", "broker_id"),
)
ABSENT = "(absent)"
_DYNAMIC = 2  # the source of a setting that a request has given one broker
_STATIC = 4  # the source of a setting that a broker was started with, such as its port or its folder


@dataclass(frozen=True)
class Difference:
    step: Step
    path: str
    """Field names joined by dots, without positions."""
    kafka: object
    ours: object
    kafka_around: object = None
    """The structure that holds the field."""
    ours_around: object = None
    ours_within: tuple = ()
    """All the structures of our answer that hold the field, from the outermost."""

    @property
    def kind(self):
        """The same for differences that probably have one cause."""
        codes = f" {self.kafka} {self.ours}" if self.path.endswith("error_code") else ""
        return f"{self.step.api} {self.path}{codes}"

    def __str__(self):
        return (
            f"step {self.step.number}, {self.path or 'answer'}:\n  Kafka:   {self._side(0)}\n  Odradek: {self._side(1)}"
        )

    def _side(self, index):
        value, around = (self.kafka, self.ours)[index], (self.kafka_around, self.ours_around)[index]
        return f"{value!r:.600}" + (f" in {around!r:.600}" if around and not isinstance(value, list | dict) else "")


def differences(step, kafka, ours, path="", around=(None, None, ())):
    if kafka == ours:
        return
    if isinstance(kafka, dict) and isinstance(ours, dict):
        if not path and step.api == "Produce":
            kafka, ours = _by_topic(kafka), _by_topic(ours)
        if not path and step.api in ("CreateTopics", "DescribeTopicPartitions"):
            kafka, ours = _denied_by_name(kafka), _denied_by_name(ours)
        sources = (kafka.get("config_source"), ours.get("config_source"))
        if _STATIC in sources and _DYNAMIC not in sources and around[0].get("resource_type") == 4:
            kafka = {name: kafka[name] for name in kafka if name not in ("value", "config_source", "synonyms")}
        # With another error code, the other fields have no reason to agree.
        names = ["error_code"] if kafka.get("error_code") != ours.get("error_code") else kafka
        for name in names:
            here = (kafka, ours, (*around[2], ours))
            yield from differences(step, kafka[name], ours[name], f"{path}.{name}".lstrip("."), here)
    elif isinstance(kafka, list) and isinstance(ours, list) and (pairs := _paired(step, path, kafka, ours)):
        for one, other in pairs:
            yield from differences(step, one, other, path, around)
    elif not _are_one_assignment(path, kafka, ours):
        yield Difference(step, path, kafka, ours, *around)


def _are_one_assignment(path, kafka, ours):
    """A consumer group writes the bytes for its classic members itself, with the topics in the order of random ids."""
    if not (path.endswith("assignment") and isinstance(kafka, bytes) and isinstance(ours, bytes)):
        return False
    one, other = read_assignment(kafka), read_assignment(ours)
    if one is None or other is None or (kafka[:2], len(kafka), one.user_data) != (ours[:2], len(ours), other.user_data):
        return False
    return _sorted_partitions(one) == _sorted_partitions(other)


def _sorted_partitions(assignment):
    return sorted((each.topic, sorted(each.partitions)) for each in assignment.assigned_partitions)


def _by_topic(answer):
    """Where order is free, so is whether a topic comes in one piece."""
    merged = {}
    for topic in answer["responses"]:
        whole = merged.setdefault(str(_key(topic)), topic | {"partition_responses": []})
        whole["partition_responses"] += topic["partition_responses"]
    return answer | {"responses": list(merged.values())}


def _denied_by_name(answer):
    """The order of topics counts, but the denied ones at the end come from a hash table."""
    topics = [
        topic
        for is_denied, run in groupby(
            answer["topics"], lambda each: each["error_code"] == ErrorCode.TOPIC_AUTHORIZATION_FAILED
        )
        for topic in (sorted(run, key=_key) if is_denied else run)
    ]
    return answer | {"topics": topics}


def _paired(step, path, kafka, ours):
    """None if the lists can only be shown whole."""
    if not _is_unordered(step, path.rpartition(".")[2]):
        is_alike = len(kafka) == len(ours) and all(
            isinstance(one, dict) and _key(one) == _key(other) for one, other in zip(kafka, ours, strict=True)
        )
        return list(zip(kafka, ours, strict=True)) if is_alike else None
    waiting, pairs = list(ours), []
    for one in kafka:
        other = one if one in waiting else next((each for each in waiting if _key(each) == _key(one)), ABSENT)
        if other is not ABSENT:
            waiting.remove(other)
        pairs.append((one, other))
    return pairs + [(ABSENT, other) for other in waiting]


def _is_unordered(step, name):
    if step.api == "OffsetFetch":  # all of a group's offsets
        return (
            any(group.get("topics", []) is None for group in (step.body, *step.body.get("groups", ())))
            or name == "groups"
        )
    return name in UNORDERED.get(step.api, ()) or name in ("api_keys", "node_endpoints")


def _key(element):
    if not isinstance(element, dict):
        return element
    return [sorted(map(str, element[name])) if name == "entity" else element[name] for name in _KEYS if name in element]
