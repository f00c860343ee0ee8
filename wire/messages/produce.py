"""Append one record batch to each of some partitions.

Versions 0 to 2 carried message formats 0 and 1. From v12 a transactional write adds its partition to the
transaction by itself (KIP-890), and from v13 topics are named by id.
"""

from __future__ import annotations

from typing import Annotated

from odradek.wire.declaration import (
    BrokerId,
    Int16,
    Int32,
    Int64,
    PartitionIndex,
    Records,
    Request,
    Response,
    Since,
    Struct,
    Tag,
    TopicId,
    TopicName,
    TransactionalId,
    Until,
    answers,
    message,
)
from odradek.wire.uuids import ZERO_UUID


class PartitionProduceData(Struct, kw_only=True):
    index: PartitionIndex = 0
    records: Records | None = None


class TopicProduceData(Struct, kw_only=True):
    name: Annotated[TopicName, Until(12)] = ""
    topic_id: Annotated[TopicId, Since(13)] = ZERO_UUID
    partition_data: list[PartitionProduceData] = []


@message(key=0, versions=(3, 13), flexible_since=9)
class ProduceRequest(Request["ProduceResponse"], kw_only=True):
    transactional_id: TransactionalId | None = None
    acks: Int16 = 0
    timeout_ms: Int32 = 0
    topic_data: list[TopicProduceData] = []


class BatchIndexAndErrorMessage(Struct, kw_only=True):
    batch_index: Int32 = 0
    batch_index_error_message: str | None = None


class LeaderIdAndEpoch(Struct, kw_only=True, frozen=True):  # type: ignore[misc]
    leader_id: BrokerId = -1
    leader_epoch: Int32 = -1


class PartitionProduceResponse(Struct, kw_only=True):
    index: PartitionIndex = 0
    error_code: Int16 = 0
    base_offset: Int64 = 0
    log_append_time_ms: Int64 = -1
    log_start_offset: Annotated[Int64, Since(5)] = -1
    record_errors: Annotated[list[BatchIndexAndErrorMessage], Since(8)] = []
    error_message: Annotated[str | None, Since(8)] = None
    current_leader: Annotated[LeaderIdAndEpoch, Since(10), Tag(0)] = LeaderIdAndEpoch()


class TopicProduceResponse(Struct, kw_only=True):
    name: Annotated[TopicName, Until(12)] = ""
    topic_id: Annotated[TopicId, Since(13)] = ZERO_UUID
    partition_responses: list[PartitionProduceResponse] = []


class NodeEndpoint(Struct, kw_only=True):
    node_id: BrokerId = 0
    host: str = ""
    port: Int32 = 0
    rack: str | None = None


@answers(ProduceRequest)
class ProduceResponse(Response, kw_only=True):
    responses: list[TopicProduceResponse] = []
    throttle_time_ms: Int32 = 0
    node_endpoints: Annotated[list[NodeEndpoint], Since(10), Tag(0)] = []
