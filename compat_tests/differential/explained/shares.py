"""Meant differences in share groups."""

from compat_tests.differential.explained.fields import (
    either_way,
    field,
    partitions_in,
    partitions_told,
)
from compat_tests.differential.explained.group_history import accepted, group_of, has_had_several, is_as_described
from compat_tests.differential.explained.registry import After, explains
from compat_tests.differential.script import values_of
from compat_tests.differential.share_world import by_partition
from odradek.wire.errors import ErrorCode

_DENY = 2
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
    acls = [each for step in steps if step.api == "CreateAcls" for each in step.body["creations"]]
    denied = values_of([each for each in acls if each["permission_type"] == _DENY], "resource_name")
    only_one_has = kafka - ours if found.kafka else ours - kafka
    return found.step.user and any(("@" + each[1:]).startswith(tuple(denied)) for each in only_one_has)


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
def lone_state_batch_that_runs_backwards(found, _):
    """Batches that end below the start offset do not count. That is the request's, or an earlier one's."""
    _, topic, result = found.ours_within
    return any(
        _is_last_and_backwards(sorted(each["state_batches"], key=lambda batch: batch["last_offset"]))
        for asked in found.step.body["topics"]
        for each in asked["partitions"]
        if (asked["topic_id"], each["partition"]) == (topic["topic_id"], result["partition"])
    )


def _is_last_and_backwards(batches):
    return batches and batches[-1]["last_offset"] < batches[-1]["first_offset"]
