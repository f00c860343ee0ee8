"""Meant differences in fetches and look-ups of offsets."""

from compat_tests.differential.explained.registry import explains
from compat_tests.differential.script import values_of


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
