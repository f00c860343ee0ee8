"""Refuses a StreamsGroupHeartbeat that is wrong whatever state its group is in."""

from collections import Counter
from collections.abc import Hashable, Iterable
from typing import TypeVar

from odradek.coordinator.controller.topic_names import name_problem
from odradek.coordinator.coordinators import INTERNAL_TOPICS
from odradek.coordinator.groups.handover import STATIC_LEAVE_EPOCH
from odradek.coordinator.groups.modern import JOIN_EPOCH, refuse_blank
from odradek.coordinator.groups.streams.tasks import Task
from odradek.wire.errors import ErrorCode, Refusal
from odradek.wire.messages.streams_group_heartbeat import StreamsGroupHeartbeatRequest, Subtopology, Topology

H = TypeVar("H", bound=Hashable)

MAX_QUOTED = 1000  # of what a client sent, so that a message always fits the reply
MAX_OFFSETS_BYTES = 4 * 1024 * 1024
"""The limit on one list of task offsets. They are kept in memory only, so no limit on records applies to them."""
_BYTES_OF_AN_OFFSET = 14  # on the wire, besides its subtopology's id


def check_topic_names(names: list[str]) -> None:
    if internal := [name for name in names if name in INTERNAL_TOPICS]:
        message = f"Use of Kafka internal topics {','.join(internal)} in a Kafka Streams topology is prohibited."
        raise Refusal(ErrorCode.STREAMS_INVALID_TOPOLOGY, message)
    if invalid := [name for name in names if name_problem(name)]:
        message = f"Topic names {','.join(invalid)[:MAX_QUOTED]} are not valid topic names."
        raise Refusal(ErrorCode.STREAMS_INVALID_TOPOLOGY, message)


def check_request(request: StreamsGroupHeartbeatRequest) -> None:
    if request.topology and any(each.source_topic_regex for each in request.topology.subtopologies):
        raise Refusal(ErrorCode.INVALID_REQUEST, "Regular expressions for source topics are not supported yet.")
    refuse_blank(
        MemberId=request.member_id, GroupId=request.group_id, InstanceId=request.instance_id, RackId=request.rack_id
    )
    if error := _request_error(request):
        raise Refusal(ErrorCode.INVALID_REQUEST, error)
    if request.topology and (error := _topology_error(request.topology)):
        raise Refusal(ErrorCode.STREAMS_INVALID_TOPOLOGY, error[:MAX_QUOTED])


def _request_error(request: StreamsGroupHeartbeatRequest) -> str | None:
    owned = (request.active_tasks, request.standby_tasks, request.warmup_tasks)
    if request.member_epoch == JOIN_EPOCH:
        if request.rebalance_timeout_ms == -1:
            return "A member that joins must send its RebalanceTimeoutMs."
        if any(tasks != [] for tasks in owned):
            return "A member that joins must send empty lists of ActiveTasks, StandbyTasks and WarmupTasks."
        if request.topology is None:
            return "A member that joins must send its Topology."
    elif request.member_epoch < STATIC_LEAVE_EPOCH:
        return f"MemberEpoch {request.member_epoch} has no meaning."
    elif request.member_epoch == STATIC_LEAVE_EPOCH and request.instance_id is None:
        return "Only a member with an InstanceId can leave for a while."
    elif 0 < owned.count(None) < len(owned):
        return "ActiveTasks, StandbyTasks and WarmupTasks must be sent together."
    elif request.topology is not None:
        return "Only a member that joins may send a Topology."
    if _repeated(tag.key for tag in request.client_tags or ()):
        return "ClientTags has a key twice."
    for offsets in (request.task_offsets, request.task_end_offsets):
        if sum(len(each.subtopology_id) + _BYTES_OF_AN_OFFSET for each in offsets or ()) > MAX_OFFSETS_BYTES:
            return f"The task offsets take more than {MAX_OFFSETS_BYTES} bytes."
        if _repeated(Task(each.subtopology_id, each.partition) for each in offsets or ()):
            return "The task offsets have a task twice."
    return None


def _topology_error(topology: Topology) -> str | None:
    if topology.epoch < 0:
        return f"The topology's epoch is {topology.epoch}, and must not be negative."
    if twice := _repeated(each.subtopology_id for each in topology.subtopologies):
        return f"Two subtopologies have the id {twice[0]}."
    return next(filter(None, map(_subtopology_error, topology.subtopologies)), None)


def _subtopology_error(subtopology: Subtopology) -> str | None:
    changelogs, repartitioned = subtopology.state_changelog_topics, subtopology.repartition_source_topics
    for topic in changelogs:
        if topic.partitions:
            return (
                f"Changelog topic {topic.name} must have an undefined partition count, "
                f"but it is set to {topic.partitions}."
            )
    for topic in repartitioned:
        if topic.partitions < 0:
            return f"Repartition topic {topic.name} cannot have {topic.partitions} partitions."
    for topics in (changelogs, repartitioned):
        if twice := _repeated(topic.name for topic in topics):
            return f"Subtopology {subtopology.subtopology_id} has the internal topic {twice[0]} twice."
    for joined in subtopology.copartition_groups:
        if not (
            all(0 <= index < len(subtopology.source_topics) for index in joined.source_topics)
            and all(0 <= index < len(repartitioned) for index in joined.repartition_source_topics)
        ):
            return f"A copartition group of subtopology {subtopology.subtopology_id} points past its topics."
    return None


def _repeated(items: Iterable[H]) -> list[H]:
    return [item for item, count in Counter(items).items() if count > 1]
