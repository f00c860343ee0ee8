"""Learn which broker coordinates a group or a transactional id: one key up to v3, several from v4."""

from __future__ import annotations

from typing import Annotated

from odradek.wire.declaration import (
    BrokerId,
    Int8,
    Int16,
    Int32,
    Request,
    Response,
    Role,
    Since,
    Struct,
    Until,
    answers,
    message,
)


@message(key=10, versions=(0, 6), flexible_since=3)
class FindCoordinatorRequest(Request["FindCoordinatorResponse"], kw_only=True):
    key: Annotated[str, Until(3), Role.KEY] = ""
    key_type: Annotated[Int8, Since(1), Role.KEY_TYPE] = 0
    coordinator_keys: Annotated[list[str], Since(4), Role.KEY] = []


class Coordinator(Struct, kw_only=True):
    key: Annotated[str, Role.KEY] = ""
    node_id: BrokerId = 0
    host: str = ""
    port: Int32 = 0
    error_code: Int16 = 0
    error_message: str | None = ""


@answers(FindCoordinatorRequest)
class FindCoordinatorResponse(Response, kw_only=True):
    throttle_time_ms: Annotated[Int32, Since(1)] = 0
    error_code: Annotated[Int16, Until(3)] = 0
    error_message: Annotated[str | None, Since(1), Until(3)] = ""
    node_id: Annotated[BrokerId, Until(3)] = 0
    host: Annotated[str, Until(3)] = ""
    port: Annotated[Int32, Until(3)] = 0
    coordinators: Annotated[list[Coordinator], Since(4)] = []
