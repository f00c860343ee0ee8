"""Where share groups stand in their partitions, and from v1 their lag (KIP-1226). Null topics means all."""

from __future__ import annotations

from typing import Annotated

from odradek.wire.declaration import (
    GroupId,
    Int16,
    Int32,
    Int64,
    PartitionIndex,
    Request,
    Response,
    Since,
    Struct,
    TopicId,
    TopicName,
    answers,
    message,
)
from odradek.wire.uuids import ZERO_UUID


class DescribeShareGroupOffsetsRequestTopic(Struct, kw_only=True):
    topic_name: TopicName = ""
    partitions: list[PartitionIndex] = []


class DescribeShareGroupOffsetsRequestGroup(Struct, kw_only=True):
    group_id: GroupId = ""
    topics: list[DescribeShareGroupOffsetsRequestTopic] | None = []


@message(key=90, versions=(0, 1), flexible_since=0)
class DescribeShareGroupOffsetsRequest(Request["DescribeShareGroupOffsetsResponse"], kw_only=True):
    groups: list[DescribeShareGroupOffsetsRequestGroup] = []


class DescribeShareGroupOffsetsResponsePartition(Struct, kw_only=True):
    partition_index: PartitionIndex = 0
    start_offset: Int64 = 0
    leader_epoch: Int32 = 0
    lag: Annotated[Int64, Since(1)] = -1
    error_code: Int16 = 0
    error_message: str | None = None


class DescribeShareGroupOffsetsResponseTopic(Struct, kw_only=True):
    topic_name: TopicName = ""
    topic_id: TopicId = ZERO_UUID
    partitions: list[DescribeShareGroupOffsetsResponsePartition] = []


class DescribeShareGroupOffsetsResponseGroup(Struct, kw_only=True):
    group_id: GroupId = ""
    topics: list[DescribeShareGroupOffsetsResponseTopic] = []
    error_code: Int16 = 0
    error_message: str | None = None


@answers(DescribeShareGroupOffsetsRequest)
class DescribeShareGroupOffsetsResponse(Response, kw_only=True):
    throttle_time_ms: Int32 = 0
    groups: list[DescribeShareGroupOffsetsResponseGroup] = []
