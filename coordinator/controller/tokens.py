"""Delegation tokens in the metadata (KIP-48). Kafka's counterpart is `DelegationTokenControlManager`.

A token's password is never stored: each broker derives it from the token's id and the secret key.
"""

from collections.abc import Iterator
from typing import Final

import msgspec
from msgspec.structs import replace

from odradek.coordinator.controller import records
from odradek.coordinator.controller.commands import SetTokenExpiry
from odradek.coordinator.controller.draft import Draft
from odradek.coordinator.controller.image import MetadataImage
from odradek.wire.errors import ErrorCode, Refusal

SECTION: Final = "delegation-tokens"


class Token(msgspec.Struct, frozen=True):
    """Kafka's `TokenInformation`. The principals have the form `User:alice`.

    The two deadlines are on the ageing clock, which is the real one plus all its advances.
    """

    owner: str
    requester: str
    renewers: tuple[str, ...]
    issued_ms: int
    expiry_ms: int
    max_ms: int

    @property
    def principals(self) -> tuple[str, ...]:
        return (self.owner, self.requester, *self.renewers)


decode_token: Final = msgspec.msgpack.Decoder(Token).decode


def stored_token(image: MetadataImage, token_id: str) -> Token | None:
    stored = image.extras.get(SECTION, {}).get(token_id)
    return None if stored is None else decode_token(stored)


def stored_tokens(image: MetadataImage) -> Iterator[tuple[str, Token]]:
    """All tokens with their ids, as they are at this call."""
    return ((token_id, decode_token(stored)) for token_id, stored in list(image.extras.get(SECTION, {}).items()))


def set_expiry(draft: Draft, command: SetTokenExpiry) -> None:
    """Move a token's expiry. The controller does it, so that a renewal cannot undo an expiry that overtook it."""
    token = stored_token(draft.image, command.token_id)
    if token is None:
        raise Refusal(ErrorCode.DELEGATION_TOKEN_NOT_FOUND)
    if token.expiry_ms < draft.now_ms + draft.image.ageing.total_ms:
        raise Refusal(ErrorCode.DELEGATION_TOKEN_EXPIRED)
    draft.put(records.extra_key(SECTION, command.token_id), replace(token, expiry_ms=command.expiry_ms))


def remove_expired(draft: Draft, ahead_ms: int = 0) -> None:
    """Remove the tokens that have expired, or will have when the ageing clock is `ahead_ms` further."""
    limit_ms = draft.now_ms + draft.image.ageing.total_ms + ahead_ms
    for token_id, token in stored_tokens(draft.image):
        if token.expiry_ms < limit_ms:
            draft.delete(records.extra_key(SECTION, token_id))
