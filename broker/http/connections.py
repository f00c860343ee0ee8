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

from odradek.broker.network.interfaces import Connection, Listener
from odradek.broker.network.tcp import TcpConnection

MAX_CONNECTIONS = 512  # the brokers need descriptors too
# Longer than clients keep an idle connection, so that we never close one just as they send a POST on it.
_IDLE_TIMEOUT_S = 120

log = logging.getLogger("odradek.http")


class _Server(TCPServer):
    async def _read_data(self) -> None:
        await super()._read_data()
        # A client that closes just as its reply ends would otherwise hold its place for the whole idle timeout.
        await self.context.terminated.set()


async def serve_connections(listener: Listener, application: Any) -> None:
    config = Config()
    config.errorlog = log
    config.include_server_header = False
    config.keep_alive_timeout = _IDLE_TIMEOUT_S
    config.h11_max_incomplete_size = 64 * 1024  # browsers send every cookie of localhost, whichever port set it
    streams: set[trio.SocketStream] = set()

    async def serve(stream: trio.SocketStream) -> None:
        context = WorkerContext(max_requests=None)
        try:
            await _Server(ASGIWrapper(application), config, context, {}, stream).run()  # type: ignore[arg-type]
        except Exception as error:
            log.debug("Closed an HTTP connection: %r", error)
        finally:
            stream.socket.close()
            streams.discard(stream)

    def accept(connection: Connection) -> None:
        assert isinstance(connection, TcpConnection)
        if len(streams) >= MAX_CONNECTIONS:
            log.warning("Refused an HTTP connection from %s: %d are open", connection.peer_host, MAX_CONNECTIONS)
            connection.close()
            return
        stream = trio.SocketStream(trio.socket.from_stdlib_socket(connection.detach()))
        streams.add(stream)
        nursery.start_soon(serve, stream)

    async with trio.open_nursery() as nursery:
        try:
            await listener.serve(accept)
        finally:
            for stream in streams:
                stream.socket.close()
