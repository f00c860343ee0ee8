"""Find the offset for a time. Negative times ask for the end (-1), the start (-2) and other landmarks."""

from __future__ import annotations

from typing import Annotated

from odradek.wire.declaration import (
    BrokerId,
    Int8,
    Int16,
    Int32,
    Int64,
    PartitionIndex,
    Request,
    Response,
    Since,
    Struct,
    TopicName,
    answers,
    message,
)


class ListOffsetsPartition(Struct, kw_only=True):
    partition_index: PartitionIndex = 0
    current_leader_epoch: Annotated[Int32, Since(4)] = -1
    timestamp: Int64 = 0


class ListOffsetsTopic(Struct, kw_only=True):
    name: TopicName = ""
    partitions: list[ListOffsetsPartition] = []


@message(key=2, versions=(1, 11), flexible_since=6)
class ListOffsetsRequest(Request["ListOffsetsResponse"], kw_only=True):
    replica_id: BrokerId = 0
    isolation_level: Annotated[Int8, Since(2)] = 0
    topics: list[ListOffsetsTopic] = []
    timeout_ms: Annotated[Int32, Since(10)] = 0


class ListOffsetsPartitionResponse(Struct, kw_only=True):
    partition_index: PartitionIndex = 0
    error_code: Int16 = 0
    timestamp: Int64 = -1
    offset: Int64 = -1
    leader_epoch: Annotated[Int32, Since(4)] = -1


class ListOffsetsTopicResponse(Struct, kw_only=True):
    name: TopicName = ""
    partitions: list[ListOffsetsPartitionResponse] = []


@answers(ListOffsetsRequest)
class ListOffsetsResponse(Response, kw_only=True):
    throttle_time_ms: Annotated[Int32, Since(2)] = 0
    topics: list[ListOffsetsTopicResponse] = []
