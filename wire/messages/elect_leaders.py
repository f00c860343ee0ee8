"""Hand partitions to their preferred leader, or revive them by an unclean election."""

from __future__ import annotations

from typing import Annotated

from odradek.wire.declaration import (
    Int8,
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


class TopicPartitions(Struct, kw_only=True):
    topic: TopicName = ""
    partitions: list[PartitionIndex] = []


@message(key=43, versions=(0, 2), flexible_since=2)
class ElectLeadersRequest(Request["ElectLeadersResponse"], kw_only=True):
    election_type: Annotated[Int8, Since(1)] = 0
    topic_partitions: list[TopicPartitions] | None = []
    timeout_ms: Int32 = 60000


class PartitionResult(Struct, kw_only=True):
    partition_id: PartitionIndex = 0
    error_code: Int16 = 0
    error_message: str | None = ""


class ReplicaElectionResult(Struct, kw_only=True):
    topic: TopicName = ""
    partition_result: list[PartitionResult] = []


@answers(ElectLeadersRequest)
class ElectLeadersResponse(Response, kw_only=True):
    throttle_time_ms: Int32 = 0
    error_code: Annotated[Int16, Since(1)] = 0
    replica_election_results: list[ReplicaElectionResult] = []
