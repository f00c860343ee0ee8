"""The clock that tests can advance.

Stored timestamps stay real. What a jump changes is how old things count as: a thing's age is its real age plus the
advances made after it. So a record written after a jump is young, and the clock survives a restart or a failover.
"""

from bisect import bisect_left, bisect_right
from collections import defaultdict

import msgspec


class Advance(msgspec.Struct, frozen=True, omit_defaults=True):
    """One jump of the ageing clock."""

    step_ms: int
    at_ms: int  # real time
    ends: dict[bytes, dict[int, int]] = {}  # topic id -> partition -> end offset; empty partitions are left out
    token: int = 0  # tells a repeated command from a second jump


class _PartitionAgeing:
    """The advances that found records in one partition, ordered by where its log ended."""

    def __init__(self) -> None:
        self._ends: list[int] = []
        self._totals_ms = [0]  # at each position, the sum of the advances of all ends before it

    def add(self, end: int, step_ms: int) -> None:
        """Count an advance made when the log ended at `end`: the highest so far, unless it was truncated."""
        at = bisect_left(self._ends, end)
        if self._ends[at : at + 1] != [end]:
            self._ends.insert(at, end)
            self._totals_ms.insert(at, self._totals_ms[at])
        self._totals_ms[at + 1 :] = [total_ms + step_ms for total_ms in self._totals_ms[at + 1 :]]

    def skew_at(self, offset: int) -> int:
        return self._totals_ms[-1] - self._totals_ms[bisect_right(self._ends, offset)]


class Ageing:
    """The advances so far, oldest first. No question walks through them, as a test may make thousands."""

    def __init__(self) -> None:
        self.advances: list[Advance] = []
        self.tokens: set[int] = set()
        self.total_ms = 0
        self._total_before_ms: list[int] = []
        self._partitions: defaultdict[tuple[bytes, int], _PartitionAgeing] = defaultdict(_PartitionAgeing)

    def add(self, advance: Advance) -> None:
        self.advances.append(advance)
        self.tokens.add(advance.token)
        self._total_before_ms.append(self.total_ms)
        self.total_ms += advance.step_ms
        for topic_id, ends in advance.ends.items():
            for index, end in ends.items():
                self._partitions[topic_id, index].add(end, advance.step_ms)

    def skew_since(self, timestamp_ms: int) -> int:
        """The ms to add to real now for something stamped then. A tie counts as stamped before the jump."""
        first = bisect_left(self.advances, timestamp_ms, key=lambda advance: advance.at_ms)
        return self.total_ms - self._total_before_ms[first] if first < len(self.advances) else 0

    def skew_at(self, topic_id: bytes, index: int, offset: int) -> int:
        """The ms to add to real now for the record at this offset, whatever timestamp its producer gave it."""
        partition = self._partitions.get((topic_id, index))
        return partition.skew_at(offset) if partition else 0
