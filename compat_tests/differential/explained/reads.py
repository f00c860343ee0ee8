"""Meant differences in fetches and look-ups of offsets."""

import math

from compat_tests.differential.explained.fields import (
    LIST,
    NUMBER,
    NUMBER_OR_NONE,
    field,
)
from compat_tests.differential.explained.registry import After, codecs_set, explains
from compat_tests.differential.script import values_of
from odradek.wire.errors import ErrorCode


@explains(
    "may name a record below the log start",
    field("ListOffsets", "topics.partitions.offset", kafka=NUMBER, ours=NUMBER_OR_NONE),
    field("ListOffsets", "topics.partitions.timestamp", kafka={NUMBER, "(clock)"}, ours={NUMBER_OR_NONE, "(clock)"}),
    field("ListOffsets", "topics.partitions.leader_epoch", kafka=0, ours=-1),
)
def greatest_timestamp_of_a_deleted_record(found, steps):
    if -3 not in values_of(found.step.body, "timestamp"):
        return False
    ours = found.ours_around["offset"] if found.ours_around["offset"] >= 0 else math.inf
    return any(0 <= found.kafka_around["offset"] < start <= ours for start in _starts_of_the_log(found, steps))


def _starts_of_the_log(found, steps):
    """Each offset to which a DeleteRecords has moved the partition of a result."""
    _, topic, result = found.ours_within
    return [
        cut["low_watermark"]
        for step in steps
        if step.api == "DeleteRecords"
        for each in steps.ours[step.number]["topics"]
        for cut in each["partitions"]
        if (each["name"], cut["partition_index"])
        == (topic.get("name") or topic.get("topic"), result["partition_index"])
    ]


@explains(
    "the last stable offset is that batch's first",
    field("ListOffsets", "topics.partitions.offset", kafka=NUMBER, ours=NUMBER),
)
def latest_committed_offset_below_the_start(found, steps):
    body = found.step.body
    if not (body.get("isolation_level") == 1 and -1 in values_of(body, "timestamp")):
        return False
    return 0 <= found.kafka < found.ours == max(_starts_of_the_log(found, steps), default=0)


@explains(
    "the last stable offset is that batch's first",
    field("Fetch", "responses.partitions.last_stable_offset", kafka=NUMBER, ours=NUMBER),
)
def stable_offset_below_the_start(found, steps):
    """Fetch v4 does not tell where the log starts."""
    start = found.kafka_around.get("log_start_offset") or max(_starts_of_the_log(found, steps), default=0)
    return found.kafka < start == found.ours


@explains(
    "may list aborted transactions that begin after",
    field("Fetch", "responses.partitions.aborted_transactions", kafka=LIST, ours=LIST),
)
def aborted_transactions_beyond_the_records(found, _):
    last = max((batch["offsets"][1] for batch in found.ours_around["records"]), default=-1)
    return [each for each in found.kafka if each["first_offset"] <= last] == found.ours


def _session_so_far(found, steps):
    """The request, and those before it that opened or changed its session."""
    session = found.step.body.get("session_id")
    return [
        step.body
        for step in steps
        if step is found.step or (session and session in (f"s{step.number}", step.body.get("session_id")))
    ]


@explains(
    "names the topic id of all zeros",
    field("Fetch", "error_code", kafka=ErrorCode.UNKNOWN_SERVER_ERROR, ours=ErrorCode.NONE),
    after=After.END,
)
def topic_id_of_zeros(found, steps):
    return "" in values_of(_session_so_far(found, steps), "topic_id")


@explains(
    "has a diverging epoch to report",
    field("Fetch", "error_code", kafka=ErrorCode.UNSUPPORTED_VERSION, ours=ErrorCode.NONE),
)
def diverging_epoch_in_an_older_version(found, steps):
    epochs = values_of(_session_so_far(found, steps), "last_fetched_epoch")
    return found.step.version < 12 and max(epochs, default=-1) >= 0


@explains(
    "Compresses with Java's libraries",
    field("DescribeLogDirs", "results.topics.partitions.partition_size", kafka=NUMBER, ours=NUMBER),
)
def size_of_recompressed_batches(found, steps):
    if not 0.75 < found.ours / max(found.kafka, 1) < 1.25:
        return False
    return bool({"gzip", "zstd"}.intersection(codecs_set(steps, found.ours_within[-2]["name"])))
