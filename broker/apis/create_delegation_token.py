"""CreateDelegationToken: issue a token, with which a job's workers can log in as its owner (KIP-48, KIP-373)."""

from odradek.broker.apis.helpers.tokens import NO_TIMESTAMP, limited, may_ask_for_tokens, name_of, require_enabled
from odradek.broker.requests.context import RequestContext
from odradek.broker.requests.routes import handles
from odradek.broker.security.access import Operation, Resource, ResourceType
from odradek.broker.settings.setting import LONG_MAX
from odradek.coordinator.controller import records
from odradek.coordinator.controller.commands import SetExtras
from odradek.coordinator.controller.tokens import SECTION, Token
from odradek.wire.errors import ErrorCode, Refusal
from odradek.wire.messages.create_delegation_token import CreateDelegationTokenRequest, CreateDelegationTokenResponse
from odradek.wire.uuids import random_uuid, uuid_text


@handles(CreateDelegationTokenRequest)
async def create_delegation_token(
    request: CreateDelegationTokenRequest, context: RequestContext
) -> CreateDelegationTokenResponse:
    if request.owner_principal_name and request.owner_principal_type is None:
        return _unreadable_owner()
    requester = name_of(context.principal)
    response = CreateDelegationTokenResponse(
        principal_type=(request.owner_principal_type or "") if request.owner_principal_name else "User",
        principal_name=request.owner_principal_name or requester,
        token_requester_principal_type="User",
        token_requester_principal_name=requester,
    )
    owner = f"{response.principal_type}:{response.principal_name}"
    if error := _check(request, context, response.principal_type, owner):
        response.error_code = error
        response.issue_timestamp_ms = response.expiry_timestamp_ms = response.max_timestamp_ms = NO_TIMESTAMP
        return response
    try:
        token_id, token = await _issue(request, context, owner)
    except Refusal as refusal:
        response.error_code = refusal.code
        return response
    tokens = context.services.tokens
    response.token_id, response.hmac = token_id, tokens.hmac_of(token_id)
    response.issue_timestamp_ms = token.issued_ms
    response.expiry_timestamp_ms, response.max_timestamp_ms = map(tokens.real_ms, (token.expiry_ms, token.max_ms))
    return response


def _unreadable_owner() -> CreateDelegationTokenResponse:
    """Answer as Kafka does when it cannot make a principal of the owner, which comes before any check."""
    return CreateDelegationTokenResponse(
        error_code=ErrorCode.UNKNOWN_SERVER_ERROR,
        principal_type="User",
        principal_name="ANONYMOUS",
        token_requester_principal_type="User",
        token_requester_principal_name="ANONYMOUS",
        issue_timestamp_ms=NO_TIMESTAMP,
        expiry_timestamp_ms=NO_TIMESTAMP,
        max_timestamp_ms=NO_TIMESTAMP,
    )


def _check(request: CreateDelegationTokenRequest, context: RequestContext, owner_type: str, owner: str) -> ErrorCode:
    if not may_ask_for_tokens(context):
        return ErrorCode.DELEGATION_TOKEN_REQUEST_NOT_ALLOWED
    if owner != context.principal and not context.allows(Operation.CREATE_TOKENS, Resource(ResourceType.USER, owner)):
        return ErrorCode.DELEGATION_TOKEN_AUTHORIZATION_FAILED
    # Kafka takes an owner of any type, and then logs its token in as the User of that name, whatever that one's ACLs.
    if owner_type != "User" or any(renewer.principal_type != "User" for renewer in request.renewers):
        return ErrorCode.INVALID_PRINCIPAL_TYPE
    return ErrorCode.NONE


async def _issue(request: CreateDelegationTokenRequest, context: RequestContext, owner: str) -> tuple[str, Token]:
    require_enabled(context)
    await context.services.controller.catch_up()  # with the ageing clock
    broker, tokens = context.broker, context.services.tokens
    now_ms = tokens.now_ms()
    lifetime_ms = limited(request.max_lifetime_ms, broker.settings["delegation.token.max.lifetime.ms"])
    token = Token(
        owner=owner,
        requester=context.principal,
        renewers=tuple(f"User:{renewer.principal_name}" for renewer in request.renewers),
        issued_ms=tokens.real_ms(now_ms),
        expiry_ms=min(now_ms + min(lifetime_ms, broker.settings["delegation.token.expiry.time.ms"]), LONG_MAX),
        max_ms=min(now_ms + lifetime_ms, LONG_MAX),
    )
    token_id = uuid_text(random_uuid(broker.env.random))
    await context.services.controller.submit(SetExtras(SECTION, {token_id: records.encode(token)}))
    return token_id, token
