"""Examples for `explained/handovers.py`."""

from compat_tests.differential.examples.made_up import NOW_CLASSIC, example, group, member
from odradek.wire.errors import ErrorCode


def _alone(epoch=2, **fields):
    return group(member(epoch=epoch, **fields), epoch=epoch)


@example({"pattern": "@c"}, {"later": 3}, {"kafka_epoch": 9})
def patterns_are_matched_at_once(script, pattern="@b", later=2, kafka_epoch=1):
    script.play("CreateTopics", {}, {"topics": [{"name": "@b", "error_code": 0}, {"name": "@c", "error_code": 37}]})
    script.beat(_alone(subscribed_topic_regex=pattern))
    script.beat(_alone(later))
    script.beat(_alone(later), kafka_epoch)


@example({"name": "b"}, {"api": "Heartbeat"})
def protocol_from_before_a_migration(script, name="a", api="ConsumerGroupHeartbeat"):
    script.join("a", "b")
    script.play(api, {"member_id": "m"})
    body = {"member_id": "j1~1", "protocol_name": name}
    script.differ("SyncGroup", body, "error_code", ErrorCode.INCONSISTENT_GROUP_PROTOCOL, 0)


@example({"member_id": "new"}, {"instance_id": "i2"})
def returning_static_member_with_a_taken_id(script, member_id="m", instance_id="i1"):
    view = group(member("away", instance_id="i1"), member())
    script.beat(view)
    body = {"member_id": member_id, "instance_id": instance_id}
    script.differ("ConsumerGroupHeartbeat", body, "error_code", 0, ErrorCode.INVALID_REQUEST, view=view)


@example({"instance_id": None}, {"ours": "Empty"}, {"ours": None})
def member_with_a_new_instance_id(script, instance_id="i1", ours="Reconciling"):
    script.beat(_alone())
    script.beat(_alone(instance_id=instance_id))
    kafka, ours = ([{"group_id": "@g", "group_state": state}] if state else [] for state in ("Stable", ours))
    script.differ("ListGroups", {}, "groups", kafka, ours)


@example({"instance_id": None}, {"epoch": 1})
def epoch_before_a_new_instance_id(script, instance_id="i1", epoch=2):
    script.beat(_alone())
    script.beat(_alone(3, instance_id=instance_id))
    body = {"member_id": "m", "member_epoch": epoch}
    script.differ("ConsumerGroupHeartbeat", body, "error_code", 0, ErrorCode.FENCED_MEMBER_EPOCH)


@example({"topics": ["@a"]}, {"assignment_epoch": 3})
def newcomer_without_topics(script, topics=(), assignment_epoch=2):
    script.beat(group(member("first"), epoch=3, assignment_epoch=assignment_epoch))
    script.beat(group(member("first"), member(epoch=3), epoch=3), subscribed_topic_names=list(topics))
    script.differ("ConsumerGroupHeartbeat", {"member_id": "first"}, "member_epoch", 2, 3)


@example({"target": [0, 1]}, {"view": _alone()})
def downgrade_during_a_handover(script, target=(0,), view=NOW_CLASSIC):
    script.beat(group(member("j1~1", held=[0, 1], target=target, member_type=0), member()))
    script.play("ConsumerGroupHeartbeat", {"member_id": "m"}, view=view)
    script.differ("SyncGroup", {"member_id": "j1~1"}, "assignment", b"0", b"01")


@example({"metadata": "subscription"})
def upgrade_during_a_cooperative_rebalance(script, metadata="owning"):
    script.play("JoinGroup", {"member_id": "", "protocols": [{"metadata": metadata}]}, {"member_id": "j1~1"})
    script.beat(group(member("j1~1", epoch=1), member()))
    script.differ("Heartbeat", {}, "error_code", 0, ErrorCode.REBALANCE_IN_PROGRESS)


@example({"topics": ["@a"]}, {"is_synced": True})
def upgrade_that_cuts_a_round_short(script, topics=(), is_synced=False):
    script.join("a")
    if is_synced:
        script.play("SyncGroup", {"member_id": "j1~1"})
    script.beat(_alone(), kafka_epoch=1, subscribed_topic_names=list(topics))


@example({"target": [0]}, {"steps_between": 1})
def static_member_turns_an_unsettled_group_classic(script, target=(0, 1), steps_between=0):
    script.beat(_alone(held=[0], target=target))
    script.join("a", view=NOW_CLASSIC)
    for _ in range(steps_between):
        script.play("Heartbeat", {})
    script.differ("DescribeGroups", {}, "groups.group_state", "Stable", "PreparingRebalance")


@example({"state": "Stable"}, {"code": ErrorCode.INVALID_SESSION_TIMEOUT})
def empty_group_after_a_strangers_join(script, state="Empty", code=ErrorCode.UNKNOWN_MEMBER_ID):
    script.join("a", member_id="stranger", error_code=code, view=group(group_state=state))
    script.differ("DeleteGroups", {}, "results.error_code", ErrorCode.GROUP_ID_NOT_FOUND, 0)
