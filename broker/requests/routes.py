"""Finds the handler of an API key. Kafka's counterpart is the `match` in `KafkaApis.handle`."""

from collections.abc import Awaitable, Callable
from functools import cache
from typing import Any, TypeVar

import msgspec

from odradek.broker.requests.context import CloseConnection, Delayed, RequestContext
from odradek.broker.requests.served import SERVED, NotLoaded
from odradek.wire.declaration import Api, Request, Response
from odradek.wire.errors import ErrorCode

Handler = Callable[[Any, RequestContext], Awaitable[Response | Delayed | None]]
RefusalHandler = Callable[[Any, RequestContext, ErrorCode], None]
HandlerT = TypeVar("HandlerT", bound=Handler)

OLD_FORMAT_ADVICE = "sends message format 0 or 1, which Kafka 4 no longer accepts; usually its api_version is pinned"


class Route(msgspec.Struct, frozen=True):
    api: Api
    handler: Handler
    between_brokers: bool
    may_overlap: bool
    """Whether it is served while earlier replies of its connection are delayed. Other requests could tell."""
    on_refusal: RefusalHandler | None
    """For an interceptor to call with what it refuses of a request, if that bears on the client's later requests."""


_routes: dict[int, Route] = {}


def handles(
    request: type[Request[Any]], *, may_overlap: bool = False, on_refusal: RefusalHandler | None = None
) -> Callable[[HandlerT], HandlerT]:
    """Register the handler of an API, for all its declared versions."""

    def register(handler: HandlerT) -> HandlerT:
        api, row = request.api, SERVED[request.api.key]
        assert (api.name, api.min_version, api.max_version) == (row.name, row.min_version, row.max_version), row
        _routes[api.key] = Route(api, handler, row.between_brokers, may_overlap, on_refusal)
        return handler

    return register


def route_to(key: int) -> Route | None:
    """The route of an API, or None if it is not served. Raises CloseConnection if its handler cannot be imported."""
    if key not in _routes and key in SERVED:
        try:
            SERVED[key].import_handler()
        except NotLoaded as cause:
            raise CloseConnection(str(cause)) from None
    return _routes.get(key)


@cache
def routes() -> dict[int, Route]:
    """What is served, by API key. Imports every handler."""
    for row in SERVED.values():
        row.import_handler()
    return dict(sorted(_routes.items()))
