"""Delete the state of share-partitions. The group coordinator sends it to the share coordinator."""

from __future__ import annotations

from odradek.wire.declaration import (
    GroupId,
    Int16,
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


class DeleteStateData(Struct, kw_only=True):
    topic_id: TopicId = ZERO_UUID
    partitions: list[PartitionData] = []


@message(key=86, versions=(0, 0), flexible_since=0)
class DeleteShareGroupStateRequest(Request["DeleteShareGroupStateResponse"], kw_only=True):
    group_id: GroupId = ""
    topics: list[DeleteStateData] = []


class PartitionResult(Struct, kw_only=True):
    partition: PartitionIndex = 0
    error_code: Int16 = 0
    error_message: str | None = None


class DeleteStateResult(Struct, kw_only=True):
    topic_id: TopicId = ZERO_UUID
    partitions: list[PartitionResult] = []


@answers(DeleteShareGroupStateRequest)
class DeleteShareGroupStateResponse(Response, kw_only=True):
    results: list[DeleteStateResult] = []
