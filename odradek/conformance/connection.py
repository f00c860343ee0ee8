"""One connection of a check. Unlike a client's, it can send anything and have many requests in flight."""

from __future__ import annotations

from collections import deque
from contextlib import suppress
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, Generic, cast

import trio

from odradek.broker.network.client import MAX_RESPONSE_BYTES, Client, ConnectionFailed
from odradek.broker.network.framing import FrameReader
from odradek.conformance.check import Disconnected, Failed, Hung
from odradek.conformance.display import show
from odradek.wire.declaration import Request, ResponseT
from odradek.wire.error_codes import error_codes
from odradek.wire.errors import ErrorCode, MalformedMessage
from odradek.wire.frames import SIZE, read_response, request_frame
from odradek.wire.messages.api_versions import ApiVersionsRequest

if TYPE_CHECKING:
    from odradek.conformance.probe import Probe

# A broker may answer these at any time while a coordinator settles, and every client asks again.
_PASSING = (
    ErrorCode.COORDINATOR_LOAD_IN_PROGRESS,
    ErrorCode.COORDINATOR_NOT_AVAILABLE,
    ErrorCode.NOT_COORDINATOR,
    ErrorCode.CONCURRENT_TRANSACTIONS,
)
_SILENCE_S = 0.1


@dataclass(eq=False)
class Exchange(Generic[ResponseT]):
    request: Request[ResponseT]
    version: int
    correlation_id: int
    response: ResponseT | None = None


class Connection:
    def __init__(self, probe: Probe, broker: int, client: Client) -> None:
        self.client_id = client.client_id
        self._probe = probe
        self._broker = broker
        self._client = client
        self._frames = FrameReader(client.connection)
        self._unanswered: deque[Exchange[Any]] = deque()
        self._correlation_id = 0

    async def ask(self, request: Request[ResponseT], version: int | None = None, *, once: bool = False) -> ResponseT:
        """Send and wait for the answer. Unless `once`, ask again for as long as a coordinator is not ready."""
        async for _ in self._probe.attempts():
            response = await self.answer_to(await self.send(request, version))
            if once or not any(code in _PASSING for code in error_codes(response)):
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
        """The request's header and body, for a check that changes or splits them before it writes them."""
        self._correlation_id += 1
        exchange = Exchange(
            request,
            self._probe.version(type(request)) if version is None else version,
            self._correlation_id if correlation_id is None else correlation_id,
        )
        self._probe.exchanges.append(exchange)
        if is_answered:
            self._unanswered.append(exchange)
        return exchange, request_frame(request, exchange.version, exchange.correlation_id, self.client_id)[SIZE.size :]

    async def write(self, data: bytes) -> None:
        try:
            with trio.fail_after(self._probe.timeout_s):
                await self._client.connection.send([data])
        except trio.TooSlowError:
            raise Hung(f"the target read nothing for {self._probe.timeout_s:g} s") from None
        except ConnectionFailed as failure:
            raise Failed(str(failure)) from None

    async def answer_to(self, exchange: Exchange[ResponseT], extra_s: float = 0) -> ResponseT:
        """The next answer, which must be to the oldest request without one. `extra_s` is how long it may be held."""
        oldest = self._unanswered.popleft()
        assert oldest is exchange
        self._probe.exchanges.remove(exchange)  # a failure shows the exchange that ended last
        self._probe.exchanges.append(exchange)
        api, patience_s = exchange.request.api, self._probe.timeout_s + extra_s
        try:
            with trio.fail_after(patience_s):
                payload = await self._frames.next_payload(MAX_RESPONSE_BYTES)
            if payload is None:
                raise Disconnected(f"the target closed the connection instead of answering {api.name}")
            if len(payload) >= SIZE.size and (echoed := SIZE.unpack_from(payload)[0]) != exchange.correlation_id:
                raise Failed(f"correlation id: expected {exchange.correlation_id}, received {echoed}")
            exchange.response = cast(ResponseT, read_response(api.response, exchange.version, payload)[1])
        except trio.TooSlowError:
            raise Hung(f"no answer to {api.name} within {patience_s:g} s") from None
        except ConnectionFailed as failure:
            raise Disconnected(f"no answer to {api.name}: {failure}") from None
        except MalformedMessage as problem:
            raise Failed(f"the answer to {api.name} is malformed: {problem}") from None
        if api in self._probe.pinned:
            # Some clients refuse spare bytes. An answer has them if it can still be read without its last one.
            with suppress(MalformedMessage):
                read_response(api.response, exchange.version, payload[:-1])
                raise Failed(f"the answer to {api.name} has bytes after its last field")
        return exchange.response

    async def bare_frame(self) -> bytes:
        """The next frame, which has no header."""
        try:
            with trio.fail_after(self._probe.timeout_s):
                payload = await self._frames.next_payload(MAX_RESPONSE_BYTES)
        except trio.TooSlowError:
            raise Hung(f"no answer to a token within {self._probe.timeout_s:g} s") from None
        except (ConnectionFailed, MalformedMessage) as failure:
            raise Failed(f"no answer to a token: {failure}") from None
        if payload is None:
            raise Failed("the target closed the connection instead of answering a token")
        return bytes(payload)

    async def expect_silence(self) -> None:
        """The request in flight is being held. A slow broker is silent too, so first it must answer a later one."""
        await (await self._probe.new_line(self._broker)).ask(ApiVersionsRequest(), 0)
        self._probe.exchanges.pop()  # a failure shows the request that matters
        with trio.move_on_after(_SILENCE_S):
            with suppress(ConnectionFailed, MalformedMessage):
                await self._frames.next_payload(MAX_RESPONSE_BYTES)
            raise Failed("expected the request to be held, but the target answered or closed the connection")

    async def expect_closed(self) -> None:
        try:
            with trio.fail_after(self._probe.timeout_s):
                received = await self._client.connection.receive_some(1024)
        except trio.TooSlowError:
            raise Hung(f"expected the connection to close, but it was open after {self._probe.timeout_s:g} s") from None
        except ConnectionFailed:
            return
        if received:
            raise Failed(f"expected the connection to close, received {show(received)}")

    def close(self) -> None:
        self._client.close()


def framed(payload: bytes) -> bytes:
    return SIZE.pack(len(payload)) + payload
