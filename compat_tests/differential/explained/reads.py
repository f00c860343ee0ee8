"""Meant differences in fetches and look-ups of offsets."""

from compat_tests.differential.compare import ABSENT
from compat_tests.differential.explained.registry import explains, has_codes
from compat_tests.differential.script import values_of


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


@explains("Fetch", "marks transaction markers as LogAppendTime")
def timestamp_type_of_a_marker(found, _):
    return found.path.endswith("records.attributes") and (found.kafka, found.ours) == (0b111000, 0b110000)


@explains("Fetch", "reports a diverging epoch has a null list")
def aborted_transactions_of_a_diverging_fetch(found, _):
    is_empty = found.path.endswith("aborted_transactions") and (found.kafka, found.ours) == (None, [])
    return is_empty and found.kafka_around.get("diverging_epoch", {}).get("epoch", -1) >= 0


@explains("Fetch", "A fetch session that goes by topic id")
def deleted_topic_in_a_session(found, steps):
    return (
        found.step.body.get("session_epoch", -1) > 0
        and has_codes(found, "error_code", "UNKNOWN_TOPIC_OR_PARTITION", "UNKNOWN_TOPIC_ID")
        and any(step.api == "DeleteTopics" for step in steps)
    )


@explains("ListOffsets", "whose records have no timestamps")
def greatest_of_no_timestamps(found, _):
    return (
        -3 in values_of(found.step.body, "timestamp")
        and found.path.endswith(("offset", "leader_epoch"))
        and found.kafka_around["timestamp"] == found.ours_around["offset"] == -1
    )


@explains("OffsetForLeaderEpoch", "takes an epoch below -1")
def epoch_below_minus_one(found, _):
    is_about_it = found.path.endswith(("leader_epoch", "end_offset")) and found.ours == -1
    return is_about_it and found.kafka_around["leader_epoch"] < -1
