"""From the bytes of a request to the bytes of its reply. What every API needs is done here, once."""

from __future__ import annotations

from collections.abc import Awaitable, Callable
from contextlib import suppress
from functools import cache, partial
from typing import Any, NamedTuple, TypeVar

import msgspec

from odradek.broker.network.interfaces import ConnectionFailed
from odradek.broker.network.peer_names import client_id_of
from odradek.broker.requests.context import CloseConnection, Delayed, RequestContext
from odradek.broker.requests.quotas.throttling import Meter
from odradek.broker.requests.served import SERVED, NotLoaded
from odradek.broker.requests.services import Services
from odradek.broker.requests.session import Session
from odradek.broker.server.reply_queue import Promise
from odradek.wire.declaration import Api, Request, Response
from odradek.wire.errors import ErrorCode, MalformedMessage, Refusal
from odradek.wire.frames import Buffer, RequestHeader, read_request_body, read_request_header, response_frame
from odradek.wire.messages.api_versions import ApiVersion, ApiVersionsRequest, ApiVersionsResponse
from odradek.wire.messages.produce import ProduceRequest
from odradek.wire.messages.sasl_authenticate import SaslAuthenticateRequest
from odradek.wire.messages.sasl_handshake import SaslHandshakeRequest

Handler = Callable[[Any, RequestContext], Awaitable[Response | None]]
HandlerT = TypeVar("HandlerT", bound=Handler)
T = TypeVar("T")

OLD_FORMAT_ADVICE = "sends message format 0 or 1, which Kafka 4 no longer accepts; usually its api_version is pinned"
_FEW_ELEMENTS = 25_000  # as many take the codec some tens of milliseconds
# Brokers log in to each other before any of them is ready.
_LOGIN_APIS = (SaslHandshakeRequest.api, SaslAuthenticateRequest.api)


class Route(msgspec.Struct, frozen=True):
    api: Api
    handler: Handler
    between_brokers: bool


class Arrival(NamedTuple):
    at: float
    size: int


_routes: dict[int, Route] = {}


def handles(request: type[Request[Any]]) -> Callable[[HandlerT], HandlerT]:
    """Serve an API at all its declared versions."""

    def register(handler: HandlerT) -> HandlerT:
        api, row = request.api, SERVED[request.api.key]
        assert (api.name, api.min_version, api.max_version) == (row.name, row.min_version, row.max_version), row
        _routes[api.key] = Route(api, handler, row.between_brokers)
        return handler

    return register


def route_to(key: int) -> Route | None:
    """Imports the handler if need be. Raises HangUp if it cannot."""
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


async def answer(services: Services, session: Session, payload: memoryview) -> list[Buffer] | Promise | None:
    """The frame that answers a request, or the promise of one, or None where the protocol has no reply."""
    header, header_end = read_request_header(payload)
    session.client_id, session.request_bytes = header.client_id, len(payload)
    max_elements = services.broker.settings["socket.request.max.elements"]
    seen = session.watch and session.watch.asked(header, payload[header_end:], max_elements)
    if session.login is not None:
        session.login.screen(header.api_key)
    route = route_to(header.api_key)
    if route is None:
        raise CloseConnection(f"it asked for API key {header.api_key}, which is not served")
    api, version = route.api, header.version
    if not api.min_version <= version <= api.max_version:
        return _refuse_version(api, header)
    is_large = False
    if seen and seen.request:
        request = seen.request
    elif len(payload) <= _FEW_ELEMENTS or max_elements <= _FEW_ELEMENTS:
        request = read_request_body(api, version, payload, header_end, max_elements)
    else:
        request, is_large = await _read_long_request(services, api, version, payload, header_end, max_elements)
    if not services.ready.is_set() and not route.between_brokers and api not in _LOGIN_APIS:
        await services.ready.wait()

    context = RequestContext(services, session, version, header.client_id)
    if services.tap.is_on:
        response = await services.tap.serve(route, request, context)
    else:
        response = await handle(route, request, context, to_the_end=bool(seen or is_large))
    frame: list[Buffer] | None = None
    if response is not None:
        if context.unfinished is not None:
            return promise(context.unfinished, context, response, header.correlation_id)
        if seen and session.watch:
            session.watch.observer.answered(seen, response)
        if is_large:
            frame = await _aside(services, response_frame, response, context.version, header.correlation_id)
        else:
            frame = response_frame(response, context.version, header.correlation_id)
    if services.traffic.is_on:
        services.traffic.count(route, context, Arrival(session.active_at, session.request_bytes), response, frame)
    return frame


def promise(unfinished: Delayed, context: RequestContext, response: Response, correlation_id: int) -> Promise:
    arrival = Arrival(context.session.active_at, context.session.request_bytes)

    async def reply() -> list[Buffer]:
        await unfinished.finish()
        frame = response_frame(response, context.version, correlation_id)
        if context.services.traffic.is_on:
            context.services.traffic.count(_routes[response.api.key], context, arrival, response, frame)
        return frame

    return Promise(unfinished.is_ready, reply)


async def serve_own(services: Services, request: Request[Any], version: int) -> Response | None:
    """Answer a request that the broker sends to itself, which needs no socket. Raises ConnectionFailed."""
    broker = services.broker
    session = Session(0, broker.inter_broker_listener, "127.0.0.1", "127.0.0.1", connection=None)
    try:
        route = route_to(request.api.key)
        assert route is not None
        return await handle(route, request, RequestContext(services, session, version, client_id_of(broker.id)))
    except CloseConnection as cause:
        raise ConnectionFailed(str(cause)) from None


async def _read_long_request(
    services: Services, api: Api, version: int, payload: memoryview, at: int, max_elements: int
) -> tuple[Request[Any], bool]:
    """Also says whether it has many elements. Its length does not tell: a long Produce has few."""
    with suppress(MalformedMessage):  # if it is, the second reading says so
        return read_request_body(api, version, payload, at, _FEW_ELEMENTS), False
    return await _aside(services, read_request_body, api, version, payload, at, max_elements), True


async def _aside(services: Services, codec: Callable[..., T], *arguments: object) -> T:
    """The codec cannot pause, but it touches no state, so on a thread the interpreter pauses it for other clients."""
    async with services.one_large_message:
        return await services.broker.env.disk.offload(partial(codec, *arguments))


async def handle(
    route: Route, request: Request[Any], context: RequestContext, *, to_the_end: bool = True
) -> Response | None:
    """Run the handler. A refusal of the whole request becomes the response's own error code.

    Faults, the journal and findings take one request at a time, and so need what it leaves unfinished done too.
    """
    try:
        if context.services.quotas.rates and not route.between_brokers and context.session.connection is not None:
            response = await Meter(request, context).serve(route.handler)
        else:
            response = await route.handler(request, context)
        if to_the_end and context.unfinished is not None:
            unfinished, context.unfinished = context.unfinished, None
            await unfinished.finish()
        return response
    except Refusal as refusal:
        fields = route.api.response.__struct_fields__
        if "error_code" not in fields:
            raise
        error = {"error_code": refusal.code, "error_message": refusal.message}
        return route.api.response(**{name: value for name, value in error.items() if name in fields})


def _refuse_version(api: Api, header: RequestHeader) -> list[Buffer]:
    if api is ApiVersionsRequest.api:
        # The one way for a client to learn our range: an answer in the layout that all versions can read (KIP-511).
        ours = ApiVersion(api_key=api.key, min_version=api.min_version, max_version=api.max_version)
        response = ApiVersionsResponse(error_code=ErrorCode.UNSUPPORTED_VERSION, api_keys=[ours])
        return response_frame(response, 0, header.correlation_id)
    reason = f"it sent {api.name} v{header.version}, and v{api.min_version} to v{api.max_version} are served"
    if api is ProduceRequest.api and header.version < api.min_version:
        reason += f": it {OLD_FORMAT_ADVICE}"
    elif header.version < api.min_version:
        reason += "; usually its api_version is pinned"
    raise CloseConnection(reason)
