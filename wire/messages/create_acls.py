"""Add access rules."""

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


class AclCreation(Struct, kw_only=True):
    resource_type: Int8 = 0
    resource_name: str = ""
    resource_pattern_type: Annotated[Int8, Since(1)] = 3
    principal: str = ""
    host: str = ""
    operation: Int8 = 0
    permission_type: Int8 = 0


@message(key=30, versions=(0, 3), flexible_since=2)
class CreateAclsRequest(Request["CreateAclsResponse"], kw_only=True):
    creations: list[AclCreation] = []


class AclCreationResult(Struct, kw_only=True):
    error_code: Int16 = 0
    error_message: str | None = ""


@answers(CreateAclsRequest)
class CreateAclsResponse(Response, kw_only=True):
    throttle_time_ms: Int32 = 0
    results: list[AclCreationResult] = []
