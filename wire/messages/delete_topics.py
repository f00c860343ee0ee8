"""Delete topics by name or, from v6, by id."""

from __future__ import annotations

from typing import Annotated

from odradek.wire.declaration import (
    Int16,
    Int32,
    NullableSince,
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


class DeleteTopicState(Struct, kw_only=True):
    name: TopicName | None = None
    topic_id: TopicId = ZERO_UUID


@message(key=20, versions=(0, 6), flexible_since=4)
class DeleteTopicsRequest(Request["DeleteTopicsResponse"], kw_only=True):
    topics: Annotated[list[DeleteTopicState], Since(6)] = []
    topic_names: Annotated[list[TopicName], Until(5)] = []
    timeout_ms: Int32 = 0


class DeletableTopicResult(Struct, kw_only=True):
    name: Annotated[TopicName | None, NullableSince(6)] = ""
    topic_id: Annotated[TopicId, Since(6)] = ZERO_UUID
    error_code: Int16 = 0
    error_message: Annotated[str | None, Since(5)] = None


@answers(DeleteTopicsRequest)
class DeleteTopicsResponse(Response, kw_only=True):
    throttle_time_ms: Annotated[Int32, Since(1)] = 0
    responses: list[DeletableTopicResult] = []
