"""Requests from this broker to the others, by broker id."""

from __future__ import annotations

from collections import defaultdict
from typing import TYPE_CHECKING, cast

import trio

from odradek.broker.network.client import Client
from odradek.broker.network.interfaces import ALL_INTERFACES, ConnectionFailed, LoginFailed
from odradek.broker.network.peer_names import client_id_of
from odradek.broker.requests.context import CloseConnection, RequestContext
from odradek.broker.requests.routes import handle, route_to
from odradek.broker.requests.session import Session
from odradek.broker.settings.setting import BadSetting
from odradek.wire.declaration import Request, ResponseT

if TYPE_CHECKING:
    from odradek.broker.hosting.node import Node

_IDLE_CLIENTS_PER_BROKER = 4


class Peers:
    def __init__(self, node: Node) -> None:
        self.node = node
        self._cut_off: set[int] = set()
        self._open: defaultdict[int, list[Client]] = defaultdict(list)
        self._idle: defaultdict[int, list[Client]] = defaultdict(list)
        self._login_failures: dict[int, str] = {}
        self._own_session = Session(0, node.inter_broker_listener, "127.0.0.1", "127.0.0.1", connection=None)

    async def request(
        self, broker_id: int, request: Request[ResponseT], version: int | None = None, timeout_s: float = 30
    ) -> ResponseT:
        """Raises ConnectionFailed, also on a timeout. A request to this broker itself needs no socket."""
        with trio.move_on_after(timeout_s):
            if broker_id == self.node.id:
                return await self._ask_self(request, version)
            client = self._take_idle(broker_id) or await self.connect(broker_id)
            response = await client.request(request, version)
            if len(self._idle[broker_id]) < _IDLE_CLIENTS_PER_BROKER:
                self._idle[broker_id].append(client)
            else:
                client.close()
            return response
        raise ConnectionFailed(f"broker {broker_id} did not answer {request.api.name} within {timeout_s} s")

    async def connect(self, broker_id: int) -> Client:
        """A connection of the caller's own. Raises ConnectionFailed."""
        broker = self.node.metadata.image.brokers.get(broker_id)
        for endpoint in broker.endpoints if broker else ():
            if endpoint.listener == self.node.inter_broker_listener:
                return await self.connect_at(broker_id, endpoint.host, endpoint.port)
        raise ConnectionFailed(f"broker {broker_id} has no known {self.node.inter_broker_listener} address")

    async def connect_at(self, broker_id: int, host: str, port: int) -> Client:
        """The same, for a broker whose address the metadata does not hold yet."""
        await trio.lowlevel.checkpoint()
        if broker_id not in self._cut_off:
            # Only brokers of one process leave their host open, so such a peer is on this machine.
            host = "127.0.0.1" if host in ALL_INTERFACES else host
            client = await self._dial(broker_id, host, port)
            self._open[broker_id] = [other for other in self._open[broker_id] if not other.is_closed] + [client]
            if broker_id not in self._cut_off:
                return client
            client.close()
        raise ConnectionFailed(f"broker {broker_id} is cut off")

    async def _dial(self, broker_id: int, host: str, port: int) -> Client:
        node = self.node
        try:
            client = await Client.connect(
                node.env.network, host, port, client_id_of(node.id), node.security.towards_brokers
            )
        except (LoginFailed, BadSetting) as failure:
            if self._login_failures.get(broker_id) != str(failure):
                node.log.error("Cannot log in to broker %d: %s", broker_id, failure)
            self._login_failures[broker_id] = str(failure)
            raise LoginFailed(str(failure)) from None
        self._login_failures.pop(broker_id, None)
        return client

    def cut(self, broker_id: int) -> None:
        """For tests: nothing that this broker sends reaches that one, until ``heal``."""
        self._cut_off.add(broker_id)
        self._close(broker_id)

    def heal(self, broker_id: int) -> None:
        self._cut_off.discard(broker_id)

    def close(self) -> None:
        for broker_id in list(self._open):
            self._close(broker_id)

    def _close(self, broker_id: int) -> None:
        self._idle.pop(broker_id, None)
        for client in self._open.pop(broker_id, ()):
            client.close()

    def _take_idle(self, broker_id: int) -> Client | None:
        while self._idle[broker_id]:
            client = self._idle[broker_id].pop()
            if not client.connection.peer_has_closed():
                return client
            client.close()
        return None

    async def _ask_self(self, request: Request[ResponseT], version: int | None) -> ResponseT:
        await trio.lowlevel.checkpoint()
        version = request.api.max_version if version is None else version
        context = RequestContext(self.node, self._own_session, version, client_id_of(self.node.id))
        try:
            route = route_to(request.api.key)
            assert route is not None
            return cast(ResponseT, await handle(route, request, context))
        except CloseConnection as cause:
            raise ConnectionFailed(str(cause)) from None
