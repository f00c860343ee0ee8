"""Raise the partition count of topics."""

from __future__ import annotations

from typing import Annotated

from odradek.wire.declaration import (
    BrokerId,
    Detail,
    Int16,
    Int32,
    Request,
    Response,
    Struct,
    TopicName,
    answers,
    message,
)


class CreatePartitionsAssignment(Struct, kw_only=True):
    broker_ids: list[BrokerId] = []


class CreatePartitionsTopic(Struct, kw_only=True):
    name: TopicName = ""
    count: Int32 = 0
    assignments: Annotated[list[CreatePartitionsAssignment] | None, Detail()] = []


@message(key=37, versions=(0, 3), flexible_since=2)
class CreatePartitionsRequest(Request["CreatePartitionsResponse"], kw_only=True):
    topics: list[CreatePartitionsTopic] = []
    timeout_ms: Int32 = 0
    validate_only: bool = False


class CreatePartitionsTopicResult(Struct, kw_only=True):
    name: TopicName = ""
    error_code: Int16 = 0
    error_message: str | None = None


@answers(CreatePartitionsRequest)
class CreatePartitionsResponse(Response, kw_only=True):
    throttle_time_ms: Int32 = 0
    results: list[CreatePartitionsTopicResult] = []
