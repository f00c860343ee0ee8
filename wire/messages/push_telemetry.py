"""A client's metrics, as OpenTelemetry's `MetricsData` (KIP-714)."""

from __future__ import annotations

from odradek.wire.declaration import Int8, Int16, Int32, Request, Response, Uuid, answers, message
from odradek.wire.uuids import ZERO_UUID


@message(key=72, versions=(0, 0), flexible_since=0)
class PushTelemetryRequest(Request["PushTelemetryResponse"], kw_only=True):
    client_instance_id: Uuid = ZERO_UUID
    subscription_id: Int32 = 0
    terminating: bool = False
    compression_type: Int8 = 0
    metrics: bytes = b""


@answers(PushTelemetryRequest)
class PushTelemetryResponse(Response, kw_only=True):
    throttle_time_ms: Int32 = 0
    error_code: Int16 = 0
