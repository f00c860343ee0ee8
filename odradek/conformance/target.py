"""The broker under test: how to reach it, and what it says about itself."""

from collections.abc import Mapping, Sequence
from contextlib import suppress

import trio

from odradek.broker.network.client import Client, ConnectionFailed
from odradek.broker.network.interfaces import Network
from odradek.broker.security.client_side import ClientSecurity
from odradek.client.addresses import Address
from odradek.conformance.needs import Need
from odradek.conformance.verdicts import CouldNotRun
from odradek.wire.apis import Api
from odradek.wire.errors import Refusal
from odradek.wire.messages.api_versions import ApiVersionsRequest
from odradek.wire.messages.describe_configs import DescribeConfigsRequest, DescribeConfigsResource
from odradek.wire.messages.metadata import MetadataRequest

CLIENT_ID = "odradek-conform"
_BROKER_RESOURCE = 4


class Target:
    def __init__(
        self,
        network: Network,
        bootstrap: Sequence[Address],
        security: ClientSecurity | None = None,
        settings: Mapping[str, str] | None = None,
    ) -> None:
        """`settings` are those that the user states, for a target that does not tell them."""
        self.security = security
        self.network = network
        self.bootstrap = bootstrap
        self.advertised: dict[int, range] = {}
        self.features: dict[str, int] = {}
        self.brokers: dict[int, Address] = {}
        self.controller = -1
        """The broker that gets every request with no leader or coordinator of its own."""
        self.cluster_id: str | None = None
        self._stated = dict(settings or {})
        self.settings = dict(self._stated)
        """Those of one broker, as far as it tells them or the user has."""

    def number(self, setting: str) -> int | None:
        text = self.settings.get(setting, "")
        return int(text) if text.isascii() and text.isdigit() and len(text) < 20 else None

    async def connect(self, address: Address, security: ClientSecurity | None = None) -> Client:
        """Connect and log in, by default as the run's own user. Raises ConnectionFailed."""
        return await Client.connect(self.network, *address, client_id=CLIENT_ID, security=security or self.security)

    def versions(self, need: Need) -> list[int]:
        return [version for version in need.versions if version in self.advertised.get(need.api.key, ())]

    def serves(self, api: Api) -> bool:
        return bool(self.versions(Need(api, api.versions)))

    async def survey(self, timeout_s: float) -> None:
        """Learn the versions and the brokers from the first address that tells them. Raises CouldNotRun."""
        problems = []
        for host, port in self.bootstrap:
            try:
                with trio.fail_after(timeout_s), await self.connect((host, port)) as client:
                    await self._ask_versions_and_brokers(client)
                break
            except trio.TooSlowError:
                problems.append(f"{host}:{port} did not answer within {timeout_s:g} s")
            except (ConnectionFailed, Refusal) as problem:
                problems.append(f"{host}:{port}: {problem}")
        else:
            raise CouldNotRun("; ".join(problems))
        # A target that fails at these still deserves its grade, and there are checks that will say so.
        for ask in (self._ask_features, self._ask_settings):
            with (
                suppress(ConnectionFailed, Refusal),
                trio.move_on_after(timeout_s),
                await self.connect(self.brokers[self.controller]) as client,
            ):
                await ask(client)

    async def _ask_versions_and_brokers(self, client: Client) -> None:
        version = await client.best_version(MetadataRequest.api)
        self.advertised = client.served or {}
        # Of the versions in which an empty list means no topics, the plainest is the least likely to be wrong.
        version = min(version, max(4, self.advertised.get(MetadataRequest.api.key, range(1)).start))
        metadata = await client.request(MetadataRequest(topics=[]), version)
        self.brokers = {broker.node_id: (broker.host, broker.port) for broker in metadata.brokers}
        if not self.brokers:
            raise ConnectionFailed("its Metadata lists no broker")
        self.controller = metadata.controller_id if metadata.controller_id in self.brokers else min(self.brokers)
        self.cluster_id = metadata.cluster_id

    async def _ask_features(self, client: Client) -> None:
        response = await client.request(ApiVersionsRequest(client_software_name=CLIENT_ID, client_software_version="1"))
        self.features = {feature.name: feature.max_version_level for feature in response.finalized_features}

    async def _ask_settings(self, client: Client) -> None:
        if self.serves(DescribeConfigsRequest.api):
            broker = DescribeConfigsResource(
                resource_type=_BROKER_RESOURCE, resource_name=str(self.controller), configuration_keys=None
            )
            results = (await client.request(DescribeConfigsRequest(resources=[broker]))).results
            told = {each.name: each.value for result in results for each in result.configs if each.value}
            self.settings = told | self._stated
