"""Which revisions the metadata has passed through, so that a broker can tell whether it has gone back in time.

A revision alone cannot tell: a store that was restored from a backup goes on counting, and reaches the same numbers
with other commits. So each controller starts a term, named by its time, and the store remembers where each term ended.
It is the leader epoch cache's idea (KIP-101), applied to the metadata.
"""

from typing import Final, NamedTuple

import msgspec

_TERMS_KEPT: Final = 256


class Position(NamedTuple):
    """A place in a history. Of two places in one history, the later is the greater."""

    term: int
    revision: int


class History(msgspec.Struct, frozen=True):
    term: int = 0
    last_revisions: dict[int, int] = {}  # of earlier terms

    def includes(self, position: Position, revision: int) -> bool:
        """Whether a store with this history, now at `revision`, has been at `position`."""
        ends = {**self.last_revisions, self.term: revision}
        is_forgotten = len(ends) > _TERMS_KEPT and position.term < min(ends)
        return is_forgotten or position.revision <= ends.get(position.term, -1)

    def next_term(self, revision: int, now_ms: int) -> "History":
        """End the present term at `revision`, and start another."""
        return _after({**self.last_revisions, self.term: revision}, now_ms)

    def merged(self, revision: int, other: "History", other_revision: int, now_ms: int) -> "History":
        """A history that includes both of two that have parted."""
        ends = {**self.last_revisions, self.term: revision}
        for term, end in {**other.last_revisions, other.term: other_revision}.items():
            ends[term] = max(end, ends.get(term, end))
        return _after(ends, now_ms)


def _after(ends: dict[int, int], now_ms: int) -> History:
    return History(max(now_ms, max(ends) + 1), dict(sorted(ends.items())[-_TERMS_KEPT:]))
