"""A broker tells the controller that it is alive, or that it wants to shut down."""

from __future__ import annotations

from typing import Annotated

from odradek.wire.declaration import (
    BrokerId,
    Int16,
    Int32,
    Int64,
    Request,
    Response,
    Since,
    Tag,
    Uuid,
    answers,
    message,
)


@message(key=63, versions=(0, 2), flexible_since=0)
class BrokerHeartbeatRequest(Request["BrokerHeartbeatResponse"], kw_only=True):
    broker_id: BrokerId = 0
    broker_epoch: Int64 = -1
    current_metadata_offset: Int64 = 0
    want_fence: bool = False
    want_shut_down: bool = False
    offline_log_dirs: Annotated[list[Uuid], Since(1), Tag(0)] = []
    cordoned_log_dirs: Annotated[list[Uuid] | None, Since(2), Tag(1)] = None


@answers(BrokerHeartbeatRequest)
class BrokerHeartbeatResponse(Response, kw_only=True):
    throttle_time_ms: Int32 = 0
    error_code: Int16 = 0
    is_caught_up: bool = False
    is_fenced: bool = True
    should_shut_down: bool = False
