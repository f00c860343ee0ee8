"""Examples for `explained/shares.py` and `explained/streams.py`."""

from compat_tests.differential.examples.groups import tell_another_partition
from compat_tests.differential.examples.made_up import example, group, member, partitions
from compat_tests.differential.script import TIMED_OUT
from odradek.wire.errors import ErrorCode

_FAILS = ErrorCode.UNKNOWN_SERVER_ERROR
_BEAT = "StreamsGroupHeartbeat"


@example({"members": 1}, {"told": 2}, {"told": None})
def choice_among_even_share_assignments(script, **how):
    tell_another_partition(script, "ShareGroupHeartbeat", "first", **how)


@example({"index": 0})
def negative_partition_of_a_share_group(script, index=-1):
    script.differ("AlterShareGroupOffsets", {"partition_index": index}, "error_code", _FAILS, 0)


@example({"endpoint": None}, {"status": ()})
def kafka_cannot_list_the_endpoints(script, endpoint="host", status=("topics do not fit",)):
    script.differ(_BEAT, {"user_endpoint": endpoint}, "error_code", _FAILS, 0, {"status": status})


@example({"keys": "ab"})
def a_tag_or_an_offset_is_repeated(script, keys="aa"):
    body = {"client_tags": [{"key": key} for key in keys]}
    script.differ(_BEAT, body, "error_code", _FAILS, ErrorCode.INVALID_REQUEST)


@example({"api": "OffsetFetch"}, {"epoch": 3})
def the_first_epoch_of_endpoints_after_a_migration(script, api="OffsetCommit", epoch=2):
    script.play(api, {})
    script.differ(_BEAT, {"topology": "any"}, "endpoint_information_epoch", 1, 0, {"member_epoch": epoch})


@example({"member_id": "new"}, {"instance_id": None})
def a_static_streams_member_takes_an_id_in_use(script, member_id="m", instance_id="i1"):
    script.play(_BEAT, {"member_id": "m"})
    body = {"member_id": member_id, "instance_id": instance_id, "topology": "any"}
    script.differ(_BEAT, body, "error_code", 0, ErrorCode.INVALID_REQUEST)


def _tasks(*indexes):
    return [{"subtopology_id": "0", "partitions": list(indexes)}]


@example({"code": ErrorCode.UNKNOWN_MEMBER_ID}, {"epoch": 3})
def a_refused_heartbeat_takes_a_static_members_tasks(script, code=ErrorCode.FENCED_INSTANCE_ID, epoch=2):
    for answer in ({"member_epoch": 2}, {"member_epoch": 0, "error_code": code}, {"member_epoch": epoch}):
        script.play(_BEAT, {"member_id": "m"}, answer)
    script.differ(_BEAT, {}, "active_tasks", [], _tasks(0))


@example({"kafkas_target": 1}, {"told": 2})
def choice_of_the_sticky_assignor(script, kafkas_target=0, told=1):
    def holding(name, index):
        tasks = {"active_tasks": _tasks(index)}
        return member(name, assignment=tasks, target_assignment=tasks)

    script.differ(_BEAT, {}, "active_tasks", _tasks(0), _tasks(told), {"member_id": "m"})
    script.assigned(*(group(holding("first", 1 - at), holding("m", at)) for at in (kafkas_target, 1)))


@example({"kafka": 1}, {"code": ErrorCode.INVALID_REQUEST})
def partitions_of_internal_topics_show_late(script, kafka=0, code=0):
    script.play(_BEAT, {}, {"error_code": code})
    path = "groups.topology.subtopologies.state_changelog_topics.partitions"
    script.differ("StreamsGroupDescribe", {}, path, kafka, 2)


@example({"listed": _tasks(0)}, {"listed": None}, {"told": 1})
def tasks_are_sent_again(script, listed=(), told=0):
    script.differ(_BEAT, {"active_tasks": listed}, "active_tasks", None, _tasks(told), {"member_id": "m"})
    script.assigned(*[group(member(assignment={"active_tasks": _tasks(0)}))] * 2)


@example({"user": None}, {"code": ErrorCode.NONE}, {"code": ErrorCode.NONE, "epoch": -1, "named": "#a"})
def unknown_topic_id_before_an_authorizer(script, user="bob", code=ErrorCode.UNKNOWN_TOPIC_ID, epoch=1, named="#never"):
    partitions = [{"partition_index": 0, "error_code": code, "acknowledge_error_code": 0}]
    body = {"share_session_epoch": epoch, "topics": [{"topic_id": named, "partitions": []}]}
    answer = {"responses": [{"topic_id": named, "partitions": partitions}]}
    script.differ("ShareFetch", body, "error_code", _FAILS, 0, answer, user=user)


@example({"code": ErrorCode.NONE}, {"topic_id": ""})
def topic_recorded_without_partitions(script, code=ErrorCode.UNKNOWN_TOPIC_OR_PARTITION, topic_id="#a"):
    topics = [{"topic_id": topic_id, "partitions": [{"error_code": code}]}]
    script.play("AlterShareGroupOffsets", {}, {"responses": topics})
    script.differ("DeleteGroups", {}, "results.error_code", _FAILS, 0)


@example(
    *({"user": None}, {"kafkas_topic": "#a"}, {"is_deleted": True}),
    *({"resource_name": "@a"}, {"resource_name": "@"}, {"resource_type": 3}, {"operation": 4}, {"permission_type": 3}),
)
def denial_by_the_topics_of_a_share_assignment(script, user="alice", kafkas_topic="#b", is_deleted=False, **acl):
    rule = {"principal": "User:alice", "host": "*", "operation": 8, "permission_type": 2}
    acl = {"resource_type": 2, "resource_name": "@b"} | rule | acl
    script.play("CreateAcls", {"creations": [acl | {"resource_pattern_type": 3}]})
    script.play("DeleteAcls", {}, {"filter_results": [{"matching_acls": [acl | {"pattern_type": 3}] * is_deleted}]})
    script.assigned(*(group(member(assignment=partitions(0, topic_id=each))) for each in (kafkas_topic, "#a")))
    script.differ("ShareGroupDescribe", {}, "groups.error_code", ErrorCode.TOPIC_AUTHORIZATION_FAILED, 0, user=user)


@example({"ends": [9]}, {"ends": [5, 12]}, {"start": 3}, {"index": 1}, {"topic_id": "#b"})
def lone_state_batch_that_runs_backwards(script, ends=(5,), start=4, index=0, topic_id="#a"):
    batches = [{"first_offset": 0, "last_offset": 3}, *({"first_offset": 9, "last_offset": end} for end in ends)]
    written = {"partition": index, "start_offset": start, "state_batches": batches}
    topics = [{"topic_id": topic_id, "partitions": [written]}]
    path = "results.partitions.error_code"
    script.differ("WriteShareGroupState", {"topics": topics}, path, 0, _FAILS, {}, {"topic_id": "#a"}, {"partition": 0})


@example({"starts": [3]}, {"starts": [-1, -1]})
def offsets_of_several_topics_go_unanswered(script, starts=(3, -1)):
    groups = [{"topics": [{"partitions": [{"start_offset": start}]} for start in starts]}]
    script.play("DescribeShareGroupOffsets", {}, {"throttle_time_ms": 0, "groups": groups}, TIMED_OUT)


@example({"first": 0}, {"code": ErrorCode.NONE}, {"refused": 1})
def acknowledgement_across_the_start_offset(script, first=-1, code=ErrorCode.INVALID_RECORD_STATE, refused=0):
    asked = {"partition_index": 0, "acknowledgement_batches": [{"first_offset": first, "last_offset": 0}]}
    body = {"topics": [{"topic_id": "#a", "partitions": [asked]}]}
    answer = {"responses": [{"topic_id": "#a", "partitions": [{"partition_index": refused, "error_code": code}]}]}
    script.differ("ShareAcknowledge", body, "error_code", _FAILS, 0, answer)
