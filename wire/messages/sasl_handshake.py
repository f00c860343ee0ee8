"""Choose a SASL mechanism. After v0 tokens travel as bare frames, after v1 in SaslAuthenticate."""

from __future__ import annotations

from odradek.wire.declaration import (
    Int16,
    Request,
    Response,
    answers,
    message,
)


@message(key=17, versions=(0, 1))
class SaslHandshakeRequest(Request["SaslHandshakeResponse"], kw_only=True):
    mechanism: str = ""


@answers(SaslHandshakeRequest)
class SaslHandshakeResponse(Response, kw_only=True):
    error_code: Int16 = 0
    mechanisms: list[str] = []
