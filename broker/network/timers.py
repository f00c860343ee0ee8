"""Many timers on one task."""

import heapq
import math
from collections.abc import Callable, Hashable
from itertools import count
from typing import Generic, TypeVar

import trio

Key = TypeVar("Key", bound=Hashable)

_SLACK = 1024  # stale heap entries that are not worth a rebuild


class Timers(Generic[Key]):
    """Deadlines by key, on trio's clock.

    Every heartbeat moves a timer later, so that costs one dictionary write: the old heap entry stays where it is, and
    is queued again when it comes up early.
    """

    def __init__(self, fire: Callable[[Key], None]) -> None:
        self._fire = fire
        self._deadlines: dict[Key, float] = {}
        self._queued: dict[Key, float] = {}
        self._heap: list[tuple[float, int, Key]] = []
        self._order = count()
        self._sleep = trio.CancelScope()

    def set(self, key: Key, deadline: float) -> None:
        self._deadlines[key] = deadline
        if deadline < self._queued.get(key, math.inf):
            self._queue(key, deadline)
            if deadline < self._sleep.deadline:
                self._sleep.deadline = deadline

    def cancel(self, key: Key) -> None:
        self._deadlines.pop(key, None)
        if len(self._heap) > 2 * len(self._deadlines) + _SLACK:
            self._heap, self._queued = [], {}
            for live, deadline in self._deadlines.items():
                self._queue(live, deadline)

    def cancel_where(self, matches: Callable[[Key], bool]) -> None:
        for key in [key for key in self._deadlines if matches(key)]:
            self.cancel(key)

    async def fire_due(self) -> None:
        """Fire all that is due, letting other tasks run in between."""
        while self._heap and self._heap[0][0] <= trio.current_time():
            queued_for, _, key = heapq.heappop(self._heap)
            if self._queued.get(key) != queued_for:
                continue
            del self._queued[key]
            deadline = self._deadlines.get(key)
            if deadline is None:
                continue
            if deadline > queued_for:
                self._queue(key, deadline)
                continue
            del self._deadlines[key]
            self._fire(key)
            await trio.lowlevel.checkpoint()

    async def run(self) -> None:
        while True:
            await self.fire_due()
            self._sleep = trio.CancelScope(deadline=self._heap[0][0] if self._heap else math.inf)
            with self._sleep:
                await trio.sleep_forever()

    def _queue(self, key: Key, deadline: float) -> None:
        self._queued[key] = deadline
        heapq.heappush(self._heap, (deadline, next(self._order), key))
