"""Meant differences in metadata, settings, quotas and credentials."""

from compat_tests.differential.compare import ABSENT
from compat_tests.differential.explained.registry import explains, has_codes, only_kafka_has, values_set
from compat_tests.differential.script import values_of
from odradek.broker.settings.broker_table import BROKER_SETTINGS
from odradek.broker.settings.unused import KEPT_WITHOUT_EFFECT, does_not_apply
from odradek.wire.errors import ErrorCode

# By API key: OffsetCommit, the APIs that create and delete topics, those of ACLs, DescribeConfigs and DescribeLogDirs.
_OLDER_VERSIONS = {8: 1, **dict.fromkeys((19, 20, 29, 30, 31, 32, 35), 0)}
_NOT_SERVED = (80, 81, 82, 94)  # they manage a KRaft quorum
_UNLISTED_BY_KAFKA = (
    *("zookeeper.", "super.users", "allow.everyone.if.no.acl.found"),
    *("leader.replication.throttled.rate", "follower.replication.throttled.rate"),
)


@explains("ApiVersions", "not advertised")
def apis_that_are_not_served(found, _):
    if found.path == "api_keys.min_version":
        return found.ours == _OLDER_VERSIONS.get(found.ours_around["api_key"])
    return only_kafka_has(found, "api_keys") and found.kafka["api_key"] in _NOT_SERVED


@explains("DescribeQuorum", "The controller is the sole voter")
def the_quorum_is_no_raft_log(found, _):
    return (
        found.path.rpartition(".")[2] in ("high_watermark", "log_end_offset", "leader_epoch", "replica_directory_id")
        or found.path == "nodes.listeners"
    )


@explains("IncrementalAlterConfigs", "An unknown operation in IncrementalAlterConfigs", diverges=True)
def unknown_config_operation(found, _):
    """Kafka takes a resource's edits in hash order, so either broker may first meet a bad APPEND or SUBTRACT."""
    if not found.path.endswith("error_code"):
        return False
    for resource, result in zip(found.step.body["resources"], found.ours_within[0]["responses"], strict=True):
        operations = set(values_of(resource, "config_operation"))
        codes = {ErrorCode.INVALID_REQUEST, *([ErrorCode.INVALID_CONFIG] if operations & {2, 3} else [])}
        is_about_it = found.kafka == ErrorCode.UNKNOWN_SERVER_ERROR or (
            result is found.ours_around and found.kafka == ErrorCode.INVALID_CONFIG in codes
        )
        if is_about_it and operations - {0, 1, 2, 3} and result["error_code"] in codes:
            return True
    return False


@explains("AlterUserScramCredentials", "An empty salted password gets")
def empty_salted_password(found, _):
    return b"" in values_of(found.step.body, "salted_password") and has_codes(
        found, "error_code", "UNKNOWN_SERVER_ERROR", "UNACCEPTABLE_CREDENTIAL"
    )


@explains("DescribeConfigs", "DescribeConfigs lists about 350 broker settings")
def settings_without_an_effect(found, _):
    """The broker keeps a list of those, which its warnings about unknown settings depend on."""
    if not only_kafka_has(found, "configs"):
        return False
    name, resource_type = found.kafka["name"], found.kafka_around["resource_type"]
    if resource_type == 32:
        return name.endswith(".assignor.offload.enable")
    if resource_type != 4:
        return False
    if name in BROKER_SETTINGS:  # both list an internal one only if they were started with it
        return BROKER_SETTINGS[name].internal and found.kafka["config_source"] == 4
    is_asked_for = any(name in (keys or ()) for keys in values_of(found.step.body, "configuration_keys"))
    return does_not_apply(name) and not (is_asked_for and name in KEPT_WITHOUT_EFFECT)


@explains("DescribeConfigs", "Also lists settings of its own")
def settings_that_kafka_lacks(found, _):
    if found.path != "results.configs" or found.kafka != ABSENT or found.ours_around["resource_type"] != 4:
        return False
    name = found.ours["name"]
    return name in BROKER_SETTINGS and (BROKER_SETTINGS[name].ours or name.startswith(_UNLISTED_BY_KAFKA))


@explains("DescribeConfigs", "`listeners`, and the TLS and SASL settings, can be changed")
def settings_that_need_a_restart(found, _):
    is_read_only = found.path.endswith("read_only") and found.ours
    return is_read_only and found.ours_around["name"].startswith(("listener", "ssl.", "sasl."))


@explains("DescribeConfigs", "Internal topics have segments of 100 MiB")
def segments_of_internal_topics(found, _):
    return _is_value_of(found, "offsets.topic.segment.bytes", "transaction.state.log.segment.bytes")


@explains("DescribeConfigs", "`log.dir` is /tmp/kafka-logs")
def default_data_folder(found, _):
    return _is_value_of(found, "log.dir")


@explains("DescribeConfigs", "`queued.max.request.bytes` is -1")
def default_limit_on_requests(found, _):
    return _is_value_of(found, "queued.max.request.bytes")


def _is_value_of(found, *names):
    return found.path.endswith(".value") and found.ours_around["name"] in names


@explains("CreateTopics DescribeConfigs", "Keeps `min.insync.replicas` as a cluster-wide dynamic setting")
def source_of_the_minimum_isr(found, _):
    entry = found.kafka_around
    is_about_source = found.path.endswith(("config_source", "synonyms"))
    return (
        is_about_source and entry["name"] == "min.insync.replicas" and 3 in values_of(entry, "config_source", "source")
    )


@explains("AlterConfigs", "and refuses to remove it")
def replacing_the_minimum_isr(found, _):
    is_refused = has_codes(found, "error_code", "INVALID_CONFIG", "NONE")
    return is_refused and (found.ours_around["resource_type"], found.ours_around["resource_name"]) == (4, "")


@explains("AlterPartitionReassignments", "whose `min.insync.replicas` has spaces")
def minimum_isr_with_spaces(found, steps):
    if not has_codes(found, "partitions.error_code", "UNKNOWN_SERVER_ERROR", "NONE"):
        return False
    return any(
        value != value.strip() for value in values_set(steps, found.ours_within[1]["name"], "min.insync.replicas")
    )


@explains("DescribeTopicPartitions", "DescribeTopicPartitions answers UNKNOWN_SERVER_ERROR for an empty topic name")
def empty_topic_name(found, _):
    if not found.path:
        return False
    codes = values_of([found.kafka_around, found.kafka], "error_code")
    is_named = "" in values_of(found.step.body, "name")
    ours = {each["error_code"] for each in found.ours_within[0]["topics"] if each["name"] == ""}
    return is_named and ours <= {ErrorCode.INVALID_TOPIC_EXCEPTION} and set(codes) == {ErrorCode.UNKNOWN_SERVER_ERROR}


@explains("Metadata", "The first Metadata reply for an auto-created topic")
def auto_created_topic(found, _):
    return found.step.body.get("allow_auto_topic_creation", True) and has_codes(
        found, "error_code", "UNKNOWN_TOPIC_OR_PARTITION", "NONE"
    )
