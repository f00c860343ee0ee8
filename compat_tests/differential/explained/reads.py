"""Meant differences in fetches and look-ups of offsets."""

import math

from compat_tests.differential.explained.registry import codecs_set, explains, has_codes
from compat_tests.differential.script import values_of


@explains("ListOffsets", "may name a record below the log start")
def greatest_timestamp_of_a_deleted_record(found, steps):
    if -3 not in values_of(found.step.body, "timestamp") or not found.path.endswith(("offset", "timestamp", "epoch")):
        return False
    ours = found.ours_around["offset"] if found.ours_around["offset"] >= 0 else math.inf
    return any(0 <= found.kafka_around["offset"] < start <= ours for start in _starts_of_the_log(found, steps))


def _starts_of_the_log(found, steps):
    """Each offset to which a DeleteRecords has moved the partition of a ListOffsets result."""
    _, topic, result = found.ours_within
    return [
        cut["low_watermark"]
        for step in steps
        if step.api == "DeleteRecords"
        for each in steps.ours[step.number]["topics"]
        for cut in each["partitions"]
        if (each["name"], cut["partition_index"]) == (topic["name"], result["partition_index"])
    ]


@explains("ListOffsets", "the last stable offset is that batch's first")
def latest_committed_offset_below_the_start(found, steps):
    body = found.step.body
    if not (found.path.endswith(".offset") and body.get("isolation_level") == 1 and -1 in values_of(body, "timestamp")):
        return False
    return 0 <= found.kafka < found.ours == max(_starts_of_the_log(found, steps), default=0)


@explains("Fetch", "the last stable offset is that batch's first")
def stable_offset_below_the_start(found, _):
    return (
        found.path.endswith("last_stable_offset")
        and 0 <= found.kafka < found.kafka_around["log_start_offset"] == found.ours
    )


@explains("Fetch", "may list aborted transactions that begin after")
def aborted_transactions_beyond_the_records(found, _):
    if not found.path.endswith("aborted_transactions") or None in (found.kafka, found.ours):
        return False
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


@explains("Fetch", "names the topic id of all zeros", diverges=True)
def topic_id_of_zeros(found, steps):
    is_exception = found.path == "error_code" and has_codes(found, "error_code", "UNKNOWN_SERVER_ERROR", "NONE")
    return is_exception and "" in values_of(_session_so_far(found, steps), "topic_id")


@explains("Fetch", "has a diverging epoch to report")
def diverging_epoch_in_an_older_version(found, steps):
    is_exception = found.path == "error_code" and has_codes(found, "error_code", "UNSUPPORTED_VERSION", "NONE")
    epochs = values_of(_session_so_far(found, steps), "last_fetched_epoch")
    return is_exception and found.step.version < 12 and max(epochs, default=-1) >= 0


@explains("DescribeLogDirs", "Compresses with Java's libraries")
def size_of_recompressed_batches(found, steps):
    if not found.path.endswith("partition_size") or not 0.75 < found.ours / max(found.kafka, 1) < 1.25:
        return False
    return bool({"gzip", "zstd"}.intersection(codecs_set(steps, found.ours_within[-2]["name"])))
