"""The producers that partitions remember, and their open transactions."""

from __future__ import annotations

from odradek.wire.declaration import (
    Int16,
    Int32,
    Int64,
    PartitionIndex,
    ProducerId,
    Request,
    Response,
    Struct,
    TopicName,
    answers,
    message,
)


class TopicRequest(Struct, kw_only=True):
    name: TopicName = ""
    partition_indexes: list[PartitionIndex] = []


@message(key=61, versions=(0, 0), flexible_since=0)
class DescribeProducersRequest(Request["DescribeProducersResponse"], kw_only=True):
    topics: list[TopicRequest] = []


class ProducerState(Struct, kw_only=True):
    producer_id: ProducerId = 0
    producer_epoch: Int32 = 0
    last_sequence: Int32 = -1
    last_timestamp: Int64 = -1
    coordinator_epoch: Int32 = 0
    current_txn_start_offset: Int64 = -1


class PartitionResponse(Struct, kw_only=True):
    partition_index: PartitionIndex = 0
    error_code: Int16 = 0
    error_message: str | None = None
    active_producers: list[ProducerState] = []


class TopicResponse(Struct, kw_only=True):
    name: TopicName = ""
    partitions: list[PartitionResponse] = []


@answers(DescribeProducersRequest)
class DescribeProducersResponse(Response, kw_only=True):
    throttle_time_ms: Int32 = 0
    topics: list[TopicResponse] = []
