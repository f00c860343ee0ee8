"""Start moving partitions to other replicas. A null replica list cancels the move."""

from __future__ import annotations

from typing import Annotated

from odradek.wire.declaration import (
    BrokerId,
    Int16,
    Int32,
    PartitionIndex,
    Request,
    Response,
    Since,
    Struct,
    TopicName,
    answers,
    message,
)


class ReassignablePartition(Struct, kw_only=True):
    partition_index: PartitionIndex = 0
    replicas: list[BrokerId] | None = None


class ReassignableTopic(Struct, kw_only=True):
    name: TopicName = ""
    partitions: list[ReassignablePartition] = []


@message(key=45, versions=(0, 1), flexible_since=0)
class AlterPartitionReassignmentsRequest(Request["AlterPartitionReassignmentsResponse"], kw_only=True):
    timeout_ms: Int32 = 60000
    allow_replication_factor_change: Annotated[bool, Since(1)] = True
    topics: list[ReassignableTopic] = []


class ReassignablePartitionResponse(Struct, kw_only=True):
    partition_index: PartitionIndex = 0
    error_code: Int16 = 0
    error_message: str | None = ""


class ReassignableTopicResponse(Struct, kw_only=True):
    name: TopicName = ""
    partitions: list[ReassignablePartitionResponse] = []


@answers(AlterPartitionReassignmentsRequest)
class AlterPartitionReassignmentsResponse(Response, kw_only=True):
    throttle_time_ms: Int32 = 0
    allow_replication_factor_change: Annotated[bool, Since(1)] = True
    error_code: Int16 = 0
    error_message: str | None = ""
    responses: list[ReassignableTopicResponse] = []
