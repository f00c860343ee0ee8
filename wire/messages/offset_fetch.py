"""Read back committed offsets: of one group up to v7, of several from v8."""

from __future__ import annotations

from typing import Annotated

from odradek.wire.declaration import (
    GroupId,
    Int16,
    Int32,
    Int64,
    MemberId,
    NullableSince,
    PartitionIndex,
    Request,
    Response,
    Since,
    Struct,
    TopicId,
    TopicName,
    Until,
    answers,
    message,
)
from odradek.wire.uuids import ZERO_UUID


class OffsetFetchRequestTopic(Struct, kw_only=True):
    name: TopicName = ""
    partition_indexes: list[PartitionIndex] = []


class OffsetFetchRequestTopics(Struct, kw_only=True):
    name: Annotated[TopicName, Until(9)] = ""
    topic_id: Annotated[TopicId, Since(10)] = ZERO_UUID
    partition_indexes: list[PartitionIndex] = []


class OffsetFetchRequestGroup(Struct, kw_only=True):
    group_id: GroupId = ""
    member_id: Annotated[MemberId | None, Since(9)] = None
    member_epoch: Annotated[Int32, Since(9)] = -1
    topics: list[OffsetFetchRequestTopics] | None = []


@message(key=9, versions=(1, 10), flexible_since=6)
class OffsetFetchRequest(Request["OffsetFetchResponse"], kw_only=True):
    group_id: Annotated[GroupId, Until(7)] = ""
    topics: Annotated[list[OffsetFetchRequestTopic] | None, Until(7), NullableSince(2)] = []
    groups: Annotated[list[OffsetFetchRequestGroup], Since(8)] = []
    require_stable: Annotated[bool, Since(7)] = False


class OffsetFetchResponsePartition(Struct, kw_only=True):
    partition_index: PartitionIndex = 0
    committed_offset: Int64 = 0
    committed_leader_epoch: Annotated[Int32, Since(5)] = -1
    metadata: str | None = ""
    error_code: Int16 = 0


class OffsetFetchResponseTopic(Struct, kw_only=True):
    name: TopicName = ""
    partitions: list[OffsetFetchResponsePartition] = []


class OffsetFetchResponsePartitions(Struct, kw_only=True):
    partition_index: PartitionIndex = 0
    committed_offset: Int64 = 0
    committed_leader_epoch: Int32 = -1
    metadata: str | None = ""
    error_code: Int16 = 0


class OffsetFetchResponseTopics(Struct, kw_only=True):
    name: Annotated[TopicName, Until(9)] = ""
    topic_id: Annotated[TopicId, Since(10)] = ZERO_UUID
    partitions: list[OffsetFetchResponsePartitions] = []


class OffsetFetchResponseGroup(Struct, kw_only=True):
    group_id: GroupId = ""
    topics: list[OffsetFetchResponseTopics] = []
    error_code: Int16 = 0


@answers(OffsetFetchRequest)
class OffsetFetchResponse(Response, kw_only=True):
    throttle_time_ms: Annotated[Int32, Since(3)] = 0
    topics: Annotated[list[OffsetFetchResponseTopic], Until(7)] = []
    error_code: Annotated[Int16, Since(2), Until(7)] = 0
    groups: Annotated[list[OffsetFetchResponseGroup], Since(8)] = []
