"""The differences that are meant. Each quotes its row of docs/compatibility.md."""

from collections.abc import Callable
from typing import NamedTuple

from compat_tests.differential.compare import ABSENT
from compat_tests.differential.script import STILL_PARKED, nodes, values_of
from odradek.broker.dispatch import routes
from odradek.wire.errors import ErrorCode


class Explanation(NamedTuple):
    name: str
    apis: list[str]
    documented: str
    diverges: bool
    """The brokers are in different states afterwards, so the script ends."""
    takes: Callable


EXPLANATIONS = []


def explains(apis, documented, diverges=False):
    def register(takes):
        EXPLANATIONS.append(Explanation(takes.__name__.replace("_", " "), apis.split(), documented, diverges, takes))

    return register


def explanation_of(difference, steps):
    fitting = (each for each in EXPLANATIONS if difference.step.api in each.apis)
    return next((each for each in fitting if each.takes(difference, steps)), None)


def _is(found, field, kafka, ours):
    """An error field, and the names of the two codes."""
    return found.path.endswith(field) and (found.kafka, found.ours) == (ErrorCode[kafka], ErrorCode[ours])


def _only_kafka_has(found, field):
    return found.path.endswith(field) and found.ours == ABSENT


def _repeats(items):
    return len(set(items)) < len(items)


@explains("ApiVersions", "not advertised")
def apis_and_features_that_are_not_served(found, _):
    if found.path == "api_keys.min_version":
        return found.ours < found.kafka
    if _only_kafka_has(found, "api_keys"):
        return found.kafka["api_key"] not in {api.key for api, _, is_hidden in routes().values() if not is_hidden}
    return _only_kafka_has(found, "features") and found.kafka["name"].partition(".")[0] in (
        "metadata",
        "kraft",
        "share",
        "streams",
    )


@explains("DescribeQuorum", "The controller is the sole voter")
def the_quorum_is_no_raft_log(found, _):
    return (
        found.path.rpartition(".")[2] in ("high_watermark", "log_end_offset", "leader_epoch", "replica_directory_id")
        or found.path == "nodes.listeners"
    )


@explains("FindCoordinator", "Share groups are not served")
def no_share_coordinator(found, _):
    return (
        found.step.body["key_type"] == 2
        and found.path.endswith("error_code")
        and found.ours == ErrorCode.INVALID_REQUEST
    )


@explains("Produce", "Of two batches for one partition in one Produce", diverges=True)
def two_batches_for_one_partition(found, _):
    topics = found.step.body["topic_data"]
    return _repeats(
        [
            (topic.get("name"), topic.get("topic_id"), data["index"])
            for topic in topics
            for data in topic["partition_data"]
        ]
    )


@explains("Fetch", "A negative `partition_max_bytes`", diverges=True)
def negative_fetch_size(found, _):
    return min(values_of(found.step.body, "partition_max_bytes", "max_bytes"), default=0) < 0


@explains("ListOffsets", "may name a record below the log start")
def greatest_timestamp_of_a_deleted_record(found, steps):
    cuts = [offset for step in steps if step.api == "DeleteRecords" for offset in values_of(step.body, "offset")]
    is_deleted = isinstance(found.kafka_around, dict) and any(
        cut == -1 or 0 <= found.kafka_around.get("offset", -1) < cut for cut in cuts
    )
    return (
        -3 in values_of(found.step.body, "timestamp")
        and found.path.endswith(("offset", "timestamp", "epoch"))
        and is_deleted
    )


@explains("EndTxn", "answers INVALID_TXN_STATE to an EndTxn v5 commit")
def commit_after_the_coordinator_aborted(found, _):
    return (
        found.step.version >= 5
        and found.step.body["committed"]
        and _is(found, "error_code", "INVALID_TXN_STATE", "PRODUCER_FENCED")
    )


@explains("EndTxn", "at the epoch before the current one for a retry")
def retry_across_protocols(found, steps):
    others = [
        step
        for step in steps
        if step.api == "EndTxn" and step.body["transactional_id"] == found.step.body["transactional_id"]
    ]
    is_fenced = (
        found.path == "error_code"
        and found.ours == ErrorCode.PRODUCER_FENCED
        and found.kafka in (0, ErrorCode.INVALID_TXN_STATE)
    )
    return found.step.version >= 5 and is_fenced and any(step.version < 5 for step in others)


@explains("JoinGroup OffsetFetch", "Kafka's answer is an uncaught exception", diverges=True)
def uncaught_exception_about_a_member(found, _):
    return _is(found, "error_code", "UNKNOWN_SERVER_ERROR", "UNKNOWN_MEMBER_ID")


@explains("IncrementalAlterConfigs", "An unknown operation in IncrementalAlterConfigs")
def unknown_config_operation(found, _):
    is_unknown = any(not 0 <= operation <= 3 for operation in values_of(found.step.body, "config_operation"))
    return is_unknown and _is(found, "error_code", "UNKNOWN_SERVER_ERROR", "INVALID_REQUEST")


@explains("AlterUserScramCredentials", "An empty salted password is stored", diverges=True)
def empty_salted_password(found, _):
    return b"" in values_of(found.step.body, "salted_password") and _is(
        found, "error_code", "NONE", "UNACCEPTABLE_CREDENTIAL"
    )


@explains("DescribeConfigs", "DescribeConfigs lists about 350 broker settings")
def settings_without_an_effect(found, _):
    return _only_kafka_has(found, "configs") and found.kafka_around["resource_type"] in (4, 32)


@explains("CreateTopics DescribeConfigs", "Keeps `min.insync.replicas` as a cluster-wide dynamic setting")
def source_of_the_minimum_isr(found, _):
    entry = found.kafka_around
    is_about_source = found.path.endswith(("config_source", "synonyms"))
    return (
        is_about_source and entry["name"] == "min.insync.replicas" and 3 in values_of(entry, "config_source", "source")
    )


@explains("ConsumerGroupHeartbeat", "Matches a KIP-848 subscription pattern in the background", diverges=True)
def patterns_are_matched_at_once(found, _):
    is_about_it = found.path in ("member_epoch", "assignment") or found.ours == ErrorCode.INVALID_REGULAR_EXPRESSION
    return bool(found.step.body.get("subscribed_topic_regex")) and is_about_it


@explains("DescribeTopicPartitions", "DescribeTopicPartitions answers UNKNOWN_SERVER_ERROR for an empty topic name")
def empty_topic_name(found, _):
    codes = values_of([found.kafka_around, found.kafka], "error_code")
    return "" in values_of(found.step.body, "name") and set(codes) == {ErrorCode.UNKNOWN_SERVER_ERROR}


@explains("Produce TxnOffsetCommit", "the code that belongs to another version")
def refusal_in_the_code_of_another_version(found, _):
    codes = ("TRANSACTION_ABORTABLE", "INVALID_TXN_STATE")
    knows_abortable = found.step.version >= (11 if found.step.api == "Produce" else 4)
    return _is(found, "error_code", *(codes[::-1] if knows_abortable else codes))


@explains("Produce", "A new producer's second batch is accepted when its first", diverges=True)
def second_batch_after_a_refused_first(found, steps):
    if not _is(found, "error_code", "NONE", "OUT_OF_ORDER_SEQUENCE_NUMBER"):
        return False

    def producers(step):
        sent = [
            data for data in nodes(step.body) if "records" in data and data.get("index") == found.ours_around["index"]
        ]
        return [producer[0] for producer in values_of(sent, "producer")]

    changes = [at for at, step in enumerate(steps) if step.api in ("CreateTopics", "CreatePartitions")]
    return any(
        set(producers(step)) & set(producers(found.step)) for step in steps[: changes[-1]] if step.api == "Produce"
    )


@explains("Fetch", "An incremental fetch that empties its session")
def fetch_that_empties_its_session(found, _):
    is_closed = (
        found.path == "responses" and found.ours_around["session_id"] == 0 and not found.ours_around["responses"]
    )
    return is_closed and bool(found.step.body.get("forgotten_topics_data"))


@explains("Fetch", "An incremental fetch serves partitions", diverges=True)
def turns_within_a_session(found, _):
    """The order shows in the content when the budget runs out."""
    body = found.step.body
    is_tight = (
        body["max_bytes"] <= 1
        or found.path.endswith(("records", "aborted_transactions"))
        or ABSENT in (found.kafka, found.ours)
    )
    return body.get("session_epoch", -1) > 0 and found.path.startswith("responses") and is_tight and _has_records(found)


def _has_records(found):
    return bool(
        found.path.endswith("records")
        or any(values_of([found.kafka, found.ours, found.kafka_around, found.ours_around], "records"))
    )


@explains("JoinGroup", "generation 0 to a static classic member", diverges=True)
def generation_after_a_downgrade(found, _):
    return found.path == "generation_id" and found.kafka == 0 and bool(found.step.body.get("group_instance_id"))


@explains("Fetch ListOffsets", "An isolation level other than 0 and 1", diverges=True)
def unknown_isolation_level(found, _):
    return found.step.body.get("isolation_level", 0) not in (0, 1)


@explains("Fetch", "may list aborted transactions that begin after")
def aborted_transactions_beyond_the_records(found, _):
    if not found.path.endswith("aborted_transactions") or None in (found.kafka, found.ours):
        return False
    last = max((batch["offsets"][1] for batch in found.ours_around["records"]), default=-1)
    return [each for each in found.kafka if each["first_offset"] <= last] == [
        each for each in found.ours if each["first_offset"] <= last
    ]


@explains("Metadata", "The first Metadata reply for an auto-created topic", diverges=True)
def auto_created_topic(found, _):
    return found.step.body.get("allow_auto_topic_creation", True) and _is(
        found, "error_code", "UNKNOWN_TOPIC_OR_PARTITION", "NONE"
    )


@explains("Produce", "Remembers the lowest sequence of a transactional batch", diverges=True)
def sequence_of_a_refused_batch(found, steps):
    writes = [step for step in steps[:-1] if step.api == "Produce" and step.body.get("transactional_id")]
    is_transactional = found.step.body.get("transactional_id") and writes
    return bool(is_transactional) and _is(found, "error_code", "OUT_OF_ORDER_SEQUENCE_NUMBER", "NONE")


@explains("JoinGroup SyncGroup", "unanswered when its member is removed", diverges=True)
def parked_request_of_a_member_that_left(found, steps):
    is_told = found.kafka == STILL_PARKED and found.ours["error_code"] == ErrorCode.UNKNOWN_MEMBER_ID
    return is_told and any(step.api == "LeaveGroup" and step.number > found.step.number for step in steps)


@explains("AlterUserScramCredentials", "names a user twice")
def user_named_twice_and_wrongly(found, _):
    is_duplicate = found.path.endswith("error_code") and found.kafka and found.ours == ErrorCode.DUPLICATE_RESOURCE
    return bool(is_duplicate) and values_of(found.step.body, "name").count(found.ours_around["user"]) > 1
