"""A member of a classic group reports that it is alive, and learns whether a rebalance has begun."""

from __future__ import annotations

from typing import Annotated

from odradek.wire.declaration import (
    GroupId,
    GroupInstanceId,
    Int16,
    Int32,
    MemberId,
    Request,
    Response,
    Since,
    answers,
    message,
)


@message(key=12, versions=(0, 4), flexible_since=4)
class HeartbeatRequest(Request["HeartbeatResponse"], kw_only=True):
    group_id: GroupId = ""
    generation_id: Int32 = 0
    member_id: MemberId = ""
    group_instance_id: Annotated[GroupInstanceId | None, Since(3)] = None


@answers(HeartbeatRequest)
class HeartbeatResponse(Response, kw_only=True):
    throttle_time_ms: Annotated[Int32, Since(1)] = 0
    error_code: Int16 = 0
