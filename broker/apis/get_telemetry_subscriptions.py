"""GetTelemetrySubscriptions: tell a client which metrics to push, and give it an id if it has none (KIP-714)."""

from odradek.broker.requests.context import RequestContext
from odradek.broker.requests.routes import handles
from odradek.wire.errors import ErrorCode, Refusal
from odradek.wire.messages.get_telemetry_subscriptions import (
    GetTelemetrySubscriptionsRequest,
    GetTelemetrySubscriptionsResponse,
)
from odradek.wire.records.compression import Compression
from odradek.wire.uuids import ZERO_UUID, random_uuid

_BEST_FIRST = (Compression.ZSTD, Compression.LZ4, Compression.GZIP, Compression.SNAPPY)


@handles(GetTelemetrySubscriptionsRequest)
async def get_telemetry_subscriptions(
    request: GetTelemetrySubscriptionsRequest, context: RequestContext
) -> GetTelemetrySubscriptionsResponse:
    instance_id = request.client_instance_id
    if instance_id == ZERO_UUID:
        instance_id = random_uuid(context.broker.env.random)
    instance = await context.services.client_metrics.instance(instance_id, context.session)
    if not instance.admits_question():
        raise Refusal(ErrorCode.THROTTLING_QUOTA_EXCEEDED)
    instance.last_error = ErrorCode.NONE
    return GetTelemetrySubscriptionsResponse(
        client_instance_id=instance_id,
        subscription_id=instance.subscription_id,
        accepted_compression_types=[codec.value for codec in _BEST_FIRST],
        push_interval_ms=instance.requested.interval_ms,
        telemetry_max_bytes=context.broker.settings["telemetry.max.bytes"],
        delta_temporality=True,
        requested_metrics=list(instance.requested.metrics),
    )
