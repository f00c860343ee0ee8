"""Meant differences in share groups."""

from compat_tests.differential.explained.registry import explains, has_codes
from compat_tests.differential.script import values_of


@explains("ShareGroupHeartbeat ShareGroupDescribe", "The `simple` assignor has its own way")
def choice_among_even_share_assignments(found, steps):
    """Only in a group that has had several members. The assignor's own tests hold it to Kafka's numbers."""
    if "assignment" not in found.path.split("."):
        return False
    group_id = found.step.body.get("group_id") or found.ours_within[1]["group_id"]
    joined = {
        step.body["member_id"]
        for step in steps
        if step.api == "ShareGroupHeartbeat" and step.body["group_id"] == group_id
        if not steps.ours[step.number]["error_code"]
    }
    return len(joined) > 1


@explains("AlterShareGroupOffsets", "An AlterShareGroupOffsets that names a negative partition", diverges=True)
def negative_partition_of_a_share_group(found, _):
    is_negative = min(values_of(found.step.body, "partition_index"), default=0) < 0
    return is_negative and has_codes(found, "error_code", "UNKNOWN_SERVER_ERROR", "NONE")
