"""One request and its response. Kafka's counterpart is `RequestChannel.Request`."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import msgspec

if TYPE_CHECKING:
    from odradek.broker.requests.context import RequestContext
    from odradek.broker.requests.hooks import Observer
    from odradek.broker.requests.routes import Route
    from odradek.wire.declaration import Request, Response
    from odradek.wire.errors import MalformedMessage
    from odradek.wire.frames import RequestHeader


class Exchange(msgspec.Struct, eq=False):
    """A request, decoded once for its handler, the interceptor and all observers."""

    context: RequestContext
    header: RequestHeader
    route: Route | None
    """None if the API is not served."""
    received_at: float
    request_bytes: int
    request: Request[Any] | None = None
    """None if the version is not served or the body is malformed, and also once the reply is delayed."""
    problem: MalformedMessage | None = None
    trailing_bytes: int = 0
    """How many bytes of the frame follow the request."""
    is_large: bool = False
    """Whether it has so many elements that a walk over them would hold up other clients."""
    observers: tuple[Observer, ...] = ()
    """Those that were told of the request, and are yet to hear how it ends."""
    response: Response | None = None
    response_bytes: int = 0
