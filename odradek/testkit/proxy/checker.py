"""The rules on clients, with what traffic has shown in place of a broker's own knowledge."""

from collections.abc import Callable
from typing import Any

from odradek.commands.findings import Finding
from odradek.testkit.findings.checker import ClientChecker
from odradek.testkit.findings.traffic import ClientConnection, Exchange
from odradek.testkit.proxy.duplicates import SeenDuplicates
from odradek.testkit.proxy.facts import TrafficFacts
from odradek.wire.declaration import Buffer, Request, Response
from odradek.wire.frames import RequestHeader


class ProxyChecker(ClientChecker):
    def __init__(
        self, now_s: Callable[[], float], now_ms: Callable[[], int], on_new: Callable[[Finding], None] | None = None
    ) -> None:
        self._facts = TrafficFacts()
        super().__init__(now_s, now_ms, on_new=on_new, facts=self._facts)
        self._duplicates = SeenDuplicates(self._ledger, self._facts)
        self.requests = 0
        """How many have been decoded and checked."""
        self.undecoded = 0
        """How many more there were, as of an API or a version that Odradek does not know."""

    def asked(
        self, connection: ClientConnection, header: RequestHeader, body: Buffer, max_elements: int | None = None
    ) -> Exchange:
        exchange = super().asked(connection, header, body, max_elements)
        self.undecoded += exchange.request is None
        return exchange

    def decoded(self, exchange: Exchange, request: Request[Any], trailing_bytes: int) -> None:
        super().decoded(exchange, request, trailing_bytes)
        self.requests += 1
        self._duplicates.asked(exchange)

    def answered(self, exchange: Exchange, response: Response) -> None:
        super().answered(exchange, response)
        if exchange.request is not None:
            self._facts.learn(exchange, self._now_ms())
            self._duplicates.answered(exchange)
