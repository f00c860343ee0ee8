"""ListConfigResources names what has settings (KIP-1142). Version 0 lists only subscriptions to client metrics."""

from odradek.broker.apis.configs.kinds import KINDS
from odradek.broker.requests.context import RequestContext
from odradek.broker.requests.routes import handles
from odradek.broker.requests.telemetry.subscriptions import CLIENT_METRICS_RESOURCE
from odradek.broker.security.access import Operation, Resource
from odradek.wire.errors import ErrorCode, Refusal
from odradek.wire.messages.list_config_resources import (
    ConfigResource,
    ListConfigResourcesRequest,
    ListConfigResourcesResponse,
)


@handles(ListConfigResourcesRequest)
async def list_config_resources(
    request: ListConfigResourcesRequest, context: RequestContext
) -> ListConfigResourcesResponse:
    context.require(Operation.DESCRIBE_CONFIGS, Resource.cluster())
    wanted = {CLIENT_METRICS_RESOURCE} if context.version == 0 else set(request.resource_types or KINDS)
    if not wanted <= KINDS.keys():
        raise Refusal(ErrorCode.UNSUPPORTED_VERSION)
    return ListConfigResourcesResponse(
        config_resources=[
            ConfigResource(resource_name=name, resource_type=resource_type)
            for resource_type in sorted(wanted, reverse=True)
            for name in KINDS[resource_type].names(context.broker)
        ]
    )
