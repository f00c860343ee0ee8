"""Sends a check's requests to the target, and reads the answers."""

from __future__ import annotations

from collections.abc import AsyncIterator, Sequence
from contextlib import suppress
from typing import Any

import trio

from odradek.broker.network.client import Client, ConnectionFailed
from odradek.broker.security.client_side import ClientSecurity
from odradek.conformance.display import show
from odradek.conformance.needs import Need
from odradek.conformance.target import Target
from odradek.conformance.verdicts import (
    SPARE_BYTES,
    Difference,
    Disconnected,
    Failed,
    Hung,
    Malformed,
    NoConnection,
    NotSupported,
)
from odradek.wire.declaration import Api, Request, ResponseT
from odradek.wire.error_codes import error_codes
from odradek.wire.errors import ErrorCode, MalformedMessage
from odradek.wire.frames import SIZE, read_response
from odradek.wire.in_flight import Exchange
from odradek.wire.messages.api_versions import ApiVersionsRequest

# A broker may answer these at any time while a coordinator settles, and every client asks again.
RETRIABLE = (
    ErrorCode.COORDINATOR_LOAD_IN_PROGRESS,
    ErrorCode.COORDINATOR_NOT_AVAILABLE,
    ErrorCode.NOT_COORDINATOR,
    ErrorCode.CONCURRENT_TRANSACTIONS,
)
_SILENCE_S = 0.1


class TargetClient:
    """Opens connections to the target's brokers, chooses versions, and keeps every exchange for the report."""

    def __init__(self, target: Target, timeout_s: float, pinned: dict[Api, int], needs: Sequence[Need]) -> None:
        self.target = target
        self.timeout_s = timeout_s
        self.pinned = pinned
        self.exchanges: list[Exchange[Any]] = []
        self.altered: dict[Exchange[Any] | None, bytes] = {}
        """What was written in place of a prepared request, or under None without one."""
        self.saw_a_close = False
        self._needs = {need.api: need for need in needs}
        self._connections: list[Connection] = []
        self._connection_to: dict[int, Connection] = {}
        self._security: ClientSecurity | None = None

    def version(self, request: type[Request[Any]], at_most: int | None = None) -> int:
        """The version under test, or for another API the newest: up to `at_most`, if the target has one."""
        api = request.api
        if api in self.pinned:
            return self.pinned[api]
        need = self._needs.get(api) or Need(api, api.versions)
        if not (versions := self.target.versions(need)):
            raise NotSupported(f"the target does not advertise {need}")
        return max((version for version in versions if at_most is None or version <= at_most), default=versions[0])

    def go_on_as(self, security: ClientSecurity) -> None:
        """Send further requests as another user, except on connections that the check has opened itself."""
        self._security, self._connection_to = security, {}

    async def new_connection(self, broker: int | None = None) -> Connection:
        """Open a connection that is the check's alone, by default to the controller."""
        broker = self.target.controller if broker is None else broker
        if broker not in self.target.brokers:
            raise Failed(f"the target named broker {broker}, which its Metadata does not list")
        try:
            with trio.fail_after(self.timeout_s):
                connection = Connection(
                    self, broker, await self.target.connect(self.target.brokers[broker], self._security)
                )
        except trio.TooSlowError:
            raise Hung(f"broker {broker} accepted no connection within {self.timeout_s:g} s") from None
        except ConnectionFailed as failure:
            raise NoConnection(str(failure)) from None
        self._connections.append(connection)
        return connection

    async def ask(
        self, request: Request[ResponseT], broker: int | None = None, *, version: int | None = None, once: bool = False
    ) -> ResponseT:
        """Ask on the connection that this run keeps to that broker."""
        broker = self.target.controller if broker is None else broker
        if broker not in self._connection_to:
            self._connection_to[broker] = await self.new_connection(broker)
        try:
            return await self._connection_to[broker].ask(request, version, once=once)
        except Disconnected:
            del self._connection_to[broker]  # for a check that expects it, and goes on
            raise

    def attempts(self, extra_s: float = 0) -> AsyncIterator[None]:
        """An iterator for a retry loop, which ends after the timeout and `extra_s`."""
        return _Attempts(trio.current_time() + self.timeout_s + extra_s)

    def close(self) -> None:
        for connection in self._connections:
            connection.close()


class Connection:
    """A `Client` that can send any bytes, and reports what goes wrong as the check's failure."""

    def __init__(self, owner: TargetClient, broker: int, client: Client) -> None:
        self.client_id = client.client_id
        self._owner = owner
        self._broker = broker
        self._client = client
        self._prepared = b""
        """The frames of the requests that are prepared and not yet written."""

    async def ask(self, request: Request[ResponseT], version: int | None = None, *, once: bool = False) -> ResponseT:
        """Send and wait for the answer. Unless `once`, ask again for as long as a coordinator is not ready."""
        async for _ in self._owner.attempts():
            response = await self.answer_to(await self.send(request, version))
            if once or not any(code in RETRIABLE for code in error_codes(response)):
                break
        return response

    async def send(
        self, request: Request[ResponseT], version: int | None = None, *, is_answered: bool = True
    ) -> Exchange[ResponseT]:
        exchange, payload = self.prepare(request, version, is_answered=is_answered)
        await self.write(framed(payload))
        return exchange

    def prepare(
        self,
        request: Request[ResponseT],
        version: int | None = None,
        *,
        correlation_id: int | None = None,
        is_answered: bool = True,
    ) -> tuple[Exchange[ResponseT], bytes]:
        """Return the exchange and the request's bytes, for a check that changes or splits them before it writes."""
        version = self._owner.version(type(request)) if version is None else version
        exchange, frame = self._client.in_flight.add(
            request, version, self.client_id, is_answered=is_answered, correlation_id=correlation_id
        )
        self._owner.exchanges.append(exchange)
        self._prepared += frame
        return exchange, frame[SIZE.size :]

    async def write(self, data: bytes) -> None:
        self._note_write(data)
        try:
            with trio.fail_after(self._owner.timeout_s):
                await self._client.connection.send([data])
        except trio.TooSlowError:
            raise Hung(f"the target read nothing for {self._owner.timeout_s:g} s") from None
        except ConnectionFailed as failure:
            raise Disconnected(str(failure)) from None

    def _note_write(self, data: bytes) -> None:
        if self._prepared.startswith(data):
            self._prepared = self._prepared[len(data) :]
        elif self._prepared:
            self._owner.altered[self._owner.exchanges[-1]], self._prepared = data, b""
        else:
            self._owner.altered[None] = data[: SIZE.size]  # the rest can be a token with the user's password

    async def answer_to(self, exchange: Exchange[ResponseT], extra_s: float = 0) -> ResponseT:
        """Read the answer to `exchange`, which must be the oldest in flight. It may be held for `extra_s`."""
        oldest = self._client.in_flight.pop_oldest()
        assert oldest is exchange
        self._owner.exchanges.remove(exchange)  # a failure shows the exchange that ended last
        self._owner.exchanges.append(exchange)
        self._owner.altered.pop(None, None)
        api, timeout_s = exchange.request.api, self._owner.timeout_s + extra_s
        if api.name == "JoinGroup":
            timeout_s += (self._owner.target.number("group.initial.rebalance.delay.ms") or 0) / 1000
        try:
            with trio.fail_after(timeout_s):
                payload = await self._client.next_payload()
            if payload is None:
                self._owner.saw_a_close = True
                raise Disconnected(f"the target closed the connection instead of answering {api.name}")
            response = exchange.read_response(payload)
        except trio.TooSlowError:
            raise Hung(f"no answer to {api.name} within {timeout_s:g} s") from None
        except ConnectionFailed as failure:
            self._owner.saw_a_close = True
            raise Disconnected(f"no answer to {api.name}: {failure}") from None
        except MalformedMessage as problem:
            raise Malformed(f"the answer to {api.name} is malformed: {problem}") from None
        if api in self._owner.pinned:
            # Some clients refuse spare bytes. An answer has them if it can still be read without its last one.
            with suppress(MalformedMessage):
                read_response(api.response, exchange.version, payload[:-1])
                raise Failed(
                    f"the answer to {api.name} has bytes after its last field", Difference(api.name, SPARE_BYTES)
                )
        return response

    async def bare_frame(self) -> bytes:
        """Read a frame that has no header, as a SASL token after SaslHandshake v0."""
        try:
            with trio.fail_after(self._owner.timeout_s):
                payload = await self._client.next_payload()
        except trio.TooSlowError:
            raise Hung(f"no answer to a token within {self._owner.timeout_s:g} s") from None
        except (ConnectionFailed, MalformedMessage) as failure:
            raise Failed(f"no answer to a token: {failure}") from None
        if payload is None:
            raise Failed("the target closed the connection instead of answering a token")
        return bytes(payload)

    async def expect_silence(self) -> None:
        """Fail unless the request in flight is held. A slow broker is silent too, so it must answer a later one."""
        await (await self._owner.new_connection(self._broker)).ask(ApiVersionsRequest(), 0)
        self._owner.exchanges.pop()  # a failure shows the request that matters
        with trio.move_on_after(_SILENCE_S):
            with suppress(ConnectionFailed, MalformedMessage):
                await self._client.next_payload()
            raise Failed("expected the request to be held, but the target answered or closed the connection")

    async def expect_closed(self) -> None:
        """Fail unless the target closes the connection without sending more."""
        self._owner.saw_a_close = True
        try:
            with trio.fail_after(self._owner.timeout_s):
                received = await self._client.connection.receive_some(1024)
        except trio.TooSlowError:
            raise Failed(
                f"expected the connection to close, but it was open after {self._owner.timeout_s:g} s"
            ) from None
        except ConnectionFailed:
            return
        if received:
            raise Failed(f"expected the connection to close, received {show(received)}")

    def close(self) -> None:
        self._client.close()


def framed(payload: bytes) -> bytes:
    """Put the size in front of a payload."""
    return SIZE.pack(len(payload)) + payload


class _Attempts:
    """Yields at once, and again after growing pauses until the deadline. Not a generator, as loops leave it early."""

    def __init__(self, deadline: float) -> None:
        self._deadline = deadline
        self._pause_s = 0.0

    def __aiter__(self) -> _Attempts:
        return self

    async def __anext__(self) -> None:
        if self._pause_s:
            if trio.current_time() >= self._deadline:
                raise StopAsyncIteration
            await trio.sleep(self._pause_s)
        self._pause_s = min(max(self._pause_s * 2, 0.01), 0.4)
