"""List the access rules that match a filter."""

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


@message(key=29, versions=(0, 3), flexible_since=2)
class DescribeAclsRequest(Request["DescribeAclsResponse"], kw_only=True):
    resource_type_filter: Int8 = 0
    resource_name_filter: str | None = ""
    pattern_type_filter: Annotated[Int8, Since(1)] = 3
    principal_filter: str | None = ""
    host_filter: str | None = ""
    operation: Int8 = 0
    permission_type: Int8 = 0


class AclDescription(Struct, kw_only=True):
    principal: str = ""
    host: str = ""
    operation: Int8 = 0
    permission_type: Int8 = 0


class DescribeAclsResource(Struct, kw_only=True):
    resource_type: Int8 = 0
    resource_name: str = ""
    pattern_type: Annotated[Int8, Since(1)] = 3
    acls: list[AclDescription] = []


@answers(DescribeAclsRequest)
class DescribeAclsResponse(Response, kw_only=True):
    throttle_time_ms: Int32 = 0
    error_code: Int16 = 0
    error_message: str | None = ""
    resources: list[DescribeAclsResource] = []
