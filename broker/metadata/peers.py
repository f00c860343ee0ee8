"""Sends requests from this broker to the others, by broker id."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Awaitable, Callable
from functools import cached_property
from typing import TYPE_CHECKING, Any, cast

import trio

from odradek.broker.metadata.context import BrokerContext
from odradek.broker.network.client import Client
from odradek.broker.network.interfaces import ALL_INTERFACES, ConnectionFailed, LoginFailed
from odradek.broker.network.peer_names import client_id_of
from odradek.broker.security.setup import security_between_brokers
from odradek.broker.settings.setting import BadSetting
from odradek.coordinator.controller.image import Endpoint, MetadataDelta
from odradek.wire.declaration import Request, ResponseT

if TYPE_CHECKING:
    from odradek.broker.security.client_side import ClientSecurity

ServeOwn = Callable[[Request[Any], int], Awaitable[Any]]
"""From a request and its version to the response. Raises ConnectionFailed."""

_IDLE_CLIENTS_PER_BROKER = 4
_PROBE_TIMEOUT_S = 1


class Peers:
    """Keeps a few idle connections to each other broker."""

    def __init__(self, broker: BrokerContext, serve_own: ServeOwn) -> None:
        """`serve_own` answers the requests that this broker sends to itself."""
        self._serve_own = serve_own
        self._broker = broker
        self._cut_off: set[int] = set()
        self._open: defaultdict[int, list[Client]] = defaultdict(list)
        self._idle: defaultdict[int, list[Client]] = defaultdict(list)
        self._dialled: dict[int, Endpoint] = {}
        self._login_failures: dict[int, str] = {}

    def follow(self, delta: MetadataDelta) -> None:
        """Close the connections to a broker that has moved. Another one may have its old port, and keep them open."""
        for broker_id in delta.brokers:
            if self._dialled.get(broker_id) != self._endpoint_of(broker_id):
                self._close(broker_id)

    async def request(
        self, broker_id: int, request: Request[ResponseT], version: int | None = None, timeout_s: float = 30
    ) -> ResponseT:
        """Send a request and return its response. Raises ConnectionFailed, also on a timeout."""
        with trio.move_on_after(timeout_s):
            if broker_id == self._broker.id:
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
        """Open a connection for the caller alone. Raises ConnectionFailed."""
        await trio.lowlevel.checkpoint()
        if (endpoint := self._endpoint_of(broker_id)) is None:
            raise ConnectionFailed(f"broker {broker_id} has no known {self._broker.inter_broker_listener} address")
        if broker_id not in self._cut_off:
            # Only brokers of one process leave their host open, so such a peer is on this machine.
            host = "127.0.0.1" if endpoint.host in ALL_INTERFACES else endpoint.host
            client = await self._dial(broker_id, host, endpoint.port)
            if endpoint != self._endpoint_of(broker_id):
                client.close()
                raise ConnectionFailed(f"broker {broker_id} has moved")
            self._dialled[broker_id] = endpoint
            self._open[broker_id] = [other for other in self._open[broker_id] if not other.is_closed] + [client]
            if broker_id not in self._cut_off:
                return client
            client.close()
        raise ConnectionFailed(f"broker {broker_id} is cut off")

    def _endpoint_of(self, broker_id: int) -> Endpoint | None:
        peer = self._broker.metadata.image.brokers.get(broker_id)
        return peer.endpoint(self._broker.inter_broker_listener) if peer else None

    async def refuses_connections(self, broker_id: int) -> bool:
        """Whether its port refuses a connection. No answer at all may be the network's fault, and does not count."""
        with trio.move_on_after(_PROBE_TIMEOUT_S):
            try:
                (await self.connect(broker_id)).close()
            except ConnectionFailed as failure:
                return failure.refused
        return False

    @cached_property
    def _security(self) -> ClientSecurity | None:
        """This broker's credentials, read on first use, since a lone broker needs none. Raises BadSetting."""
        broker, listener = self._broker, self._broker.inter_broker_listener
        protocol = next((each.protocol for each in broker.endpoints if each.listener == listener), "PLAINTEXT")
        return security_between_brokers(broker.settings, listener, protocol)

    async def _dial(self, broker_id: int, host: str, port: int) -> Client:
        broker = self._broker
        try:
            client = await Client.connect(broker.env.network, host, port, client_id_of(broker.id), self._security)
        except (LoginFailed, BadSetting) as failure:
            if self._login_failures.get(broker_id) != str(failure):
                broker.log.error("Cannot log in to broker %d: %s", broker_id, failure)
            self._login_failures[broker_id] = str(failure)
            raise LoginFailed(str(failure)) from None
        self._login_failures.pop(broker_id, None)
        return client

    def cut(self, broker_id: int) -> None:
        """Let nothing that this broker sends reach that one, until `heal`."""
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
            if not client.is_closed and not client.connection.peer_has_closed():
                return client
            client.close()
        return None

    async def _ask_self(self, request: Request[ResponseT], version: int | None) -> ResponseT:
        await trio.lowlevel.checkpoint()
        version = request.api.max_version if version is None else version
        return cast(ResponseT, await self._serve_own(request, version))
