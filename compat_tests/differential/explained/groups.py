"""Meant differences in groups and their offsets."""

from compat_tests.differential.compare import ABSENT
from compat_tests.differential.explained.fields import (
    BYTES,
    NAME,
    NUMBER,
    STRUCTURE,
    WHOLE_ANSWER,
    either_way,
    field,
    having,
    partitions_told,
)
from compat_tests.differential.explained.group_history import (
    accepted,
    changes_of,
    classic_members,
    error_of,
    group_of,
    has_had_several,
    history_of,
    is_as_described,
    is_oldest,
    member_with_id,
    protocols_of,
    since_last_round,
)
from compat_tests.differential.explained.registry import After, explains
from compat_tests.differential.script import POOLS, STILL_PARKED, nodes, values_of
from odradek.wire.errors import ErrorCode

_IN = (ErrorCode.NONE, ErrorCode.MEMBER_ID_REQUIRED)


# Kafka's uncaught exceptions


@explains(
    "adds an instance id to a handed-out member id",
    field(
        "JoinGroup",
        "error_code",
        kafka=ErrorCode.UNKNOWN_SERVER_ERROR,
        ours={ErrorCode.UNKNOWN_MEMBER_ID, ErrorCode.FENCED_INSTANCE_ID},
    ),
)
def instance_id_with_a_handed_out_id(found, steps):
    body = found.step.body
    handed_out = [each["member_id"] for _, each in history_of(found, steps, "JoinGroup") if error_of(each) in _IN]
    return body.get("group_instance_id") is not None and body["member_id"] in handed_out


@explains(
    "an OffsetFetch with a member epoch but no member id",
    field("OffsetFetch", "groups.error_code", kafka=ErrorCode.UNKNOWN_SERVER_ERROR, ours=ErrorCode.UNKNOWN_MEMBER_ID),
)
def epoch_without_a_member_id(found, _):
    return any(
        group["group_id"] == group_of(found) and group.get("member_id") is None and group.get("member_epoch", -1) >= 0
        for group in found.step.body["groups"]
    )


@explains(
    "lacks the protocol of the last generation",
    field(
        "ConsumerGroupHeartbeat",
        "error_code",
        kafka=ErrorCode.UNKNOWN_SERVER_ERROR,
        ours={ErrorCode.NONE, ErrorCode.GROUP_ID_NOT_FOUND, ErrorCode.UNRELEASED_INSTANCE_ID},
    ),
    after=After.END,
)
def upgrade_while_the_protocol_changes(found, steps):
    return found.step.body["member_epoch"] == 0 and _has_dropped_the_protocol(found, steps)


def _has_dropped_the_protocol(found, steps):
    told, since = since_last_round(found, steps)
    names = [answer["protocol_name"] for _, answer in [told, *since][not told :] if answer] or [None]
    return any(not answer and names[-1] not in protocols_of(step) for step, answer in since)


@explains(
    "names one protocol twice",
    field(
        "ConsumerGroupHeartbeat LeaveGroup JoinGroup",
        "error_code",
        kafka=ErrorCode.UNKNOWN_SERVER_ERROR,
        ours=ErrorCode.NONE,
    ),
    either_way("JoinGroup", "error_code", ErrorCode.INCONSISTENT_GROUP_PROTOCOL, set(_IN)),
    either_way(
        "JoinGroup",
        WHOLE_ANSWER,
        having(error_code={ErrorCode.UNKNOWN_SERVER_ERROR, ErrorCode.INCONSISTENT_GROUP_PROTOCOL}),
        STILL_PARKED,
    ),
    field("JoinGroup", WHOLE_ANSWER, kafka=STILL_PARKED, ours=having(error_code=ErrorCode.NONE)),
    field("JoinGroup", "protocol_name", kafka=NAME, ours=NAME),
    field("JoinGroup", "members.metadata", kafka=BYTES, ours=BYTES),
    after=After.END,
)
def protocol_named_twice(found, steps):
    """Kafka counts the mentions of a protocol, and takes it as shared only if there are as many as members."""
    before, after = (classic_members(found, steps, with_this_step).values() for with_this_step in (False, True))
    kafka, ours = (side[found.step.number] for side in (steps.kafka, steps.ours))
    errors = (error_of(kafka), error_of(ours))
    if found.step.api != "JoinGroup":  # a downgrade holds a vote
        return errors == (ErrorCode.UNKNOWN_SERVER_ERROR, ErrorCode.NONE) and bool(_named_twice(after))
    if errors == (ErrorCode.NONE, ErrorCode.NONE):
        names = {answer.get("protocol_name") or "" for answer in (kafka, ours)}
        return len(names) == 2 and bool(names & _named_twice(after))
    if ErrorCode.INCONSISTENT_GROUP_PROTOCOL in errors:
        return errors[0] != errors[1] and bool(_named_twice(before).intersection(protocols_of(found.step)))
    has_failed = errors[0] in (STILL_PARKED, ErrorCode.UNKNOWN_SERVER_ERROR)
    return has_failed and errors[1] in (ErrorCode.NONE, STILL_PARKED) and bool(_named_twice([*before, *after]))


@explains(
    "only adds or drops the repeat", field("JoinGroup", "generation_id", kafka=NUMBER, ours=NUMBER), after=After.END
)
def rejoin_that_differs_by_a_repeat(found, steps):
    member = member_with_id(classic_members(found, steps, with_this_step=False), found.step.body["member_id"])
    if not (member and found.kafka == found.ours + 1):
        return False
    old, new = member.protocols, protocols_of(found.step)
    return old != new and list(dict.fromkeys(old)) == list(dict.fromkeys(new))


def _named_twice(members):
    return {name for member in members for name in member.protocols if member.protocols.count(name) > 1}


# Requests that Kafka never answers


@explains(
    "Leaves a parked SyncGroup unanswered when its member is removed",
    field("SyncGroup", WHOLE_ANSWER, kafka=STILL_PARKED, ours=having(error_code=ErrorCode.UNKNOWN_MEMBER_ID)),
)
def parked_sync_of_a_member_that_left(found, steps):
    return any(step.number > found.step.number for step, _ in accepted(found, steps, "LeaveGroup"))


@explains(
    "when the same member sends another", field("JoinGroup SyncGroup", WHOLE_ANSWER, kafka=STILL_PARKED, ours=STRUCTURE)
)
def parked_request_that_was_sent_again(found, steps):
    """The later request is answered first, and both get the same answer."""
    return any(
        step.number > found.step.number
        and step.body["member_id"] == found.step.body["member_id"] != ""
        and error_of(answer) == found.ours["error_code"]
        for step, answer in history_of(found, steps, found.step.api)
    )


# Choices that Kafka leaves to a hash table


@explains(
    "The successor of a leader that has gone",
    field("JoinGroup", "leader", kafka=NAME, ours=NAME),
    either_way("JoinGroup", "members", ABSENT, STRUCTURE),
    after=After.EMPTY_THE_GROUP,
)
def successor_of_a_leader(found, steps):
    leaders = [side[found.step.number]["leader"] for side in (steps.kafka, steps.ours)]
    members = classic_members(found, steps)
    kafka, ours = (member_with_id(members, leader) for leader in leaders)
    if not (kafka and ours and kafka is not ours and is_oldest(ours, members)):
        return False
    told, since = since_last_round(found, steps, "LeaveGroup", "ConsumerGroupHeartbeat")
    apis = {step.api for step, _ in since}
    return "ConsumerGroupHeartbeat" in apis or ("LeaveGroup" in apis and not (told and told[1]["leader"] in leaders))


@explains(
    "The `uniform` assignor has its own way",
    partitions_told("ConsumerGroupHeartbeat"),
    field("ConsumerGroupHeartbeat", "member_epoch", kafka=NUMBER, ours=NUMBER),
    field("JoinGroup", "generation_id", kafka=NUMBER, ours=NUMBER),
)
def choice_of_the_uniform_assignor(found, steps):
    """In a pool members own nothing, so they are in the same epoch. Any other group is emptied after this step."""
    if group_of(found) in POOLS.values():
        return found.path != "member_epoch" and has_had_several(found, steps) and is_as_described(found, steps)
    is_uniform = changes_of(found, steps)[-1].after["assignor_name"] == "uniform"
    return is_uniform and found.step.number in steps.other_choices and is_as_described(found, steps)


@explains(
    "the order of the member ids that a broker makes up",
    partitions_told("ConsumerGroupHeartbeat"),
    field("ConsumerGroupHeartbeat", "member_epoch", kafka=NUMBER, ours=NUMBER),
    field("JoinGroup", "generation_id", kafka=NUMBER, ours=NUMBER),
)
def ranges_by_random_member_ids(found, steps):
    """The group is emptied after this step."""
    members = changes_of(found, steps)[-1].after["members"]
    has_random_ids = any(each["member_id"][0] == "c" for each in members)
    return has_random_ids and found.step.number in steps.other_choices and is_as_described(found, steps)


# Answers that depend on other groups


@explains(
    "until the next write",
    field("ListGroups", "groups", kafka=ABSENT, ours=having(protocol_type="")),
    field("DescribeGroups", "groups.error_code", kafka=ErrorCode.GROUP_ID_NOT_FOUND, ours=ErrorCode.NONE),
    field("DescribeGroups", "groups.group_state", kafka="Dead", ours="Empty"),
)
def group_of_a_commit_that_stored_nothing(found, steps):
    """Kafka answers these from the state as of the last record."""
    group_id = group_of(found)
    is_unwritten = False
    for step in steps:
        answer = steps.ours.get(step.number)
        if step.api == "DeleteGroups":
            is_unwritten &= not any(node.get("group_id") == group_id and not error_of(node) for node in nodes(answer))
        elif step.api in ("OffsetCommit", "TxnOffsetCommit") and step.body["group_id"] == group_id:
            codes = values_of(answer, "error_code")
            is_unwritten = ErrorCode.NONE not in codes and (
                is_unwritten or ErrorCode.OFFSET_METADATA_TOO_LARGE in codes
            )
    return is_unwritten
