"""Replaces the brokers' addresses in responses with the proxy's, or a client would go round the proxy."""

from collections.abc import Callable, Iterable
from typing import Any

from odradek.wire.apis import APIS
from odradek.wire.declaration import Response
from odradek.wire.messages.api_versions import ApiVersionsResponse

Address = tuple[str, int]

_ADDRESS_HOLDERS: dict[str, Callable[[Any], Iterable[Any]]] = {
    "Metadata": lambda response: response.brokers,
    "DescribeCluster": lambda response: response.brokers,
    "FindCoordinator": lambda response: [response, *response.coordinators],
    "Produce": lambda response: response.node_endpoints,  # a hint of the new leader, KIP-951
    "Fetch": lambda response: response.node_endpoints,
    "ShareFetch": lambda response: response.node_endpoints,
    "ShareAcknowledge": lambda response: response.node_endpoints,
    "DescribeQuorum": lambda response: [listener for node in response.nodes for listener in node.listeners],
}


def rewrite(response: Response, proxy_address: Callable[[Address], Address]) -> bool:
    """Change the response in place, and say whether anything changed."""
    if isinstance(response, ApiVersionsResponse):
        return _hide_unknown_versions(response)
    holders = _ADDRESS_HOLDERS.get(response.api.name, lambda _: ())(response)
    named = [holder for holder in holders if holder.host and 0 < holder.port < 2**16]
    for holder in named:
        holder.host, holder.port = proxy_address((holder.host, holder.port))
    return bool(named)


def _hide_unknown_versions(response: ApiVersionsResponse) -> bool:
    """Offer only the versions that we declare.

    An address in a version newer than our declarations could not be found, so clients are not offered those.
    """
    changed = False
    for entry in response.api_keys:
        api = APIS.get(entry.api_key)
        if (
            api
            and (api.name in _ADDRESS_HOLDERS or api is response.api)
            and entry.min_version <= api.max_version < entry.max_version
        ):
            entry.max_version, changed = api.max_version, True
    return changed
