"""Takes new connections from one listener, as far as the limits allow. Kafka's counterpart is `Acceptor`."""

from __future__ import annotations

from collections import deque
from collections.abc import Callable
from typing import TYPE_CHECKING

import trio

from odradek.broker.network.interfaces import Connection, Listener
from odradek.broker.network.occasional import OccasionalWarning
from odradek.broker.network.tcp import TcpListener

if TYPE_CHECKING:
    from logging import Logger

    from odradek.broker.server.connection_quotas import ConnectionQuotas


class Acceptor:
    """A connection that is over a limit on count or rate is held, and those after it stay in the listener's backlog."""

    def __init__(self, name: str, quotas: ConnectionQuotas, log: Logger, start: Callable[[Connection], None]) -> None:
        self._name = name
        self._quotas = quotas
        self._start = start
        self._waits, self._refusals = OccasionalWarning(log), OccasionalWarning(log)
        self._held: deque[tuple[Connection, float]] = deque()  # each with the delay that its rate asks for
        self._accepting = trio.CancelScope()

    async def run(self, listener: Listener) -> None:
        if isinstance(listener, TcpListener):
            listener.is_protected = lambda: self._quotas.is_protected(self._name)
        try:
            while True:
                with trio.CancelScope() as self._accepting:
                    await listener.serve(self._offer)
                while self._held:
                    await trio.sleep(self._held[0][1])
                    await self._quotas.until_slot(self._name)
                    self._admit(self._held.popleft()[0])
        finally:
            for connection, _ in self._held:
                connection.close()

    def _offer(self, connection: Connection) -> None:
        delay_s = self._quotas.record_creation(self._name)
        if not delay_s and not self._held and self._quotas.has_slot(self._name):
            self._admit(connection)
            return
        setting = "max.connection.creation.rate" if delay_s else "max.connections"
        self._waits.log("New connections to listener %s must wait: %s is reached", self._name, setting)
        self._held.append((connection, delay_s))
        self._accepting.cancel()

    def _admit(self, connection: Connection) -> None:
        if setting := self._quotas.limit_reached_by(connection.peer_host):
            self._refusals.log("Refused a connection from %s: %s is reached", connection.peer_host, setting)
            connection.close()
        else:
            self._start(connection)
