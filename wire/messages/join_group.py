"""Enter the next generation of a classic group. The reply waits until the round is complete."""

from __future__ import annotations

from typing import Annotated

from odradek.wire.declaration import (
    GroupId,
    GroupInstanceId,
    Int16,
    Int32,
    MemberId,
    NullableSince,
    Request,
    Response,
    Since,
    Struct,
    answers,
    message,
)


class JoinGroupRequestProtocol(Struct, kw_only=True):
    name: str = ""
    metadata: bytes = b""


@message(key=11, versions=(0, 9), flexible_since=6)
class JoinGroupRequest(Request["JoinGroupResponse"], kw_only=True):
    group_id: GroupId = ""
    session_timeout_ms: Int32 = 0
    rebalance_timeout_ms: Annotated[Int32, Since(1)] = -1
    member_id: MemberId = ""
    group_instance_id: Annotated[GroupInstanceId | None, Since(5)] = None
    protocol_type: str = ""
    protocols: list[JoinGroupRequestProtocol] = []
    reason: Annotated[str | None, Since(8)] = None


class JoinGroupResponseMember(Struct, kw_only=True):
    member_id: MemberId = ""
    group_instance_id: Annotated[GroupInstanceId | None, Since(5)] = None
    metadata: bytes = b""


@answers(JoinGroupRequest)
class JoinGroupResponse(Response, kw_only=True):
    throttle_time_ms: Annotated[Int32, Since(2)] = 0
    error_code: Int16 = 0
    generation_id: Int32 = -1
    protocol_type: Annotated[str | None, Since(7)] = None
    protocol_name: Annotated[str | None, NullableSince(7)] = ""
    leader: str = ""
    skip_assignment: Annotated[bool, Since(9)] = False
    member_id: MemberId = ""
    members: list[JoinGroupResponseMember] = []
