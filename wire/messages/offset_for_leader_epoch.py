"""Learn where a leader epoch ended, which shows whether a log was truncated (KIP-101, KIP-320)."""

from __future__ import annotations

from typing import Annotated

from odradek.wire.declaration import (
    BrokerId,
    Int16,
    Int32,
    Int64,
    PartitionIndex,
    Request,
    Response,
    Since,
    Struct,
    TopicName,
    answers,
    message,
)


class OffsetForLeaderPartition(Struct, kw_only=True):
    partition: PartitionIndex = 0
    current_leader_epoch: Int32 = -1
    leader_epoch: Int32 = 0


class OffsetForLeaderTopic(Struct, kw_only=True):
    topic: TopicName = ""
    partitions: list[OffsetForLeaderPartition] = []


@message(key=23, versions=(2, 4), flexible_since=4)
class OffsetForLeaderEpochRequest(Request["OffsetForLeaderEpochResponse"], kw_only=True):
    replica_id: Annotated[BrokerId, Since(3)] = -2
    topics: list[OffsetForLeaderTopic] = []


class EpochEndOffset(Struct, kw_only=True):
    error_code: Int16 = 0
    partition: PartitionIndex = 0
    leader_epoch: Int32 = -1
    end_offset: Int64 = -1


class OffsetForLeaderTopicResult(Struct, kw_only=True):
    topic: TopicName = ""
    partitions: list[EpochEndOffset] = []


@answers(OffsetForLeaderEpochRequest)
class OffsetForLeaderEpochResponse(Response, kw_only=True):
    throttle_time_ms: Int32 = 0
    topics: list[OffsetForLeaderTopicResult] = []
