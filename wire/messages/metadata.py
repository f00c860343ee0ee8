"""Learn the brokers, and which of them leads each partition.

A null topic list asks for all topics. An empty one does so in v0, and asks for none from v1.
"""

from __future__ import annotations

from typing import Annotated

from odradek.wire.declaration import (
    BrokerId,
    Int16,
    Int32,
    NullableSince,
    PartitionIndex,
    Request,
    Response,
    Since,
    Struct,
    TopicId,
    TopicName,
    Until,
    answers,
    message,
)
from odradek.wire.uuids import ZERO_UUID


class MetadataRequestTopic(Struct, kw_only=True):
    topic_id: Annotated[TopicId, Since(10)] = ZERO_UUID
    name: Annotated[TopicName | None, NullableSince(10)] = ""


@message(key=3, versions=(0, 13), flexible_since=9)
class MetadataRequest(Request["MetadataResponse"], kw_only=True):
    topics: Annotated[list[MetadataRequestTopic] | None, NullableSince(1)] = []
    allow_auto_topic_creation: Annotated[bool, Since(4)] = True
    include_cluster_authorized_operations: Annotated[bool, Since(8), Until(10)] = False
    include_topic_authorized_operations: Annotated[bool, Since(8)] = False


class MetadataResponseBroker(Struct, kw_only=True):
    node_id: BrokerId = 0
    host: str = ""
    port: Int32 = 0
    rack: Annotated[str | None, Since(1)] = None


class MetadataResponsePartition(Struct, kw_only=True):
    error_code: Int16 = 0
    partition_index: PartitionIndex = 0
    leader_id: BrokerId = 0
    leader_epoch: Annotated[Int32, Since(7)] = -1
    replica_nodes: list[BrokerId] = []
    isr_nodes: list[BrokerId] = []
    offline_replicas: Annotated[list[BrokerId], Since(5)] = []


class MetadataResponseTopic(Struct, kw_only=True):
    error_code: Int16 = 0
    name: Annotated[TopicName | None, NullableSince(12)] = ""
    topic_id: Annotated[TopicId, Since(10)] = ZERO_UUID
    is_internal: Annotated[bool, Since(1)] = False
    partitions: list[MetadataResponsePartition] = []
    topic_authorized_operations: Annotated[Int32, Since(8)] = -(2**31)


@answers(MetadataRequest)
class MetadataResponse(Response, kw_only=True):
    throttle_time_ms: Annotated[Int32, Since(3)] = 0
    brokers: list[MetadataResponseBroker] = []
    cluster_id: Annotated[str | None, Since(2)] = None
    controller_id: Annotated[BrokerId, Since(1)] = -1
    topics: list[MetadataResponseTopic] = []
    cluster_authorized_operations: Annotated[Int32, Since(8), Until(10)] = -(2**31)
    error_code: Annotated[Int16, Since(13)] = 0
