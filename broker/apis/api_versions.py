"""ApiVersions: what this broker serves. Clients choose their versions, and even their protocols, from the answer."""

import re
from functools import cache

from odradek.broker.requests.context import RequestContext
from odradek.broker.requests.routes import handles
from odradek.broker.requests.served import SERVED, TELEMETRY_APIS
from odradek.coordinator.controller.features import FEATURES, feature_level
from odradek.wire.errors import ErrorCode
from odradek.wire.messages.api_versions import (
    ApiVersion,
    ApiVersionsRequest,
    ApiVersionsResponse,
    FinalizedFeatureKey,
    SupportedFeatureKey,
)
from odradek.wire.messages.produce import ProduceRequest

_SOFTWARE_NAME = re.compile(r"[a-zA-Z0-9](?:[a-zA-Z0-9\-.]*[a-zA-Z0-9])?")


@handles(ApiVersionsRequest)
async def api_versions(request: ApiVersionsRequest, context: RequestContext) -> ApiVersionsResponse:
    if error := _check(request, context):
        return ApiVersionsResponse(error_code=error)
    if context.version >= 3:
        context.session.client_software = request.client_software_name, request.client_software_version
    image = context.broker.metadata.image
    return ApiVersionsResponse(
        api_keys=advertised_versions(with_telemetry=bool(context.services.client_metrics.subscriptions)),
        supported_features=[
            SupportedFeatureKey(name=name, min_version=feature.lowest, max_version=feature.highest)
            for name, feature in FEATURES.items()
            if feature.lowest > 0 or context.version >= 4  # older clients fail on a minimum of 0
        ],
        finalized_features_epoch=image.revision,
        finalized_features=[
            FinalizedFeatureKey(name=name, min_version_level=level, max_version_level=level)
            for name in FEATURES
            if (level := feature_level(image, name))
        ],
    )


@cache
def advertised_versions(*, with_telemetry: bool = True) -> list[ApiVersion]:
    """The versions that ApiVersions lists.

    Produce is listed from v0, as in Kafka 4: librdkafka before 2.11.1 would otherwise stop compressing. Kafka lists
    the APIs of telemetry only if a plug-in takes the metrics, and we only if a subscription asks for some.
    """
    return [
        ApiVersion(
            api_key=key,
            min_version=0 if key == ProduceRequest.api.key else row.min_version,
            max_version=row.max_version,
        )
        for key, row in SERVED.items()
        if not row.between_brokers and (with_telemetry or row.name not in TELEMETRY_APIS)
    ]


def _check(request: ApiVersionsRequest, context: RequestContext) -> ErrorCode:
    software = (request.client_software_name, request.client_software_version)
    if context.version >= 3 and not all(map(_SOFTWARE_NAME.fullmatch, software)):
        return ErrorCode.INVALID_REQUEST
    if (request.cluster_id is None) != (request.node_id == -1):
        return ErrorCode.INVALID_REQUEST
    # A client that meant another broker has stale metadata (KIP-1242).
    if request.cluster_id is not None and (request.cluster_id, request.node_id) != (
        context.broker.cluster_id,
        context.broker.id,
    ):
        return ErrorCode.REBOOTSTRAP_REQUIRED
    return ErrorCode.NONE
