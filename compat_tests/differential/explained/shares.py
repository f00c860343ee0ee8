"""Meant differences in share groups."""

from compat_tests.differential.explained.fields import (
    WHOLE_ANSWER,
    either_way,
    field,
    having,
    partitions_in,
    partitions_told,
)
from compat_tests.differential.explained.group_history import accepted, group_of, has_had_several, is_as_described
from compat_tests.differential.explained.registry import After, explains
from compat_tests.differential.script import TIMED_OUT, values_of
from compat_tests.differential.share_world import by_partition
from odradek.wire.errors import ErrorCode

_TOPIC, _PREFIXED, _DENY, _ALL, _DESCRIBE = 2, 4, 2, 2, 8
_NOT_HELD = (ErrorCode.INVALID_RECORD_STATE, ErrorCode.UNKNOWN_TOPIC_OR_PARTITION)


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


@explains(
    "Now and then leaves a DescribeShareGroupOffsets of several topics unanswered",
    field("DescribeShareGroupOffsets", WHOLE_ANSWER, kafka=TIMED_OUT, ours=having(throttle_time_ms=0)),
    after=After.END,
)
def offsets_of_several_topics_go_unanswered(found, _):
    return any(
        len(group["topics"]) > 1 and max(values_of(group, "start_offset"), default=-1) >= 0
        for group in found.ours["groups"]
    )


_FAILS = field("ShareFetch ShareAcknowledge", "error_code", kafka=ErrorCode.UNKNOWN_SERVER_ERROR, ours=ErrorCode.NONE)


@explains("An acknowledgement that begins below the start offset", _FAILS, after=After.END)
def acknowledgement_across_the_start_offset(found, _):
    """No answer tells the start offset, so any range will do that we refuse as not in flight or not loaded."""
    code = "acknowledge_error_code" if found.step.api == "ShareFetch" else "error_code"
    refused = [place for place, each in by_partition(found.ours_around.get("responses", ())) if each[code] in _NOT_HELD]
    return any(
        place in refused and batch["first_offset"] < batch["last_offset"]
        for place, each in by_partition(found.step.body["topics"])
        for batch in each.get("acknowledgement_batches", ())
    )


@explains("ShareAcknowledge that names an unknown topic id", _FAILS, after=After.END)
def unknown_topic_id_before_an_authorizer(found, _):
    """A request that closes its session gets no answer for a partition that it only names."""
    is_closing = found.step.body.get("share_session_epoch") == -1
    named = values_of(found.step.body["topics"], "topic_id") if is_closing else ()
    is_unknown = any(each in ("", "#never") or each.endswith("-old") for each in named)
    return found.step.user and (is_unknown or ErrorCode.UNKNOWN_TOPIC_ID in values_of(found.ours_around, "error_code"))


@explains(
    "so a denial can differ too",
    either_way("ShareGroupDescribe", "groups.error_code", ErrorCode.TOPIC_AUTHORIZATION_FAILED, ErrorCode.NONE),
)
def denial_by_the_topics_of_a_share_assignment(found, steps):
    """Until every member has heard of a new target, one broker may have a topic assigned that the other has not."""
    views = steps.assignments.get(group_of(found))
    kafka, ours = ({*values_of(each, "topic_id")} for each in views or ((), ()))
    only_one_has = kafka - ours if found.kafka else ours - kafka
    return found.step.user and any(_is_hidden("@" + each[1:], steps) for each in only_one_has)


def _is_hidden(topic, steps):
    """Whether an ACL that has not been deleted denies describing the topic."""

    def denials(acls, pattern_type):
        return {
            (each["resource_name"], each[pattern_type], each["operation"], each["principal"], each["host"])
            for each in acls
            if (each["resource_type"], each["permission_type"]) == (_TOPIC, _DENY)
        }

    standing = set()
    for step in steps:
        if step.api == "CreateAcls":
            standing |= denials(step.body["creations"], "resource_pattern_type")
        elif step.api == "DeleteAcls":
            for deleted in values_of(steps.ours[step.number], "matching_acls"):
                standing -= denials(deleted, "pattern_type")
    return any(
        operation in (_ALL, _DESCRIBE) and (topic.startswith(name) if pattern_type == _PREFIXED else topic == name)
        for name, pattern_type, operation, *_ in standing
    )


@explains(
    "whose only batch ends before it begins",
    field(
        "WriteShareGroupState",
        "results.partitions.error_code",
        kafka=ErrorCode.NONE,
        ours=ErrorCode.UNKNOWN_SERVER_ERROR,
    ),
    after=After.END,
)
def lone_state_batch_that_runs_backwards(found, steps):
    """Batches that end below the start offset do not count. That is the request's, or an earlier one's."""
    _, topic, result = found.ours_within

    def entries(step):
        return [
            each
            for asked in step.body["topics"]
            for each in asked["partitions"]
            if (asked["topic_id"], each["partition"]) == (topic["topic_id"], result["partition"])
        ]

    writes = [step for step in steps if step.api in ("InitializeShareGroupState", "WriteShareGroupState")]
    start = max(values_of([*map(entries, writes)], "start_offset"), default=-1)
    return any(_is_alone_and_backwards(each["state_batches"], start) for each in entries(found.step))


def _is_alone_and_backwards(batches, start):
    if not batches:
        return False
    *others, last = sorted(batches, key=lambda batch: batch["last_offset"])
    return last["last_offset"] < last["first_offset"] and all(each["last_offset"] < start for each in others)
