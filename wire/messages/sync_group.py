"""The leader of a classic group hands in the assignment, and each member collects its share."""

from __future__ import annotations

from typing import Annotated

from odradek.wire.declaration import (
    Detail,
    GroupId,
    GroupInstanceId,
    Int16,
    Int32,
    MemberId,
    Request,
    Response,
    Since,
    Struct,
    answers,
    message,
)


class SyncGroupRequestAssignment(Struct, kw_only=True):
    member_id: MemberId = ""
    assignment: bytes = b""


@message(key=14, versions=(0, 5), flexible_since=4)
class SyncGroupRequest(Request["SyncGroupResponse"], kw_only=True):
    group_id: GroupId = ""
    generation_id: Int32 = 0
    member_id: MemberId = ""
    group_instance_id: Annotated[GroupInstanceId | None, Since(3)] = None
    protocol_type: Annotated[str | None, Since(5)] = None
    protocol_name: Annotated[str | None, Since(5)] = None
    assignments: Annotated[list[SyncGroupRequestAssignment], Detail()] = []


@answers(SyncGroupRequest)
class SyncGroupResponse(Response, kw_only=True):
    throttle_time_ms: Annotated[Int32, Since(1)] = 0
    error_code: Int16 = 0
    protocol_type: Annotated[str | None, Since(5)] = None
    protocol_name: Annotated[str | None, Since(5)] = None
    assignment: bytes = b""
