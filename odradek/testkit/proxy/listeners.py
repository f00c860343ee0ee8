"""The proxy's ports: one for each address of a broker, opened when a response first names it."""

from __future__ import annotations

import logging
from functools import partial
from itertools import count
from typing import TYPE_CHECKING

import trio

from odradek.broker.network.buffers import Buffers
from odradek.broker.network.client import Client
from odradek.broker.network.interfaces import Connection, ConnectionFailed, Listener, Network
from odradek.broker.network.tcp import TcpListener
from odradek.broker.settings.listeners import address_text
from odradek.testkit.findings.checker import ClientChecker
from odradek.testkit.findings.traffic import ClientConnection
from odradek.testkit.proxy.addresses import Address
from odradek.testkit.proxy.relay import Relay, Transcript

if TYPE_CHECKING:
    from odradek.broker.security.client_side import ClientSecurity

MAX_PORTS = 1000
_CONNECT_TIMEOUT_S = 15
_BUFFERED_BYTES = 256 * 1024 * 1024  # for each direction

log = logging.getLogger("odradek.proxy")


class NoPort(Exception):
    """No port can be had for a broker. The message is one line, meant for the user."""


class Proxy:
    def __init__(
        self,
        network: Network,
        tasks: trio.Nursery,
        checker: ClientChecker,
        transcript: Transcript,
        *,
        host: str,
        port: int,
        advertised_host: str | None = None,
        security: ClientSecurity | None = None,
    ) -> None:
        """Ports count up from `port`, or are any free ones for 0. By default clients are told the host they dialled."""
        self._network = network
        self._tasks = tasks
        self._checker = checker
        self._transcript = transcript
        self._host, self._first_port = host, port
        self._advertised_host = advertised_host
        self._security = security
        self._listeners: dict[Address, Listener] = {}
        self._connection_ids = count(1)
        self._connecting = 0  # clients whose connection to a broker is yet to be made
        self._buffers = (Buffers(_BUFFERED_BYTES, 0), Buffers(_BUFFERED_BYTES, 0))

    def port_for(self, broker: Address) -> int:
        """The proxy's port for a broker, opened on first use. Raises NoPort."""
        if broker not in self._listeners:
            port = self._first_port and self._first_port + len(self._listeners)
            if len(self._listeners) >= MAX_PORTS:
                raise NoPort(f"the brokers have more than {MAX_PORTS} addresses")
            try:
                listener = self._network.bind(self._host, port)
                listener.listen()
            except (OSError, OverflowError, UnicodeError) as error:
                where = address_text(self._host, port)
                raise NoPort(f"cannot listen on {where} for {address_text(*broker)}: {error}") from None
            if isinstance(listener, TcpListener):
                listener.owed_descriptors = lambda: self._connecting
            self._listeners[broker] = listener
            self._tasks.start_soon(self._accept_on, listener, broker)
            log.info("Port %d leads to %s", listener.port, address_text(*broker))
        return self._listeners[broker].port

    async def connect(self, broker: Address) -> Connection:
        """Connect to a broker, with TLS and a login if the proxy was given the means. Raises ConnectionFailed."""
        with trio.move_on_after(_CONNECT_TIMEOUT_S):
            return (await Client.connect(self._network, *broker, "odradek-proxy", self._security)).connection
        raise ConnectionFailed(f"{address_text(*broker)} did not answer within {_CONNECT_TIMEOUT_S} s")

    async def _accept_on(self, listener: Listener, broker: Address) -> None:
        try:
            await listener.serve(partial(self._accept, broker))
        finally:
            listener.close()

    def _accept(self, address: Address, client: Connection) -> None:
        self._connecting += 1
        self._tasks.start_soon(self._serve, address, client)

    async def _serve(self, address: Address, client: Connection) -> None:
        """Relay one client's connection. Every failure stops here, and costs one connection."""
        connection_id, connection = next(self._connection_ids), ClientConnection(address_text(*address))
        host = self._advertised_host or client.local_host
        relay = Relay(
            connection_id, connection, self._checker, self._transcript, lambda other: (host, self.port_for(other))
        )
        self._transcript.event(connection_id, f"from {client.peer_host} to {connection.broker}")
        try:
            try:
                broker = await self.connect(address)
            finally:
                self._connecting -= 1
            try:
                await relay.run(client, broker, *self._buffers)
            finally:
                broker.close()
        except* (ConnectionFailed, NoPort) as failures:
            log.warning("Closed connection %d: %s", connection_id, failures.exceptions[0])
        except* Exception:
            log.exception("Closed connection %d after an internal error", connection_id)
        finally:
            client.close()
            self._checker.closed(connection, "broker")
