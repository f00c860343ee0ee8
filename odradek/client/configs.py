"""Reading and changing the settings of a topic, a broker, a group or a subscription to client metrics."""

from collections.abc import Mapping
from enum import IntEnum
from typing import NamedTuple

from odradek.client.cluster_client import ClusterClient
from odradek.client.errors import Failure, check
from odradek.wire.declaration import Request, ResponseT
from odradek.wire.messages.describe_configs import (
    DescribeConfigsRequest,
    DescribeConfigsResource,
    DescribeConfigsResourceResult,
)
from odradek.wire.messages.incremental_alter_configs import (
    AlterableConfig,
    AlterConfigsResource,
    IncrementalAlterConfigsRequest,
    IncrementalAlterConfigsResponse,
)
from odradek.wire.messages.list_config_resources import ListConfigResourcesRequest, ListConfigResourcesResponse

_SET, _DELETE = 0, 1


class ResourceType(IntEnum):
    TOPIC = 2
    BROKER = 4
    CLIENT_METRICS = 16
    GROUP = 32


class ConfigResource(NamedTuple):
    """A broker's name is its id, or empty for the defaults of all brokers."""

    type: ResourceType
    name: str

    def __str__(self) -> str:
        if self.type == ResourceType.BROKER:
            return f"broker {self.name}" if self.name else "all brokers"
        return f"{self.type.name.lower().replace('_', ' ')} {self.name!r}"

    @property
    def own_source(self) -> int:
        """The `config_source` of a value that was set on this very resource."""
        if self.type == ResourceType.BROKER:
            return 2 if self.name else 3
        return {ResourceType.TOPIC: 1, ResourceType.CLIENT_METRICS: 7, ResourceType.GROUP: 8}[self.type]


async def describe_config(cluster: ClusterClient, resource: ConfigResource) -> list[DescribeConfigsResourceResult]:
    """All settings of a resource by name, each with its source and synonyms. A secret's value is None."""
    asked = DescribeConfigsResource(resource_type=resource.type, resource_name=resource.name, configuration_keys=None)

    async def attempt() -> list[DescribeConfigsResourceResult]:
        response = await _ask_owner(cluster, resource, DescribeConfigsRequest(resources=[asked], include_synonyms=True))
        for result in response.results:
            check(result.error_code, str(resource), result.error_message)
        return sorted((one for result in response.results for one in result.configs), key=lambda one: one.name)

    return await cluster.retrying(attempt)


async def change_config(cluster: ClusterClient, resource: ConfigResource, changes: Mapping[str, str | None]) -> None:
    """Change some settings, all or none of them. None removes the resource's own value."""

    def read(response: IncrementalAlterConfigsResponse) -> None:
        for result in response.responses:
            check(result.error_code, str(resource), result.error_message)

    configs = [
        AlterableConfig(name=key, value=value, config_operation=_DELETE if value is None else _SET)
        for key, value in changes.items()
    ]
    asked = AlterConfigsResource(resource_type=resource.type, resource_name=resource.name, configs=configs)
    request = IncrementalAlterConfigsRequest(resources=[asked])

    async def attempt() -> None:
        read(await _ask_owner(cluster, resource, request))

    await (cluster.retrying(attempt) if _is_one_broker(resource) else cluster.at_controller(request, read))


def _is_one_broker(resource: ConfigResource) -> bool:
    return resource.type == ResourceType.BROKER and resource.name != ""


async def _ask_owner(cluster: ClusterClient, resource: ConfigResource, request: Request[ResponseT]) -> ResponseT:
    """Only a broker itself knows its static settings, and so only it can describe or check its own."""
    if not _is_one_broker(resource):
        return await cluster.ask_any(request)
    await cluster.look_up([])
    addresses = {str(broker): address for broker, address in cluster.brokers.items()}
    if resource.name not in addresses:
        raise Failure(f"{resource} is not running: those that are have the ids {sorted(cluster.brokers)}")
    return await cluster.ask(addresses[resource.name], request)


async def configured_names(cluster: ClusterClient, kind: ResourceType) -> list[str]:
    """The groups or subscriptions that have settings. A broker too old to list them has none."""

    def read(response: ListConfigResourcesResponse) -> list[str]:
        check(response.error_code, "listing settings")
        return sorted(one.resource_name for one in response.config_resources if one.resource_type == kind)

    request = ListConfigResourcesRequest(resource_types=[kind])
    return await cluster.at_controller(request, read) if cluster.serves(request.api) else []
