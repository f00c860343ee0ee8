"""Meant differences in share groups."""

from compat_tests.differential.explained.registry import explains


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
