"""Commands on the metrics that clients push (KIP-714)."""

from typing import Literal

from odradek.commands.base import Command
from odradek.commands.fields import DEFAULT_TIMEOUT_S, Count, Name, Positive, Result, Timeout

DEFAULT_INTERVAL_MS = 1000
DEFAULT_LIMIT = 10_000

Label = str | bool | int | float | None


class ClientMetric(Result, frozen=True, kw_only=True):
    """One value of one metric, as a client pushed it.

    A "gauge" is the value at that time. A "sum" is a total since the client began, and a "delta" what was added since
    its previous push. `value` is null for any "other" kind, such as a histogram, and where it is not finite.
    `timestamp` is when the broker got it. `labels` are the value's and the client's.
    """

    name: str
    value: int | float | None
    kind: Literal["gauge", "sum", "delta", "other"]
    labels: dict[str, Label]
    timestamp: int
    broker: int
    client_id: str
    client_instance_id: str


class SubscribeToClientMetrics(Command[None], kw_only=True):
    """Have the clients that connect from now on push the metrics whose names start with one of `metrics`.

    This sets the subscription `name`, as `kafka-client-metrics.sh --alter` does. "*" stands for all metrics. `match`
    has the patterns that a client must meet, by selector, such as `client_id`.
    """

    name: Name = "tests"
    metrics: tuple[str, ...] = ("*",)
    interval_ms: int = DEFAULT_INTERVAL_MS
    match: dict[str, str] = {}


class ReadClientMetrics(Command[list[ClientMetric]], kw_only=True):
    """The pushed values whose names start with `prefix`, oldest first, and of them the last `limit`.

    It waits until there are `at_least` so many.
    """

    test_control = False

    prefix: str = ""
    client_id: str | None = None
    at_least: Count = 0
    limit: Positive = DEFAULT_LIMIT
    timeout_s: Timeout = DEFAULT_TIMEOUT_S
