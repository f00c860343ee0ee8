"""Meant differences in groups and their offsets."""

from itertools import takewhile

from compat_tests.differential.compare import ABSENT
from compat_tests.differential.explained.group_history import (
    accepted,
    changes_of,
    classic_members,
    error_of,
    group_of,
    history_of,
    in_this_epoch,
    is_oldest,
    member_with_id,
    protocols_of,
    since_last_round,
)
from compat_tests.differential.explained.registry import explains, has_codes
from compat_tests.differential.script import STILL_PARKED, nodes, values_of
from odradek.wire.errors import ErrorCode

_ALL = (
    "JoinGroup SyncGroup Heartbeat LeaveGroup DescribeGroups ListGroups DeleteGroups ConsumerGroupHeartbeat "
    "ConsumerGroupDescribe OffsetCommit OffsetFetch OffsetDelete TxnOffsetCommit"
)
_SHOW_ASSIGNMENTS = (
    "ConsumerGroupHeartbeat ConsumerGroupDescribe JoinGroup SyncGroup Heartbeat OffsetCommit TxnOffsetCommit ListGroups"
)
_FOLLOW_ASSIGNMENTS = ("REBALANCE_IN_PROGRESS", "ILLEGAL_GENERATION", "STALE_MEMBER_EPOCH")
_IN = (ErrorCode.NONE, ErrorCode.MEMBER_ID_REQUIRED)
_ABOUT_THE_MEMBER = ("UNKNOWN_MEMBER_ID", "FENCED_INSTANCE_ID")
_CLASSIC_MEMBER = 0


def _is_about_assignment(found):
    """What a member holds also decides whether it is sent round, and what it may commit at an earlier epoch."""
    if found.step.api == "ListGroups":
        return _is_about_reconciling(found)
    if found.path.endswith("error_code"):
        return {found.kafka, found.ours} in [{ErrorCode.NONE, ErrorCode[name]} for name in _FOLLOW_ASSIGNMENTS]
    return "assignment" in found.path or found.path.endswith(("_epoch", "generation_id", "group_state"))


def _is_about_reconciling(found):
    """A KIP-848 group is stable once all have their targets. A filter of states then lists it at one broker only."""
    states = {"Stable", "Reconciling", "Assigning"}
    if found.path == "groups.group_state":
        return {found.kafka, found.ours} <= states
    if found.path != "groups" or not found.step.body.get("states_filter"):
        return False
    return (found.ours if found.kafka == ABSENT else found.kafka)["group_state"] in states


# Kafka's uncaught exceptions


@explains("JoinGroup", "adds an instance id to a handed-out member id")
def instance_id_with_a_handed_out_id(found, steps):
    body = found.step.body
    handed_out = [each["member_id"] for _, each in history_of(found, steps, "JoinGroup") if error_of(each) in _IN]
    return (
        any(has_codes(found, "error_code", "UNKNOWN_SERVER_ERROR", ours) for ours in _ABOUT_THE_MEMBER)
        and body.get("group_instance_id") is not None
        and body["member_id"] in handed_out
    )


@explains("OffsetFetch", "an OffsetFetch with a member epoch but no member id")
def epoch_without_a_member_id(found, _):
    return has_codes(found, "error_code", "UNKNOWN_SERVER_ERROR", "UNKNOWN_MEMBER_ID") and any(
        group["group_id"] == group_of(found) and group.get("member_id") is None and group.get("member_epoch", -1) >= 0
        for group in found.step.body["groups"]
    )


@explains("ConsumerGroupHeartbeat", "lacks the protocol of the last generation", diverges=True)
def upgrade_while_the_protocol_changes(found, steps):
    if not (found.path == "error_code" and found.kafka == ErrorCode.UNKNOWN_SERVER_ERROR):
        return False
    return found.step.body["member_epoch"] == 0 and _has_dropped_the_protocol(found, steps)


def _has_dropped_the_protocol(found, steps):
    told, since = since_last_round(found, steps)
    names = [answer["protocol_name"] for _, answer in [told, *since][not told :] if answer] or [None]
    return any(not answer and names[-1] not in protocols_of(step) for step, answer in since)


@explains("JoinGroup ConsumerGroupHeartbeat LeaveGroup", "names one protocol twice", diverges=True)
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


@explains("JoinGroup", "only adds or drops the repeat", diverges=True)
def rejoin_that_differs_by_a_repeat(found, steps):
    member = member_with_id(classic_members(found, steps, with_this_step=False), found.step.body["member_id"])
    if not (member and found.path == "generation_id" and found.kafka == found.ours + 1):
        return False
    old, new = member.protocols, protocols_of(found.step)
    return old != new and list(dict.fromkeys(old)) == list(dict.fromkeys(new))


def _named_twice(members):
    return {name for member in members for name in member.protocols if member.protocols.count(name) > 1}


# Requests that Kafka never answers


@explains("SyncGroup", "Leaves a parked SyncGroup unanswered when its member is removed")
def parked_sync_of_a_member_that_left(found, steps):
    if found.kafka != STILL_PARKED or found.ours["error_code"] != ErrorCode.UNKNOWN_MEMBER_ID:
        return False
    return any(step.number > found.step.number for step, _ in accepted(found, steps, "LeaveGroup"))


@explains("JoinGroup SyncGroup", "when the same member sends another")
def parked_request_that_was_sent_again(found, steps):
    """The later request is answered first, and both get the same answer."""
    return found.kafka == STILL_PARKED and any(
        step.number > found.step.number
        and step.body["member_id"] == found.step.body["member_id"] != ""
        and error_of(answer) == found.ours["error_code"]
        for step, answer in history_of(found, steps, found.step.api)
    )


# Choices that Kafka leaves to a hash table


@explains("JoinGroup", "The successor of a leader that has gone", diverges=True)
def successor_of_a_leader(found, steps):
    if found.path not in ("leader", "members"):
        return False
    leaders = [side[found.step.number]["leader"] for side in (steps.kafka, steps.ours)]
    members = classic_members(found, steps)
    kafka, ours = (member_with_id(members, leader) for leader in leaders)
    if not (kafka and ours and kafka is not ours and is_oldest(ours, members)):
        return False
    told, since = since_last_round(found, steps, "LeaveGroup", "ConsumerGroupHeartbeat")
    apis = {step.api for step, _ in since}
    return "ConsumerGroupHeartbeat" in apis or ("LeaveGroup" in apis and not (told and told[1]["leader"] in leaders))


@explains("JoinGroup", "A tie in the vote for a protocol", diverges=True)
def tie_between_protocols(found, steps):
    """A leader is also told the members' metadata for the protocol. From version 7 an empty name comes as null."""
    if found.path not in ("protocol_name", "members.metadata"):
        return False
    kafka, ours = (side[found.step.number]["protocol_name"] or "" for side in (steps.kafka, steps.ours))
    members = classic_members(found, steps)
    shared = {name for name in (kafka, ours) if all(name in member.protocols for member in members.values())}
    if len(shared) < 2:
        return False
    votes = [(next(filter(shared.__contains__, each.protocols)), is_oldest(each, members)) for each in members.values()]
    return 2 * [name for name, _ in votes].count(ours) == len(votes) and (ours, True) in votes


@explains(_SHOW_ASSIGNMENTS, "The `uniform` assignor has its own way", diverges=True)
def choice_of_the_uniform_assignor(found, steps):
    """Members ask for the range assignor, so this takes a group in which none does."""
    view = changes_of(found, steps)[-1].after
    return _is_about_assignment(found) and view["assignor_name"] == "uniform" and len(view["members"]) > 1


# Answers that would harm a client


@explains(_SHOW_ASSIGNMENTS, "Matches a KIP-848 subscription pattern in the background", diverges=True)
def patterns_are_matched_at_once(found, steps):
    """The heartbeat of a member whose pattern matches has raised the epoch. A script's patterns are plain names."""
    results = [each for step in steps if step.api == "CreateTopics" for each in nodes(steps.ours[step.number])]
    created = {result["name"] for result in results if "name" in result and error_of(result) == ErrorCode.NONE}
    return _is_about_assignment(found) and any(
        member["member_id"] == step.body.get("member_id") and member["subscribed_topic_regex"] in created
        for step, before, after in in_this_epoch(found, steps)
        if after["group_epoch"] > before["group_epoch"]
        for member in after["members"]
    )


@explains("SyncGroup", "must name one particular assignor", diverges=True)
def protocol_from_before_a_migration(found, steps):
    """It is the one that a JoinGroup of the group was told last, before or after the change of protocol."""
    body = found.step.body
    if not (found.path == "error_code" and found.kafka == ErrorCode.INCONSISTENT_GROUP_PROTOCOL):
        return False
    told, since = since_last_round(found, steps, "ConsumerGroupHeartbeat")
    own = member_with_id(classic_members(found, steps), body["member_id"])
    excused = [*(own.protocols[:1] if own else ()), *([told[1]["protocol_name"]] if told else ())]
    return (
        any(step.api == "ConsumerGroupHeartbeat" for step, _ in since)
        and body.get("protocol_type") in (None, "consumer")
        and body.get("protocol_name") in excused
    )


@explains("ConsumerGroupHeartbeat", "takes another member's id", diverges=True)
def returning_static_member_with_a_taken_id(found, steps):
    body, members = found.step.body, changes_of(found, steps)[-1].before["members"]
    return (
        has_codes(found, "error_code", "NONE", "INVALID_REQUEST")
        and body["member_id"] in values_of(members, "member_id")
        and body.get("instance_id") in filter(None, values_of(members, "instance_id"))
    )


@explains(_SHOW_ASSIGNMENTS, "adds or changes its instance id", diverges=True)
def member_with_a_new_instance_id(found, steps):
    """It lasts until the member moves to another epoch."""

    def is_it(change):
        before, after = ({each["member_id"]: each for each in view["members"]} for view in change[1:])
        return any(before[each]["instance_id"] != after[each]["instance_id"] for each in before.keys() & after.keys())

    return _is_about_assignment(found) and any(map(is_it, in_this_epoch(found, steps)))


@explains("ConsumerGroupHeartbeat", "adds or changes its instance id", diverges=True)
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

    return has_codes(found, "error_code", "NONE", "FENCED_MEMBER_EPOCH") and any(
        map(is_it, in_this_epoch(found, steps))
    )


@explains(_SHOW_ASSIGNMENTS, "subscribes to nothing", diverges=True)
def newcomer_without_topics(found, steps):
    """It does not raise the epoch, but sets off a target that was due."""
    return _is_about_assignment(found) and any(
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


@explains(f"{_SHOW_ASSIGNMENTS} DescribeGroups", "credits each member with its target", diverges=True)
def downgrade_during_a_handover(found, steps):
    """The assignments stay until a leader hands in others."""
    synced, leader = None, None
    for step, answer in accepted(found, steps, "JoinGroup", "SyncGroup", "ConsumerGroupHeartbeat"):
        if step.api != "SyncGroup":
            leader = answer.get("leader") if answer else leader
        elif answer and step.body["member_id"] == leader:
            synced = step, answer
    return _is_about_assignment(found) and any(
        (member["member_type"] == _CLASSIC_MEMBER or change.step.api == "JoinGroup")
        and not set.issubset(*_held_and_target(member))
        for change in _downgrades(found, steps, synced)
        for member in change.before["members"]
    )


@explains(_SHOW_ASSIGNMENTS, "partitions that members still report as owned", diverges=True)
def upgrade_during_a_cooperative_rebalance(found, steps):
    """Until the member that reported them, or its successor, moves to a later epoch."""
    changes = changes_of(found, steps)
    upgrades = [change for change in changes if change.before["error_code"] and not change.after["error_code"]]
    if not (upgrades and _is_about_assignment(found)):
        return False
    upgrade, last = upgrades[-1], changes[-1]
    now = last.before if last.step is found.step and last is not upgrade else last.after
    epochs = {member["instance_id"] or member["member_id"]: member["member_epoch"] for member in now["members"]}
    owners = {
        answer.get("member_id")
        for step, answer in history_of(found, steps, "JoinGroup")
        if step.number < upgrade.step.number and "owning" in repr(step.body["protocols"])
    }
    return any(
        each["member_id"] in owners
        and epochs.get(each["instance_id"] or each["member_id"]) in (0, each["member_epoch"])
        for each in upgrade.after["members"]
    )


@explains(f"{_SHOW_ASSIGNMENTS} DescribeGroups", "drops the rebalance", diverges=True)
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

    return _is_about_assignment(found) and any(is_it(*change) for change in in_this_epoch(found, steps))


@explains(_ALL, "starts no rebalance", diverges=True)
def static_member_turns_an_unsettled_group_classic(found, steps):
    """So Kafka's group is stable while ours has a round open, which shows in most answers."""
    return any(
        change.step.api == "JoinGroup" and set.symmetric_difference(*_held_and_target(member))
        for change in _downgrades(found, steps, since_last_round(found, steps)[0])
        for member in change.before["members"]
    )


@explains(_ALL, "forgets an empty KIP-848 group", diverges=True)
def empty_group_after_a_strangers_join(found, steps):
    """Until a member joins. A commit makes Kafka a classic group in its place."""
    changes = [change for change in changes_of(found, steps) if change.step is not found.step]
    return any(
        change.step.api == "JoinGroup" and error_of(steps.ours[change.step.number]) == ErrorCode.UNKNOWN_MEMBER_ID
        for change in takewhile(lambda change: change.after.get("group_state") == "Empty", reversed(changes))
    )


@explains("ListGroups DescribeGroups", "until the next write")
def group_of_a_commit_that_stored_nothing(found, steps):
    """Kafka answers these from the state as of the last record."""
    group_id = group_of(found)
    ours = next((node for node in nodes(steps.ours[found.step.number]) if node.get("group_id") == group_id), {})
    kafka = next((node for node in nodes(steps.kafka[found.step.number]) if node.get("group_id") == group_id), ABSENT)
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
    return bool(ours) and (kafka == ABSENT or kafka.get("group_state") == "Dead") and is_unwritten
