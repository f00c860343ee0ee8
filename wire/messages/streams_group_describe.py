"""Describe streams groups (KIP-1071). Version 1 adds the topology's description (KIP-1331) and the assignor's name."""

from __future__ import annotations

from enum import IntEnum
from typing import Annotated

from msgspec import field

from odradek.wire.declaration import (
    GroupId,
    GroupInstanceId,
    Int8,
    Int16,
    Int32,
    MemberId,
    Request,
    Response,
    Since,
    Struct,
    TopicName,
    answers,
    message,
)
from odradek.wire.messages.streams_group_heartbeat import Endpoint, KeyValue, TaskIds, TaskOffset, TopicInfo
from odradek.wire.messages.streams_group_topology_description_update import TopologyDescription


class DescriptionStatus(IntEnum):
    NOT_REQUESTED = 0
    NOT_STORED = 1
    ERROR = 2
    AVAILABLE = 3


@message(key=89, versions=(0, 1), flexible_since=0)
class StreamsGroupDescribeRequest(Request["StreamsGroupDescribeResponse"], kw_only=True):
    group_ids: list[GroupId] = []
    include_authorized_operations: bool = False
    include_topology_description: Annotated[bool, Since(1)] = False


class Subtopology(Struct, kw_only=True):
    subtopology_id: str = ""
    source_topics: list[TopicName] = []
    repartition_sink_topics: list[TopicName] = []
    state_changelog_topics: list[TopicInfo] = []
    repartition_source_topics: list[TopicInfo] = []


class Topology(Struct, kw_only=True):
    epoch: Int32 = 0
    subtopologies: list[Subtopology] | None = None


class Assignment(Struct, kw_only=True):
    active_tasks: list[TaskIds] = []
    standby_tasks: list[TaskIds] = []
    warmup_tasks: list[TaskIds] = []


class Member(Struct, kw_only=True):
    member_id: MemberId = ""
    member_epoch: Int32 = 0
    instance_id: GroupInstanceId | None = None
    rack_id: str | None = None
    client_id: str = ""
    client_host: str = ""
    topology_epoch: Int32 = 0
    process_id: str = ""
    user_endpoint: Endpoint | None = None
    client_tags: list[KeyValue] = []
    task_offsets: list[TaskOffset] = []
    task_end_offsets: list[TaskOffset] = []
    assignment: Assignment = field(default_factory=Assignment)
    target_assignment: Assignment = field(default_factory=Assignment)
    is_classic: bool = False


class DescribedGroup(Struct, kw_only=True):
    error_code: Int16 = 0
    error_message: str | None = None
    group_id: GroupId = ""
    group_state: str = ""
    group_epoch: Int32 = 0
    assignment_epoch: Int32 = 0
    topology: Topology | None = None
    members: list[Member] = []
    authorized_operations: Int32 = -(2**31)
    topology_description: Annotated[TopologyDescription | None, Since(1)] = None
    topology_description_status: Annotated[Int8, Since(1)] = 0
    assignor_name: Annotated[str | None, Since(1)] = None


@answers(StreamsGroupDescribeRequest)
class StreamsGroupDescribeResponse(Response, kw_only=True):
    throttle_time_ms: Int32 = 0
    groups: list[DescribedGroup] = []
