"""StreamsGroupHeartbeat: the one request by which a member joins, stays, reports its tasks and leaves.

A field that is null has not changed since the member's last heartbeat, and an answer without tasks likewise. What keeps
the application from running, such as a missing topic, is no error: the member stays, and each answer has a status.
"""

from collections.abc import Iterator
from typing import NamedTuple

from msgspec.structs import replace

from odradek.coordinator.groups.handover import STATIC_LEAVE_EPOCH
from odradek.coordinator.groups.modern import JOIN_EPOCH
from odradek.coordinator.groups.outcome_builder import Caller, OutcomeBuilder
from odradek.coordinator.groups.rebalance_history import Client
from odradek.coordinator.groups.streams import descriptions, endpoints, membership, target
from odradek.coordinator.groups.streams.draft import Draft
from odradek.coordinator.groups.streams.group import NO_OFFSETS, NO_TOPOLOGY, Member, StreamsGroup
from odradek.coordinator.groups.streams.internal_topics import ConfiguredTopology
from odradek.coordinator.groups.streams.reconcile import reconcile
from odradek.coordinator.groups.streams.replay import OffsetsReported, ShutdownRequested
from odradek.coordinator.groups.streams.tasks import Task, Tasks, task_ids, tasks_in
from odradek.coordinator.groups.streams.validation import MAX_QUOTED
from odradek.wire.errors import ErrorCode, Refusal
from odradek.wire.messages.streams_group_heartbeat import (
    Status,
    StatusCode,
    StreamsGroupHeartbeatRequest,
    StreamsGroupHeartbeatResponse,
    TopicInfo,
    Topology,
)


class HeartbeatResult(NamedTuple):
    response: StreamsGroupHeartbeatResponse
    topics_to_create: list[TopicInfo]  # the handler does it, with the member's rights


def heartbeat(builder: OutcomeBuilder, request: StreamsGroupHeartbeatRequest, caller: Caller) -> HeartbeatResult:
    """Handle a request that has passed `check_request`."""
    if request.member_epoch < JOIN_EPOCH:
        return HeartbeatResult(_leave(builder, request), [])
    draft = _open(builder, request)
    before = draft.group.members.get(request.member_id) or Member(id=request.member_id)
    reason = membership.update_member(draft, request, caller)
    configured = target.follow_changes(draft, reason, (Client(caller.contact.client_id, caller.client_host),))
    if not configured.problem:
        _check_tasks_exist(request, configured)
    _note_reports(draft, request)
    if draft.original.is_empty:
        target.start_initial_delay(draft)
    delay = target.update_target(draft, configured)
    owned = _owned(request)
    if _lists_a_subtopology_twice(request) and not draft.group.members[request.member_id].has_reached(
        draft.group.assignment_epoch
    ):
        raise Refusal(ErrorCode.UNKNOWN_SERVER_ERROR)  # as Kafka, which indexes the lists only when it needs them
    member = reconcile(draft, request.member_id, owned)
    membership.keep_alive(draft, member.id, caller.contact)

    response = StreamsGroupHeartbeatResponse(
        member_id=member.id,
        member_epoch=member.epoch,
        heartbeat_interval_ms=draft.settings["streams.heartbeat.interval.ms"],
        task_offset_interval_ms=draft.settings["streams.task.offset.interval.ms"],
        acceptable_recovery_lag=draft.settings["streams.acceptable.recovery.lag"],
        status=list(_statuses(draft, member, [delay, configured.problem], caller.version)),
        topology_description_required=caller.version >= 1 and descriptions.ask_if_due(draft, member),
    )
    # After a failure a member lists its tasks again. If they differ, it may have missed the answer that changed them.
    has_others = owned is not None and owned != member.assigned
    if request.member_epoch == JOIN_EPOCH or member.assigned != before.assigned or has_others:
        response.active_tasks = task_ids(member.assigned.active)
        response.standby_tasks = task_ids(member.assigned.standby)
        response.warmup_tasks = []
    endpoints.tell(draft, before, request.endpoint_information_epoch, response)
    return HeartbeatResult(response, configured.missing)


def _open(builder: OutcomeBuilder, request: StreamsGroupHeartbeatRequest) -> Draft:
    """Return the group, once it is clear that the member may join it or is a current one."""
    if request.topology is None:
        draft = Draft(builder, builder.table.group_of(StreamsGroup, request.group_id))
        _check_epoch(draft.group.member(request.member_id, request.instance_id), request)
    else:
        draft = membership.open_to_join(builder, request.group_id)
        membership.admit(draft, request.member_id, request.instance_id)
        _adopt_topology(draft, request.topology)
    return draft


def _leave(builder: OutcomeBuilder, request: StreamsGroupHeartbeatRequest) -> StreamsGroupHeartbeatResponse:
    draft = Draft(builder, builder.table.group_of(StreamsGroup, request.group_id))
    if request.shutdown_application:
        draft.change(ShutdownRequested(request.group_id, request.member_id))
    try:
        member = draft.group.member(request.member_id, request.instance_id)
    except Refusal as refusal:  # a member that was fenced on its way down can still stop the others
        return StreamsGroupHeartbeatResponse(error_code=refusal.code, error_message=refusal.message)
    if request.member_epoch == STATIC_LEAVE_EPOCH:
        membership.leave_temporarily(draft, member)
    else:
        membership.remove(draft, member.id, f"{member.id} left")
    return StreamsGroupHeartbeatResponse(member_id=member.id, member_epoch=request.member_epoch)


def _adopt_topology(draft: Draft, sent: Topology) -> None:
    """Take the first member's topology. It lasts as long as the group, and a member with an older one is only told."""
    known = draft.group.topology
    if known is NO_TOPOLOGY:
        draft.put_topology(sent)
    elif sent.epoch >= known.epoch:
        subtopologies = {each.subtopology_id: each for each in sent.subtopologies}
        if (sent.epoch, subtopologies) != (known.epoch, known.subtopologies):
            raise Refusal(ErrorCode.INVALID_REQUEST, "Topology updates are not supported yet.")


def _check_epoch(member: Member, request: StreamsGroupHeartbeatRequest) -> None:
    """Fence a stale epoch. The one before will do if the member missed our answer, and has only what is its own."""
    epoch = request.member_epoch
    if epoch == member.epoch:
        return
    if member.epoch > epoch == member.previous_epoch and (owned := _owned(request)) is not None:
        is_own = owned.active <= member.assigned.active and owned.standby <= member.assigned.standby
        if is_own and not request.warmup_tasks:
            return
    message = f"The member's epoch is {member.epoch}, not {epoch}. It has to give up its tasks and join again."
    raise Refusal(ErrorCode.FENCED_MEMBER_EPOCH, message)


def _owned(request: StreamsGroupHeartbeatRequest) -> Tasks | None:
    if request.active_tasks is None or request.standby_tasks is None:
        return None
    return Tasks(tasks_in(request.active_tasks), tasks_in(request.standby_tasks))


def _lists_a_subtopology_twice(request: StreamsGroupHeartbeatRequest) -> bool:
    lists = filter(None, (request.active_tasks, request.standby_tasks, request.warmup_tasks))
    return any(len({each.subtopology_id for each in listed}) < len(listed) for listed in lists)


def _check_tasks_exist(request: StreamsGroupHeartbeatRequest, configured: ConfiguredTopology) -> None:
    for listed in (request.active_tasks, request.standby_tasks, request.warmup_tasks):
        for each in listed or ():
            name, count = each.subtopology_id[:MAX_QUOTED], configured.task_counts.get(each.subtopology_id)
            if count is None:
                raise Refusal(ErrorCode.INVALID_REQUEST, f"The topology has no subtopology {name}.")
            for index in each.partitions:
                if not 0 <= index < count:
                    raise Refusal(ErrorCode.INVALID_REQUEST, f"Subtopology {name} has {count} tasks, and no {index}.")


def _note_reports(draft: Draft, request: StreamsGroupHeartbeatRequest) -> None:
    """Keep the member's task offsets, for the assignor, and its wish that all instances stop."""
    sent = {"offsets": request.task_offsets, "end_offsets": request.task_end_offsets}
    reported = {
        name: {Task(each.subtopology_id, each.partition): each.offset for each in offsets}
        for name, offsets in sent.items()
        if offsets is not None
    }
    if reported:
        known = draft.group.task_offsets.get(request.member_id, NO_OFFSETS)
        draft.observe(OffsetsReported(request.group_id, request.member_id, replace(known, **reported)))
    if request.shutdown_application:
        draft.observe(ShutdownRequested(request.group_id, request.member_id))


def _statuses(draft: Draft, member: Member, found: list[Status | None], version: int) -> Iterator[Status]:
    """Yield the statuses in Kafka's order and words, which Kafka Streams logs and puts into its exceptions."""
    group = draft.group
    if member.profile.topology_epoch < group.topology.epoch:
        yield Status(
            status_code=StatusCode.STALE_TOPOLOGY,
            status_detail=f"The member's topology epoch {member.profile.topology_epoch} is behind the group's "
            f"topology epoch {group.topology.epoch}.",
        )
    yield from filter(None, found)
    # The request ends with the last member, but a static one that takes that member's place is still told of it.
    if (requester := draft.original.shutdown_requested_by or group.shutdown_requested_by) is not None:
        yield Status(
            status_code=StatusCode.SHUTDOWN_APPLICATION,
            status_detail=f"Streams group member {requester[:MAX_QUOTED]} encountered a fatal error "
            "and requested a shutdown for the entire application.",
        )
    has = {tag.key for tag in member.profile.client_tags}
    missing = [key for key in draft.settings["streams.rack.aware.assignment.tags"] if key not in has]
    if missing and version >= 1:
        yield Status(
            status_code=StatusCode.MISSING_CLIENT_TAGS,
            status_detail="Missing required client tags for rack-aware standby assignment: "
            f"[{', '.join(missing)[:MAX_QUOTED]}]. Configure them via 'client.tag.<tagKey>' in your Streams config.",
        )
