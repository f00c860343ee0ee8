"""What the server's half of a SASL mechanism looks like."""

from collections.abc import Awaitable, Callable
from typing import NamedTuple, Protocol


class Rejected(Exception):
    """A failed login.

    The message goes to the client. `detail` goes only to the log, and neither ever holds a secret.
    """

    def __init__(self, message: str, detail: str = "") -> None:
        super().__init__(message)
        self.detail = detail


class Accepted(NamedTuple):
    user: str
    reply: bytes = b""
    expires_at_ms: int | None = None
    token_has_expired: Callable[[], bool] | None = None
    """Set for a login by a delegation token, whose time is up sooner if a test advances the clock."""


class Challenge(NamedTuple):
    reply: bytes
    then: "Step"
    """Takes the client's next token."""


Step = Callable[[bytes], Awaitable[Accepted | Challenge]]


class Mechanism(Protocol):
    async def begin(self, token: bytes) -> Accepted | Challenge:
        """Take the client's first token. Raises Rejected."""


def invalid_credentials(mechanism: str, detail: str) -> Rejected:
    """The rejection of a wrong name or password. It is the same for every cause, so it tells a stranger nothing."""
    message = f"Authentication failed during authentication due to invalid credentials with SASL mechanism {mechanism}"
    return Rejected(message, detail)
