"""Delete groups that have no members, with their offsets."""

from __future__ import annotations

from typing import Annotated

from odradek.wire.declaration import GroupId, Int16, Int32, Request, Response, Since, Struct, answers, message


@message(key=42, versions=(0, 3), flexible_since=2)
class DeleteGroupsRequest(Request["DeleteGroupsResponse"], kw_only=True):
    groups_names: list[GroupId] = []


class DeletableGroupResult(Struct, kw_only=True):
    group_id: GroupId = ""
    error_code: Int16 = 0
    error_message: Annotated[str | None, Since(3)] = None


@answers(DeleteGroupsRequest)
class DeleteGroupsResponse(Response, kw_only=True):
    throttle_time_ms: Int32 = 0
    results: list[DeletableGroupResult] = []
