"""Move replicas between the log folders of one broker."""

from __future__ import annotations

from odradek.wire.declaration import (
    Int16,
    Int32,
    PartitionIndex,
    Request,
    Response,
    Struct,
    TopicName,
    answers,
    message,
)


class AlterReplicaLogDirTopic(Struct, kw_only=True):
    name: TopicName = ""
    partitions: list[PartitionIndex] = []


class AlterReplicaLogDir(Struct, kw_only=True):
    path: str = ""
    topics: list[AlterReplicaLogDirTopic] = []


@message(key=34, versions=(1, 2), flexible_since=2)
class AlterReplicaLogDirsRequest(Request["AlterReplicaLogDirsResponse"], kw_only=True):
    dirs: list[AlterReplicaLogDir] = []


class AlterReplicaLogDirPartitionResult(Struct, kw_only=True):
    partition_index: PartitionIndex = 0
    error_code: Int16 = 0


class AlterReplicaLogDirTopicResult(Struct, kw_only=True):
    topic_name: TopicName = ""
    partitions: list[AlterReplicaLogDirPartitionResult] = []


@answers(AlterReplicaLogDirsRequest)
class AlterReplicaLogDirsResponse(Response, kw_only=True):
    throttle_time_ms: Int32 = 0
    results: list[AlterReplicaLogDirTopicResult] = []
