"""A broker passes a request on to the controller."""

from __future__ import annotations

from odradek.wire.declaration import (
    Int16,
    Request,
    Response,
    answers,
    message,
)


@message(key=58, versions=(0, 0), flexible_since=0)
class EnvelopeRequest(Request["EnvelopeResponse"], kw_only=True):
    request_data: bytes = b""
    request_principal: bytes | None = b""
    client_host_address: bytes = b""


@answers(EnvelopeRequest)
class EnvelopeResponse(Response, kw_only=True):
    response_data: bytes | None = None
    error_code: Int16 = 0
