"""Read the state of share-partitions. Their leader sends it, and so fences the leaders before it."""

from __future__ import annotations

from odradek.wire.declaration import (
    GroupId,
    Int16,
    Int32,
    Int64,
    PartitionIndex,
    Request,
    Response,
    Struct,
    TopicId,
    answers,
    message,
)
from odradek.wire.messages.write_share_group_state import StateBatch
from odradek.wire.uuids import ZERO_UUID


class PartitionData(Struct, kw_only=True):
    partition: PartitionIndex = 0
    leader_epoch: Int32 = 0


class ReadStateData(Struct, kw_only=True):
    topic_id: TopicId = ZERO_UUID
    partitions: list[PartitionData] = []


@message(key=84, versions=(0, 0), flexible_since=0)
class ReadShareGroupStateRequest(Request["ReadShareGroupStateResponse"], kw_only=True):
    group_id: GroupId = ""
    topics: list[ReadStateData] = []


class PartitionResult(Struct, kw_only=True):
    partition: PartitionIndex = 0
    error_code: Int16 = 0
    error_message: str | None = None
    state_epoch: Int32 = 0
    start_offset: Int64 = 0
    state_batches: list[StateBatch] = []


class ReadStateResult(Struct, kw_only=True):
    topic_id: TopicId = ZERO_UUID
    partitions: list[PartitionResult] = []


@answers(ReadShareGroupStateRequest)
class ReadShareGroupStateResponse(Response, kw_only=True):
    results: list[ReadStateResult] = []
