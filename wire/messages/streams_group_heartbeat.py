"""Join, stay in or leave a Kafka Streams application whose tasks the broker assigns (KIP-1071).

A null field means that nothing has changed since the last heartbeat. Version 1 adds the broker's call for a description
of the topology (KIP-1331), and the status MISSING_CLIENT_TAGS.
"""

from __future__ import annotations

from enum import IntEnum
from typing import Annotated

from msgspec import field

from odradek.wire.declaration import (
    Detail,
    GroupId,
    GroupInstanceId,
    Int8,
    Int16,
    Int32,
    Int64,
    MemberId,
    PartitionIndex,
    Request,
    Response,
    Since,
    Struct,
    TopicName,
    Uint16,
    Until,
    answers,
    message,
)


class StatusCode(IntEnum):
    """What a member should know although its heartbeat succeeded."""

    STALE_TOPOLOGY = 0
    MISSING_SOURCE_TOPICS = 1
    INCORRECTLY_PARTITIONED_TOPICS = 2
    MISSING_INTERNAL_TOPICS = 3
    SHUTDOWN_APPLICATION = 4
    ASSIGNMENT_DELAYED = 5
    MISSING_CLIENT_TAGS = 6


class KeyValue(Struct, kw_only=True):
    key: str = ""
    value: str = ""


class TopicInfo(Struct, kw_only=True):
    """An internal topic. A count of 0 leaves it to the broker."""

    name: TopicName = ""
    partitions: Int32 = 0
    replication_factor: Int16 = 0
    topic_configs: Annotated[list[KeyValue], Detail()] = []


class CopartitionGroup(Struct, kw_only=True):
    """Topics that are joined, and so need equally many partitions. Each is an index into the subtopology's array."""

    source_topics: list[Int16] = []
    source_topic_regex: list[Int16] = []
    repartition_source_topics: list[Int16] = []


class Subtopology(Struct, kw_only=True):
    subtopology_id: str = ""
    source_topics: Annotated[list[TopicName], Detail()] = []
    source_topic_regex: list[str] = []
    state_changelog_topics: Annotated[list[TopicInfo], Detail()] = []
    repartition_sink_topics: Annotated[list[TopicName], Detail()] = []
    repartition_source_topics: Annotated[list[TopicInfo], Detail()] = []
    copartition_groups: Annotated[list[CopartitionGroup], Detail()] = []


class Topology(Struct, kw_only=True):
    epoch: Int32 = 0
    subtopologies: Annotated[list[Subtopology], Detail()] = []


class TaskIds(Struct, kw_only=True):
    subtopology_id: str = ""
    partitions: list[Int32] = []


class Endpoint(Struct, kw_only=True):
    host: str = ""
    port: Uint16 = 0


class TaskOffset(Struct, kw_only=True):
    """The sum of a task's offsets in its changelogs."""

    subtopology_id: str = ""
    partition: Int32 = 0
    offset: Int64 = 0


@message(key=88, versions=(0, 1), flexible_since=0)
class StreamsGroupHeartbeatRequest(Request["StreamsGroupHeartbeatResponse"], kw_only=True):
    group_id: GroupId = ""
    member_id: MemberId = ""
    member_epoch: Int32 = 0
    endpoint_information_epoch: Int32 = 0
    instance_id: GroupInstanceId | None = None
    rack_id: str | None = None
    rebalance_timeout_ms: Int32 = -1
    topology: Topology | None = None
    active_tasks: Annotated[list[TaskIds] | None, Detail()] = None
    standby_tasks: Annotated[list[TaskIds] | None, Detail()] = None
    warmup_tasks: Annotated[list[TaskIds] | None, Detail()] = None
    process_id: str | None = None
    user_endpoint: Endpoint | None = None
    client_tags: Annotated[list[KeyValue] | None, Detail()] = None
    task_offsets: Annotated[list[TaskOffset] | None, Detail()] = None
    task_end_offsets: Annotated[list[TaskOffset] | None, Detail()] = None
    shutdown_application: bool = False


class Status(Struct, kw_only=True):
    status_code: Int8 = 0
    status_detail: str = ""


class TopicPartition(Struct, kw_only=True):
    topic: TopicName = ""
    partitions: list[PartitionIndex] = []


class EndpointToPartitions(Struct, kw_only=True):
    user_endpoint: Endpoint = field(default_factory=Endpoint)
    active_partitions: list[TopicPartition] = []
    standby_partitions: list[TopicPartition] = []


@answers(StreamsGroupHeartbeatRequest)
class StreamsGroupHeartbeatResponse(Response, kw_only=True):
    throttle_time_ms: Int32 = 0
    error_code: Int16 = 0
    error_message: str | None = None
    member_id: MemberId = ""
    member_epoch: Int32 = 0
    heartbeat_interval_ms: Int32 = 0
    acceptable_recovery_lag_legacy: Annotated[Int32, Until(0)] = 0
    task_offset_interval_ms: Int32 = 0
    acceptable_recovery_lag: Annotated[Int64, Since(1)] = -1
    status: list[Status] | None = []
    active_tasks: list[TaskIds] | None = None
    standby_tasks: list[TaskIds] | None = None
    warmup_tasks: list[TaskIds] | None = None
    topology_description_required: Annotated[bool, Since(1)] = False
    endpoint_information_epoch: Int32 = 0
    partitions_by_user_endpoint: list[EndpointToPartitions] | None = None
