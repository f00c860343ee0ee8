"""The moves of partitions that are under way."""

from __future__ import annotations

from odradek.wire.declaration import (
    Int16,
    Int32,
    Request,
    Response,
    Struct,
    answers,
    message,
)


class ListPartitionReassignmentsTopics(Struct, kw_only=True):
    name: str = ""
    partition_indexes: list[Int32] = []


@message(key=46, versions=(0, 0), flexible_since=0)
class ListPartitionReassignmentsRequest(Request["ListPartitionReassignmentsResponse"], kw_only=True):
    timeout_ms: Int32 = 60000
    topics: list[ListPartitionReassignmentsTopics] | None = None


class OngoingPartitionReassignment(Struct, kw_only=True):
    partition_index: Int32 = 0
    replicas: list[Int32] = []
    adding_replicas: list[Int32] = []
    removing_replicas: list[Int32] = []


class OngoingTopicReassignment(Struct, kw_only=True):
    name: str = ""
    partitions: list[OngoingPartitionReassignment] = []


@answers(ListPartitionReassignmentsRequest)
class ListPartitionReassignmentsResponse(Response, kw_only=True):
    throttle_time_ms: Int32 = 0
    error_code: Int16 = 0
    error_message: str | None = ""
    topics: list[OngoingTopicReassignment] = []
