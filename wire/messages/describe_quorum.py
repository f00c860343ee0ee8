"""Who controls the cluster, in which epoch, and how far its metadata has come."""

from __future__ import annotations

from typing import Annotated

from odradek.wire.declaration import (
    BrokerId,
    Int16,
    Int32,
    Int64,
    PartitionIndex,
    Request,
    Response,
    Since,
    Struct,
    TopicName,
    Uint16,
    Uuid,
    answers,
    message,
)
from odradek.wire.uuids import ZERO_UUID


class PartitionData(Struct, kw_only=True):
    partition_index: PartitionIndex = 0


class TopicData(Struct, kw_only=True):
    topic_name: TopicName = ""
    partitions: list[PartitionData] = []


@message(key=55, versions=(0, 2), flexible_since=0)
class DescribeQuorumRequest(Request["DescribeQuorumResponse"], kw_only=True):
    topics: list[TopicData] = []


class ReplicaState(Struct, kw_only=True):
    replica_id: BrokerId = 0
    replica_directory_id: Annotated[Uuid, Since(2)] = ZERO_UUID
    log_end_offset: Int64 = 0
    last_fetch_timestamp: Annotated[Int64, Since(1)] = -1
    last_caught_up_timestamp: Annotated[Int64, Since(1)] = -1


class ResponsePartitionData(Struct, kw_only=True):
    partition_index: PartitionIndex = 0
    error_code: Int16 = 0
    error_message: Annotated[str | None, Since(2)] = ""
    leader_id: BrokerId = 0
    leader_epoch: Int32 = 0
    high_watermark: Int64 = 0
    current_voters: list[ReplicaState] = []
    observers: list[ReplicaState] = []


class ResponseTopicData(Struct, kw_only=True):
    topic_name: TopicName = ""
    partitions: list[ResponsePartitionData] = []


class Listener(Struct, kw_only=True):
    name: str = ""
    host: str = ""
    port: Uint16 = 0


class Node(Struct, kw_only=True):
    node_id: BrokerId = 0
    listeners: list[Listener] = []


@answers(DescribeQuorumRequest)
class DescribeQuorumResponse(Response, kw_only=True):
    error_code: Int16 = 0
    error_message: Annotated[str | None, Since(2)] = ""
    topics: list[ResponseTopicData] = []
    nodes: Annotated[list[Node], Since(2)] = []
