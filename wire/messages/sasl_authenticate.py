"""One step of a SASL exchange."""

from __future__ import annotations

from typing import Annotated

from odradek.wire.declaration import (
    Int16,
    Int64,
    Request,
    Response,
    Since,
    answers,
    message,
)


@message(key=36, versions=(0, 2), flexible_since=2)
class SaslAuthenticateRequest(Request["SaslAuthenticateResponse"], kw_only=True):
    auth_bytes: bytes = b""


@answers(SaslAuthenticateRequest)
class SaslAuthenticateResponse(Response, kw_only=True):
    error_code: Int16 = 0
    error_message: str | None = ""
    auth_bytes: bytes = b""
    session_lifetime_ms: Annotated[Int64, Since(1)] = 0
