"""Describe partitions a page at a time, with their eligible leader replicas (KIP-966)."""

from __future__ import annotations

from odradek.wire.declaration import (
    Int16,
    Int32,
    Request,
    Response,
    Struct,
    Uuid,
    answers,
    message,
)
from odradek.wire.uuids import ZERO_UUID


class TopicRequest(Struct, kw_only=True):
    name: str = ""


class Cursor(Struct, kw_only=True):
    topic_name: str = ""
    partition_index: Int32 = 0


@message(key=75, versions=(0, 0), flexible_since=0)
class DescribeTopicPartitionsRequest(Request["DescribeTopicPartitionsResponse"], kw_only=True):
    topics: list[TopicRequest] = []
    response_partition_limit: Int32 = 2000
    cursor: Cursor | None = None


class DescribeTopicPartitionsResponsePartition(Struct, kw_only=True):
    error_code: Int16 = 0
    partition_index: Int32 = 0
    leader_id: Int32 = 0
    leader_epoch: Int32 = -1
    replica_nodes: list[Int32] = []
    isr_nodes: list[Int32] = []
    eligible_leader_replicas: list[Int32] | None = None
    last_known_elr: list[Int32] | None = None
    offline_replicas: list[Int32] = []


class DescribeTopicPartitionsResponseTopic(Struct, kw_only=True):
    error_code: Int16 = 0
    name: str | None = ""
    topic_id: Uuid = ZERO_UUID
    is_internal: bool = False
    partitions: list[DescribeTopicPartitionsResponsePartition] = []
    topic_authorized_operations: Int32 = -(2**31)


@answers(DescribeTopicPartitionsRequest)
class DescribeTopicPartitionsResponse(Response, kw_only=True):
    throttle_time_ms: Int32 = 0
    topics: list[DescribeTopicPartitionsResponseTopic] = []
    next_cursor: Cursor | None = None
