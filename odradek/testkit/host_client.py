"""The Kafka client of what runs beside the brokers: the schema registry and the console."""

from odradek.broker.hosting.host import Host
from odradek.broker.network.interfaces import ConnectionFailed
from odradek.broker.requests.served import SERVED
from odradek.client.addresses import Address
from odradek.client.cluster_client import ClusterClient, version_to_send
from odradek.client.errors import Unreachable
from odradek.wire.declaration import Api, Request, ResponseT

_TIMEOUT_S = 10


class HostClient(ClusterClient):
    """Reaches the brokers as they reach each other.

    So it needs no credentials and no advertised address, and no fault, journal or finding takes it for a client.
    """

    def __init__(self, host: Host) -> None:
        super().__init__(host.env.network, [], timeout_s=_TIMEOUT_S)
        self._host = host

    def serves(self, api: Api) -> bool:
        return api.key in SERVED

    async def ask(self, address: Address, request: Request[ResponseT], held_s: float = 0) -> ResponseT:
        return await self._ask(next((at for at, known in self.brokers.items() if known == address), -1), request)

    async def ask_any(self, request: Request[ResponseT]) -> ResponseT:
        return await self._ask(None, request)

    async def _ask(self, broker_id: int | None, request: Request[ResponseT]) -> ResponseT:
        nodes = {node.id: node for node in self._host.nodes()}
        if not nodes:
            raise Unreachable("no broker is running")
        node = nodes[broker_id] if broker_id in nodes else self._host.best_informed()
        try:
            version = version_to_send(request.api, request.api.versions)
            return await node.peers.request(
                node.id if broker_id is None else broker_id, request, version, self.timeout_s
            )
        except ConnectionFailed as failure:
            raise Unreachable(str(failure)) from None
