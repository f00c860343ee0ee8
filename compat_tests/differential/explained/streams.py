"""Streams groups."""

from compat_tests.differential.assignments import units
from compat_tests.differential.compare import ABSENT
from compat_tests.differential.explained.fields import (
    LIST,
    NAME,
    NUMBER,
    STRUCTURE,
    either_way,
    field,
)
from compat_tests.differential.explained.group_history import (
    accepted,
    group_of,
    has_had_several,
    history_of,
    is_as_described,
)
from compat_tests.differential.explained.registry import After, explains, repeats
from compat_tests.differential.script import POOLS, values_of
from odradek.wire.errors import ErrorCode

_LATER_REFUSALS = {
    ErrorCode.UNKNOWN_SERVER_ERROR,
    ErrorCode.UNKNOWN_MEMBER_ID,
    ErrorCode.FENCED_MEMBER_EPOCH,
    ErrorCode.GROUP_ID_NOT_FOUND,
    ErrorCode.FENCED_INSTANCE_ID,
}
_TASKS_TOLD = [
    *field("StreamsGroupHeartbeat", "active_tasks standby_tasks warmup_tasks", kafka={None, LIST}, ours={None, LIST}),
    *field("StreamsGroupHeartbeat", "active_tasks.partitions standby_tasks.partitions", kafka=LIST, ours=LIST),
    *field("StreamsGroupHeartbeat", "active_tasks.subtopology_id standby_tasks.subtopology_id", kafka=NAME, ours=NAME),
]
_ENDPOINTS_TOLD = [
    *field("StreamsGroupHeartbeat", "endpoint_information_epoch", kafka=NUMBER, ours=NUMBER),
    *either_way("StreamsGroupHeartbeat", "partitions_by_user_endpoint", None, LIST),
    *either_way("StreamsGroupHeartbeat", "partitions_by_user_endpoint", ABSENT, STRUCTURE),
    *(
        each
        for role in ("active_partitions", "standby_partitions")
        for each in (
            *either_way("StreamsGroupHeartbeat", f"partitions_by_user_endpoint.{role}", ABSENT, STRUCTURE),
            *field("StreamsGroupHeartbeat", f"partitions_by_user_endpoint.{role}.partitions", kafka=LIST, ours=LIST),
        )
    ),
]
_INSTANCE_IS_TAKEN = (ErrorCode.FENCED_INSTANCE_ID, ErrorCode.UNRELEASED_INSTANCE_ID)


@explains(
    "has an endpoint while its topics do not fit",
    field("StreamsGroupHeartbeat", "error_code", kafka=ErrorCode.UNKNOWN_SERVER_ERROR, ours=ErrorCode.NONE),
    after=After.END,
)
def kafka_cannot_list_the_endpoints(found, steps):
    members = steps.assignments[group_of(found)].ours["members"] if group_of(found) in steps.assignments else []
    has_endpoint = any(values_of([members, found.step.body], "user_endpoint"))
    return has_endpoint and found.ours_around["status"]


@explains(
    "has a client tag or a task offset twice",
    field("StreamsGroupHeartbeat", "error_code", kafka=_LATER_REFUSALS, ours=ErrorCode.INVALID_REQUEST),
    after=After.END,
)
def a_tag_or_an_offset_is_repeated(found, _):
    return has_a_repeat(found.step.body)


@explains(
    "replaces an empty classic group", field("StreamsGroupHeartbeat", "endpoint_information_epoch", kafka=1, ours=0)
)
def the_first_epoch_of_endpoints_after_a_migration(found, steps):
    """A commit makes the empty classic group."""
    is_join = found.step.body.get("topology") and found.ours_around["member_epoch"] == 2
    return is_join and history_of(found, steps, "OffsetCommit", "TxnOffsetCommit", "JoinGroup")


@explains(
    "takes another member's id",
    field("StreamsGroupHeartbeat", "error_code", kafka=ErrorCode.NONE, ours=ErrorCode.INVALID_REQUEST),
    after=After.END,
)
def a_static_streams_member_takes_an_id_in_use(found, steps):
    body = found.step.body
    taken = [step.body["member_id"] for step, _ in accepted(found, steps, "StreamsGroupHeartbeat")]
    return body.get("topology") and body.get("instance_id") and body["member_id"] in taken


@explains("refuses a heartbeat with another member's instance id", _TASKS_TOLD, _ENDPOINTS_TOLD, after=After.END)
def a_refused_heartbeat_takes_a_static_members_tasks(found, steps):
    """Kafka moves the tasks in a cache, which lasts until the group's epoch rises."""
    epoch, is_spoilt = 0, False
    for step in steps[:-1]:
        if step.api == "StreamsGroupHeartbeat" and step.body["group_id"] == found.step.body["group_id"]:
            answer = steps.kafka[step.number]
            is_spoilt = answer["error_code"] in _INSTANCE_IS_TAKEN or (is_spoilt and answer["member_epoch"] <= epoch)
            epoch = max(epoch, answer["member_epoch"])
    return is_spoilt


@explains(
    "the sticky assignor follows the order of hash tables",
    _TASKS_TOLD,
    _ENDPOINTS_TOLD,
    field("StreamsGroupHeartbeat", "member_epoch", kafka=NUMBER, ours=NUMBER),
)
def choice_of_the_sticky_assignor(found, steps):
    """In a pool members own nothing, so they are in the same epoch. Any other group is emptied after this step."""
    if group_of(found) in POOLS.values():
        return found.path != "member_epoch" and has_had_several(found, steps) and is_as_described(found, steps)
    return found.step.number in steps.other_choices and is_as_described(found, steps)


@explains(
    "sends a member's tasks only in the answer that changes them",
    field("StreamsGroupHeartbeat", "active_tasks standby_tasks warmup_tasks", kafka=None, ours=LIST),
)
def tasks_are_sent_again(found, steps):
    """To a member that lists other tasks than its own."""
    body = found.step.body
    lists_others = units(body) != units(found.ours_around) or body.get("warmup_tasks")
    return body.get("active_tasks") is not None and lists_others and is_as_described(found, steps)


@explains(
    "only after the next write to the group's partition",
    field(
        "StreamsGroupDescribe", "groups.topology.subtopologies.state_changelog_topics.partitions", kafka=0, ours=NUMBER
    ),
    field(
        "StreamsGroupDescribe",
        "groups.topology.subtopologies.repartition_source_topics.partitions",
        kafka=0,
        ours=NUMBER,
    ),
)
def partitions_of_internal_topics_show_late(found, steps):
    return accepted(found, steps, "StreamsGroupHeartbeat")


def has_a_repeat(body):
    """Whether a StreamsGroupHeartbeat has a client tag or a task offset twice."""
    lists = [values_of(body.get("client_tags") or [], "key")]
    lists += [values_of(body.get(name) or [], "partition") for name in ("task_offsets", "task_end_offsets")]
    return any(map(repeats, lists))
