"""SaslAuthenticate: one token of a login, and the broker's answer to it."""

from odradek.broker.requests.context import RequestContext
from odradek.broker.requests.routes import handles
from odradek.wire.errors import ErrorCode, Refusal
from odradek.wire.messages.sasl_authenticate import SaslAuthenticateRequest, SaslAuthenticateResponse


@handles(SaslAuthenticateRequest)
async def sasl_authenticate(request: SaslAuthenticateRequest, context: RequestContext) -> SaslAuthenticateResponse:
    login = context.session.login
    if login is None or login.is_settled:
        raise Refusal(ErrorCode.ILLEGAL_SASL_STATE, "SaslAuthenticate request received after successful authentication")
    return await login.authenticate(request.auth_bytes)
