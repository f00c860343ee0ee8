"""The client through which the console sends what Kafka's tools send."""

from odradek.client.cluster_client import version_to_send
from odradek.http.site import Site
from odradek.testkit.host_client import HostClient
from odradek.wire.codec import decode, encode
from odradek.wire.declaration import Request, ResponseT


class _AsOnTheWire(HostClient):
    """A broker takes its own requests undecoded, and the tools fill in the fields of every version at once."""

    async def _ask(self, broker_id: int | None, request: Request[ResponseT]) -> ResponseT:
        version = version_to_send(request.api, request.api.versions)
        return await super()._ask(broker_id, decode(type(request), version, encode(request, version)))


async def client_of(site: Site) -> HostClient:
    client = _AsOnTheWire(site.host)
    await client.open()
    return client
