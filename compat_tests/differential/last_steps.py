"""Tells the requests that are known to leave the two brokers in different states.

A script keeps one of them for its last step. So the meant difference is still compared, and costs no later request.
"""

from compat_tests.differential.explained.registry import repeats
from compat_tests.differential.explained.streams import has_a_repeat
from compat_tests.differential.script import partitions_written, values_of
from odradek.coordinator.groups.handover import STATIC_LEAVE_EPOCH


def is_for_last(step, steps, partition_counts):
    if step.api == "AlterShareGroupOffsets":
        return any(_is_odd(topic, partition_counts) for topic in step.body["topics"])
    test = _TESTS.get(step.api)
    return bool(test and test(step.body, step.version, steps))


def _is_odd(topic, partition_counts):
    """Whether it has a negative partition, or exists and has none of those that are named."""
    indexes, count = values_of(topic, "partition_index"), partition_counts.get(topic["topic_name"])
    return min(indexes, default=0) < 0 or (count and min(indexes, default=count) >= count)


def _view(body, steps):
    views = (each for each in reversed(steps.views.values()) if each["group_id"] == body["group_id"])
    return next(views, {"members": []})


def _join(body, version, steps):
    view = _view(body, steps)
    gets_a_random_id = version < 4 and not body["member_id"] and view["members"]
    is_a_stranger = body["member_id"] and view.get("group_state") == "Empty"
    return gets_a_random_id or is_a_stranger or repeats(values_of(body["protocols"], "name"))


def _consumer_heartbeat(body, version, steps):
    instances = {each["member_id"]: each["instance_id"] for each in _view(body, steps)["members"]}
    instance_id = body.get("instance_id")
    if instance_id and instances.get(body["member_id"], instance_id) != instance_id and body["member_epoch"] == 0:
        return True
    return (version == 0 and not body["member_id"]) or body.get("subscribed_topic_regex") == "@other"


def _streams_heartbeat(body, _, steps):
    members = [each for view in steps.assignments.get(body["group_id"], ())[1:] for each in view["members"]]
    is_a_member = body["member_id"] in values_of(members, "member_id")
    taken = {
        each["instance_id"]
        for each in members
        if each["member_id"] != body["member_id"] and (is_a_member or each["member_epoch"] != STATIC_LEAVE_EPOCH)
    }
    return has_a_repeat(body) or body.get("instance_id") in taken - {None}


def _share_request(body, _, steps):
    has_authorizer = any(step.user for step in steps)
    is_unknown = not set(values_of(body["topics"], "topic_id")) <= {"#a", "#b"}
    return (has_authorizer and is_unknown) or -1 in values_of(body, "first_offset")


_TESTS = {
    "ShareFetch": _share_request,
    "ShareAcknowledge": _share_request,
    "JoinGroup": _join,
    "ConsumerGroupHeartbeat": _consumer_heartbeat,
    "StreamsGroupHeartbeat": _streams_heartbeat,
    "AddPartitionsToTxn": lambda body, *_: repeats(values_of(body, "transactional_id")),
    "Produce": lambda body, *_: repeats(partitions_written(body)),
    "Fetch": lambda body, *_: body.get("session_epoch", -1) >= 0 and "" in values_of(body, "topic_id"),
    "IncrementalAlterConfigs": lambda body, *_: set(values_of(body, "config_operation")) - {0, 1, 2, 3},
    "WriteTxnMarkers": lambda body, *_: any(
        repeats([(topic["name"], index) for topic in marker["topics"] for index in topic["partition_indexes"]])
        for marker in body["markers"]
    ),
}
