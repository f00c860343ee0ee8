"""Remove the access rules that match filters."""

from __future__ import annotations

from typing import Annotated

from odradek.wire.declaration import (
    Int8,
    Int16,
    Int32,
    Request,
    Response,
    Since,
    Struct,
    answers,
    message,
)


class DeleteAclsFilter(Struct, kw_only=True):
    resource_type_filter: Int8 = 0
    resource_name_filter: str | None = ""
    pattern_type_filter: Annotated[Int8, Since(1)] = 3
    principal_filter: str | None = ""
    host_filter: str | None = ""
    operation: Int8 = 0
    permission_type: Int8 = 0


@message(key=31, versions=(0, 3), flexible_since=2)
class DeleteAclsRequest(Request["DeleteAclsResponse"], kw_only=True):
    filters: list[DeleteAclsFilter] = []


class DeleteAclsMatchingAcl(Struct, kw_only=True):
    error_code: Int16 = 0
    error_message: str | None = ""
    resource_type: Int8 = 0
    resource_name: str = ""
    pattern_type: Annotated[Int8, Since(1)] = 3
    principal: str = ""
    host: str = ""
    operation: Int8 = 0
    permission_type: Int8 = 0


class DeleteAclsFilterResult(Struct, kw_only=True):
    error_code: Int16 = 0
    error_message: str | None = ""
    matching_acls: list[DeleteAclsMatchingAcl] = []


@answers(DeleteAclsRequest)
class DeleteAclsResponse(Response, kw_only=True):
    throttle_time_ms: Int32 = 0
    filter_results: list[DeleteAclsFilterResult] = []
