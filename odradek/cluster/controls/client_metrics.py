"""The metrics that clients push to the brokers (KIP-714)."""

from collections.abc import Iterable, Mapping

from odradek.cluster.controls.base import Controls, Duration, seconds
from odradek.cluster.operation import Steps, operation
from odradek.commands.client_metrics import (
    DEFAULT_INTERVAL_MS,
    DEFAULT_LIMIT,
    ClientMetric,
    ReadClientMetrics,
    SubscribeToClientMetrics,
)
from odradek.commands.fields import DEFAULT_TIMEOUT_S


class ClientMetricControls(Controls):
    @operation
    def subscribe_to_client_metrics(
        self,
        metrics: str | Iterable[str] = "*",
        *,
        interval: Duration = DEFAULT_INTERVAL_MS / 1000,
        match: Mapping[str, str] | None = None,
        name: str = "tests",
    ) -> Steps[None]:
        """Have the clients that connect from now on push the metrics whose names start with one of `metrics`.

        `match` has the patterns that a client must meet, such as `{"client_id": "billing-.*"}`.
        """
        command = SubscribeToClientMetrics(
            name=name,
            metrics=(metrics,) if isinstance(metrics, str) else tuple(metrics),
            interval_ms=round(seconds(interval) * 1000),
            match=dict(match or {}),
        )
        yield from self._ask(command)

    @operation
    def client_metrics(
        self,
        prefix: str = "",
        *,
        client_id: str | None = None,
        at_least: int = 0,
        limit: int = DEFAULT_LIMIT,
        timeout: Duration = DEFAULT_TIMEOUT_S,
    ) -> Steps[list[ClientMetric]]:
        """The pushed values whose names start with `prefix`, oldest first, once there are `at_least` so many."""
        command = ReadClientMetrics(
            prefix=prefix, client_id=client_id, at_least=at_least, limit=limit, timeout_s=seconds(timeout)
        )
        return (yield from self._ask(command))
