"""What all groups of methods of `Cluster` share: the channel to the running cluster."""

import math
from collections.abc import Iterable
from datetime import timedelta
from typing import TypeVar

from odradek.cluster.errors import ClusterError
from odradek.cluster.operation import Channel, Steps
from odradek.commands.base import Command

R = TypeVar("R")

Duration = float | timedelta
"""A number is seconds."""


class Controls:
    _channel: Channel | None = None

    def _ask(self, command: Command[R]) -> Steps[R]:
        return self._running.ask(command)

    @property
    def _running(self) -> Channel:
        if self._channel is None:
            raise ClusterError("the cluster is not running: use it in a `with` block, or call start()")
        return self._channel


def seconds(duration: Duration) -> float:
    if isinstance(duration, float) and not math.isfinite(duration):  # JSON would make it null
        raise ClusterError(f"a duration must be finite, not {duration}")
    return duration.total_seconds() if isinstance(duration, timedelta) else duration


def api_names(api: str | Iterable[str] | None) -> str | list[str] | None:
    return api if api is None or isinstance(api, str) else list(api)
