"""Examples for `explained/groups.py`."""

from compat_tests.differential.examples.made_up import example, group, member, partitions
from compat_tests.differential.script import POOLS, STILL_PARKED
from odradek.wire.errors import ErrorCode

_FAILS = ErrorCode.UNKNOWN_SERVER_ERROR
_UNKNOWN = ErrorCode.UNKNOWN_MEMBER_ID


@example({"member_id": "stranger"}, {"instance_id": None})
def instance_id_with_a_handed_out_id(script, member_id="j1~1", instance_id="i1"):
    script.join("a", error_code=ErrorCode.MEMBER_ID_REQUIRED)
    body = {"member_id": member_id, "group_instance_id": instance_id, "protocols": []}
    script.differ("JoinGroup", body, "error_code", _FAILS, _UNKNOWN)


@example({"member_id": "m"}, {"epoch": -1})
def epoch_without_a_member_id(script, member_id=None, epoch=1):
    groups = [{"group_id": "@g", "member_id": member_id, "member_epoch": epoch}]
    script.differ("OffsetFetch", {"groups": groups}, "groups.error_code", _FAILS, _UNKNOWN)


@example({"names": "ab"}, {"epoch": 1})
def upgrade_while_the_protocol_changes(script, names="b", epoch=0):
    script.join("a", "b")
    script.join(*names, parked=True)
    script.differ("ConsumerGroupHeartbeat", {"member_id": "m", "member_epoch": epoch}, "error_code", _FAILS, 0)


@example({"names": "a"}, {"names": "abb"}, {"has_left": True})
def protocol_named_twice(script, names="aa", has_left=False):
    script.join(*names)
    if has_left:
        script.leave("j1~1")
    script.join("a", kafka={"error_code": ErrorCode.INCONSISTENT_GROUP_PROTOCOL})


@example({"names": "ab"}, {"names": "ba"}, {"kafka": 3})
def rejoin_that_differs_by_a_repeat(script, names="abb", kafka=2):
    script.join("a", "b")
    script.join(*names, member_id="j1~1", generation_id=1, kafka={"generation_id": kafka})


@example({"api": "Heartbeat"})
def parked_sync_of_a_member_that_left(script, api="LeaveGroup"):
    parked = script.play("SyncGroup", {"member_id": "m"}, STILL_PARKED)
    script.play(api, {"member_id": "m"})
    script.answer(parked, {"error_code": _UNKNOWN}, STILL_PARKED)


@example({"sender": "other"}, {"error_code": _UNKNOWN})
def parked_request_that_was_sent_again(script, sender="m", error_code=0):
    parked = script.play("SyncGroup", {"member_id": "m"}, STILL_PARKED)
    script.play("SyncGroup", {"member_id": sender})
    script.answer(parked, {"error_code": error_code}, STILL_PARKED)


@example({"ours": "j3~1", "kafka": "j2~1"}, {"ours": "j1~1"}, {"leaver": "nobody", "ours": "j1~1"})
def successor_of_a_leader(script, ours="j2~1", kafka="j3~1", leaver="j1~1"):
    for _ in range(3):
        script.join("a")
    script.leave(leaver)
    script.join("a", member_id="j2~1", leader=ours, kafka={"leader": kafka})


def tell_another_partition(script, api, first, told=1, members=2, **fields):
    """Two members share two partitions. We give the newcomer partition 1, and Kafka gives it partition 0."""
    kafka, ours = (group(*[member(first, held=[1 - at]), member(held=[at])][-members:], **fields) for at in (0, 1))
    if members > 1:
        script.beat(ours | {"members": ours["members"][:1]}, api=api, group_id=ours["group_id"])
    answers = {
        "ours": {"assignment": None if told is None else partitions(told)},
        "kafka": {"assignment": partitions(0)},
    }
    script.beat(ours, api=api, group_id=ours["group_id"], **answers)
    script.assigned(kafka, ours)


@example(
    {"assignor_name": "range"}, {"members": 1}, {"told": 2}, {"group_id": POOLS["ConsumerGroupHeartbeat"], "told": 2}
)
def choice_of_the_uniform_assignor(script, assignor_name="uniform", **how):
    tell_another_partition(script, "ConsumerGroupHeartbeat", "first", assignor_name=assignor_name, **how)


@example({"first": "zzz1"}, {"members": 1}, {"told": 2}, {"told": None})
def ranges_by_random_member_ids(script, first="c1~1", **how):
    tell_another_partition(script, "ConsumerGroupHeartbeat", first, **how)


@example({"code": ErrorCode.NONE}, {"code": _UNKNOWN})
def group_of_a_commit_that_stored_nothing(script, code=ErrorCode.OFFSET_METADATA_TOO_LARGE):
    script.differ("OffsetCommit", {}, "topics.partitions.error_code", code, code)
    del script.steps.ours[1]["error_code"]
    script.differ("DescribeGroups", {}, "groups.group_state", "Dead", "Empty")
