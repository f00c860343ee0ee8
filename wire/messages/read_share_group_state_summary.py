"""Read where share-partitions start, without the states of their records. It fences nobody."""

from __future__ import annotations

from typing import Annotated

from odradek.wire.declaration import (
    GroupId,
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


class PartitionData(Struct, kw_only=True):
    partition: PartitionIndex = 0
    leader_epoch: Int32 = 0


class ReadStateSummaryData(Struct, kw_only=True):
    topic_id: TopicId = ZERO_UUID
    partitions: list[PartitionData] = []


@message(key=87, versions=(0, 1), flexible_since=0)
class ReadShareGroupStateSummaryRequest(Request["ReadShareGroupStateSummaryResponse"], kw_only=True):
    group_id: GroupId = ""
    topics: list[ReadStateSummaryData] = []


class PartitionResult(Struct, kw_only=True):
    partition: PartitionIndex = 0
    error_code: Int16 = 0
    error_message: str | None = None
    state_epoch: Int32 = 0
    leader_epoch: Int32 = 0
    start_offset: Int64 = 0
    delivery_complete_count: Annotated[Int32, Since(1)] = -1


class ReadStateSummaryResult(Struct, kw_only=True):
    topic_id: TopicId = ZERO_UUID
    partitions: list[PartitionResult] = []


@answers(ReadShareGroupStateSummaryRequest)
class ReadShareGroupStateSummaryResponse(Response, kw_only=True):
    results: list[ReadStateSummaryResult] = []
