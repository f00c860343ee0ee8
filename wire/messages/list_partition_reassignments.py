"""The moves of partitions that are under way."""

from __future__ import annotations

from odradek.wire.declaration import (
    BrokerId,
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


class ListPartitionReassignmentsTopics(Struct, kw_only=True):
    name: TopicName = ""
    partition_indexes: list[PartitionIndex] = []


@message(key=46, versions=(0, 0), flexible_since=0)
class ListPartitionReassignmentsRequest(Request["ListPartitionReassignmentsResponse"], kw_only=True):
    timeout_ms: Int32 = 60000
    topics: list[ListPartitionReassignmentsTopics] | None = None


class OngoingPartitionReassignment(Struct, kw_only=True):
    partition_index: PartitionIndex = 0
    replicas: list[BrokerId] = []
    adding_replicas: list[BrokerId] = []
    removing_replicas: list[BrokerId] = []


class OngoingTopicReassignment(Struct, kw_only=True):
    name: TopicName = ""
    partitions: list[OngoingPartitionReassignment] = []


@answers(ListPartitionReassignmentsRequest)
class ListPartitionReassignmentsResponse(Response, kw_only=True):
    throttle_time_ms: Int32 = 0
    error_code: Int16 = 0
    error_message: str | None = ""
    topics: list[OngoingTopicReassignment] = []
