"""SaslHandshake: the client picks a mechanism, to log in or to renew its login."""

from odradek.broker.call import Call
from odradek.broker.dispatch import handles
from odradek.wire.errors import ErrorCode
from odradek.wire.messages.sasl_handshake import SaslHandshakeRequest, SaslHandshakeResponse


@handles(SaslHandshakeRequest)
async def sasl_handshake(request: SaslHandshakeRequest, call: Call) -> SaslHandshakeResponse:
    if call.session.login is None:
        call.warn_once(f"tries to log in with SASL on the listener {call.listener}, which has none")
        return SaslHandshakeResponse(error_code=ErrorCode.ILLEGAL_SASL_STATE)
    return await call.session.login.handshake(request, call.version)
