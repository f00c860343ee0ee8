"""Replace all the overrides of a resource."""

from __future__ import annotations

from typing import Annotated

from odradek.wire.declaration import Detail, Int8, Int16, Int32, Request, Response, Role, Struct, answers, message


class AlterableConfig(Struct, kw_only=True):
    name: str = ""
    value: str | None = ""


class AlterConfigsResource(Struct, kw_only=True):
    resource_type: Annotated[Int8, Role.RESOURCE_TYPE] = 0
    resource_name: Annotated[str, Role.RESOURCE_NAME] = ""
    configs: Annotated[list[AlterableConfig], Detail()] = []


@message(key=33, versions=(0, 2), flexible_since=2)
class AlterConfigsRequest(Request["AlterConfigsResponse"], kw_only=True):
    resources: list[AlterConfigsResource] = []
    validate_only: bool = False


class AlterConfigsResourceResponse(Struct, kw_only=True):
    error_code: Int16 = 0
    error_message: str | None = ""
    resource_type: Annotated[Int8, Role.RESOURCE_TYPE] = 0
    resource_name: Annotated[str, Role.RESOURCE_NAME] = ""


@answers(AlterConfigsRequest)
class AlterConfigsResponse(Response, kw_only=True):
    throttle_time_ms: Int32 = 0
    responses: list[AlterConfigsResourceResponse] = []
