"""Describe partitions a page at a time, with their eligible leader replicas (KIP-966)."""

from __future__ import annotations

from odradek.wire.declaration import (
    BrokerId,
    Int16,
    Int32,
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


class TopicRequest(Struct, kw_only=True):
    name: TopicName = ""


class Cursor(Struct, kw_only=True):
    topic_name: TopicName = ""
    partition_index: PartitionIndex = 0


@message(key=75, versions=(0, 0), flexible_since=0)
class DescribeTopicPartitionsRequest(Request["DescribeTopicPartitionsResponse"], kw_only=True):
    topics: list[TopicRequest] = []
    response_partition_limit: Int32 = 2000
    cursor: Cursor | None = None


class DescribeTopicPartitionsResponsePartition(Struct, kw_only=True):
    error_code: Int16 = 0
    partition_index: PartitionIndex = 0
    leader_id: BrokerId = 0
    leader_epoch: Int32 = -1
    replica_nodes: list[BrokerId] = []
    isr_nodes: list[BrokerId] = []
    eligible_leader_replicas: list[BrokerId] | None = None
    last_known_elr: list[BrokerId] | None = None
    offline_replicas: list[BrokerId] = []


class DescribeTopicPartitionsResponseTopic(Struct, kw_only=True):
    error_code: Int16 = 0
    name: TopicName | None = ""
    topic_id: TopicId = ZERO_UUID
    is_internal: bool = False
    partitions: list[DescribeTopicPartitionsResponsePartition] = []
    topic_authorized_operations: Int32 = -(2**31)


@answers(DescribeTopicPartitionsRequest)
class DescribeTopicPartitionsResponse(Response, kw_only=True):
    throttle_time_ms: Int32 = 0
    topics: list[DescribeTopicPartitionsResponseTopic] = []
    next_cursor: Cursor | None = None
