"""Make an empty share group forget whole topics."""

from __future__ import annotations

from odradek.wire.declaration import (
    GroupId,
    Int16,
    Int32,
    Request,
    Response,
    Struct,
    TopicId,
    TopicName,
    answers,
    message,
)
from odradek.wire.uuids import ZERO_UUID


class DeleteShareGroupOffsetsRequestTopic(Struct, kw_only=True):
    topic_name: TopicName = ""


@message(key=92, versions=(0, 0), flexible_since=0)
class DeleteShareGroupOffsetsRequest(Request["DeleteShareGroupOffsetsResponse"], kw_only=True):
    group_id: GroupId = ""
    topics: list[DeleteShareGroupOffsetsRequestTopic] = []


class DeleteShareGroupOffsetsResponseTopic(Struct, kw_only=True):
    topic_name: TopicName = ""
    topic_id: TopicId = ZERO_UUID
    error_code: Int16 = 0
    error_message: str | None = None


@answers(DeleteShareGroupOffsetsRequest)
class DeleteShareGroupOffsetsResponse(Response, kw_only=True):
    throttle_time_ms: Int32 = 0
    error_code: Int16 = 0
    error_message: str | None = None
    responses: list[DeleteShareGroupOffsetsResponseTopic] = []
