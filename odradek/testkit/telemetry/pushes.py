"""Keeps the latest pushes of client metrics, for all brokers of one process."""

from collections import deque
from itertools import islice
from typing import Final

from odradek.broker.requests.hooks import TelemetryPush

MAX_PUSHES: Final = 10_000
MAX_BYTES: Final = 16 * 1024 * 1024


class KeptPushes:
    """Drops the oldest pushes beyond its limits, but never the latest."""

    def __init__(self) -> None:
        self._pushes: deque[TelemetryPush] = deque()
        self._bytes = 0
        self.count = 0
        """How many there have been, dropped ones included."""

    def add(self, push: TelemetryPush) -> None:
        self._pushes.append(push)
        self._bytes += _size(push)
        self.count += 1
        while len(self._pushes) > MAX_PUSHES or (self._bytes > MAX_BYTES and len(self._pushes) > 1):
            self._bytes -= _size(self._pushes.popleft())

    def newest_first(self, after: int) -> list[TelemetryPush]:
        """Those that have come since `count` was `after`."""
        return list(islice(reversed(self._pushes), self.count - after))

    def clear(self) -> None:
        self._pushes.clear()
        self._bytes = 0


def _size(push: TelemetryPush) -> int:
    return len(push.data) + len(push.client_id)
