"""The state and members of classic groups."""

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
    answers,
    message,
)


@message(key=15, versions=(0, 6), flexible_since=5)
class DescribeGroupsRequest(Request["DescribeGroupsResponse"], kw_only=True):
    groups: list[GroupId] = []
    include_authorized_operations: Annotated[bool, Since(3)] = False


class DescribedGroupMember(Struct, kw_only=True):
    member_id: MemberId = ""
    group_instance_id: Annotated[GroupInstanceId | None, Since(4)] = None
    client_id: str = ""
    client_host: str = ""
    member_metadata: bytes = b""
    member_assignment: bytes = b""


class DescribedGroup(Struct, kw_only=True):
    error_code: Int16 = 0
    error_message: Annotated[str | None, Since(6)] = None
    group_id: GroupId = ""
    group_state: str = ""
    protocol_type: str = ""
    protocol_data: str = ""
    members: list[DescribedGroupMember] = []
    authorized_operations: Annotated[Int32, Since(3)] = -(2**31)


@answers(DescribeGroupsRequest)
class DescribeGroupsResponse(Response, kw_only=True):
    throttle_time_ms: Annotated[Int32, Since(1)] = 0
    groups: list[DescribedGroup] = []
