"""Meant differences in groups and their offsets."""

from compat_tests.differential.compare import ABSENT
from compat_tests.differential.explained.registry import explains, has_codes, repeats
from compat_tests.differential.script import STILL_PARKED, values_of
from odradek.wire.errors import ErrorCode


@explains("JoinGroup OffsetFetch", "Kafka's answer is an uncaught exception", diverges=True)
def uncaught_exception_about_a_member(found, _):
    return has_codes(found, "error_code", "UNKNOWN_SERVER_ERROR", "UNKNOWN_MEMBER_ID")


@explains("ConsumerGroupHeartbeat", "Matches a KIP-848 subscription pattern in the background", diverges=True)
def patterns_are_matched_at_once(found, _):
    is_about_it = found.path in ("member_epoch", "assignment") or found.ours == ErrorCode.INVALID_REGULAR_EXPRESSION
    return bool(found.step.body.get("subscribed_topic_regex")) and is_about_it


@explains("JoinGroup", "generation 0 to a static classic member", diverges=True)
def generation_after_a_downgrade(found, _):
    return found.path == "generation_id" and found.kafka == 0 and bool(found.step.body.get("group_instance_id"))


@explains("JoinGroup SyncGroup", "unanswered when its member is removed", diverges=True)
def parked_request_of_a_member_that_left(found, steps):
    is_told = found.kafka == STILL_PARKED and found.ours["error_code"] == ErrorCode.UNKNOWN_MEMBER_ID
    return is_told and any(step.api == "LeaveGroup" and step.number > found.step.number for step in steps)


def _in_group(found, steps, *apis):
    return [step for step in steps if step.api in apis and step.body.get("group_id") == found.step.body["group_id"]]


@explains("JoinGroup SyncGroup", "when the same member sends another")
def parked_request_that_was_sent_again(found, steps):
    member_id = found.step.body["member_id"]
    later = [step for step in _in_group(found, steps, found.step.api) if step.number > found.step.number]
    return (
        found.kafka == STILL_PARKED and bool(member_id) and any(step.body["member_id"] == member_id for step in later)
    )


@explains("JoinGroup", "names one protocol twice", diverges=True)
def protocol_named_twice(found, steps):
    failures = (ErrorCode.UNKNOWN_SERVER_ERROR, ErrorCode.INCONSISTENT_GROUP_PROTOCOL)
    has_failed = found.kafka == STILL_PARKED or (found.path == "error_code" and found.kafka in failures)
    joins = _in_group(found, steps, "JoinGroup")
    return has_failed and any(repeats(values_of(step.body["protocols"], "name")) for step in joins)


@explains("JoinGroup", "adds an instance id to a handed-out member id", diverges=True)
def taken_instance_id_with_a_handed_out_id(found, _):
    return has_codes(found, "error_code", "UNKNOWN_SERVER_ERROR", "FENCED_INSTANCE_ID")


@explains("JoinGroup", "The successor of a leader that has gone", diverges=True)
def successor_of_a_leader(found, steps):
    return found.path == "leader" and all((found.kafka, found.ours, _in_group(found, steps, "LeaveGroup")))


@explains("SyncGroup", "must name one particular assignor", diverges=True)
def another_of_the_members_protocols(found, steps):
    body = found.step.body
    joins = [step.body for step in _in_group(found, steps, "JoinGroup") if step.body["member_id"] == body["member_id"]]
    return (
        has_codes(found, "error_code", "INCONSISTENT_GROUP_PROTOCOL", "NONE")
        and body.get("protocol_type") == "consumer"
        and body.get("protocol_name") in values_of(joins[-1:], "name")
        and bool(_in_group(found, steps, "ConsumerGroupHeartbeat"))
    )


@explains("ConsumerGroupHeartbeat DescribeGroups", "credits each member with its target", diverges=True)
def assignment_after_a_downgrade(found, steps):
    """Only until a member syncs, which replaces the assignments."""
    body = found.step.body
    is_upgrade = body.get("member_epoch") == 0 and found.path.startswith("assignment.topic_partitions")
    if not (is_upgrade or found.path.endswith("member_assignment")):
        return False
    group_id = body["group_id"] if is_upgrade else next(iter(body["groups"]))
    own = [step for step in steps[:-1] if step.body.get("group_id") == group_id]
    leaves = [at for at, step in enumerate(own) if step.body.get("member_epoch") == -1]
    if not leaves or not any(step.api == "JoinGroup" for step in own[: leaves[-1]]):
        return False
    since = own[leaves[-1] :]
    return not any(step.api == "SyncGroup" and step.body["member_id"] != "stranger" for step in since)


@explains("OffsetDelete", "goes by the subscriptions of the last generation", diverges=True)
def subscription_of_an_open_round(found, steps):
    if not has_codes(found, "partitions.error_code", "NONE", "GROUP_SUBSCRIBED_TO_TOPIC"):
        return False
    latest = _in_group(found, steps, "JoinGroup")[-1:]
    subscriptions = [each for step in latest for each in values_of(step.body, "metadata") if isinstance(each, tuple)]
    return any(topic in each for each in subscriptions for topic in values_of(found.step.body, "name"))


@explains("DeleteGroups OffsetDelete ListGroups", "A commit whose metadata is all too large", diverges=True)
def group_of_a_commit_that_stored_nothing(found, steps):
    if has_codes(found, "error_code", "NONE", "GROUP_ID_NOT_FOUND"):
        group_id = found.step.body.get("group_id") or found.ours_around["group_id"]
    elif found.path == "groups" and found.kafka == ABSENT:
        group_id = found.ours["group_id"]
    else:
        return False
    commits = [step.body for step in steps if step.api.endswith("OffsetCommit") and step.body["group_id"] == group_id]
    return any(len(metadata or "") > 4096 for metadata in values_of(commits, "committed_metadata"))


@explains("OffsetCommit TxnOffsetCommit OffsetDelete", "mirror a request that repeats")
def offsets_are_answered_by_topic(found, _):
    def results(topics):
        return sorted(
            (topic.get("name") or topic["topic_id"], each["partition_index"], each["error_code"])
            for topic in topics
            for each in topic["partitions"]
        )

    if found.path != "topics":
        return False
    asked = found.step.body["topics"]
    is_odd = repeats(values_of(asked, "name", "topic_id")) or [] in values_of(asked, "partitions")
    return is_odd and results(found.kafka) == results(found.ours)
