"""PushTelemetry: take a client's metrics, and hand them to the exporter unread (KIP-714)."""

from odradek.broker.requests.context import RequestContext
from odradek.broker.requests.hooks import TelemetryPush
from odradek.broker.requests.routes import handles
from odradek.broker.requests.telemetry.manager import ClientInstance
from odradek.wire.errors import ErrorCode, Refusal
from odradek.wire.messages.push_telemetry import PushTelemetryRequest, PushTelemetryResponse
from odradek.wire.records.compression import CannotInflate, Compression, InflatesTooFar, decompress

_RESERVED_IDS = (bytes(16), (1).to_bytes(16))


@handles(PushTelemetryRequest)
async def push_telemetry(request: PushTelemetryRequest, context: RequestContext) -> PushTelemetryResponse:
    if request.client_instance_id in _RESERVED_IDS:
        raise Refusal(ErrorCode.INVALID_REQUEST)
    instance = await context.services.client_metrics.instance(request.client_instance_id, context.session)
    error = _check(request, instance, context) or _export(request, context)
    instance.last_error, instance.is_terminating = error, request.terminating
    return PushTelemetryResponse(error_code=error)


def _check(request: PushTelemetryRequest, instance: ClientInstance, context: RequestContext) -> ErrorCode:
    if instance.is_terminating:
        return ErrorCode.INVALID_REQUEST
    if not instance.admits_push() and not request.terminating:
        return ErrorCode.THROTTLING_QUOTA_EXCEEDED
    if request.subscription_id != instance.subscription_id:
        return ErrorCode.UNKNOWN_SUBSCRIPTION_ID
    if request.compression_type not in tuple(Compression):
        return ErrorCode.UNSUPPORTED_COMPRESSION_TYPE
    if len(request.metrics) > context.broker.settings["telemetry.max.bytes"]:
        return ErrorCode.TELEMETRY_TOO_LARGE
    return ErrorCode.NONE


def _export(request: PushTelemetryRequest, context: RequestContext) -> ErrorCode:
    broker, exporter = context.broker, context.services.hooks.telemetry_exporter
    if not request.metrics:
        return ErrorCode.NONE
    try:
        data = decompress(
            Compression(request.compression_type), request.metrics, broker.settings["telemetry.max.bytes"]
        )
    except (CannotInflate, InflatesTooFar):
        return ErrorCode.INVALID_RECORD
    if exporter is not None:
        now_ms = broker.env.clock.now_ms()
        exporter(TelemetryPush(now_ms, broker.id, context.client_id, request.client_instance_id, bytes(data)))
    return ErrorCode.NONE
