"""Meant differences in fetches and look-ups of offsets."""

from compat_tests.differential.explained.registry import explains
from compat_tests.differential.script import nodes, values_of
from odradek.wire.errors import ErrorCode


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


@explains("Fetch", "may list aborted transactions that begin after")
def aborted_transactions_beyond_the_records(found, _):
    if not found.path.endswith("aborted_transactions") or None in (found.kafka, found.ours):
        return False
    last = max((batch["offsets"][1] for batch in found.ours_around["records"]), default=-1)
    return [each for each in found.kafka if each["first_offset"] <= last] == [
        each for each in found.ours if each["first_offset"] <= last
    ]


@explains("Fetch", "names the topic id of all zeros", diverges=True)
def topic_id_of_zeros(found, _):
    return (
        "" in values_of(found.step.body, "topic_id")
        and found.path == "error_code"
        and (found.kafka, found.ours) == (ErrorCode.UNKNOWN_SERVER_ERROR, ErrorCode.NONE)
    )


@explains("DescribeLogDirs", "Compresses with Java's libraries")
def size_of_recompressed_batches(found, steps):
    topic = found.ours_within[-2]["name"] if found.path.endswith("partition_size") else None
    settings = [
        setting
        for step in steps
        for node in nodes(step.body)
        if topic and topic in (node.get("name"), node.get("resource_name"))
        for setting in node.get("configs", ())
    ]
    return any(
        each["name"] == "compression.type" and (each["value"] or "").strip() in ("gzip", "zstd") for each in settings
    )
