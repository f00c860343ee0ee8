"""Accepts connections, serves each until it ends, and closes idle ones. Kafka's counterpart is `SocketServer`."""

from __future__ import annotations

from functools import partial
from itertools import count
from typing import TYPE_CHECKING

import trio

from odradek.broker.network.buffers import Buffers, ConnectionBuffers
from odradek.broker.network.framing import FrameReader
from odradek.broker.network.interfaces import Connection, ConnectionFailed, Listener, OwnTaskSelector, Selector
from odradek.broker.network.tcp_connection import CAN_SEND_FILES, TcpConnection
from odradek.broker.requests.context import CloseConnection
from odradek.broker.requests.hooks import Side, tell
from odradek.broker.requests.quotas.throttling import pace_connection
from odradek.broker.requests.services import Services
from odradek.broker.requests.session import Origin, Session
from odradek.broker.security.setup import about
from odradek.broker.server.acceptor import Acceptor
from odradek.broker.server.connection_quotas import ConnectionQuotas
from odradek.broker.server.reply_queue import ReplyQueue
from odradek.broker.server.request_loop import RequestLoop
from odradek.coordinator.controller.image import BROKER_RESOURCE, MetadataDelta
from odradek.wire.errors import MalformedMessage, UnencodableMessage

if TYPE_CHECKING:
    from odradek.broker.server.authenticator import Authenticator

_LONGEST_SWEEP_INTERVAL_S = 10.0
_CUT_OFFS_REMEMBERED = 10_000


class SocketServer:
    def __init__(self, services: Services, buffers: Buffers, tasks: trio.Nursery) -> None:
        self._broker = broker = services.broker
        self._services = services
        self._buffers = buffers
        self._hooks = services.hooks
        self._tasks = tasks
        self._authenticators: dict[str, Authenticator] = {}
        self.sessions: dict[int, Session] = {}
        self._selector: Selector = OwnTaskSelector()
        self._ids = count(1)
        self._cut_off_ids: dict[int, None] = {}
        self._quotas = ConnectionQuotas(broker)
        self._reconfigured = trio.Event()
        broker.metadata.subscribe(self._follow)

    async def prepare(self) -> None:
        """Read key stores and key sets, before any connection is accepted. Raises BadSetting."""
        for endpoint in self._broker.endpoints:
            if endpoint.protocol != "PLAINTEXT":  # or else nothing of TLS or SASL is imported
                from odradek.broker.server.authenticator import Authenticator

                with about(f"listener {endpoint.listener}"):
                    authenticator = self._authenticators[endpoint.listener] = Authenticator(self._services, endpoint)
                    for key_set in authenticator.key_sets:
                        await key_set.load()
                        self._tasks.start_soon(key_set.refresh)

    async def run(self, listeners: dict[str, Listener]) -> None:
        try:
            await self._quotas.reconfigure()
            self._selector = self._broker.env.network.selector()
            async with trio.open_nursery() as nursery:
                nursery.start_soon(self._selector.run)
                for name, listener in listeners.items():
                    acceptor = Acceptor(
                        name, self._quotas, self._broker.log, partial(self._start_session, nursery, name)
                    )
                    nursery.start_soon(acceptor.run, listener)
                nursery.start_soon(self._apply_new_limits)
                await self._close_idle_connections()
        finally:
            self._selector.close()
            for session in self.sessions.values():  # those whose task never began
                if session.connection is not None:
                    session.connection.close()

    async def serve_port(self, name: str, listener: Listener, origin: Origin) -> None:
        """Accept one program's connections on a port of its own, as if they came by the listener of that name."""
        start = partial(self._start_session, self._tasks, name, origin=origin)
        await Acceptor(name, self._quotas, self._broker.log, start).run(listener)

    def cut_off(self, session: Session) -> None:
        session.is_cut_off = True
        self._cut_off_ids[session.id] = None
        if len(self._cut_off_ids) > _CUT_OFFS_REMEMBERED:
            del self._cut_off_ids[next(iter(self._cut_off_ids))]
        if session.connection is not None:
            session.connection.close()

    def has_left(self, connection_id: int) -> bool:
        """Whether a client closed this connection itself, or the interceptor blocks it. One we cut off has not."""
        if connection_id in self._cut_off_ids:
            return False
        session = self.sessions.get(connection_id)
        if session is None or session.connection is None:
            return True
        interceptor = self._hooks.interceptor
        return (interceptor is not None and interceptor.blocks(session)) or session.connection.peer_has_closed()

    def _follow(self, delta: MetadataDelta) -> None:
        if any(kind == BROKER_RESOURCE for kind, _ in delta.configs):
            self._reconfigured.set()

    async def _apply_new_limits(self) -> None:
        while True:
            await self._reconfigured.wait()
            self._reconfigured = trio.Event()
            self._close_surplus_connections()
            await self._quotas.reconfigure()

    def _close_surplus_connections(self) -> None:
        while session := self._quotas.one_too_many():
            self._quotas.remove(session)
            self._evict(session, "the broker is above max.connections")

    def _evict(self, session: Session, reason: str) -> None:
        self._broker.log.warning("Closed the connection of %s: %s", session, reason)
        self.cut_off(session)

    def _start_session(
        self, nursery: trio.Nursery, listener: str, accepted: Connection, origin: Origin | None = None
    ) -> None:
        authenticator = self._authenticators.get(listener)
        connection = authenticator.wrap(accepted) if authenticator else accepted
        session = Session(next(self._ids), listener, connection.peer_host, connection.local_host, connection)
        session.active_at, session.origin = trio.current_time(), origin
        buffers = session.buffers = ConnectionBuffers(self._buffers, partial(self._evict, session))
        if isinstance(accepted, TcpConnection):
            accepted.on_progress = buffers.note_progress
            session.client_port = accepted.peer_port
        self.sessions[session.id] = session
        self._quotas.add(session)
        nursery.start_soon(self._serve, session, accepted, connection, buffers)
        self._close_surplus_connections()

    async def _serve(
        self, session: Session, accepted: Connection, connection: Connection, buffers: ConnectionBuffers
    ) -> None:
        """Serve one connection, and catch every failure: in trio an uncaught error ends the whole server."""
        log = self._broker.log
        has_left = False
        try:
            tell(self._hooks.observers, log, lambda observer: observer.opened(session, self._broker.id))
            await self._answer_requests(session, accepted, connection, buffers)
            has_left = True
        except ConnectionFailed as failure:
            has_left = True
            log.debug("Lost %s: %s", session, failure)
        except (MalformedMessage, CloseConnection) as cause:
            level = cause.level if isinstance(cause, CloseConnection) else CloseConnection.level
            log.log(level, "Closed the connection of %s: %s", session, cause)
            if isinstance(cause, MalformedMessage):
                problem = cause
                tell(self._hooks.observers, log, lambda observer: observer.unreadable(session, problem))
            has_left = connection.peer_has_closed()
            if not has_left:
                self.cut_off(session)
        except UnencodableMessage as cause:  # an error message that quotes a name of 32,767 bytes, for one
            log.warning("Closed the connection of %s: its reply cannot be encoded: %s", session, cause)
        except Exception:
            log.exception("Closed the connection of %s after an internal error", session)
        finally:
            by: Side = "client" if has_left and not session.is_cut_off else "broker"
            tell(self._hooks.observers, log, lambda observer: observer.closed(session, by))
            connection.close()
            del self.sessions[session.id]
            self._quotas.remove(session)
            buffers.release()
        if session.on_disconnect is not None:
            session.on_disconnect()

    async def _answer_requests(
        self, session: Session, accepted: Connection, connection: Connection, buffers: ConnectionBuffers
    ) -> None:
        frames = FrameReader(connection, buffers)
        if allowance := self._services.quotas.of_address(session.client_host):
            await pace_connection(allowance)
        if authenticator := self._authenticators.get(session.listener):
            await authenticator.admit(session, frames)
            buffers.release_request()
        session.sends_files = isinstance(connection, TcpConnection) and CAN_SEND_FILES
        async with ReplyQueue(connection, buffers, self._tasks) as replies:
            requests = RequestLoop(self._services, session, frames, buffers, replies, authenticator)
            await self._selector.serve(accepted, requests.answer_arrived, replies.flush)

    async def _close_idle_connections(self) -> None:
        """Close idle connections, and those whose clients left a long wait. A sweep is cheaper than timers."""
        while True:
            max_idle_s = self._broker.settings["connections.max.idle.ms"] / 1000
            if max_idle_s < 0:
                max_idle_s = float("inf")
            interval_s = min(max(max_idle_s / 4, 0.01), _LONGEST_SWEEP_INTERVAL_S)
            await trio.sleep(interval_s)
            now = trio.current_time()
            for session in self.sessions.values():
                idle_s = now - session.active_at
                if session.connection is None or idle_s < interval_s:
                    continue
                if session.connection.peer_has_closed():
                    session.connection.close()
                elif idle_s > max_idle_s:
                    session.is_cut_off = True
                    session.connection.close()
