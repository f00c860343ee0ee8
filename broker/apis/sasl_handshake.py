"""SaslHandshake: the client picks a mechanism, to log in or to renew its login."""

from odradek.broker.requests.context import RequestContext
from odradek.broker.requests.routes import handles
from odradek.wire.errors import ErrorCode
from odradek.wire.messages.sasl_handshake import SaslHandshakeRequest, SaslHandshakeResponse


@handles(SaslHandshakeRequest)
async def sasl_handshake(request: SaslHandshakeRequest, context: RequestContext) -> SaslHandshakeResponse:
    if context.session.login is None:
        context.warn_once(f"tries to log in with SASL on the listener {context.listener}, which has none")
        return SaslHandshakeResponse(error_code=ErrorCode.ILLEGAL_SASL_STATE)
    return await context.session.login.handshake(request, context.version)
