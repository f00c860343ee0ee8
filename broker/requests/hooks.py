"""The two ways in which code outside a broker takes part in its requests: observing them, and intercepting them.

A request takes the same path whether or not any hook is installed.
"""

from __future__ import annotations

from collections.abc import Awaitable, Callable, Iterable
from typing import TYPE_CHECKING, Any, Literal, Protocol

import msgspec

if TYPE_CHECKING:
    import logging

    from odradek.broker.requests.context import Delayed
    from odradek.broker.requests.exchange import Exchange
    from odradek.broker.requests.session import Session
    from odradek.wire.declaration import Request, Response
    from odradek.wire.errors import MalformedMessage

Side = Literal["client", "broker"]
Proceed = Callable[["Request[Any]"], Awaitable["Response | Delayed | None"]]


class Observer(Protocol):
    """Is told of requests and connections. It never waits and changes nothing.

    A subclass overrides the events that it needs. Each `received` is followed by one `answered` or one `dropped`.
    """

    def opened(self, session: Session, broker_id: int) -> None:
        """A broker has accepted a connection."""
        return

    def received(self, exchange: Exchange) -> None:
        """A request is about to be served. It may be one that could not be decoded."""
        return

    def delayed(self, exchange: Exchange, response: Response) -> None:
        """The request has had its effect, and `response` waits. Let go of its bytes, as no limit counts them."""
        return

    def answered(self, exchange: Exchange) -> None:
        """The reply is encoded, or the protocol has none."""
        return

    def dropped(self, exchange: Exchange) -> None:
        """The connection ends without a reply to this request."""
        return

    def unreadable(self, session: Session, problem: MalformedMessage) -> None:
        """What came is no frame, or has no header."""
        return

    def closed(self, session: Session, by: Side) -> None:
        """The connection has ended."""
        return


def tell(observers: Iterable[Observer], log: logging.Logger, event: Callable[[Observer], None]) -> None:
    """Give an event to each observer. One that fails is logged, and costs neither the request nor the broker."""
    for observer in observers:
        try:
            event(observer)
        except Exception:
            log_failure(observer, log)


def log_failure(observer: Observer, log: logging.Logger) -> None:
    log.exception("An internal error in the observer %s", type(observer).__name__)


class Interceptor(Protocol):
    """Stands between a decoded request and its handler."""

    async def intercept(self, exchange: Exchange, proceed: Proceed) -> Response | Delayed | None:
        """Return the response. For a request that is to stay untouched, that is `await proceed(exchange.request)`."""

    def blocks(self, session: Session) -> bool:
        """Whether it holds back all requests of this connection, so that the client counts as gone."""


class TelemetryPush(msgspec.Struct, frozen=True):
    """Metrics that a broker has accepted from a client. `data` is OpenTelemetry's `MetricsData`, uncompressed."""

    received_ms: int
    broker_id: int
    client_id: str
    client_instance_id: bytes
    data: bytes


class Hooks(msgspec.Struct):
    """What is installed on the brokers of one process. It may change while they run, and outlives their restarts."""

    observers: list[Observer] = []
    """Replaced and never changed, as each request holds on to the list."""
    interceptor: Interceptor | None = None
    telemetry_exporter: Callable[[TelemetryPush], None] | None = None
    """Takes the place of the plug-in to which Kafka hands the clients' metrics."""

    def observe(self, observer: Observer, on: bool = True) -> None:
        """Install or remove an observer. It hears the end of those requests, and only those, that it saw arrive."""
        self.observers = [other for other in self.observers if other is not observer] + [observer] * on
