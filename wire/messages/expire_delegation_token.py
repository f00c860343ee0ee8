"""Set the expiry of a delegation token, or with a negative period remove it."""

from __future__ import annotations

from odradek.wire.declaration import Int16, Int32, Int64, Request, Response, answers, message


@message(key=40, versions=(1, 2), flexible_since=2)
class ExpireDelegationTokenRequest(Request["ExpireDelegationTokenResponse"], kw_only=True):
    hmac: bytes = b""
    expiry_time_period_ms: Int64 = 0


@answers(ExpireDelegationTokenRequest)
class ExpireDelegationTokenResponse(Response, kw_only=True):
    error_code: Int16 = 0
    expiry_timestamp_ms: Int64 = 0
    throttle_time_ms: Int32 = 0
