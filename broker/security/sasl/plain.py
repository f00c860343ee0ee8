"""PLAIN (RFC 4616): a name and a password, checked against the `user_` options of `sasl.jaas.config`."""

import hashlib
import hmac
from collections.abc import Mapping

from odradek.broker.security.sasl.mechanism import Accepted, Rejected


class Plain:
    def __init__(self, passwords: Mapping[str, str]) -> None:
        self._digests = {user: _digest(password) for user, password in passwords.items()}

    async def begin(self, token: bytes) -> Accepted:
        parts = token.decode(errors="replace").split("\0", 3)
        if len(parts) != 3:
            raise Rejected(f"Invalid SASL/PLAIN response: expected 3 tokens, got {len(parts)}")
        acts_as, user, password = parts
        if not user:
            raise Rejected("Authentication failed: username not specified")
        if not password:
            raise Rejected("Authentication failed: password not specified")
        if not hmac.compare_digest(_digest(password), self._digests.get(user, b"")):
            # An unknown name stays out of the log: it may be a password, typed into the wrong setting.
            detail = f"wrong password for {user!r}" if user in self._digests else "unknown user"
            raise Rejected("Authentication failed: Invalid username or password", detail)
        if acts_as and acts_as != user:
            raise Rejected(
                "Authentication failed: Client requested an authorization id that is different from username"
            )
        return Accepted(user)


def _digest(password: str) -> bytes:
    """Digests have one length, so the time that a comparison takes does not even tell the password's."""
    return hashlib.sha256(password.encode()).digest()
