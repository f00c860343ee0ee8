"""Handing connections to hypercorn, one at a time.

Its own accept loop does not suit a process that also holds brokers: an error on one connection ends all of them, their
number has no limit, and a peer that stops reading holds up the shutdown for ever.
"""

import logging
from typing import Any

import trio
from hypercorn.app_wrappers import ASGIWrapper
from hypercorn.config import Config
from hypercorn.trio.tcp_server import TCPServer
from hypercorn.trio.worker_context import WorkerContext

from odradek.broker.network.buffers import Buffers, ConnectionBuffers
from odradek.broker.network.interfaces import Connection, Listener
from odradek.broker.network.occasional import OccasionalWarning
from odradek.broker.network.tcp import TcpConnection, TcpListener

MAX_CONNECTIONS = 512  # the brokers need descriptors too
_PROTECTED_CONNECTIONS = 8  # so that probes and metrics are answered while Kafka's clients wait for descriptors
# Longer than clients keep an idle connection, so that we never close one just as they send a POST on it.
_IDLE_TIMEOUT_S = 120

log = logging.getLogger("odradek.http")


class _Server(TCPServer):
    async def _read_data(self) -> None:
        await super()._read_data()
        # A client that closes just as its reply ends would otherwise hold its place for the whole idle timeout.
        await self.context.terminated.set()


async def serve_connections(listener: Listener, application: Any, buffers: Buffers) -> None:
    config = Config()
    config.errorlog = log
    config.include_server_header = False
    config.keep_alive_timeout = _IDLE_TIMEOUT_S
    config.h11_max_incomplete_size = 64 * 1024  # browsers send every cookie of localhost, whichever port set it
    streams: set[trio.SocketStream] = set()
    refusals = OccasionalWarning(log)
    if isinstance(listener, TcpListener):
        listener.is_protected = lambda: len(streams) < _PROTECTED_CONNECTIONS

    async def serve(stream: trio.SocketStream, connection: Connection) -> None:
        def hang_up(reason: str) -> None:
            log.warning("Closed an HTTP connection from %s: %s", connection.peer_host, reason)
            stream.socket.close()

        context = WorkerContext(max_requests=None)
        state = {"buffers": ConnectionBuffers(buffers, hang_up)}  # each request finds it in its scope
        try:
            await _Server(ASGIWrapper(application), config, context, state, stream).run()  # type: ignore[arg-type]
        except Exception as error:
            log.debug("Closed an HTTP connection: %r", error)
        finally:
            stream.socket.close()
            connection.close()
            streams.discard(stream)

    def accept(connection: Connection) -> None:
        assert isinstance(connection, TcpConnection)
        if len(streams) >= MAX_CONNECTIONS:
            refusals.log("Refused an HTTP connection from %s: %d are open", connection.peer_host, MAX_CONNECTIONS)
            connection.close()
            return
        stream = trio.SocketStream(trio.socket.from_stdlib_socket(connection.detach()))
        streams.add(stream)
        nursery.start_soon(serve, stream, connection)

    async with trio.open_nursery() as nursery:
        try:
            await listener.serve(accept)
        finally:
            for stream in streams:
                stream.socket.close()
