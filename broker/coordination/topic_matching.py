"""Which topics a subscription's pattern matches (KIP-848).

Linear time is not enough when a large pattern meets thousands of topics, so the work is done outside the state machine,
with turns for other clients, and no name is matched against a pattern twice.
"""

from collections.abc import Callable

from odradek.broker.coordination.patterns import WholeNameMatcher
from odradek.coordinator.controller.image import MetadataImage

_REMEMBERED_PATTERNS = 1024


class TopicMatcher:
    def __init__(self, image: Callable[[], MetadataImage]) -> None:
        self._image = image
        self._revision = -1
        self._names: frozenset[str] = frozenset()
        self._known: dict[str, tuple[frozenset[str], frozenset[str]]] = {}  # the names tried, and those that matched

    async def match(self, pattern: str) -> tuple[frozenset[str], int]:
        """Return the matching topics, and the revision of the metadata that they are from. Refuses a bad pattern."""
        names, revision = self._current_names(), self._revision
        tried, matched = self._known.get(pattern, (None, frozenset[str]()))
        if tried is not names:
            matched = (matched & names).union(await _matching(pattern, sorted(names.difference(tried or ()))))
        self._known.pop(pattern, None)
        self._known[pattern] = (names, matched)
        if len(self._known) > _REMEMBERED_PATTERNS:
            del self._known[next(iter(self._known))]
        return matched, revision

    def _current_names(self) -> frozenset[str]:
        """Return all topic names, as the same object for as long as no topic comes or goes."""
        image = self._image()
        if image.revision != self._revision:
            self._revision = image.revision
            if image.topics.keys() != self._names:
                self._names = frozenset(image.topics)
        return self._names


async def _matching(pattern: str, names: list[str]) -> list[str]:
    matches = await WholeNameMatcher.of(pattern)
    return [name for name in names if await matches(name)]
