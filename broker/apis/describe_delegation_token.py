"""DescribeDelegationToken: the tokens that a client may see. Whoever sees one gets its HMAC, and can log in with it."""

from odradek.broker.apis.helpers.tokens import may_ask_for_tokens, name_of, require_enabled
from odradek.broker.network.yield_budget import YieldBudget
from odradek.broker.requests.context import RequestContext
from odradek.broker.requests.routes import handles
from odradek.broker.security.access import Operation, Resource, ResourceType
from odradek.broker.security.delegation_tokens import DelegationTokens
from odradek.coordinator.controller.tokens import Token, stored_tokens
from odradek.wire.errors import ErrorCode, Refusal
from odradek.wire.messages.describe_delegation_token import (
    DescribedDelegationToken,
    DescribedDelegationTokenRenewer,
    DescribeDelegationTokenRequest,
    DescribeDelegationTokenResponse,
)


@handles(DescribeDelegationTokenRequest)
async def describe_delegation_token(
    request: DescribeDelegationTokenRequest, context: RequestContext
) -> DescribeDelegationTokenResponse:
    if not may_ask_for_tokens(context):
        raise Refusal(ErrorCode.DELEGATION_TOKEN_REQUEST_NOT_ALLOWED)
    require_enabled(context)
    # Despite the field's name, a token is also found by its requester and its renewers.
    wanted = {f"{each.principal_type}:{each.principal_name}" for each in request.owners or ()}
    return DescribeDelegationTokenResponse(
        tokens=[
            _describe(token_id, token, context.services.tokens)
            async for token_id, token in YieldBudget().over(stored_tokens(context.broker.metadata.image))
            if (request.owners is None or not wanted.isdisjoint(token.principals))
            and _may_see(context, token_id, token)
        ]
    )


def _may_see(context: RequestContext, token_id: str, token: Token) -> bool:
    return (
        context.principal in token.principals
        or context.allows(Operation.DESCRIBE, Resource(ResourceType.DELEGATION_TOKEN, token_id))
        or context.allows(Operation.DESCRIBE_TOKENS, Resource(ResourceType.USER, token.owner))
    )


def _describe(token_id: str, token: Token, tokens: DelegationTokens) -> DescribedDelegationToken:
    return DescribedDelegationToken(
        principal_type="User",
        principal_name=name_of(token.owner),
        token_requester_principal_type="User",
        token_requester_principal_name=name_of(token.requester),
        issue_timestamp=token.issued_ms,
        expiry_timestamp=tokens.real_ms(token.expiry_ms),
        max_timestamp=tokens.real_ms(token.max_ms),
        token_id=token_id,
        hmac=tokens.hmac_of(token_id),
        renewers=[
            DescribedDelegationTokenRenewer(principal_type="User", principal_name=name_of(renewer))
            for renewer in token.renewers
        ],
    )
