"""Meant differences in metadata, settings, quotas and credentials."""

from compat_tests.differential.compare import ABSENT
from compat_tests.differential.explained.fields import (
    LIST,
    NUMBER,
    STRUCTURE,
    WHOLE_ANSWER,
    field,
    having,
)
from compat_tests.differential.explained.registry import After, explains, values_set
from compat_tests.differential.script import TIMED_OUT, values_of
from odradek.broker.settings.broker_table import BROKER_SETTINGS
from odradek.broker.settings.unused import KEPT_WITHOUT_EFFECT, does_not_apply
from odradek.wire.errors import ErrorCode

# By API key: OffsetCommit, the APIs that create and delete topics, those of ACLs, DescribeConfigs and DescribeLogDirs.
_OLDER_VERSIONS = {8: 1, **dict.fromkeys((19, 20, 29, 30, 31, 32, 35), 0)}
_NOT_SERVED = {80, 81, 94}  # they manage a KRaft quorum
_BROKERS, _KAFKAS_CONTROLLER = {1, 2, 3}, 100
_DYNAMIC_DEFAULT, _STATIC, _DEFAULT = 3, 4, 5
_OF_A_TOPIC = {
    ErrorCode.NONE,
    ErrorCode.INVALID_TOPIC_EXCEPTION,
    ErrorCode.UNKNOWN_TOPIC_OR_PARTITION,
    ErrorCode.TOPIC_AUTHORIZATION_FAILED,
}
_UNLISTED_BY_KAFKA = (
    *("zookeeper.", "super.users", "allow.everyone.if.no.acl.found"),
    *("leader.replication.throttled.rate", "follower.replication.throttled.rate"),
)


@explains("not advertised", field("ApiVersions", "api_keys", kafka=STRUCTURE, ours=ABSENT))
def apis_that_are_not_served(found, _):
    return found.kafka["api_key"] in _NOT_SERVED


@explains("Serves them as Kafka 3.9 does", field("ApiVersions", "api_keys.min_version", kafka={1, 2}, ours={0, 1}))
def older_versions(found, _):
    return found.ours == _OLDER_VERSIONS.get(found.ours_around["api_key"])


@explains(
    "The controller is the sole voter",
    field(
        "DescribeQuorum", "topics.partitions.high_watermark topics.partitions.leader_epoch", kafka=NUMBER, ours=NUMBER
    ),
    field("DescribeQuorum", "topics.partitions.current_voters.log_end_offset", kafka=NUMBER, ours=NUMBER),
    field("DescribeQuorum", "nodes.listeners", kafka=LIST, ours=LIST),
)
def the_quorum_is_no_raft_log(found, _):
    if found.path == "nodes.listeners":
        ours = values_of(found.ours, "name")
        return values_of(found.kafka, "name") == ["CONTROLLER"] and ours and "CONTROLLER" not in ours
    return found.ours_within[1]["topic_name"] == "__cluster_metadata"


@explains(
    "The controller is the sole voter",
    field("DescribeQuorum", "topics.partitions.leader_id", kafka=_KAFKAS_CONTROLLER, ours=_BROKERS),
    field("DescribeQuorum", "topics.partitions.current_voters.replica_id", kafka=_KAFKAS_CONTROLLER, ours=_BROKERS),
    field("DescribeQuorum", "topics.partitions.observers nodes", kafka=LIST, ours=LIST),
)
def kafka_has_a_controller_of_its_own(found, steps):
    """With several brokers, which are then its observers."""
    return _KAFKAS_CONTROLLER in values_of(steps.kafka[found.step.number], "leader_id")


@explains(
    "Metadata names a random live broker as controller",
    field("Metadata DescribeCluster", "controller_id", kafka=_BROKERS, ours=_BROKERS),
)
def any_broker_as_controller(found, _):
    return {found.kafka, found.ours} <= set(values_of(found.ours_around["brokers"], "node_id", "broker_id"))


@explains(
    "An unknown operation in IncrementalAlterConfigs",
    field(
        "IncrementalAlterConfigs",
        "responses.error_code",
        kafka=ErrorCode.UNKNOWN_SERVER_ERROR,
        ours={*_OF_A_TOPIC, ErrorCode.INVALID_REQUEST, ErrorCode.INVALID_CONFIG},
    ),
    field(
        "IncrementalAlterConfigs",
        "responses.error_code",
        kafka=ErrorCode.INVALID_CONFIG,
        ours=ErrorCode.INVALID_REQUEST,
    ),
    after=After.END,
)
def unknown_config_operation(found, _):
    """Kafka takes a resource's edits in hash order, so either broker may first meet a bad APPEND or SUBTRACT.

    The request's other resources get their own answers from us.
    """
    for resource, result in zip(found.step.body["resources"], found.ours_within[0]["responses"], strict=True):
        operations = set(values_of(resource, "config_operation"))
        codes = {ErrorCode.INVALID_REQUEST, *([ErrorCode.INVALID_CONFIG] if operations & {2, 3} else [])}
        is_about_it = found.kafka == ErrorCode.UNKNOWN_SERVER_ERROR or (
            result is found.ours_around and found.kafka == ErrorCode.INVALID_CONFIG in codes
        )
        if is_about_it and operations - {0, 1, 2, 3} and result["error_code"] in codes:
            return True
    return False


@explains(
    "An empty salted password gets",
    field(
        "AlterUserScramCredentials",
        "results.error_code",
        kafka={ErrorCode.UNKNOWN_SERVER_ERROR, ErrorCode.DUPLICATE_RESOURCE},
        ours=ErrorCode.UNACCEPTABLE_CREDENTIAL,
    ),
)
def empty_salted_password(found, _):
    user = found.ours_around["user"]
    if found.kafka == ErrorCode.DUPLICATE_RESOURCE and values_of(found.step.body, "name").count(user) < 2:
        return False
    return any(each["name"] == user and not each["salted_password"] for each in found.step.body["upsertions"])


@explains(
    "DescribeConfigs lists about 350 broker settings",
    field("DescribeConfigs", "results.configs", kafka=STRUCTURE, ours=ABSENT),
)
def settings_without_an_effect(found, _):
    """The broker keeps a list of those, which its warnings about unknown settings depend on."""
    name, resource_type = found.kafka["name"], found.kafka_around["resource_type"]
    if resource_type == 32:
        return name.endswith(".assignor.offload.enable")
    if resource_type != 4:
        return False
    if name in BROKER_SETTINGS:  # both list an internal one only if they were started with it
        return BROKER_SETTINGS[name].internal and found.kafka["config_source"] == _STATIC
    is_asked_for = any(name in (keys or ()) for keys in values_of(found.step.body, "configuration_keys"))
    return does_not_apply(name) and not (is_asked_for and name in KEPT_WITHOUT_EFFECT)


@explains("Also lists settings of its own", field("DescribeConfigs", "results.configs", kafka=ABSENT, ours=STRUCTURE))
def settings_that_kafka_lacks(found, _):
    if found.ours_around["resource_type"] != 4:
        return False
    name = found.ours["name"]
    return name in BROKER_SETTINGS and (BROKER_SETTINGS[name].ours or name.startswith(_UNLISTED_BY_KAFKA))


@explains(
    "`listeners`, and the TLS and SASL settings, can be changed",
    field("DescribeConfigs", "results.configs.read_only", kafka=False, ours=True),
)
def settings_that_need_a_restart(found, _):
    return found.ours_around["name"].startswith(("listener", "ssl.", "sasl."))


@explains(
    "Internal topics have segments of 100 MiB",
    field(
        "DescribeConfigs", "results.configs.value results.configs.synonyms.value", kafka="104857600", ours="10485760"
    ),
)
def segments_of_internal_topics(found, _):
    return found.ours_around["name"] in ("offsets.topic.segment.bytes", "transaction.state.log.segment.bytes")


@explains(
    "`log.dir` is /tmp/kafka-logs",
    field(
        "DescribeConfigs",
        "results.configs.value results.configs.synonyms.value",
        kafka="/tmp/kafka-logs",
        ours="odradek-data",
    ),
)
def default_data_folder(found, _):
    return found.ours_around["name"] == "log.dir"


@explains(
    "`queued.max.request.bytes` is -1",
    field("DescribeConfigs", "results.configs.value results.configs.synonyms.value", kafka="-1", ours="134217728"),
)
def default_limit_on_requests(found, _):
    return found.ours_around["name"] == "queued.max.request.bytes"


@explains(
    "Keeps `min.insync.replicas` as a cluster-wide dynamic setting",
    field("CreateTopics", "topics.configs.config_source", kafka=_DYNAMIC_DEFAULT, ours=_DEFAULT),
    field("DescribeConfigs", "results.configs.config_source", kafka=_DYNAMIC_DEFAULT, ours=_DEFAULT),
    field("DescribeConfigs", "results.configs.synonyms", kafka=LIST, ours=LIST),
)
def source_of_the_minimum_isr(found, _):
    if found.path.endswith("synonyms") and [e for e in found.kafka if e["source"] != _DYNAMIC_DEFAULT] != found.ours:
        return False
    return found.ours_around["name"] == "min.insync.replicas"


@explains(
    "and refuses to remove it",
    field("AlterConfigs", "responses.error_code", kafka=ErrorCode.INVALID_CONFIG, ours=ErrorCode.NONE),
)
def replacing_the_minimum_isr(found, _):
    is_cluster = (found.ours_around["resource_type"], found.ours_around["resource_name"]) == (4, "")
    return is_cluster and "min.insync.replicas" not in values_of(found.step.body, "name")


@explains(
    "whose `min.insync.replicas` has spaces",
    field(
        "AlterPartitionReassignments",
        "responses.partitions.error_code",
        kafka=ErrorCode.UNKNOWN_SERVER_ERROR,
        ours=ErrorCode.NONE,
    ),
)
def minimum_isr_with_spaces(found, steps):
    values = values_set(steps, found.ours_within[1]["name"], "min.insync.replicas")
    return any(value != value.strip() for value in values)


@explains(
    "DescribeTopicPartitions answers UNKNOWN_SERVER_ERROR for an empty topic name",
    field("DescribeTopicPartitions", "topics", kafka=LIST, ours=LIST),
    field("DescribeTopicPartitions", "topics.error_code", kafka=ErrorCode.UNKNOWN_SERVER_ERROR, ours=_OF_A_TOPIC),
    field("DescribeTopicPartitions", "next_cursor", kafka=None, ours=STRUCTURE),
)
def empty_topic_name(found, steps):
    """Kafka fails every topic of the request."""
    codes = values_of(steps.kafka[found.step.number], "error_code")
    ours = {each["error_code"] for each in found.ours_within[0]["topics"] if each["name"] == ""}
    is_named = "" in values_of(found.step.body, "name")
    return is_named and ours <= {ErrorCode.INVALID_TOPIC_EXCEPTION} and set(codes) == {ErrorCode.UNKNOWN_SERVER_ERROR}


@explains(
    "The first Metadata reply for an auto-created topic",
    field("Metadata", "topics.error_code", kafka=ErrorCode.UNKNOWN_TOPIC_OR_PARTITION, ours=ErrorCode.NONE),
)
def auto_created_topic(found, steps):
    is_allowed = found.step.body.get("allow_auto_topic_creation", True)
    return is_allowed and found.ours_around["name"] in steps.created[found.step.number]


@explains(
    "Never answers a DescribeUserScramCredentials",
    field(
        "DescribeUserScramCredentials",
        WHOLE_ANSWER,
        kafka=TIMED_OUT,
        ours=having(error_code=ErrorCode.CLUSTER_AUTHORIZATION_FAILED),
    ),
)
def denied_list_of_all_users(found, _):
    return found.step.body.get("users", []) is None
