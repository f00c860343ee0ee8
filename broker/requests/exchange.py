"""One request and its response. Kafka's counterpart is `RequestChannel.Request`."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from types import MappingProxyType
from typing import TYPE_CHECKING, Any

import msgspec

from odradek.broker.network.peer_names import is_a_broker
from odradek.broker.requests.hooks import Observer, tell

if TYPE_CHECKING:
    from odradek.broker.requests.context import RequestContext
    from odradek.broker.requests.routes import Route
    from odradek.wire.declaration import Request, Response
    from odradek.wire.frames import Buffer, RequestHeader

_NO_ERRORS: Mapping[int, int] = MappingProxyType({})


class Exchange(msgspec.Struct, eq=False):
    """A request, decoded once for its handler, the interceptor and all observers."""

    context: RequestContext
    header: RequestHeader
    route: Route | None
    """None if the API is not served."""
    received_at: float
    request_bytes: int
    body: Buffer
    """All bytes after the client id."""
    request: Request[Any] | None = None
    """None if the version is not served or the body is malformed, and also once the reply is delayed."""
    problem: str | None = None
    """What is malformed about the body."""
    trailing_bytes: int = 0
    """How many bytes of the frame follow the request."""
    is_large: bool = False
    """Whether it has so many elements that a walk over them would hold up other clients."""
    observers: tuple[Observer, ...] = ()
    """Those that were told of the request, and are yet to hear how it ends."""
    response: Response | None = None
    response_bytes: int = 0
    errors: Mapping[int, int] = _NO_ERRORS
    """How often each error code but NONE is in the response, in wire order."""

    @property
    def is_from_broker(self) -> bool:
        return (self.route is not None and self.route.between_brokers) or is_a_broker(self.header.client_id)

    def begin(self, observers: Iterable[Observer]) -> None:
        """Tell the observers of the request."""
        self.observers = tuple(observers)
        tell(self.observers, self.context.broker.log, lambda observer: observer.received(self))

    def delay(self, response: Response) -> None:
        """Tell the observers that the reply waits, and let go of the request's bytes."""
        tell(self.observers, self.context.broker.log, lambda observer: observer.delayed(self, response))
        self.request, self.body = None, b""

    def complete(self, response: Response | None, frame: list[Buffer]) -> None:
        """Tell the observers of the reply."""
        self.response, self.response_bytes = response, sum(map(len, frame))
        observers, self.observers = self.observers, ()
        tell(observers, self.context.broker.log, lambda observer: observer.answered(self))

    def drop(self) -> None:
        """Tell the observers that no reply will come, unless they have heard the end already."""
        observers, self.observers = self.observers, ()
        tell(observers, self.context.broker.log, lambda observer: observer.dropped(self))
