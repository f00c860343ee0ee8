"""The log folders of one broker and the size of each replica in them."""

from __future__ import annotations

from typing import Annotated

from odradek.wire.declaration import (
    Int16,
    Int32,
    Int64,
    PartitionIndex,
    Request,
    Response,
    Role,
    Since,
    Struct,
    TopicName,
    answers,
    message,
)


class DescribableLogDirTopic(Struct, kw_only=True):
    topic: TopicName = ""
    partitions: list[PartitionIndex] = []


@message(key=35, versions=(0, 5), flexible_since=2)
class DescribeLogDirsRequest(Request["DescribeLogDirsResponse"], kw_only=True):
    topics: list[DescribableLogDirTopic] | None = []


class DescribeLogDirsPartition(Struct, kw_only=True):
    partition_index: PartitionIndex = 0
    partition_size: Int64 = 0
    offset_lag: Int64 = 0
    is_future_key: bool = False


class DescribeLogDirsTopic(Struct, kw_only=True):
    name: TopicName = ""
    partitions: list[DescribeLogDirsPartition] = []


class DescribeLogDirsResult(Struct, kw_only=True):
    error_code: Int16 = 0
    log_dir: Annotated[str, Role.LOG_DIR] = ""
    topics: list[DescribeLogDirsTopic] = []
    total_bytes: Annotated[Int64, Since(4)] = -1
    usable_bytes: Annotated[Int64, Since(4)] = -1
    is_cordoned: Annotated[bool, Since(5)] = False


@answers(DescribeLogDirsRequest)
class DescribeLogDirsResponse(Response, kw_only=True):
    throttle_time_ms: Int32 = 0
    error_code: Annotated[Int16, Since(3)] = 0
    results: list[DescribeLogDirsResult] = []
