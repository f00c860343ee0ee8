"""Take members out of a classic group: the sender up to v2, a list from v3."""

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
    Struct,
    Until,
    answers,
    message,
)


class MemberIdentity(Struct, kw_only=True):
    member_id: MemberId = ""
    group_instance_id: GroupInstanceId | None = None
    reason: Annotated[str | None, Since(5)] = None


@message(key=13, versions=(0, 5), flexible_since=4)
class LeaveGroupRequest(Request["LeaveGroupResponse"], kw_only=True):
    group_id: GroupId = ""
    member_id: Annotated[MemberId, Until(2)] = ""
    members: Annotated[list[MemberIdentity], Since(3)] = []


class MemberResponse(Struct, kw_only=True):
    member_id: MemberId = ""
    group_instance_id: GroupInstanceId | None = ""
    error_code: Int16 = 0


@answers(LeaveGroupRequest)
class LeaveGroupResponse(Response, kw_only=True):
    throttle_time_ms: Annotated[Int32, Since(1)] = 0
    error_code: Int16 = 0
    members: Annotated[list[MemberResponse], Since(3)] = []
