"""Raise the partition count of topics."""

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


class CreatePartitionsAssignment(Struct, kw_only=True):
    broker_ids: list[Int32] = []


class CreatePartitionsTopic(Struct, kw_only=True):
    name: str = ""
    count: Int32 = 0
    assignments: list[CreatePartitionsAssignment] | None = []


@message(key=37, versions=(0, 3), flexible_since=2)
class CreatePartitionsRequest(Request["CreatePartitionsResponse"], kw_only=True):
    topics: list[CreatePartitionsTopic] = []
    timeout_ms: Int32 = 0
    validate_only: bool = False


class CreatePartitionsTopicResult(Struct, kw_only=True):
    name: str = ""
    error_code: Int16 = 0
    error_message: str | None = None


@answers(CreatePartitionsRequest)
class CreatePartitionsResponse(Response, kw_only=True):
    throttle_time_ms: Int32 = 0
    results: list[CreatePartitionsTopicResult] = []
