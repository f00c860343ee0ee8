"""Ask which metrics a client is to push, and how often (KIP-714)."""

from __future__ import annotations

from odradek.wire.declaration import Int8, Int16, Int32, Request, Response, Uuid, answers, message
from odradek.wire.uuids import ZERO_UUID


@message(key=71, versions=(0, 0), flexible_since=0)
class GetTelemetrySubscriptionsRequest(Request["GetTelemetrySubscriptionsResponse"], kw_only=True):
    client_instance_id: Uuid = ZERO_UUID


@answers(GetTelemetrySubscriptionsRequest)
class GetTelemetrySubscriptionsResponse(Response, kw_only=True):
    throttle_time_ms: Int32 = 0
    error_code: Int16 = 0
    client_instance_id: Uuid = ZERO_UUID
    subscription_id: Int32 = 0
    accepted_compression_types: list[Int8] = []
    push_interval_ms: Int32 = 0
    telemetry_max_bytes: Int32 = 0
    delta_temporality: bool = False
    requested_metrics: list[str] = []
