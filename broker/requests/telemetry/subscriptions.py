"""Subscriptions to client metrics, which are stored as configs. Kafka's counterpart is `ClientMetricsConfigs`."""

from collections.abc import Iterable, Mapping
from contextlib import suppress
from typing import Final, NamedTuple

from odradek.broker.coordination.patterns import WholeNameMatcher
from odradek.broker.settings.setting import MAX_QUOTED, BadSetting, Kind, Setting
from odradek.wire.errors import ErrorCode, Refusal

CLIENT_METRICS_RESOURCE: Final = 16
ALL_METRICS: Final = "*"

_DEFAULT_INTERVAL_MS: Final = 300_000
SETTINGS: Final = {
    name: Setting(name, kind, default, doc, dynamic=True)
    for name, kind, default, doc in (
        ("metrics", Kind.LIST, (), "The prefixes of the names of the metrics, or * for all."),
        ("interval.ms", Kind.INT, _DEFAULT_INTERVAL_MS, "How often clients push them."),
        ("match", Kind.LIST, (), "The clients that it is for, as pairs of a selector and a pattern."),
    )
}


class ClientAttributes(NamedTuple):
    """What `match` can select a client by. No pattern matches one that is None."""

    client_instance_id: str
    client_id: str | None
    client_software_name: str
    client_software_version: str
    client_source_address: str
    client_source_port: str | None


class Subscription(NamedTuple):
    metrics: tuple[str, ...]
    interval_ms: int
    patterns: Mapping[str, WholeNameMatcher]

    async def is_for(self, client: ClientAttributes) -> bool:
        for selector, matches in self.patterns.items():
            if (text := getattr(client, selector)) is None or not await matches(text):
                return False
        return True


class Requested(NamedTuple):
    """What one client is asked for."""

    metrics: tuple[str, ...]
    interval_ms: int


def read_subscription(configs: Mapping[str, str]) -> Subscription:
    """Parse a subscription's configs. Raises a Refusal with Kafka's code for each kind of mistake."""
    for name in configs:
        if name not in SETTINGS:
            raise Refusal(ErrorCode.INVALID_REQUEST, f"Unknown client metrics configuration: {name[:MAX_QUOTED]}")
    try:
        values = {name: row.parse(configs[name]) if name in configs else row.default for name, row in SETTINGS.items()}
    except BadSetting as error:
        raise Refusal(ErrorCode.INVALID_CONFIG, str(error)) from None
    for name in ("metrics", "match"):
        if "" in values[name]:
            raise Refusal(ErrorCode.INVALID_CONFIG, f"Configuration '{name}' values must not be empty.")
    if not 100 <= (interval_ms := values["interval.ms"]) <= 3_600_000:
        message = f"Invalid value {interval_ms} for interval.ms, interval must be between 100 and 3600000 (1 hour)"
        raise Refusal(ErrorCode.INVALID_REQUEST, message)
    return Subscription(values["metrics"], interval_ms, dict(map(_read_pattern, values["match"])))


def _read_pattern(pair: str) -> tuple[str, WholeNameMatcher]:
    parts = [part.strip() for part in pair.rstrip("=").split("=")]  # Java's `split` drops empty parts at the end
    if len(parts) == 2 and parts[0] in ClientAttributes._fields:
        with suppress(Refusal):
            return parts[0], WholeNameMatcher.of_setting(parts[1])
    raise Refusal(ErrorCode.INVALID_CONFIG, f"Illegal client matching pattern: {pair[:MAX_QUOTED]}")


async def requested_of(client: ClientAttributes, subscriptions: Iterable[Subscription]) -> Requested:
    """The metrics of all subscriptions that are for this client, and the shortest of their intervals."""
    matching = [subscription for subscription in subscriptions if await subscription.is_for(client)]
    metrics = {prefix for subscription in matching for prefix in subscription.metrics}
    interval_ms = min([_DEFAULT_INTERVAL_MS, *(subscription.interval_ms for subscription in matching)])
    return Requested((ALL_METRICS,) if ALL_METRICS in metrics else tuple(sorted(metrics)), interval_ms)
