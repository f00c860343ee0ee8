"""RenewDelegationToken: put a token's expiry off by a period, but never past its maximum lifetime."""

from odradek.broker.apis.helpers.tokens import (
    NO_TIMESTAMP,
    find_token,
    limited,
    may_ask_for_tokens,
    require_renewer,
    require_unexpired,
)
from odradek.broker.requests.context import RequestContext
from odradek.broker.requests.routes import handles
from odradek.coordinator.controller.commands import SetTokenExpiry
from odradek.wire.errors import ErrorCode
from odradek.wire.messages.renew_delegation_token import RenewDelegationTokenRequest, RenewDelegationTokenResponse


@handles(RenewDelegationTokenRequest)
async def renew_delegation_token(
    request: RenewDelegationTokenRequest, context: RequestContext
) -> RenewDelegationTokenResponse:
    if not may_ask_for_tokens(context):
        error = ErrorCode.DELEGATION_TOKEN_REQUEST_NOT_ALLOWED
        return RenewDelegationTokenResponse(error_code=error, expiry_timestamp_ms=NO_TIMESTAMP)
    token_id, token = await find_token(context, request.hmac)
    require_unexpired(context, token)
    require_renewer(context, token)
    tokens = context.services.tokens
    period_ms = limited(request.renew_period_ms, context.broker.settings["delegation.token.expiry.time.ms"])
    expiry_ms = min(tokens.now_ms() + period_ms, token.max_ms)
    await context.services.controller.submit(SetTokenExpiry(token_id, expiry_ms))
    return RenewDelegationTokenResponse(expiry_timestamp_ms=tokens.real_ms(expiry_ms))
