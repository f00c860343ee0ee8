"""Client telemetry (KIP-714). No push here that the target accepts holds a metric."""

import secrets
from functools import partial

from msgspec.structs import replace

from odradek.conformance.check import check
from odradek.conformance.created_resources import Undo
from odradek.conformance.drivers.configs import DELETE, SET, Resource
from odradek.conformance.matching import at_least, including, other_than
from odradek.conformance.probe import Probe
from odradek.conformance.verdicts import NotSupported
from odradek.wire.errors import ErrorCode
from odradek.wire.messages.get_telemetry_subscriptions import (
    GetTelemetrySubscriptionsRequest,
    GetTelemetrySubscriptionsResponse,
)
from odradek.wire.messages.push_telemetry import PushTelemetryRequest, PushTelemetryResponse
from odradek.wire.records.compression import Compression
from odradek.wire.uuids import ZERO_UUID, uuid_text

_GET, _PUSH = "GetTelemetrySubscriptions", "PushTelemetry"
_CLIENT_METRICS = 16
_LARGEST_PUSH_BYTES = 8 * 1024 * 1024


async def _subscription(t: Probe, instance_id: bytes = ZERO_UUID) -> GetTelemetrySubscriptionsResponse:
    return await t.ask(GetTelemetrySubscriptionsRequest(client_instance_id=instance_id))


async def _first_push(t: Probe) -> PushTelemetryRequest:
    told = t.given(await _subscription(t), "get a subscription")
    return PushTelemetryRequest(client_instance_id=told.client_instance_id, subscription_id=told.subscription_id)


@check(_GET)
async def instance_id(t: Probe) -> None:
    "A client without an instance id is given one, and a client with one is told the same."
    limits = {"push_interval_ms": at_least(100), "telemetry_max_bytes": at_least(1)}
    t.expect(await _subscription(t), client_instance_id=other_than(ZERO_UUID), delta_temporality=True, **limits)
    own = secrets.token_bytes(16)
    t.expect(await _subscription(t, own), client_instance_id=own)


@check(_GET, _PUSH)
async def once_in_an_interval(t: Probe) -> None:
    "A second question or push within the interval gets THROTTLING_QUOTA_EXCEEDED."

    # A change of any subscription makes the broker forget its clients, so each attempt is a new client's.
    async def ask_twice() -> GetTelemetrySubscriptionsResponse:
        return await _subscription(t, (await _first_push(t)).client_instance_id)

    async def push_twice() -> PushTelemetryResponse:
        push = await _first_push(t)
        t.expect(await t.ask(push))
        return await t.ask(push)

    await t.eventually(ask_twice, ErrorCode.THROTTLING_QUOTA_EXCEEDED)
    await t.eventually(push_twice, ErrorCode.THROTTLING_QUOTA_EXCEEDED)


@check(_PUSH, needs=_GET)
async def bad_pushes(t: Probe) -> None:
    "A push without an instance id, for another subscription, or in an unknown or broken codec gets its own error."
    t.expect(await t.ask(PushTelemetryRequest()), ErrorCode.INVALID_REQUEST)
    push = await _first_push(t)
    t.expect(await t.ask(replace(push, subscription_id=push.subscription_id ^ 1)), ErrorCode.UNKNOWN_SUBSCRIPTION_ID)
    t.expect(await t.ask(replace(await _first_push(t), compression_type=99)), ErrorCode.UNSUPPORTED_COMPRESSION_TYPE)
    broken = replace(await _first_push(t), compression_type=Compression.GZIP.value, metrics=b"no gzip")
    t.expect(await t.ask(broken), ErrorCode.INVALID_RECORD)


@check(_PUSH, needs=_GET)
async def too_large(t: Probe) -> None:
    "A push of more bytes than the client was told gets TELEMETRY_TOO_LARGE."
    most = t.given(await _subscription(t), "get a subscription").telemetry_max_bytes
    if not 0 <= most <= _LARGEST_PUSH_BYTES:
        raise NotSupported(f"the target takes pushes of {most} bytes")
    t.expect(await t.ask(replace(await _first_push(t), metrics=bytes(most + 1))), ErrorCode.TELEMETRY_TOO_LARGE)


@check(_GET, needs="IncrementalAlterConfigs", broker_wide=True)
async def matching_subscription(t: Probe) -> None:
    "A client is asked for the metrics of a subscription that matches it, at that one's interval."
    own, subscription = secrets.token_bytes(16), Resource(t, _CLIENT_METRICS, t.name("subscription"))
    values = {"metrics": "*", "interval.ms": "100", "match": f"client_instance_id={uuid_text(own)}"}
    t.created.undo.append(Undo(subscription.change_request(*((DELETE, key, None) for key in values))))
    t.expect(await subscription.change(*((SET, key, value) for key, value in values.items())))
    await t.eventually(partial(_subscription, t, own), requested_metrics=including("*"), push_interval_ms=100)
