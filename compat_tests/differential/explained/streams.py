"""Streams groups."""

from compat_tests.differential.explained.registry import explains, has_codes, repeats
from compat_tests.differential.script import values_of
from odradek.wire.errors import ErrorCode

_INSTANCE_IS_TAKEN = (ErrorCode.FENCED_INSTANCE_ID, ErrorCode.UNRELEASED_INSTANCE_ID)


@explains("StreamsGroupHeartbeat", "has an endpoint while its topics do not fit", diverges=True)
def kafka_cannot_list_the_endpoints(found, steps):
    has_endpoint = any(step.body.get("user_endpoint") for step in steps)
    return (
        has_endpoint and has_codes(found, "error_code", "UNKNOWN_SERVER_ERROR", "NONE") and found.ours_around["status"]
    )


@explains("StreamsGroupHeartbeat", "has a client tag or a task offset twice", diverges=True)
def a_tag_or_an_offset_is_repeated(found, _):
    body = found.step.body
    lists = [values_of(body.get("client_tags") or [], "key")]
    lists += [values_of(body.get(name) or [], "partition") for name in ("task_offsets", "task_end_offsets")]
    return found.path == "error_code" and any(map(repeats, lists))


@explains("StreamsGroupHeartbeat", "replaces an empty classic group")
def the_first_epoch_of_endpoints_after_a_migration(found, _):
    is_join = found.step.body.get("topology") and found.ours_around["member_epoch"] == 2
    return is_join and (found.path, found.kafka, found.ours) == ("endpoint_information_epoch", 1, 0)


@explains("StreamsGroupHeartbeat", "takes another member's id", diverges=True)
def a_static_streams_member_takes_an_id_in_use(found, steps):
    body = found.step.body
    return (
        has_codes(found, "error_code", "NONE", "INVALID_REQUEST")
        and body.get("topology")
        and body.get("instance_id")
        and any(step.body.get("member_id") == body["member_id"] for step in steps[:-1])
    )


@explains("StreamsGroupHeartbeat", "refuses a heartbeat with another member's instance id", diverges=True)
def a_refused_heartbeat_takes_a_static_members_tasks(found, steps):
    """Kafka moves the tasks in a cache, which lasts until the group's epoch rises."""
    epoch, is_spoilt = 0, False
    for step in steps[:-1]:
        if step.api == "StreamsGroupHeartbeat" and step.body["group_id"] == found.step.body["group_id"]:
            answer = steps.kafka[step.number]
            is_spoilt = answer["error_code"] in _INSTANCE_IS_TAKEN or (is_spoilt and answer["member_epoch"] <= epoch)
            epoch = max(epoch, answer["member_epoch"])
    return is_spoilt and found.path != "error_code"


@explains("StreamsGroupDescribe", "only after the next write to the group's partition")
def partitions_of_internal_topics_show_late(found, _):
    return found.path.endswith("_topics.partitions") and found.kafka == 0
