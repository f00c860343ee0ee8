"""Set or remove the quotas of users, client ids and addresses."""

from __future__ import annotations

from typing import Annotated

from odradek.wire.declaration import Detail, Float64, Int16, Int32, Request, Response, Role, Struct, answers, message


class EntityData(Struct, kw_only=True):
    entity_type: str = ""
    entity_name: str | None = ""


class OpData(Struct, kw_only=True):
    key: str = ""
    value: Float64 = 0.0
    remove: bool = False


class EntryData(Struct, kw_only=True):
    entity: Annotated[list[EntityData], Role.ENTITY] = []
    ops: Annotated[list[OpData], Detail()] = []


@message(key=49, versions=(0, 1), flexible_since=1)
class AlterClientQuotasRequest(Request["AlterClientQuotasResponse"], kw_only=True):
    entries: list[EntryData] = []
    validate_only: bool = False


class ResponseEntryData(Struct, kw_only=True):
    error_code: Int16 = 0
    error_message: str | None = ""
    entity: Annotated[list[EntityData], Role.ENTITY] = []


@answers(AlterClientQuotasRequest)
class AlterClientQuotasResponse(Response, kw_only=True):
    throttle_time_ms: Int32 = 0
    entries: list[ResponseEntryData] = []
