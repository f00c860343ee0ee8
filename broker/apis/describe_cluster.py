"""DescribeCluster: the cluster's id and its brokers, without the topics that Metadata would bring (KIP-700)."""

from typing import Final

from odradek.broker.apis.helpers.describing import broker_for_admin_requests, listed_brokers
from odradek.broker.requests.context import RequestContext
from odradek.broker.requests.routes import handles
from odradek.broker.security.access import Operation, Resource
from odradek.wire.errors import ErrorCode, Refusal
from odradek.wire.messages.describe_cluster import (
    DescribeClusterBroker,
    DescribeClusterRequest,
    DescribeClusterResponse,
)

_BROKER_ENDPOINT: Final = 1
_CONTROLLER_ENDPOINT: Final = 2


@handles(DescribeClusterRequest)
async def describe_cluster(request: DescribeClusterRequest, context: RequestContext) -> DescribeClusterResponse:
    if request.endpoint_type == _CONTROLLER_ENDPOINT:
        raise Refusal(
            ErrorCode.MISMATCHED_ENDPOINT_TYPE,
            "The request was sent to an endpoint of type BROKER, but we wanted an endpoint of type CONTROLLER",
        )
    if request.endpoint_type != _BROKER_ENDPOINT:
        raise Refusal(ErrorCode.UNSUPPORTED_ENDPOINT_TYPE, f"Unsupported endpoint type {request.endpoint_type}")
    brokers = listed_brokers(context, fenced_too=request.include_fenced_brokers)
    response = DescribeClusterResponse(
        cluster_id=context.broker.cluster_id,
        controller_id=broker_for_admin_requests(context, brokers),
        brokers=[
            DescribeClusterBroker(broker_id=broker.id, host=host, port=port, rack=broker.rack, is_fenced=broker.fenced)
            for broker, host, port in brokers
        ],
    )
    if request.include_cluster_authorized_operations:
        may_ask = context.allows(Operation.DESCRIBE, Resource.cluster())
        response.cluster_authorized_operations = context.authorized_operations(Resource.cluster()) if may_ask else 0
    return response
