"""Meant differences in share groups."""

from compat_tests.differential.explained.fields import (
    field,
    partitions_in,
    partitions_told,
)
from compat_tests.differential.explained.group_history import accepted, has_had_several, is_as_described
from compat_tests.differential.explained.registry import After, explains, repeats
from compat_tests.differential.script import values_of
from odradek.wire.errors import ErrorCode


@explains(
    "The `simple` assignor has its own way",
    partitions_told("ShareGroupHeartbeat"),
    partitions_in("ShareGroupDescribe", "groups.members.assignment"),
)
def choice_among_even_share_assignments(found, steps):
    """`assignments.py` judges the assignment as a whole."""
    return has_had_several(found, steps) and is_as_described(found, steps)


@explains(
    "An AlterShareGroupOffsets that names a negative partition",
    field("AlterShareGroupOffsets", "error_code", kafka=ErrorCode.UNKNOWN_SERVER_ERROR, ours=ErrorCode.NONE),
    after=After.END,
)
def negative_partition_of_a_share_group(found, _):
    return min(values_of(found.step.body, "partition_index"), default=0) < 0


@explains(
    "names only missing partitions of a topic",
    field("DeleteGroups", "results.error_code", kafka=ErrorCode.UNKNOWN_SERVER_ERROR, ours=ErrorCode.NONE),
    field("DeleteGroups", "results.error_code", kafka=ErrorCode.NONE, ours=ErrorCode.GROUP_ID_NOT_FOUND),
    after=After.END,
)
def topic_recorded_without_partitions(found, steps):
    return any(
        topic["topic_id"] and set(values_of(topic, "error_code")) <= {ErrorCode.UNKNOWN_TOPIC_OR_PARTITION}
        for _, answer in accepted(found, steps, "AlterShareGroupOffsets")
        for topic in answer["responses"]
    )


_FETCH_FAILS = field("ShareFetch", "error_code", kafka=ErrorCode.UNKNOWN_SERVER_ERROR, ours=ErrorCode.NONE)


@explains("a ShareFetch that names an unknown topic id", _FETCH_FAILS, after=After.END)
def unknown_topic_id_before_an_authorizer(found, _):
    return found.step.user and ErrorCode.UNKNOWN_TOPIC_ID in values_of(found.ours_around, "error_code")


@explains("opens a session and names a partition twice", _FETCH_FAILS, after=After.END)
def share_session_with_a_partition_twice(found, _):
    return opens_with_a_repeat(found.step.body)


def opens_with_a_repeat(body):
    named = [(topic["topic_id"], each["partition_index"]) for topic in body["topics"] for each in topic["partitions"]]
    return body["share_session_epoch"] == 0 and repeats(named)
