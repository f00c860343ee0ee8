"""A Kafka client for one connection, which brokers, tools and checks all use. Kafka's counterpart is `NetworkClient`.

`request` sends and waits. To pipeline, call `send` several times, and then `receive` as often.
"""

from __future__ import annotations

from typing import Any, Protocol, Self, cast

import trio

from odradek.broker.network.framing import FrameReader
from odradek.broker.network.interfaces import Connection, ConnectionFailed, LoginFailed, Network
from odradek.wire.declaration import Api, Request, ResponseT
from odradek.wire.errors import ErrorCode, MalformedMessage, Refusal
from odradek.wire.in_flight import InFlightRequests
from odradek.wire.messages.api_versions import ApiVersionsRequest

__all__ = ["Client", "ConnectionFailed", "LoginFailed"]

# Below the numbers that the first bytes of an HTTP or TLS answer would stand for.
MAX_RESPONSE_BYTES = 320 * 1024 * 1024
_SHARE_OF_LOGIN_USED = 0.8


class Security(Protocol):
    """Encrypts a client's connection and logs it in. `ClientSecurity` does so with TLS and SASL."""

    async def encrypt(self, connection: Connection, host: str) -> Connection: ...

    async def log_in(self, client: Client) -> float | None:
        """Log in, and return the seconds for which that holds, if they are limited. Raises LoginFailed."""


class Client:
    def __init__(self, connection: Connection, client_id: str | None = "odradek") -> None:
        self.connection = connection
        self.client_id = client_id
        self.is_closed = False
        self.served: dict[int, range] | None = None
        """The peer's versions by API key, once they have been asked for."""
        self.in_flight = InFlightRequests()
        self._frames = FrameReader(connection)
        self._next_login: tuple[float, Security] | None = None

    @classmethod
    async def connect(
        cls,
        network: Network,
        host: str,
        port: int,
        client_id: str | None = "odradek",
        security: Security | None = None,
    ) -> Self:
        """Connect and log in. Raises ConnectionFailed, which is a LoginFailed if one side refuses the other."""
        connection = await network.connect(host, port)
        if security is None:
            return cls(connection, client_id)
        client = cls(await security.encrypt(connection, host), client_id)
        await client._log_in(security)
        return client

    async def _log_in(self, security: Security) -> None:
        self._next_login = None
        began = trio.current_time()
        try:
            lifetime_s = await security.log_in(self)
        except BaseException:
            self.close()
            raise
        if lifetime_s is not None:
            self._next_login = (began + lifetime_s * _SHARE_OF_LOGIN_USED, security)

    async def request(self, request: Request[ResponseT], version: int | None = None) -> ResponseT:
        """Send, by default in the newest version that both sides have, and wait for the response.

        Raises ConnectionFailed. That, or a cancellation, closes the client: its next reply would be the wrong one.
        """
        assert not self.in_flight or self.is_closed, "the next response would be to an earlier request"
        await self.send(request, await self.best_version(request.api) if version is None else version)
        return cast(ResponseT, await self.receive())

    async def send(self, request: Request[Any], version: int, *, is_answered: bool = True) -> None:
        """Send a request without waiting for its response. Fails as `request` does."""
        try:
            if self.is_closed:
                raise ConnectionFailed("the connection is closed")
            # A login is renewed on the same connection (KIP-368), when no other response can come between.
            if self._next_login is not None and not self.in_flight and trio.current_time() >= self._next_login[0]:
                await self._log_in(self._next_login[1])
            _, frame = self.in_flight.add(request, version, self.client_id, is_answered=is_answered)
            await self.connection.send([frame])
        except BaseException:
            self.close()
            raise

    async def receive(self) -> Any:
        """Wait for the response to the oldest request in flight. Fails as `request` does."""
        exchange = self.in_flight.pop_oldest()
        name = exchange.request.api.name
        try:
            if (payload := await self.next_payload()) is None:
                raise ConnectionFailed(f"the broker closed the connection instead of answering {name}")
            return exchange.read_response(payload)
        except BaseException as error:
            self.close()
            if isinstance(error, MalformedMessage):
                raise ConnectionFailed(f"the answer to {name} is malformed: {error}") from None
            raise

    async def next_payload(self) -> memoryview | None:
        """Read the next frame without decoding it. None if the peer has closed. Raises MalformedMessage."""
        return await self._frames.next_payload(MAX_RESPONSE_BYTES)

    async def best_version(self, api: Api) -> int:
        """The newest version that both sides have, or raise Refusal. An API that the peer does not list is tried."""
        if self.served is None:
            listed = (await self.request(ApiVersionsRequest(), 0)).api_keys
            self.served = {entry.api_key: range(entry.min_version, entry.max_version + 1) for entry in listed}
        theirs = self.served.get(api.key, api.versions)
        version = min(api.max_version, theirs.stop - 1)
        if version < max(api.min_version, theirs.start):
            raise Refusal(ErrorCode.UNSUPPORTED_VERSION, f"the broker serves no version of {api.name} that we speak")
        return version

    def close(self) -> None:
        self.is_closed = True
        self.connection.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()
