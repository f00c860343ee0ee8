"""Commit offsets as part of a transaction: they count once it commits."""

from __future__ import annotations

from typing import Annotated

from odradek.wire.declaration import (
    GroupId,
    GroupInstanceId,
    Int16,
    Int32,
    Int64,
    MemberId,
    PartitionIndex,
    ProducerId,
    Request,
    Response,
    Since,
    Struct,
    TopicId,
    TopicName,
    TransactionalId,
    Until,
    answers,
    message,
)
from odradek.wire.uuids import ZERO_UUID


class TxnOffsetCommitRequestPartition(Struct, kw_only=True):
    partition_index: PartitionIndex = 0
    committed_offset: Int64 = 0
    committed_leader_epoch: Annotated[Int32, Since(2)] = -1
    committed_metadata: str | None = ""


class TxnOffsetCommitRequestTopic(Struct, kw_only=True):
    name: Annotated[TopicName, Until(5)] = ""
    topic_id: Annotated[TopicId, Since(6)] = ZERO_UUID
    partitions: list[TxnOffsetCommitRequestPartition] = []


@message(key=28, versions=(0, 6), flexible_since=3)
class TxnOffsetCommitRequest(Request["TxnOffsetCommitResponse"], kw_only=True):
    transactional_id: TransactionalId = ""
    group_id: GroupId = ""
    producer_id: ProducerId = 0
    producer_epoch: Int16 = 0
    generation_id_or_member_epoch: Annotated[Int32, Since(3)] = -1
    member_id: Annotated[MemberId, Since(3)] = ""
    group_instance_id: Annotated[GroupInstanceId | None, Since(3)] = None
    topics: list[TxnOffsetCommitRequestTopic] = []


class TxnOffsetCommitResponsePartition(Struct, kw_only=True):
    partition_index: PartitionIndex = 0
    error_code: Int16 = 0


class TxnOffsetCommitResponseTopic(Struct, kw_only=True):
    name: Annotated[TopicName, Until(5)] = ""
    topic_id: Annotated[TopicId, Since(6)] = ZERO_UUID
    partitions: list[TxnOffsetCommitResponsePartition] = []


@answers(TxnOffsetCommitRequest)
class TxnOffsetCommitResponse(Response, kw_only=True):
    throttle_time_ms: Int32 = 0
    topics: list[TxnOffsetCommitResponseTopic] = []
