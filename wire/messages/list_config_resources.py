"""The resources that have settings. Version 0 lists client metrics subscriptions only."""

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


@message(key=74, versions=(0, 1), flexible_since=0)
class ListConfigResourcesRequest(Request["ListConfigResourcesResponse"], kw_only=True):
    resource_types: Annotated[list[Int8], Since(1)] = []


class ConfigResource(Struct, kw_only=True):
    resource_name: str = ""
    resource_type: Annotated[Int8, Since(1)] = 16


@answers(ListConfigResourcesRequest)
class ListConfigResourcesResponse(Response, kw_only=True):
    throttle_time_ms: Int32 = 0
    error_code: Int16 = 0
    config_resources: list[ConfigResource] = []
