"""A small client on the wire codec: one connection, one request at a time."""

from __future__ import annotations

from typing import TYPE_CHECKING, Self, cast

import trio

from odradek.broker.network.framing import FrameReader
from odradek.broker.network.interfaces import Connection, ConnectionFailed, LoginFailed, Network
from odradek.wire.declaration import Api, Request, ResponseT
from odradek.wire.errors import ErrorCode, MalformedMessage, Refusal
from odradek.wire.frames import read_response, request_frame
from odradek.wire.messages.api_versions import ApiVersionsRequest

if TYPE_CHECKING:
    from odradek.broker.security.client_side import ClientSecurity

__all__ = ["Client", "ConnectionFailed", "LoginFailed"]

# Below the numbers that the first bytes of an HTTP or TLS answer would stand for.
MAX_RESPONSE_BYTES = 320 * 1024 * 1024
_SHARE_OF_LOGIN_USED = 0.8


class Client:
    def __init__(self, connection: Connection, client_id: str | None = "odradek") -> None:
        self.connection = connection
        self.client_id = client_id
        self.is_closed = False
        self.served: dict[int, range] | None = None
        """The peer's versions by API key, once they have been asked for."""
        self._frames = FrameReader(connection)
        self._correlation_id = 0
        self._next_login: tuple[float, ClientSecurity] | None = None

    @classmethod
    async def connect(
        cls,
        network: Network,
        host: str,
        port: int,
        client_id: str | None = "odradek",
        security: ClientSecurity | None = None,
    ) -> Self:
        """Raises ConnectionFailed, which is a LoginFailed if one side refuses the other."""
        connection = await network.connect(host, port)
        if security is None:
            return cls(connection, client_id)
        client = cls(await security.encrypt(connection, host), client_id)
        await client._log_in(security)
        return client

    async def _log_in(self, security: ClientSecurity) -> None:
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
        if version is None:
            version = await self.best_version(request.api)
        try:
            await self.send(request, version)
            payload = await self._frames.next_payload(MAX_RESPONSE_BYTES)
            if payload is None:
                raise ConnectionFailed(f"the broker closed the connection instead of answering {request.api.name}")
            correlation_id, response = read_response(request.api.response, version, payload)
            if correlation_id != self._correlation_id:
                raise MalformedMessage(f"correlation id {correlation_id} where {self._correlation_id} was due")
        except BaseException as error:
            self.close()
            if isinstance(error, MalformedMessage):
                raise ConnectionFailed(f"the answer to {request.api.name} is malformed: {error}") from None
            raise
        return cast(ResponseT, response)

    async def send(self, request: Request[ResponseT], version: int) -> None:
        """Send and expect nothing, as for a Produce with acks=0."""
        if self.is_closed:
            raise ConnectionFailed("the connection is closed")
        if self._next_login is not None and trio.current_time() >= self._next_login[0]:
            await self._log_in(self._next_login[1])  # on the same connection, KIP-368
        self._correlation_id = (self._correlation_id + 1) % 2**31
        await self.connection.send([request_frame(request, version, self._correlation_id, self.client_id)])

    async def best_version(self, api: Api) -> int:
        """Raises Refusal if the two sides share no version. An API that the peer does not list is tried as it is."""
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
