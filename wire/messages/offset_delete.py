"""Delete a group's offsets for topics that it does not subscribe to."""

from __future__ import annotations

from odradek.wire.declaration import (
    GroupId,
    Int16,
    Int32,
    PartitionIndex,
    Request,
    Response,
    Struct,
    TopicName,
    answers,
    message,
)


class OffsetDeleteRequestPartition(Struct, kw_only=True):
    partition_index: PartitionIndex = 0


class OffsetDeleteRequestTopic(Struct, kw_only=True):
    name: TopicName = ""
    partitions: list[OffsetDeleteRequestPartition] = []


@message(key=47, versions=(0, 0))
class OffsetDeleteRequest(Request["OffsetDeleteResponse"], kw_only=True):
    group_id: GroupId = ""
    topics: list[OffsetDeleteRequestTopic] = []


class OffsetDeleteResponsePartition(Struct, kw_only=True):
    partition_index: PartitionIndex = 0
    error_code: Int16 = 0


class OffsetDeleteResponseTopic(Struct, kw_only=True):
    name: TopicName = ""
    partitions: list[OffsetDeleteResponsePartition] = []


@answers(OffsetDeleteRequest)
class OffsetDeleteResponse(Response, kw_only=True):
    error_code: Int16 = 0
    throttle_time_ms: Int32 = 0
    topics: list[OffsetDeleteResponseTopic] = []
