"""What the APIs of delegation tokens have in common."""

from odradek.broker.requests.context import RequestContext
from odradek.broker.requests.session import ANONYMOUS
from odradek.coordinator.controller.tokens import Token
from odradek.wire.errors import ErrorCode, Refusal

NO_TIMESTAMP = -1


def may_ask_for_tokens(context: RequestContext) -> bool:
    """Whether the client has proved who it is, and not with a token: that could then outlive itself."""
    login = context.session.login
    return context.principal != ANONYMOUS if login is None else not login.is_by_token


def require_enabled(context: RequestContext) -> None:
    if not context.services.tokens.is_enabled:
        raise Refusal(ErrorCode.DELEGATION_TOKEN_AUTH_DISABLED)


async def find_token(context: RequestContext, hmac: bytes) -> tuple[str, Token]:
    """The id and the token that have this HMAC, though it was issued through another broker a moment ago."""
    require_enabled(context)
    await context.services.controller.catch_up()
    tokens = context.services.tokens
    token_id = tokens.id_of(hmac)
    if token_id is None or (token := tokens.with_id(token_id)) is None:
        raise Refusal(ErrorCode.DELEGATION_TOKEN_NOT_FOUND)
    return token_id, token


def require_renewer(context: RequestContext, token: Token) -> None:
    """Refuse all but the owner and the renewers. Neither the requester nor a super user counts."""
    if context.principal != token.owner and context.principal not in token.renewers:
        raise Refusal(ErrorCode.DELEGATION_TOKEN_OWNER_MISMATCH)


def require_unexpired(context: RequestContext, token: Token) -> None:
    if token.expiry_ms < context.services.tokens.now_ms():
        raise Refusal(ErrorCode.DELEGATION_TOKEN_EXPIRED)


def limited(period_ms: int, longest_ms: int) -> int:
    """A period that a client asks for, where none above 0 stands for the longest."""
    return min(period_ms, longest_ms) if period_ms > 0 else longest_ms


def name_of(principal: str) -> str:
    """A principal without its type, which is always User."""
    return principal.removeprefix("User:")
