"""Create or reset the state of share-partitions. The group coordinator sends it to the share coordinator."""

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
from odradek.wire.uuids import ZERO_UUID


class PartitionData(Struct, kw_only=True):
    partition: PartitionIndex = 0
    state_epoch: Int32 = 0
    start_offset: Int64 = 0


class InitializeStateData(Struct, kw_only=True):
    topic_id: TopicId = ZERO_UUID
    partitions: list[PartitionData] = []


@message(key=83, versions=(0, 0), flexible_since=0)
class InitializeShareGroupStateRequest(Request["InitializeShareGroupStateResponse"], kw_only=True):
    group_id: GroupId = ""
    topics: list[InitializeStateData] = []


class PartitionResult(Struct, kw_only=True):
    partition: PartitionIndex = 0
    error_code: Int16 = 0
    error_message: str | None = None


class InitializeStateResult(Struct, kw_only=True):
    topic_id: TopicId = ZERO_UUID
    partitions: list[PartitionResult] = []


@answers(InitializeShareGroupStateRequest)
class InitializeShareGroupStateResponse(Response, kw_only=True):
    results: list[InitializeStateResult] = []
