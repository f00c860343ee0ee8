"""Examples for `explained/admin.py`."""

from compat_tests.differential.compare import ABSENT
from compat_tests.differential.examples.made_up import example
from compat_tests.differential.script import TIMED_OUT
from odradek.wire.errors import ErrorCode

_FAILS = ErrorCode.UNKNOWN_SERVER_ERROR


@example({"key": 0})
def apis_that_are_not_served(script, key=80):
    script.differ("ApiVersions", {}, "api_keys", {"api_key": key}, ABSENT)


@example({"key": 0}, {"ours": 0})
def older_versions(script, key=8, ours=1):
    script.differ("ApiVersions", {}, "api_keys.min_version", 2, ours, {}, {"api_key": key})


@example({"topic": "@a"})
def the_quorum_is_no_raft_log(script, topic="__cluster_metadata"):
    script.differ("DescribeQuorum", {}, "topics.partitions.high_watermark", 900, 7, {}, {"topic_name": topic})


@example({"kafka": 2})
def kafka_has_a_controller_of_its_own(script, kafka=100):
    script.differ("DescribeQuorum", {}, "topics.partitions.leader_id", kafka, 1)


@example({"ours": 3})
def any_broker_as_controller(script, ours=2):
    script.differ("Metadata", {}, "controller_id", 1, ours, {"brokers": [{"node_id": 1}, {"node_id": 2}]})


@example(
    {"operations": [0, 4], "ours": "INVALID_CONFIG"},
    {"ours": "NONE"},
    {"operations": [3, 2], "kafka": "INVALID_CONFIG"},
    {"operations": [4], "kafka": "INVALID_CONFIG"},
)
def unknown_config_operation(script, operations=(3, 4), kafka="UNKNOWN_SERVER_ERROR", ours="INVALID_REQUEST"):
    body = {"resources": [{"configs": [{"config_operation": operation} for operation in operations]}]}
    script.differ("IncrementalAlterConfigs", body, "responses.error_code", ErrorCode[kafka], ErrorCode[ours])


@example({"password": b"p"}, {"user": "@v"}, {"kafka": ErrorCode.DUPLICATE_RESOURCE})
def empty_salted_password(script, password=b"", user="@u", kafka=_FAILS):
    body, refused = {"upsertions": [{"name": "@u", "salted_password": password}]}, ErrorCode.UNACCEPTABLE_CREDENTIAL
    script.differ("AlterUserScramCredentials", body, "results.error_code", kafka, refused, {}, {"user": user})


def _listed(script, kafka, ours, resource_type=4, keys=None):
    kafka, ours = ({"name": name, "config_source": 5} if name else ABSENT for name in (kafka, ours))
    body = {"resources": [{"configuration_keys": keys}]}
    script.differ("DescribeConfigs", body, "results.configs", kafka, ours, {}, {"resource_type": resource_type})


@example(
    {"keys": ["num.io.threads"]},
    {"name": "num.partitions"},
    {"name": "never.heard.of"},
    {"resource_type": 2},
    {"resource_type": 32, "name": "share.isolation.level"},
)
def settings_without_an_effect(script, name="num.io.threads", **how):
    _listed(script, name, None, **how)


@example({"name": "num.partitions"}, {"name": "never.heard.of"}, {"resource_type": 2})
def settings_that_kafka_lacks(script, name="max.inflated.batch.bytes", **how):
    _listed(script, None, name, **how)


def _setting(script, name, path, kafka, ours):
    script.differ("DescribeConfigs", {}, f"results.configs.{path}", kafka, ours, {}, {}, {"name": name})


@example({"name": "num.partitions"})
def settings_that_need_a_restart(script, name="listeners"):
    _setting(script, name, "read_only", False, True)


@example({"name": "log.segment.bytes"}, {"ours": "1"})
def segments_of_internal_topics(script, name="offsets.topic.segment.bytes", ours="10485760"):
    _setting(script, name, "value", "104857600", ours)


@example({"name": "log.dirs"}, {"ours": "/tmp"})
def default_data_folder(script, name="log.dir", ours="odradek-data"):
    _setting(script, name, "value", "/tmp/kafka-logs", ours)


@example({"name": "log.retention.bytes"}, {"ours": "1"})
def default_limit_on_requests(script, name="queued.max.request.bytes", ours="134217728"):
    _setting(script, name, "value", "-1", ours)


@example({"name": "retention.ms"}, {"value": "2"})
def source_of_the_minimum_isr(script, name="min.insync.replicas", value="1"):
    kafka = [{"value": "1", "source": source} for source in (3, 5)]
    _setting(script, name, "synonyms", kafka, [{"value": value, "source": 5}])


@example({"broker": "1"}, {"name": "min.insync.replicas"})
def replacing_the_minimum_isr(script, broker="", name="num.partitions"):
    body, resource = {"resources": [{"configs": [{"name": name}]}]}, {"resource_type": 4, "resource_name": broker}
    script.differ("AlterConfigs", body, "responses.error_code", ErrorCode.INVALID_CONFIG, 0, {}, resource)


@example({"value": "1"}, {"topic": "@b"})
def minimum_isr_with_spaces(script, value=" 1 ", topic="@a"):
    script.play("CreateTopics", {"name": "@a", "configs": [{"name": "min.insync.replicas", "value": value}]})
    script.differ("AlterPartitionReassignments", {}, "responses.partitions.error_code", _FAILS, 0, {}, {"name": topic})


@example({"name": "@a"}, {"ours": ErrorCode.NONE})
def empty_topic_name(script, name="", ours=ErrorCode.INVALID_TOPIC_EXCEPTION):
    kafka, ours = ({"topics": [{"name": name, "error_code": code}]} for code in (_FAILS, ours))
    script.answer(script.play("DescribeTopicPartitions", {"topics": [{"name": name}]}), ours, kafka)


@example({"created": set()}, {"created": {"@b"}}, {"is_allowed": False})
def auto_created_topic(script, created=("@a",), is_allowed=True):
    body, unknown = {"allow_auto_topic_creation": is_allowed}, ErrorCode.UNKNOWN_TOPIC_OR_PARTITION
    step = script.differ("Metadata", body, "topics.error_code", unknown, 0, {}, {"name": "@a"})
    script.steps.created[step.number] = created


@example({"users": []})
def denied_list_of_all_users(script, users=None):
    denied = {"error_code": ErrorCode.CLUSTER_AUTHORIZATION_FAILED}
    script.play("DescribeUserScramCredentials", {"users": users}, denied, TIMED_OUT)
