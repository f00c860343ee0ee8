"""What a script has done to the group that a difference is about."""

from itertools import takewhile
from typing import NamedTuple

from compat_tests.differential.assignments import units
from compat_tests.differential.compare import ABSENT
from compat_tests.differential.script import STILL_PARKED, Step, values_of
from odradek.wire.errors import ErrorCode

_NO_GROUP = {"error_code": 69, "members": [], "assignor_name": "", "group_epoch": 0, "assignment_epoch": 0}


class _Change(NamedTuple):
    """A step, and the KIP-848 group as Odradek described it."""

    step: Step
    before: dict
    after: dict


def changes_of(found, steps):
    by_number = {step.number: step for step in steps}
    changes = [_Change(Step(0, "", 0, {}), _NO_GROUP, _NO_GROUP)]
    for number, view in steps.views.items():
        if view["group_id"] == group_of(found):
            changes.append(_Change(by_number[number], changes[-1].after, view))
    return changes


def in_this_epoch(found, steps):
    """The changes since the target was last set, by another step than this one."""
    changes = changes_of(found, steps)
    last = changes[-1].before if changes[-1].step is found.step else changes[-1].after
    return list(takewhile(lambda change: change.after["assignment_epoch"] >= last["assignment_epoch"], changes[::-1]))


def group_of(found):
    holders = (found.ours, found.kafka, *reversed(found.ours_within), found.step.body)
    return next((each["group_id"] for each in holders if isinstance(each, dict) and "group_id" in each), None)


def is_as_described(found, steps):
    """Whether a member was last told the very partitions or tasks that our description of the group gives it."""
    if not found.step.api.endswith("GroupHeartbeat"):
        return True
    member_id = (answer := steps.ours[found.step.number])["member_id"]
    answers = [answer, *(each for _, each in reversed(accepted(found, steps, found.step.api)))]
    told = (
        each if each.get("active_tasks") is not None else each.get("assignment")
        for each in answers
        if each["member_id"] == member_id
    )
    last = units(next(filter(None, told), {}))
    members = steps.assignments[group_of(found)].ours["members"]
    return any(each["member_id"] == member_id and units(each["assignment"]) == last for each in members)


def has_had_several(found, steps):
    """Whether two members were in the group at once, since it was last empty."""
    members, most = set(), 0
    for step in steps:
        answer = steps.ours.get(step.number)
        if step.api.endswith("GroupHeartbeat") and step.body["group_id"] == group_of(found) and not error_of(answer):
            (members.discard if answer["member_epoch"] == -1 else members.add)(step.body["member_id"])
            most = max(most, len(members)) if members else 0
    return most > 1


def history_of(found, steps, *apis):
    """The other requests to the group, each with our answer, in the order of the answers. Parked ones come last."""
    group_id, by_number = group_of(found), {step.number: step for step in steps}
    return [
        (step, steps.ours.get(step.number, {}))
        for step in map(by_number.get, steps.ours | by_number)
        if step.api in apis and step.body["group_id"] == group_id and step is not found.step
    ]


def accepted(found, steps, *apis):
    return [(step, answer) for step, answer in history_of(found, steps, *apis) if not error_of(answer)]


def error_of(answer):
    return answer.get("error_code") if isinstance(answer, dict) else answer


def _after_last(history, is_it):
    """The last entry that fits, or None, and all that follow it."""
    at = max((at for at, entry in enumerate(history) if is_it(*entry)), default=-1)
    return history[at] if at >= 0 else None, history[at + 1 :]


def protocols_of(step):
    return values_of(step.body["protocols"], "name")


def since_last_round(found, steps, *apis):
    """The last JoinGroup that was told of a leader in an earlier round, and what has been accepted since."""
    answer = steps.ours[found.step.number]
    own = answer.get("generation_id", ABSENT) if isinstance(answer, dict) else ABSENT
    history = accepted(found, steps, "JoinGroup", *apis)
    return _after_last(history, lambda _, answer: answer.get("leader") and answer.get("generation_id") != own)


class ClassicMember(NamedTuple):
    """Ages are step numbers. The two differ for a static member that has restarted."""

    ids: set[str]
    protocols: list[str]
    instance_since: int
    id_since: int


def classic_members(found, steps, with_this_step=True):
    """Those that are in the group, by the requests that Odradek took."""
    members = {}
    for step in steps:
        if step.body.get("group_id") != group_of(found) or (step is found.step and not with_this_step):
            continue
        answer = steps.ours.get(step.number, STILL_PARKED)
        if step.api == "JoinGroup" and _has_joined(step, answer):
            _note_join(members, step, {} if answer == STILL_PARKED else answer)
        elif step.api == "LeaveGroup" and not error_of(answer):
            for each in answer.get("members", [step.body]):
                if not error_of(each):
                    members.pop(_key_of(members, each["member_id"], each.get("group_instance_id")), None)
        elif step.api == "ConsumerGroupHeartbeat" and not error_of(answer):  # it may take a classic member's place
            members.pop(_key_of(members, step.body["member_id"], step.body.get("instance_id")), None)
    return members


def _has_joined(step, answer):
    """A parked JoinGroup fails if the group is upgraded, or if its instance joins again."""
    was_replaced = error_of(answer) == ErrorCode.FENCED_INSTANCE_ID and not step.body["member_id"]
    return was_replaced or error_of(answer) in (ErrorCode.NONE, STILL_PARKED, ErrorCode.REBALANCE_IN_PROGRESS)


def _note_join(members, step, answer):
    member_id = step.body["member_id"] or answer.get("member_id") or f"j{step.number}"
    key = _key_of(members, member_id, step.body.get("group_instance_id"))
    known = members.get(key, ClassicMember(set(), [], step.number, step.number))
    id_since = known.id_since if step.body["member_id"] else step.number
    members[key] = ClassicMember(known.ids | {member_id}, protocols_of(step), known.instance_since, id_since)


def _key_of(members, member_id, instance_id=None):
    """The instance id, or else the client id. A member id that a classic group made up begins with it."""
    if instance_id is not None:
        return instance_id
    return next((key for key, each in members.items() if member_id in each.ids), member_id.partition("~")[0])


def member_with_id(members, member_id):
    return members.get(_key_of(members, member_id))


def is_oldest(member, members):
    """A static member that has restarted may count as old or as new."""
    return all(member.instance_since <= other.id_since for other in members.values())
