"""List the quotas that match a filter."""

from __future__ import annotations

from odradek.wire.declaration import (
    Float64,
    Int8,
    Int16,
    Int32,
    Request,
    Response,
    Struct,
    answers,
    message,
)


class ComponentData(Struct, kw_only=True):
    entity_type: str = ""
    match_type: Int8 = 0
    match: str | None = ""


@message(key=48, versions=(0, 1), flexible_since=1)
class DescribeClientQuotasRequest(Request["DescribeClientQuotasResponse"], kw_only=True):
    components: list[ComponentData] = []
    strict: bool = False


class EntityData(Struct, kw_only=True):
    entity_type: str = ""
    entity_name: str | None = ""


class ValueData(Struct, kw_only=True):
    key: str = ""
    value: Float64 = 0.0


class EntryData(Struct, kw_only=True):
    entity: list[EntityData] = []
    values: list[ValueData] = []


@answers(DescribeClientQuotasRequest)
class DescribeClientQuotasResponse(Response, kw_only=True):
    throttle_time_ms: Int32 = 0
    error_code: Int16 = 0
    error_message: str | None = ""
    entries: list[EntryData] | None = []
