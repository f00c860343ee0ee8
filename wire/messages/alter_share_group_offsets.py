"""Set where an empty share group starts in its partitions, and forget what it was delivered there."""

from __future__ import annotations

from odradek.wire.declaration import (
    GroupId,
    Int16,
    Int32,
    Int64,
    PartitionIndex,
    Request,
    Response,
    Struct,
    TopicId,
    TopicName,
    answers,
    message,
)
from odradek.wire.uuids import ZERO_UUID


class AlterShareGroupOffsetsRequestPartition(Struct, kw_only=True):
    partition_index: PartitionIndex = 0
    start_offset: Int64 = 0


class AlterShareGroupOffsetsRequestTopic(Struct, kw_only=True):
    topic_name: TopicName = ""
    partitions: list[AlterShareGroupOffsetsRequestPartition] = []


@message(key=91, versions=(0, 0), flexible_since=0)
class AlterShareGroupOffsetsRequest(Request["AlterShareGroupOffsetsResponse"], kw_only=True):
    group_id: GroupId = ""
    topics: list[AlterShareGroupOffsetsRequestTopic] = []


class AlterShareGroupOffsetsResponsePartition(Struct, kw_only=True):
    partition_index: PartitionIndex = 0
    error_code: Int16 = 0
    error_message: str | None = None


class AlterShareGroupOffsetsResponseTopic(Struct, kw_only=True):
    topic_name: TopicName = ""
    topic_id: TopicId = ZERO_UUID
    partitions: list[AlterShareGroupOffsetsResponsePartition] = []


@answers(AlterShareGroupOffsetsRequest)
class AlterShareGroupOffsetsResponse(Response, kw_only=True):
    throttle_time_ms: Int32 = 0
    error_code: Int16 = 0
    error_message: str | None = None
    responses: list[AlterShareGroupOffsetsResponseTopic] = []
