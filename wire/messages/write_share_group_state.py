"""Store what has become of a share-partition's records. Its leader sends it to the share coordinator."""

from __future__ import annotations

from typing import Annotated

from odradek.wire.declaration import (
    Detail,
    GroupId,
    Int8,
    Int16,
    Int32,
    Int64,
    PartitionIndex,
    Request,
    Response,
    Since,
    Struct,
    TopicId,
    answers,
    message,
)
from odradek.wire.uuids import ZERO_UUID


class StateBatch(Struct, kw_only=True):
    first_offset: Int64 = 0
    last_offset: Int64 = 0
    delivery_state: Int8 = 0
    delivery_count: Int16 = 0


class PartitionData(Struct, kw_only=True):
    partition: PartitionIndex = 0
    state_epoch: Int32 = 0
    leader_epoch: Int32 = 0
    start_offset: Int64 = 0
    delivery_complete_count: Annotated[Int32, Since(1)] = -1
    state_batches: Annotated[list[StateBatch], Detail()] = []


class WriteStateData(Struct, kw_only=True):
    topic_id: TopicId = ZERO_UUID
    partitions: list[PartitionData] = []


@message(key=85, versions=(0, 1), flexible_since=0)
class WriteShareGroupStateRequest(Request["WriteShareGroupStateResponse"], kw_only=True):
    group_id: GroupId = ""
    topics: list[WriteStateData] = []


class PartitionResult(Struct, kw_only=True):
    partition: PartitionIndex = 0
    error_code: Int16 = 0
    error_message: str | None = None


class WriteStateResult(Struct, kw_only=True):
    topic_id: TopicId = ZERO_UUID
    partitions: list[PartitionResult] = []


@answers(WriteShareGroupStateRequest)
class WriteShareGroupStateResponse(Response, kw_only=True):
    results: list[WriteStateResult] = []
