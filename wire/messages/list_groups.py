"""The groups that one broker coordinates."""

from __future__ import annotations

from typing import Annotated

from odradek.wire.declaration import GroupId, Int16, Int32, Request, Response, Since, Struct, answers, message


@message(key=16, versions=(0, 5), flexible_since=3)
class ListGroupsRequest(Request["ListGroupsResponse"], kw_only=True):
    states_filter: Annotated[list[str], Since(4)] = []
    types_filter: Annotated[list[str], Since(5)] = []


class ListedGroup(Struct, kw_only=True):
    group_id: GroupId = ""
    protocol_type: str = ""
    group_state: Annotated[str, Since(4)] = ""
    group_type: Annotated[str, Since(5)] = ""


@answers(ListGroupsRequest)
class ListGroupsResponse(Response, kw_only=True):
    throttle_time_ms: Annotated[Int32, Since(1)] = 0
    error_code: Int16 = 0
    groups: list[ListedGroup] = []
