"""Store how far a group has read. From v10 topics are named by id."""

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


class OffsetCommitRequestPartition(Struct, kw_only=True):
    partition_index: PartitionIndex = 0
    committed_offset: Int64 = 0
    committed_leader_epoch: Annotated[Int32, Since(6)] = -1
    commit_timestamp: Annotated[Int64, Until(1)] = -1
    committed_metadata: str | None = ""


class OffsetCommitRequestTopic(Struct, kw_only=True):
    name: Annotated[TopicName, Until(9)] = ""
    topic_id: Annotated[TopicId, Since(10)] = ZERO_UUID
    partitions: list[OffsetCommitRequestPartition] = []


@message(key=8, versions=(1, 10), flexible_since=8)
class OffsetCommitRequest(Request["OffsetCommitResponse"], kw_only=True):
    group_id: GroupId = ""
    generation_id_or_member_epoch: Int32 = -1
    member_id: MemberId = ""
    group_instance_id: Annotated[GroupInstanceId | None, Since(7)] = None
    retention_time_ms: Annotated[Int64, Since(2), Until(4)] = -1
    topics: list[OffsetCommitRequestTopic] = []


class OffsetCommitResponsePartition(Struct, kw_only=True):
    partition_index: PartitionIndex = 0
    error_code: Int16 = 0


class OffsetCommitResponseTopic(Struct, kw_only=True):
    name: Annotated[TopicName, Until(9)] = ""
    topic_id: Annotated[TopicId, Since(10)] = ZERO_UUID
    partitions: list[OffsetCommitResponsePartition] = []


@answers(OffsetCommitRequest)
class OffsetCommitResponse(Response, kw_only=True):
    throttle_time_ms: Annotated[Int32, Since(3)] = 0
    topics: list[OffsetCommitResponseTopic] = []
