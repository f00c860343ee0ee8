"""Commands that ask clients for their metrics, and read those that have come."""

import logging
from collections import deque
from functools import partial

from odradek.broker.apis.configs.altering import MAX_VALUE_BYTES
from odradek.broker.requests.hooks import TelemetryPush
from odradek.broker.requests.telemetry.subscriptions import CLIENT_METRICS_RESOURCE, read_subscription
from odradek.commands.client_metrics import ClientMetric, ReadClientMetrics, SubscribeToClientMetrics
from odradek.coordinator.controller.commands import SetConfigs
from odradek.testkit.control.registry import CommandFailed, performs
from odradek.testkit.control.waiting import NotYet, until
from odradek.testkit.harness import Harness
from odradek.wire.uuids import uuid_text


@performs(SubscribeToClientMetrics)
async def subscribe_to_client_metrics(command: SubscribeToClientMetrics, harness: Harness) -> None:
    configs = {
        "metrics": ",".join(command.metrics),
        "interval.ms": str(command.interval_ms),
        "match": ",".join(f"{selector}={pattern}" for selector, pattern in command.match.items()),
    }
    if any(len(text.encode()) > MAX_VALUE_BYTES for text in configs.values()):
        raise CommandFailed(f"metrics and match each hold at most {MAX_VALUE_BYTES} bytes")
    read_subscription(configs)
    change = SetConfigs(CLIENT_METRICS_RESOURCE, command.name, {**configs}, replace=True)
    await harness.host.best_informed().controller.submit(change)
    await harness.host.settle()


@performs(ReadClientMetrics)
async def read_client_metrics(command: ReadClientMetrics, harness: Harness) -> list[ClientMetric]:
    if command.at_least > command.limit:
        raise CommandFailed(f"at_least is {command.at_least}, which is above the limit of {command.limit}")
    kept, seen = harness.client_metrics, 0
    found: deque[ClientMetric] = deque(maxlen=command.limit)

    async def look() -> list[ClientMetric]:
        """Each push is decoded once, on a thread, and only while the limit leaves room for it."""
        nonlocal seen
        pushes, seen = kept.newest_first(seen), kept.count
        newer: deque[ClientMetric] = deque()
        for push in pushes:
            if len(newer) < command.limit and command.client_id in (None, push.client_id):
                newer.extendleft(reversed(await harness.host.env.disk.offload(partial(_values_in, push, command))))
        found.extend(newer)
        if len(found) < command.at_least:
            raise NotYet(f"there were {len(found)}" if kept.count else _why_none_came(harness))
        return list(found)

    wanted = f"{command.at_least} values of client metrics whose names start with {command.prefix!r}"
    return await until(harness, wanted, command.timeout_s, look)


def _values_in(push: TelemetryPush, command: ReadClientMetrics) -> list[ClientMetric]:
    from odradek.testkit.telemetry.otlp import NotOtlp, read_points  # construct is slow to import

    try:
        points = deque(read_points(push.data, command.prefix), maxlen=command.limit)
    except NotOtlp:
        logging.getLogger("odradek").warning("Client %r has pushed metrics that are not OTLP", push.client_id[:100])
        return []
    return [
        ClientMetric(
            **point._asdict(),
            timestamp=push.received_ms,
            broker=push.broker_id,
            client_id=push.client_id,
            client_instance_id=uuid_text(push.client_instance_id),
        )
        for point in points
    ]


def _why_none_came(harness: Harness) -> str:
    if any(node.services.client_metrics.subscriptions for node in harness.host.nodes()):
        return "no client has pushed any. Only those do that connect after the subscription was made, and match it"
    return "there is no subscription to client metrics"
