"""Records the offset at which each leader epoch starts. Kafka's counterpart is `LeaderEpochFileCache`.

Replicas compare these to find where their logs diverge (KIP-101, KIP-279).
"""

import zlib
from bisect import bisect_left, bisect_right
from operator import attrgetter
from typing import NamedTuple

from odradek.storage.checkpoints import format_lines, parse_lines
from odradek.storage.config import NEVER

EPOCH_FILE = "leader-epoch-checkpoint"
UNDEFINED = -1

_EPOCH, _START = attrgetter("epoch"), attrgetter("start_offset")


class EpochStart(NamedTuple):
    epoch: int
    start_offset: int


class LeaderEpochCache:
    """The table of epochs and start offsets, both rising. Recovery finds unflushed entries again in the batches."""

    __slots__ = ("complete_below", "entries", "holds_from", "latest_epoch", "log_start_offset", "saved", "saved_at")

    def __init__(self) -> None:
        self.entries: list[EpochStart] = []
        self.latest_epoch = UNDEFINED
        # Entries below it stay for as long as their segments do, since a crash can undo a DeleteRecords.
        self.log_start_offset = 0
        self.saved: bytes | None = None  # what the file holds
        self.saved_at = 0  # where the log ended then
        # Each batch between these offsets has the epoch that the table gives. Epochs can go back in an imported log.
        self.holds_from = 0
        self.complete_below = NEVER

    @classmethod
    def decode(cls, content: bytes) -> "LeaderEpochCache":
        """Parse `leader-epoch-checkpoint`. Raises ValueError."""
        table = cls()
        for epoch, start_offset in parse_lines(content):
            table.assign(int(epoch), int(start_offset))
        table.saved = content
        return table

    def encode(self) -> bytes:
        return format_lines(f"{epoch} {start_offset}" for epoch, start_offset in self.entries)

    def assign(self, epoch: int, start_offset: int) -> None:
        """Note that an epoch starts at this offset, and drop the entries that contradict it."""
        if epoch < 0 or (epoch == self.latest_epoch and start_offset >= self.entries[-1].start_offset):
            return
        # An epoch in which nothing was written gives way to the next.
        while self.entries and (self.entries[-1].epoch >= epoch or self.entries[-1].start_offset >= start_offset):
            if self.entries.pop().start_offset < start_offset:
                self.holds_from = max(self.holds_from, start_offset)
        self.entries.append(EpochStart(epoch, start_offset))
        self.latest_epoch = epoch

    def end_of(self, epoch: int, log_end_offset: int) -> tuple[int, int]:
        """The greatest epoch known that is not above `epoch`, and where it ends. (-1, -1) for an epoch yet to come."""
        if epoch == UNDEFINED or epoch > self.latest_epoch or not self.entries:
            return UNDEFINED, UNDEFINED
        if epoch == self.latest_epoch:
            return epoch, log_end_offset
        later = bisect_right(self.entries, epoch, key=_EPOCH)
        if self.entries[later].start_offset <= self.log_start_offset:
            return epoch, self.log_start_offset
        return self.entries[later - 1].epoch if later else epoch, self.entries[later].start_offset

    def start_of(self, epoch: int) -> int:
        at = bisect_left(self.entries, epoch, key=_EPOCH)
        return (
            self.entries[at].start_offset if at < len(self.entries) and self.entries[at].epoch == epoch else UNDEFINED
        )

    def epoch_at(self, offset: int) -> int:
        later = bisect_right(self.entries, offset, key=_START)
        return self.entries[later - 1].epoch if later else UNDEFINED

    def contradicts(self, epoch: int, offset: int) -> bool:
        """Whether a batch at this offset cannot have this epoch."""
        if epoch == UNDEFINED or not self.holds_from <= offset < self.complete_below:
            return False
        return self.epoch_at(offset) not in (epoch, UNDEFINED)

    def checksum(self, start_offset: int, end_offset: int) -> int:
        """The CRC of what the table says about these offsets."""
        first = [self.epoch_at(start_offset)] if start_offset < end_offset else []
        later = [tuple(entry) for entry in self.entries if start_offset < entry.start_offset < end_offset]
        return zlib.crc32(repr([*first, *later]).encode())

    def truncate_from_end(self, end_offset: int) -> None:
        self.holds_from = min(self.holds_from, end_offset)
        del self.entries[bisect_left(self.entries, end_offset, key=_START) :]
        self.latest_epoch = self.entries[-1].epoch if self.entries else UNDEFINED

    def truncate_from_start(self, start_offset: int) -> None:
        if later := bisect_right(self.entries, start_offset, key=_START):
            self.entries[:later] = [EpochStart(self.entries[later - 1].epoch, start_offset)]
