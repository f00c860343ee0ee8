"""ExpireDelegationToken: set a token's expiry, or with a negative period remove the token."""

from odradek.broker.apis.helpers.tokens import (
    NO_TIMESTAMP,
    find_token,
    may_ask_for_tokens,
    require_renewer,
    require_unexpired,
)
from odradek.broker.requests.context import RequestContext
from odradek.broker.requests.routes import handles
from odradek.coordinator.controller.commands import SetExtras, SetTokenExpiry
from odradek.coordinator.controller.tokens import SECTION
from odradek.wire.errors import ErrorCode
from odradek.wire.messages.expire_delegation_token import ExpireDelegationTokenRequest, ExpireDelegationTokenResponse


@handles(ExpireDelegationTokenRequest)
async def expire_delegation_token(
    request: ExpireDelegationTokenRequest, context: RequestContext
) -> ExpireDelegationTokenResponse:
    if not may_ask_for_tokens(context):
        error = ErrorCode.DELEGATION_TOKEN_REQUEST_NOT_ALLOWED
        return ExpireDelegationTokenResponse(error_code=error, expiry_timestamp_ms=NO_TIMESTAMP)
    token_id, token = await find_token(context, request.hmac)
    require_renewer(context, token)
    tokens, controller = context.services.tokens, context.services.controller
    if request.expiry_time_period_ms < 0:
        expiry_ms = tokens.now_ms()
        await controller.submit(SetExtras(SECTION, {token_id: None}))
    else:
        require_unexpired(context, token)
        expiry_ms = min(tokens.now_ms() + request.expiry_time_period_ms, token.max_ms)
        await controller.submit(SetTokenExpiry(token_id, expiry_ms))
    return ExpireDelegationTokenResponse(expiry_timestamp_ms=tokens.real_ms(expiry_ms))
