"""Removes what a check has created on the target."""

from __future__ import annotations

from collections.abc import Callable
from contextlib import closing, suppress
from typing import Any

from odradek.conformance.probe import Probe
from odradek.conformance.verdicts import CouldNotRun, Failed, NotSupported
from odradek.wire.error_codes import error_codes
from odradek.wire.errors import ErrorCode
from odradek.wire.messages.consumer_group_describe import ConsumerGroupDescribeRequest
from odradek.wire.messages.consumer_group_heartbeat import ConsumerGroupHeartbeatRequest
from odradek.wire.messages.delete_groups import DeleteGroupsRequest
from odradek.wire.messages.delete_topics import DeleteTopicsRequest, DeleteTopicState
from odradek.wire.messages.describe_groups import DescribeGroupsRequest
from odradek.wire.messages.init_producer_id import InitProducerIdRequest
from odradek.wire.messages.leave_group import LeaveGroupRequest, MemberIdentity
from odradek.wire.messages.streams_group_describe import StreamsGroupDescribeRequest
from odradek.wire.messages.streams_group_heartbeat import StreamsGroupHeartbeatRequest

_TOPIC_IS_GONE = (ErrorCode.NONE, ErrorCode.UNKNOWN_TOPIC_OR_PARTITION, ErrorCode.INVALID_TOPIC_EXCEPTION)
_GROUP_IS_GONE = (ErrorCode.NONE, ErrorCode.GROUP_ID_NOT_FOUND)
# Other refusals of an undo are those that the change itself met, so there is nothing to take back.
_NOT_UNDONE = (ErrorCode.REQUEST_TIMED_OUT, ErrorCode.NOT_CONTROLLER)
_DESCRIBE_AND_HEARTBEAT: tuple[tuple[Any, Any], ...] = (
    (ConsumerGroupDescribeRequest, ConsumerGroupHeartbeatRequest),
    (StreamsGroupDescribeRequest, StreamsGroupHeartbeatRequest),
)


async def remove_created(new_probe: Callable[[], Probe]) -> None:
    """Remove as much as the target allows. Each step gets new connections, as the last may have broken its own."""
    for step in (_undo, _abort_transactions, _delete_groups, _delete_topics):
        with suppress(Failed, NotSupported, CouldNotRun), closing(new_probe()) as t:
            await step(t)


async def _undo(t: Probe) -> None:
    for at in reversed(range(len(t.created.undo))):
        if not any(code in _NOT_UNDONE for code in error_codes(await t.ask(*t.created.undo[at]))):
            del t.created.undo[at]


async def _abort_transactions(t: Probe) -> None:
    for name, broker in t.created.open_transactions.items():
        await t.ask(InitProducerIdRequest(transactional_id=name, transaction_timeout_ms=1000), broker, once=True)


async def _delete_groups(t: Probe) -> None:
    t.version(DeleteGroupsRequest)
    for broker in sorted(set(t.created.groups.values())):
        names = [name for name, coordinator in t.created.groups.items() if coordinator == broker]
        for _ in range(3):
            results = (await t.ask(DeleteGroupsRequest(groups_names=names), broker)).results
            for result in results:
                if result.error_code in _GROUP_IS_GONE:
                    t.created.groups.pop(result.group_id, None)
            if not (names := [name for name in names if name in t.created.groups]):
                break
            await _evict_members(t, names, broker)


async def _delete_topics(t: Probe) -> None:
    if t.created.topics:
        states = [DeleteTopicState(name=name) for name in t.created.topics]
        request = DeleteTopicsRequest(topics=states, topic_names=t.created.topics, timeout_ms=int(t.timeout_s * 1000))
        gone = [each.name for each in (await t.ask(request)).responses if each.error_code in _TOPIC_IS_GONE]
        t.created.topics = [name for name in t.created.topics if name not in gone]


async def _evict_members(t: Probe, names: list[str], broker: int) -> None:
    for group in (await t.ask(DescribeGroupsRequest(groups=names), broker)).groups:
        for member in group.members if group.group_id in names else ():
            who = [MemberIdentity(member_id=member.member_id)]
            await t.ask(LeaveGroupRequest(group_id=group.group_id, member_id=member.member_id, members=who), broker)
    for describe, heartbeat in _DESCRIBE_AND_HEARTBEAT:
        if t.target.serves(describe.api):
            for described in (await t.ask(describe(group_ids=names), broker)).groups:
                for each in described.members if described.group_id in names else ():
                    leave = heartbeat(group_id=described.group_id, member_id=each.member_id, member_epoch=-1)
                    await t.ask(leave, broker)
