"""Put off the expiry of a delegation token."""

from __future__ import annotations

from odradek.wire.declaration import Int16, Int32, Int64, Request, Response, answers, message


@message(key=39, versions=(1, 2), flexible_since=2)
class RenewDelegationTokenRequest(Request["RenewDelegationTokenResponse"], kw_only=True):
    hmac: bytes = b""
    renew_period_ms: Int64 = 0


@answers(RenewDelegationTokenRequest)
class RenewDelegationTokenResponse(Response, kw_only=True):
    error_code: Int16 = 0
    expiry_timestamp_ms: Int64 = 0
    throttle_time_ms: Int32 = 0
