"""Logs one connection in with SASL. Kafka's counterpart is `SaslServerAuthenticator`.

After SaslHandshake v0 the tokens travel as bare frames, after v1 inside SaslAuthenticate. A login with a lifetime is
renewed by going the same way again on the same connection (KIP-368).
"""

from __future__ import annotations

import logging
import math
from collections.abc import Callable, Mapping
from typing import TYPE_CHECKING, NamedTuple

import trio

from odradek.broker.requests.context import CloseConnection
from odradek.broker.security.sasl.mechanism import Accepted, Challenge, Mechanism, Rejected, Step
from odradek.wire.errors import ErrorCode
from odradek.wire.messages.api_versions import ApiVersionsRequest
from odradek.wire.messages.sasl_authenticate import SaslAuthenticateRequest, SaslAuthenticateResponse
from odradek.wire.messages.sasl_handshake import SaslHandshakeRequest, SaslHandshakeResponse

if TYPE_CHECKING:
    from odradek.broker.network.environment import Clock
    from odradek.broker.requests.session import Session
    from odradek.broker.settings.values import Settings

_HANDSHAKE = SaslHandshakeRequest.api.key
_AUTHENTICATE = SaslAuthenticateRequest.api.key
_API_VERSIONS = ApiVersionsRequest.api.key


class Offer(NamedTuple):
    mechanism: Mechanism
    longest_login_ms: int


class Login:
    def __init__(self, session: Session, mechanisms: Mapping[str, Offer], settings: Settings, clock: Clock) -> None:
        self._session = session
        self._mechanisms = mechanisms
        self._settings = settings
        self._clock = clock
        self._mechanism = ""
        self._next_step: Step | None = None
        self._has_succeeded = False
        self._expires_at = math.inf
        self._token_has_expired: Callable[[], bool] | None = None
        self._failure: str | None = None
        self.is_settled = False
        """The client is logged in, and no exchange is under way."""
        self.expects_bare_token = False

    def screen(self, api_key: int) -> None:
        """Close the connection on a request that may not be sent now, before its body is even read."""
        if self.is_settled:
            if api_key != _HANDSHAKE and self._has_expired():
                raise CloseConnection("its login has expired, and it did not log in again", level=logging.INFO)
        elif api_key not in ((_HANDSHAKE, _API_VERSIONS) if self._next_step is None else (_AUTHENTICATE,)):
            raise CloseConnection(f"it sent API key {api_key} without having logged in; check security.protocol")

    def _has_expired(self) -> bool:
        return trio.current_time() > self._expires_at or bool(self._token_has_expired and self._token_has_expired())

    @property
    def is_by_token(self) -> bool:
        """Whether the client has logged in with a delegation token."""
        return self._token_has_expired is not None

    @property
    def has_failed(self) -> bool:
        return self._failure is not None

    def close_if_failed(self) -> None:
        """Close the connection if the login has failed. Call it once the reply that says why has been sent."""
        if self.has_failed:
            raise CloseConnection(f"its login failed: {self._failure}")

    async def handshake(self, request: SaslHandshakeRequest, version: int) -> SaslHandshakeResponse:
        if self.is_settled and self._expires_at == math.inf:
            return SaslHandshakeResponse(error_code=ErrorCode.ILLEGAL_SASL_STATE)
        self.is_settled = False
        offered = list(self._mechanisms)
        if request.mechanism not in self._mechanisms:
            await self._fail(f"it asked for {request.mechanism[:100]!r}, and only {', '.join(offered)} is enabled")
            return SaslHandshakeResponse(error_code=ErrorCode.UNSUPPORTED_SASL_MECHANISM, mechanisms=offered)
        self._next_step = self._mechanisms[request.mechanism].mechanism.begin
        if self._has_succeeded and request.mechanism != self._mechanism:
            self._next_step = _cut_off_another_mechanism
        self._mechanism = request.mechanism
        self.expects_bare_token = version == 0
        return SaslHandshakeResponse(mechanisms=offered)

    async def authenticate(self, token: bytes) -> SaslAuthenticateResponse:
        assert self._next_step is not None
        try:
            outcome = await self._next_step(token)
            if isinstance(outcome, Challenge):
                self._next_step = outcome.then
                return SaslAuthenticateResponse(auth_bytes=outcome.reply)
            return SaslAuthenticateResponse(auth_bytes=outcome.reply, session_lifetime_ms=self._settle(outcome))
        except Rejected as rejected:
            await self._fail(f"{self._mechanism}: {rejected.detail or rejected}")
            return SaslAuthenticateResponse(
                error_code=ErrorCode.SASL_AUTHENTICATION_FAILED, error_message=str(rejected)
            )

    def _settle(self, accepted: Accepted) -> int:
        """Complete the login, and return its lifetime, which is 0 for none."""
        principal = f"User:{accepted.user}"
        if self._has_succeeded and principal != self._session.principal:
            before, after = (name[:100].replace(":", ".", 1) for name in (self._session.principal, principal))
            raise Rejected(f"Cannot change principals during re-authentication from {before}: {after}")
        self._session.principal = principal
        self._token_has_expired = accepted.token_has_expired
        self._next_step = None
        self._has_succeeded = self.is_settled = True
        self.expects_bare_token = False
        longest_ms = self._mechanisms[self._mechanism].longest_login_ms
        limits_ms = [longest_ms] if longest_ms > 0 else []
        if accepted.expires_at_ms is not None:
            limits_ms.append(max(1, accepted.expires_at_ms - self._clock.now_ms()))
        self._expires_at = trio.current_time() + min(limits_ms, default=math.inf) / 1000
        return min(limits_ms, default=0)

    async def _fail(self, reason: str) -> None:
        self._failure = reason
        await trio.sleep(self._settings["connection.failed.authentication.delay.ms"] / 1000)


async def _cut_off_another_mechanism(_token: bytes) -> Accepted:
    raise CloseConnection("it tried to renew its login with another mechanism")
