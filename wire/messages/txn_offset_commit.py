"""Commit offsets as part of a transaction: they count once it commits."""

from __future__ import annotations

from typing import Annotated

from odradek.wire.declaration import (
    Int16,
    Int32,
    Int64,
    Request,
    Response,
    Since,
    Struct,
    Until,
    Uuid,
    answers,
    message,
)
from odradek.wire.uuids import ZERO_UUID


class TxnOffsetCommitRequestPartition(Struct, kw_only=True):
    partition_index: Int32 = 0
    committed_offset: Int64 = 0
    committed_leader_epoch: Annotated[Int32, Since(2)] = -1
    committed_metadata: str | None = ""


class TxnOffsetCommitRequestTopic(Struct, kw_only=True):
    name: Annotated[str, Until(5)] = ""
    topic_id: Annotated[Uuid, Since(6)] = ZERO_UUID
    partitions: list[TxnOffsetCommitRequestPartition] = []


@message(key=28, versions=(0, 6), flexible_since=3)
class TxnOffsetCommitRequest(Request["TxnOffsetCommitResponse"], kw_only=True):
    transactional_id: str = ""
    group_id: str = ""
    producer_id: Int64 = 0
    producer_epoch: Int16 = 0
    generation_id_or_member_epoch: Annotated[Int32, Since(3)] = -1
    member_id: Annotated[str, Since(3)] = ""
    group_instance_id: Annotated[str | None, Since(3)] = None
    topics: list[TxnOffsetCommitRequestTopic] = []


class TxnOffsetCommitResponsePartition(Struct, kw_only=True):
    partition_index: Int32 = 0
    error_code: Int16 = 0


class TxnOffsetCommitResponseTopic(Struct, kw_only=True):
    name: Annotated[str, Until(5)] = ""
    topic_id: Annotated[Uuid, Since(6)] = ZERO_UUID
    partitions: list[TxnOffsetCommitResponsePartition] = []


@answers(TxnOffsetCommitRequest)
class TxnOffsetCommitResponse(Response, kw_only=True):
    throttle_time_ms: Int32 = 0
    topics: list[TxnOffsetCommitResponseTopic] = []
