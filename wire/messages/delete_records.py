"""Move the start of partitions forward."""

from __future__ import annotations

from odradek.wire.declaration import (
    Int16,
    Int32,
    Int64,
    PartitionIndex,
    Request,
    Response,
    Struct,
    TopicName,
    answers,
    message,
)


class DeleteRecordsPartition(Struct, kw_only=True):
    partition_index: PartitionIndex = 0
    offset: Int64 = 0


class DeleteRecordsTopic(Struct, kw_only=True):
    name: TopicName = ""
    partitions: list[DeleteRecordsPartition] = []


@message(key=21, versions=(0, 2), flexible_since=2)
class DeleteRecordsRequest(Request["DeleteRecordsResponse"], kw_only=True):
    topics: list[DeleteRecordsTopic] = []
    timeout_ms: Int32 = 0


class DeleteRecordsPartitionResult(Struct, kw_only=True):
    partition_index: PartitionIndex = 0
    low_watermark: Int64 = 0
    error_code: Int16 = 0


class DeleteRecordsTopicResult(Struct, kw_only=True):
    name: TopicName = ""
    partitions: list[DeleteRecordsPartitionResult] = []


@answers(DeleteRecordsRequest)
class DeleteRecordsResponse(Response, kw_only=True):
    throttle_time_ms: Int32 = 0
    topics: list[DeleteRecordsTopicResult] = []
