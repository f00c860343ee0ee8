"""Read the settings of topics, brokers and groups, with where each value comes from."""

from __future__ import annotations

from typing import Annotated

from odradek.wire.declaration import Int8, Int16, Int32, Request, Response, Role, Since, Struct, Until, answers, message


class DescribeConfigsResource(Struct, kw_only=True):
    resource_type: Annotated[Int8, Role.RESOURCE_TYPE] = 0
    resource_name: Annotated[str, Role.RESOURCE_NAME] = ""
    configuration_keys: list[str] | None = []


@message(key=32, versions=(0, 4), flexible_since=4)
class DescribeConfigsRequest(Request["DescribeConfigsResponse"], kw_only=True):
    resources: list[DescribeConfigsResource] = []
    include_synonyms: Annotated[bool, Since(1)] = False
    include_documentation: Annotated[bool, Since(3)] = False


class DescribeConfigsSynonym(Struct, kw_only=True):
    name: str = ""
    value: str | None = ""
    source: Int8 = 0


class DescribeConfigsResourceResult(Struct, kw_only=True):
    name: str = ""
    value: str | None = ""
    read_only: bool = False
    is_default: Annotated[bool, Until(0)] = False
    config_source: Annotated[Int8, Since(1)] = -1
    is_sensitive: bool = False
    synonyms: Annotated[list[DescribeConfigsSynonym], Since(1)] = []
    config_type: Annotated[Int8, Since(3)] = 0
    documentation: Annotated[str | None, Since(3)] = ""


class DescribeConfigsResult(Struct, kw_only=True):
    error_code: Int16 = 0
    error_message: str | None = ""
    resource_type: Annotated[Int8, Role.RESOURCE_TYPE] = 0
    resource_name: Annotated[str, Role.RESOURCE_NAME] = ""
    configs: list[DescribeConfigsResourceResult] = []


@answers(DescribeConfigsRequest)
class DescribeConfigsResponse(Response, kw_only=True):
    throttle_time_ms: Int32 = 0
    results: list[DescribeConfigsResult] = []
