"""Remove a broker's registration from the metadata."""

from __future__ import annotations

from odradek.wire.declaration import BrokerId, Int16, Int32, Request, Response, answers, message


@message(key=64, versions=(0, 0), flexible_since=0)
class UnregisterBrokerRequest(Request["UnregisterBrokerResponse"], kw_only=True):
    broker_id: BrokerId = 0


@answers(UnregisterBrokerRequest)
class UnregisterBrokerResponse(Response, kw_only=True):
    throttle_time_ms: Int32 = 0
    error_code: Int16 = 0
    error_message: str | None = ""
