"""Members of streams groups (KIP-1071), and the topologies that they bring."""

from __future__ import annotations

import secrets
from typing import Any

from odradek.conformance.created_resources import Topic
from odradek.conformance.drivers.configs import FROM_GROUP, GROUP, Resource
from odradek.conformance.drivers.groups import LONG_MS, Group, new_group
from odradek.conformance.drivers.topics import topic_name
from odradek.conformance.matching import one_of
from odradek.conformance.probe import Probe
from odradek.conformance.verdicts import NotSupported
from odradek.coordinator.groups.streams.tasks import Task, task_ids, tasks_in
from odradek.wire.errors import ErrorCode
from odradek.wire.messages.streams_group_describe import DescribedGroup, StreamsGroupDescribeRequest
from odradek.wire.messages.streams_group_heartbeat import (
    StreamsGroupHeartbeatRequest,
    StreamsGroupHeartbeatResponse,
    Subtopology,
    TopicInfo,
    Topology,
)
from odradek.wire.uuids import uuid_text

TO_SET_UP = "IncrementalAlterConfigs, DescribeConfigs"
"""What `eager_group` sends."""


class StreamThread:
    def __init__(self, group: Group, *subtopologies: Subtopology, **joining: Any) -> None:
        """The keywords are fields of the heartbeat with which it joins. It is a process of its own."""
        self.group = group
        self.subtopologies = subtopologies
        self.id = uuid_text(secrets.token_bytes(16))
        self.epoch = 0
        self.active: list[Task] = []
        """As last told, like the next. The coordinator learns that they have been taken up only from `acknowledge`."""
        self.standby: list[Task] = []
        self._t = group.t
        self._joining = {
            "rebalance_timeout_ms": LONG_MS,
            "topology": Topology(subtopologies=list(subtopologies)),
            "process_id": self.id,
            **{f"{role}_tasks": [] for role in ("active", "standby", "warmup")},
        } | joining

    async def heartbeat(self, **fields: Any) -> StreamsGroupHeartbeatResponse:
        usual: dict[str, Any] = {"group_id": self.group.name, "member_id": self.id, "member_epoch": self.epoch}
        response = await self.group.ask(StreamsGroupHeartbeatRequest(**usual | fields))
        if response.error_code == ErrorCode.UNSUPPORTED_VERSION:
            raise NotSupported("the target advertises StreamsGroupHeartbeat but has the protocol switched off")
        if response.error_code == ErrorCode.NONE:
            self.epoch = response.member_epoch
            lists = (response.active_tasks, response.standby_tasks, response.warmup_tasks)
            self._t.equal("lists of tasks that are null", lists.count(None), one_of(0, len(lists)))
            if response.active_tasks is not None:
                self.active = sorted(tasks_in(response.active_tasks))
                self.standby = sorted(tasks_in(response.standby_tasks or ()))
        return response

    async def join(self, **fields: Any) -> StreamsGroupHeartbeatResponse:
        return await self.heartbeat(**{"member_epoch": 0} | self._joining | fields)

    async def acknowledge(self, **fields: Any) -> StreamsGroupHeartbeatResponse:
        owned = {"active_tasks": task_ids(self.active), "standby_tasks": task_ids(self.standby), "warmup_tasks": []}
        return await self.heartbeat(**owned | fields)

    async def until_assigned(self, active: int, standby: int = 0) -> None:
        """Wait for this many tasks, and do not acknowledge them."""

        async def assigned() -> tuple[int, int]:
            self._t.expect(await self.heartbeat())
            return len(self.active), len(self.standby)

        await self._t.becomes("active and standby tasks", assigned, (active, standby))

    async def until_status(self, *codes: int) -> None:
        async def statuses() -> list[int]:
            return [each.status_code for each in self._t.expect(await self.heartbeat()).status or ()]

        await self._t.becomes("statuses", statuses, list(codes))

    async def companion(self, **joining: Any) -> StreamThread:
        """Another member with the same topology, which has joined."""
        other = StreamThread(self.group, *self.subtopologies, **joining)
        self._t.expect(await other.join())
        return other


async def eager_group(t: Probe, standbys: int = 0) -> Group:
    """A name for a streams group that assigns its tasks without delay."""
    group = await new_group(t)
    settings = Resource(t, GROUP, group.name)
    wanted: dict[str, str | None] = {"streams.initial.rebalance.delay.ms": "0", "streams.assignment.interval.ms": "0"}
    wanted["streams.num.standby.replicas"] = str(standbys)
    for key, value in wanted.items():
        await settings.set_for_now(key, value or "")
    await settings.until_overrides(wanted, FROM_GROUP)
    return group


def reading(*topics: Topic, id_: str = "0", **fields: Any) -> Subtopology:
    return Subtopology(subtopology_id=id_, source_topics=[topic.name for topic in topics], **fields)


def internal_topic(t: Probe, **fields: Any) -> TopicInfo:
    """An internal topic that does not exist yet. It is removed when the check ends."""
    return TopicInfo(name=topic_name(t), **fields)


async def describe_streams(group: Group, **fields: Any) -> DescribedGroup:
    return group.t.only((await group.ask(StreamsGroupDescribeRequest(group_ids=[group.name], **fields))).groups)
