"""When a group's patterns are matched under `strict`: at the times of Kafka, which matches in the background."""

import math

import trio

_LEAST_INTERVAL_S = 10
_REMEMBERED = 10_000


class DeferredMatching:
    def __init__(self) -> None:
        # By group and the hash of a pattern, the oldest first: when its last match began, and whether that is unused.
        self._matches: dict[tuple[str, int], tuple[float, bool]] = {}

    def is_ready(self, group_id: str, pattern: str) -> bool:
        """Whether an earlier heartbeat has begun a match for this one to use. If not, begin one if it is time."""
        key, now = (group_id, hash(pattern)), trio.current_time()
        begun_at, is_ready = self._matches.pop(key, (-math.inf, False))
        begins = not is_ready and now - begun_at >= _LEAST_INTERVAL_S
        self._matches[key] = now if begins else begun_at, begins
        if len(self._matches) > _REMEMBERED:
            del self._matches[next(iter(self._matches))]
        return is_ready
