"""Matches the responses on a client's connection with its requests. Kafka's counterpart is `InFlightRequests`.

A broker answers the requests of a connection in order, so a client may send many before it reads.
"""

from collections import deque
from typing import Any, Generic, cast

import msgspec

from odradek.wire.declaration import Buffer, Request, ResponseT
from odradek.wire.errors import MalformedMessage
from odradek.wire.frames import SIZE, read_response, request_frame


class Exchange(msgspec.Struct, Generic[ResponseT], eq=False):
    """A request, and its response once that has been read."""

    request: Request[ResponseT]
    version: int
    correlation_id: int
    response: ResponseT | None = None

    def read_response(self, payload: Buffer) -> ResponseT:
        """Decode the response from a frame without its size. Raises MalformedMessage, also if it is another's."""
        if len(payload) >= SIZE.size and (echoed := SIZE.unpack_from(payload)[0]) != self.correlation_id:
            raise MalformedMessage(f"correlation id: expected {self.correlation_id}, received {echoed}")
        self.response = cast(ResponseT, read_response(self.request.api.response, self.version, payload)[1])
        return self.response


class InFlightRequests:
    """Numbers the requests of one connection, and queues those that await a response."""

    def __init__(self) -> None:
        self._unanswered: deque[Exchange[Any]] = deque()
        self._correlation_id = 0

    def __len__(self) -> int:
        return len(self._unanswered)

    def add(
        self,
        request: Request[ResponseT],
        version: int,
        client_id: str | None,
        *,
        is_answered: bool = True,
        correlation_id: int | None = None,
    ) -> tuple[Exchange[ResponseT], bytes]:
        """Queue a request, and return its exchange and the frame to send. Only Produce with acks=0 is not answered."""
        self._correlation_id = (self._correlation_id + 1) % 2**31
        exchange = Exchange(request, version, self._correlation_id if correlation_id is None else correlation_id)
        frame = request_frame(request, version, exchange.correlation_id, client_id)
        if is_answered:
            self._unanswered.append(exchange)
        return exchange, frame

    def pop_oldest(self) -> Exchange[Any]:
        """Remove and return the exchange that the next response belongs to."""
        return self._unanswered.popleft()
