"""The clock that tests can advance.

Stored timestamps stay real. What a jump changes is how old things count as: a thing's age is its real age plus the
advances made after it. So a record written after a jump is young, and the clock survives a restart or a failover.
"""

from bisect import bisect_left

import msgspec


class Advance(msgspec.Struct, frozen=True, omit_defaults=True):
    """One jump of the ageing clock."""

    step_ms: int
    at_ms: int  # real time
    ends: dict[bytes, dict[int, int]] = {}  # topic id -> partition -> end offset; empty partitions are left out
    token: int = 0  # tells a repeated command from a second jump

    def end_of(self, topic_id: bytes, index: int) -> int:
        """The first offset of this partition that was written after the jump."""
        ends = self.ends.get(topic_id)
        return ends.get(index, 0) if ends else 0


class Ageing:
    """The advances so far, oldest first."""

    def __init__(self) -> None:
        self.advances: list[Advance] = []
        self.total_ms = 0
        self._total_before_ms: list[int] = []

    def add(self, advance: Advance) -> None:
        self.advances.append(advance)
        self._total_before_ms.append(self.total_ms)
        self.total_ms += advance.step_ms

    def skew_since(self, timestamp_ms: int) -> int:
        """The ms to add to real now for something stamped then. A tie counts as stamped before the jump."""
        first = bisect_left(self.advances, timestamp_ms, key=lambda advance: advance.at_ms)
        return self.total_ms - self._total_before_ms[first] if first < len(self.advances) else 0

    def skew_at(self, topic_id: bytes, index: int, offset: int) -> int:
        """The ms to add to real now for the record at this offset, whatever timestamp its producer gave it."""
        return sum(advance.step_ms for advance in self.advances if offset < advance.end_of(topic_id, index))
