"""Meant differences in KIP-848 groups and their migration, where Kafka's answer would harm a client."""

from compat_tests.differential.compare import ABSENT
from compat_tests.differential.explained.fields import (
    BYTES,
    NAME,
    NUMBER,
    WHOLE_ANSWER,
    either_way,
    field,
    having,
    partitions_in,
    partitions_told,
)
from compat_tests.differential.explained.group_history import (
    accepted,
    changes_of,
    classic_members,
    error_of,
    history_of,
    in_this_epoch,
    member_with_id,
    since_last_round,
)
from compat_tests.differential.explained.registry import After, explains
from compat_tests.differential.script import STILL_PARKED, nodes, values_of
from odradek.wire.errors import ErrorCode

_CLASSIC_MEMBER = 0
_ON_THE_WAY = {"Stable", "Reconciling", "Assigning"}

# What a member holds also decides whether it is sent round, and what it may commit at an earlier epoch.
_WHAT_MEMBERS_HOLD = [
    *partitions_told("ConsumerGroupHeartbeat"),
    *partitions_in("ConsumerGroupDescribe", "groups.members.assignment"),
    *partitions_in("ConsumerGroupDescribe", "groups.members.target_assignment"),
    *field("SyncGroup", "assignment", kafka=BYTES, ours=BYTES),
    *field("ConsumerGroupHeartbeat", "member_epoch", kafka=NUMBER, ours=NUMBER),
    *field("ConsumerGroupDescribe", "groups.members.member_epoch", kafka=NUMBER, ours=NUMBER),
    *field("JoinGroup", "generation_id", kafka=NUMBER, ours=NUMBER),
    *field("ConsumerGroupDescribe ListGroups", "groups.group_state", kafka=_ON_THE_WAY, ours=_ON_THE_WAY),
    *either_way("ListGroups", "groups", ABSENT, having(group_state=_ON_THE_WAY)),
    *either_way("Heartbeat SyncGroup", "error_code", ErrorCode.NONE, ErrorCode.REBALANCE_IN_PROGRESS),
    *either_way(
        "OffsetCommit TxnOffsetCommit",
        "topics.partitions.error_code",
        ErrorCode.NONE,
        {ErrorCode.ILLEGAL_GENERATION, ErrorCode.STALE_MEMBER_EPOCH},
    ),
]
_EPOCHS_OF_THE_GROUP = field(
    "ConsumerGroupDescribe", "groups.group_epoch groups.assignment_epoch", kafka=NUMBER, ours=NUMBER
)


def _is_plausible(found, steps):
    """Only a filter of states hides a group, and no epoch is beyond the group's."""
    if found.step.api == "ListGroups":
        return found.path != "groups" or found.step.body.get("states_filter")
    if found.path.endswith(("_epoch", "generation_id")):
        return max(found.kafka, found.ours) <= max(each.after["group_epoch"] for each in changes_of(found, steps))
    return True


@explains(
    "Matches a KIP-848 subscription pattern in the background",
    _WHAT_MEMBERS_HOLD,
    _EPOCHS_OF_THE_GROUP,
    after=After.END,
)
def patterns_are_matched_at_once(found, steps):
    """The heartbeat of a member whose pattern matches has raised the epoch. A script's patterns are plain names."""
    results = [each for step in steps if step.api == "CreateTopics" for each in nodes(steps.ours[step.number])]
    created = {result["name"] for result in results if "name" in result and error_of(result) == ErrorCode.NONE}
    return _is_plausible(found, steps) and any(
        member["member_id"] == step.body.get("member_id") and member["subscribed_topic_regex"] in created
        for step, before, after in in_this_epoch(found, steps)
        if after["group_epoch"] > before["group_epoch"]
        for member in after["members"]
    )


@explains(
    "must name one particular assignor",
    field(
        "SyncGroup",
        "error_code",
        kafka=ErrorCode.INCONSISTENT_GROUP_PROTOCOL,
        ours={ErrorCode.NONE, ErrorCode.REBALANCE_IN_PROGRESS},
    ),
    field("SyncGroup", WHOLE_ANSWER, kafka=having(error_code=ErrorCode.INCONSISTENT_GROUP_PROTOCOL), ours=STILL_PARKED),
    after=After.END,
)
def protocol_from_before_a_migration(found, steps):
    """It is the one that a JoinGroup of the group was told last, before or after the change of protocol."""
    body = found.step.body
    told, since = since_last_round(found, steps, "ConsumerGroupHeartbeat")
    own = member_with_id(classic_members(found, steps), body["member_id"])
    excused = [*(own.protocols[:1] if own else ()), *([told[1]["protocol_name"]] if told else ())]
    return (
        any(step.api == "ConsumerGroupHeartbeat" for step, _ in since)
        and body.get("protocol_type") in (None, "consumer")
        and body.get("protocol_name") in excused
    )


@explains(
    "takes another member's id",
    field("ConsumerGroupHeartbeat", "error_code", kafka=ErrorCode.NONE, ours=ErrorCode.INVALID_REQUEST),
    after=After.END,
)
def returning_static_member_with_a_taken_id(found, steps):
    body, members = found.step.body, changes_of(found, steps)[-1].before["members"]
    return body["member_id"] in values_of(members, "member_id") and body.get("instance_id") in filter(
        None, values_of(members, "instance_id")
    )


@explains("adds or changes its instance id", _WHAT_MEMBERS_HOLD, after=After.END)
def member_with_a_new_instance_id(found, steps):
    """It lasts until the member moves to another epoch."""

    def is_it(change):
        before, after = ({each["member_id"]: each for each in view["members"]} for view in change[1:])
        return any(before[each]["instance_id"] != after[each]["instance_id"] for each in before.keys() & after.keys())

    return _is_plausible(found, steps) and any(map(is_it, in_this_epoch(found, steps)))


@explains(
    "adds or changes its instance id",
    field("ConsumerGroupHeartbeat", "error_code", kafka=ErrorCode.NONE, ours=ErrorCode.FENCED_MEMBER_EPOCH),
    after=After.END,
)
def epoch_before_a_new_instance_id(found, steps):
    """Kafka's member waits for no partition, so the epoch that it had before still passes for a retry."""
    body = found.step.body

    def is_it(change):
        before, after = (
            next((each for each in view["members"] if each["member_id"] == body["member_id"]), None)
            for view in change[1:]
        )
        is_new = before and after and before["instance_id"] != after["instance_id"]
        return is_new and before["member_epoch"] == body["member_epoch"]

    return any(map(is_it, in_this_epoch(found, steps)))


@explains("subscribes to nothing", _WHAT_MEMBERS_HOLD, after=After.END)
def newcomer_without_topics(found, steps):
    """It does not raise the epoch, but sets off a target that was due."""
    return _is_plausible(found, steps) and any(
        step.body.get("subscribed_topic_names") == []
        and len(after["members"]) > len(before["members"])
        and before["assignment_epoch"] < before["group_epoch"] == after["group_epoch"]
        for step, before, after in in_this_epoch(found, steps)
    )


def _downgrades(found, steps, last):
    """Those after that entry of the history."""
    answered = list(steps.ours)
    since = answered[answered.index(last[0].number) :] if last else answered
    return [each for each in changes_of(found, steps) if each.step.number in since and each.after["error_code"]]


def _held_and_target(member):
    return (
        {(topic["topic_id"], index) for topic in member[name]["topic_partitions"] for index in topic["partitions"]}
        for name in ("assignment", "target_assignment")
    )


@explains(
    "credits each member with its target",
    _WHAT_MEMBERS_HOLD,
    field("DescribeGroups", "groups.members.member_assignment", kafka=BYTES, ours=BYTES),
    after=After.END,
)
def downgrade_during_a_handover(found, steps):
    """The assignments stay until a leader hands in others."""
    synced, leader = None, None
    for step, answer in accepted(found, steps, "JoinGroup", "SyncGroup", "ConsumerGroupHeartbeat"):
        if step.api != "SyncGroup":
            leader = answer.get("leader") if answer else leader
        elif answer and step.body["member_id"] == leader:
            synced = step, answer
    return _is_plausible(found, steps) and any(
        (member["member_type"] == _CLASSIC_MEMBER or change.step.api == "JoinGroup")
        and not set.issubset(*_held_and_target(member))
        for change in _downgrades(found, steps, synced)
        for member in change.before["members"]
    )


@explains("partitions that members still report as owned", _WHAT_MEMBERS_HOLD, after=After.END)
def upgrade_during_a_cooperative_rebalance(found, steps):
    """Until the member that reported them, or its successor, moves to a later epoch."""
    changes = changes_of(found, steps)
    upgrades = [change for change in changes if change.before["error_code"] and not change.after["error_code"]]
    if not upgrades:
        return False
    upgrade, last = upgrades[-1], changes[-1]
    now = last.before if last.step is found.step and last is not upgrade else last.after
    epochs = {member["instance_id"] or member["member_id"]: member["member_epoch"] for member in now["members"]}
    owners = {
        answer.get("member_id")
        for step, answer in history_of(found, steps, "JoinGroup")
        if step.number < upgrade.step.number and "owning" in repr(step.body["protocols"])
    }
    return _is_plausible(found, steps) and any(
        each["member_id"] in owners
        and epochs.get(each["instance_id"] or each["member_id"]) in (0, each["member_epoch"])
        for each in upgrade.after["members"]
    )


@explains("drops the rebalance", _WHAT_MEMBERS_HOLD, _EPOCHS_OF_THE_GROUP, after=After.END)
def upgrade_that_cuts_a_round_short(found, steps):
    """Only a newcomer without topics, or one that takes a static member's place, does not raise Kafka's epoch.

    That shows in its answer, unless it has partitions to give up first.
    """
    history = history_of(found, steps, "JoinGroup", "SyncGroup", "LeaveGroup", "ConsumerGroupHeartbeat")

    def is_it(step, before, after):
        if not before["error_code"] or after["error_code"]:
            return False
        if step is not found.step and steps.ours[step.number]["member_epoch"] == after["assignment_epoch"]:
            return False
        earlier = [(each, answer) for each, answer in history if each.number < step.number]
        instances = {each.body.get("group_instance_id") for each, _ in earlier if each.api == "JoinGroup"} - {None}
        moves = [
            each.api if answer else "parked"
            for each, answer in earlier
            if not error_of(answer) or (each.api == "JoinGroup" and error_of(answer) == ErrorCode.REBALANCE_IN_PROGRESS)
        ]
        keeps_epoch = not step.body.get("subscribed_topic_names") or step.body.get("instance_id") in instances
        return keeps_epoch and moves[-1:] not in ([], ["SyncGroup"])

    return _is_plausible(found, steps) and any(is_it(*change) for change in in_this_epoch(found, steps))


@explains(
    "starts no rebalance",
    field("DescribeGroups", "groups.group_state", kafka="Stable", ours="PreparingRebalance"),
    field("DescribeGroups", "groups.protocol_data", kafka=NAME, ours=""),
    field("DescribeGroups", "groups.members.member_metadata groups.members.member_assignment", kafka=BYTES, ours=b""),
    after=After.END,
)
def static_member_turns_an_unsettled_group_classic(found, steps):
    """A script describes the group straight after such a JoinGroup."""
    change = changes_of(found, steps)[-1]
    is_that_join = change.step.api == "JoinGroup" and change.step is steps[-2] and change.after["error_code"]
    return is_that_join and any(set.symmetric_difference(*_held_and_target(each)) for each in change.before["members"])


@explains(
    "forgets an empty KIP-848 group",
    field("DeleteGroups", "results.error_code", kafka=ErrorCode.GROUP_ID_NOT_FOUND, ours=ErrorCode.NONE),
    after=After.END,
)
def empty_group_after_a_strangers_join(found, steps):
    """A script deletes the group straight after such a JoinGroup."""
    step, _, after = changes_of(found, steps)[-1]
    is_that_join = step.api == "JoinGroup" and step is steps[-2] and after["group_state"] == "Empty"
    return is_that_join and error_of(steps.ours[step.number]) == ErrorCode.UNKNOWN_MEMBER_ID
