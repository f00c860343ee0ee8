"""All that one check has made on the target, and its removal."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from contextlib import closing, suppress
from typing import TYPE_CHECKING, Any, NamedTuple

import trio

from odradek.conformance.check import CouldNotRun, Failed, NotSupported
from odradek.conformance.display import plain, show
from odradek.conformance.probe import Probe
from odradek.wire.declaration import Request
from odradek.wire.error_codes import error_codes
from odradek.wire.errors import ErrorCode
from odradek.wire.messages.consumer_group_describe import ConsumerGroupDescribeRequest
from odradek.wire.messages.consumer_group_heartbeat import ConsumerGroupHeartbeatRequest
from odradek.wire.messages.delete_groups import DeleteGroupsRequest
from odradek.wire.messages.delete_topics import DeleteTopicsRequest, DeleteTopicState
from odradek.wire.messages.describe_groups import DescribeGroupsRequest
from odradek.wire.messages.init_producer_id import InitProducerIdRequest
from odradek.wire.messages.leave_group import LeaveGroupRequest, MemberIdentity

if TYPE_CHECKING:
    from odradek.conformance.drivers.topics import Topic

_TOPIC_IS_GONE = (ErrorCode.NONE, ErrorCode.UNKNOWN_TOPIC_OR_PARTITION, ErrorCode.INVALID_TOPIC_EXCEPTION)
_GROUP_IS_GONE = (ErrorCode.NONE, ErrorCode.GROUP_ID_NOT_FOUND)
# Other refusals of an undo are those that the change itself met, so there is nothing to take back.
_NOT_UNDONE = (ErrorCode.REQUEST_TIMED_OUT, ErrorCode.NOT_CONTROLLER)


class Undo(NamedTuple):
    request: Request[Any]
    broker: int | None = None

    def __str__(self) -> str:
        api = self.request.api
        return plain(f"a change that is undone by {api.name} {show(self.request, api.max_version)}")


class CreatedResources:
    """A thing is noted before it is asked for, since a request that gets no answer may still have made it."""

    def __init__(self, prefix: str, numbers: Iterator[int], runs: int) -> None:
        self.topics: list[str] = []
        self.groups: dict[str, int] = {}
        """With their coordinators, as are the next."""
        self.open_transactions: dict[str, int] = {}
        self.undo: list[Undo] = []
        """Requests that take back a change of settings, or close a fetch session."""
        self.runs = runs
        self.spare_partitions: dict[object, list[tuple[Topic, int]]] = {}
        """The runs of a check share a topic, and each takes partitions of its own."""
        self.spare_lock = trio.Lock()
        self._prefix = prefix
        self._numbers = numbers

    def new_name(self, kind: str) -> str:
        return f"{self._prefix}-{kind}{next(self._numbers)}"

    @property
    def left(self) -> list[str]:
        return [
            *(f"topic {name}" for name in self.topics),
            *(f"group {name}" for name in self.groups),
            *map(str, self.undo),
        ]

    async def remove(self, new_probe: Callable[[], Probe]) -> None:
        """As far as the target lets us. Each step has its own connections, as the one before may have broken them."""
        for step in (self._undo, self._abort_transactions, self._delete_groups, self._delete_topics):
            with suppress(Failed, NotSupported, CouldNotRun), closing(new_probe()) as t:
                await step(t)

    async def _undo(self, t: Probe) -> None:
        for at in reversed(range(len(self.undo))):
            if not any(code in _NOT_UNDONE for code in error_codes(await t.ask(*self.undo[at]))):
                del self.undo[at]

    async def _abort_transactions(self, t: Probe) -> None:
        for name, broker in self.open_transactions.items():
            await t.ask(InitProducerIdRequest(transactional_id=name, transaction_timeout_ms=1000), broker, once=True)

    async def _delete_groups(self, t: Probe) -> None:
        t.version(DeleteGroupsRequest)
        for broker in sorted(set(self.groups.values())):
            names = [name for name, coordinator in self.groups.items() if coordinator == broker]
            for _ in range(3):
                results = (await t.ask(DeleteGroupsRequest(groups_names=names), broker)).results
                for result in results:
                    if result.error_code in _GROUP_IS_GONE:
                        self.groups.pop(result.group_id, None)
                if not (names := [name for name in names if name in self.groups]):
                    break
                await _evict_members(t, names, broker)

    async def _delete_topics(self, t: Probe) -> None:
        if self.topics:
            states = [DeleteTopicState(name=name) for name in self.topics]
            request = DeleteTopicsRequest(topics=states, topic_names=self.topics, timeout_ms=int(t.timeout_s * 1000))
            gone = [each.name for each in (await t.ask(request)).responses if each.error_code in _TOPIC_IS_GONE]
            self.topics = [name for name in self.topics if name not in gone]


async def _evict_members(t: Probe, names: list[str], broker: int) -> None:
    for group in (await t.ask(DescribeGroupsRequest(groups=names), broker)).groups:
        for member in group.members if group.group_id in names else ():
            who = [MemberIdentity(member_id=member.member_id)]
            await t.ask(LeaveGroupRequest(group_id=group.group_id, member_id=member.member_id, members=who), broker)
    if t.target.serves(ConsumerGroupDescribeRequest.api):
        for described in (await t.ask(ConsumerGroupDescribeRequest(group_ids=names), broker)).groups:
            for each in described.members if described.group_id in names else ():
                await t.ask(
                    ConsumerGroupHeartbeatRequest(
                        group_id=described.group_id, member_id=each.member_id, member_epoch=-1
                    ),
                    broker,
                )
