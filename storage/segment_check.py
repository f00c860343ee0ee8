"""Looks for damage in one segment, and keeps the holes that were found: the offsets that it cannot give."""

from collections.abc import Callable, Iterator
from struct import Struct

import msgspec

from odradek.storage.batch_check import BatchScan, Hole, OffsetBounds
from odradek.storage.epochs import LeaderEpochCache
from odradek.storage.segment_files import MAX_SPAN, SegmentFiles
from odradek.storage.volume import Volume
from odradek.wire.records.batch import HEADER_SIZE, LOG_OVERHEAD, CorruptBatch, read_header

_PRIME = 2**61 - 1
_PREFIX = Struct(">qi")  # of a batch: base offset, length
_STEP_BYTES = 64 << 10
_QUICK_TO_SUM_BYTES = 8 << 20

# The sum of a segment's base offsets, and of each times its position. Together they locate one that has changed.
OffsetSums = tuple[int, int]


def add_offset(sums: OffsetSums, position: int, base_offset: int) -> OffsetSums:
    return (sums[0] + base_offset) % _PRIME, (sums[1] + base_offset * position) % _PRIME


class Listed(msgspec.Struct, frozen=True, omit_defaults=True):
    """A segment as `segment-checkpoint` describes it."""

    base_offset: int
    size: int
    time_entries: int = -1  # in its time index, once that is synced
    has_gaps: bool = False
    offset_sums: OffsetSums | None = None  # of a segment that the cleaner wrote
    needs_replay: bool = False  # what was derived from it lacks what was in its holes


class SegmentCheck:
    """Checks a segment's batches. Each base offset follows from the batch before, or else the offset sums cover it."""

    def __init__(self, segment: SegmentFiles, volume: Volume, is_new: bool) -> None:
        self._segment = segment
        self._volume = volume
        self.holes: list[Hole] = []
        self.has_gaps = not is_new
        self.unchecked_bytes = segment.size  # this process has written or checked all after them
        self.closed_at: int | None = None  # the next segment's base offset
        self.epochs: Callable[[], LeaderEpochCache | None] = lambda: None
        self.expected: Listed | None = None  # set while the file is not the one that was listed
        self.was_missing = False
        self.needs_replay = False
        self.in_doubt_from: int | None = None  # the start of a transaction whose marker may have been in a hole
        self.offset_sums: OffsetSums | None = None
        self._are_sums_due = False
        self._misplaced = -1

    def expect(self, listed: Listed, is_complete: bool) -> None:
        """Take over what was listed. A segment that was active then is not complete, and may have grown."""
        self.needs_replay = listed.needs_replay
        if is_complete and listed.size != self._segment.size:
            self.expected = listed
        else:
            self.has_gaps, self.offset_sums = listed.has_gaps, listed.offset_sums
            self._are_sums_due = listed.offset_sums is not None

    def as_listed(self, recovery_point: int) -> Listed:
        segment = self._segment
        if self.expected is not None and self.holes:
            return msgspec.structs.replace(self.expected, needs_replay=self.needs_replay)
        is_synced = (segment.end_offset if self.closed_at is None else self.closed_at) <= recovery_point
        time_entries = segment.times.count if is_synced else -1
        return Listed(
            segment.base_offset, segment.size, time_entries, self.has_gaps, self.offset_sums, self.needs_replay
        )

    def forget_from(self, position: int) -> None:
        """Forget what was known from the position at which the file is cut."""
        self.holes = [hole for hole in self.holes if hole.position < position]
        self.expected, self.offset_sums, self._are_sums_due, self._misplaced = None, None, False, -1
        self.was_missing, self.unchecked_bytes = False, min(self.unchecked_bytes, position)
        if not self.holes:
            self.needs_replay, self.in_doubt_from = False, None

    # Holes

    def note(self, hole: Hole) -> None:
        """Report a hole, unless it is known."""
        if any(known.first_offset <= hole.first_offset < known.end_offset for known in self.holes):
            return
        self.holes = sorted([*self.holes, hole], key=lambda each: each.first_offset)
        self._volume.logger.error("Synced data is damaged: %s", self.describe(hole))
        self._volume.damaged = True
        self._volume.on_damage(self._segment.file.path.rpartition("/")[0], hole.first_offset)

    def describe(self, hole: Hole) -> str:
        if self.was_missing or not self._segment.size:
            what = "is missing or empty"
        elif hole.position == hole.end_position:
            what = "is cut short"
        elif self.expected is not None:
            what = f"has {self._segment.size} bytes, and was written with {self.expected.size}"
        else:
            what = f"is broken at byte {hole.position}"
        offsets = f"{hole.first_offset} to {hole.end_offset - 1}"
        return f"{self._segment.file.path!r} {what}, so offsets {offsets} are unreadable"

    def refusal(self, hole: Hole) -> CorruptBatch:
        """The error for a client, which is not told the path."""
        return CorruptBatch(f"Offsets {hole.first_offset} to {hole.end_offset - 1} are damaged on this broker.")

    def hole_after(self, offset: int) -> Hole | None:
        """The first hole that holds `offset` or comes after it."""
        return next((hole for hole in self.holes if hole.end_offset > offset), None)

    def note_all_from(self, position: int, offset: int) -> None:
        segment = self._segment
        self.note(Hole(position, segment.size, offset, max(self.closed_at or segment.end_offset, offset + 1)))

    # Looking

    def scan(
        self,
        size: int,
        end_offset: int | None,
        epochs: LeaderEpochCache | None,
        chunk_bytes: int,
        flushed_offset: int = 0,
    ) -> BatchScan:
        may_end_short = self.has_gaps and self.expected is None and not self.needs_replay
        bounds = OffsetBounds(
            limit=self._segment.base_offset + MAX_SPAN + 1 if end_offset is None else end_offset,
            end_offset=end_offset,
            has_gaps=self.has_gaps,
            ends_short=may_end_short and self.closed_at is not None,
            misplaced=self._misplaced,
            flushed_offset=flushed_offset if self.closed_at is None else 0,  # compaction may have removed that batch
        )
        return BatchScan(self._segment.file, size, bounds, epochs, chunk_bytes)

    def examine(self, start: int, stop: int) -> None:
        """Note the holes between two positions."""
        self.check_sums_if_quick()
        self._step(*self._indexed_batch_before(start), stop)

    def examine_slowly(self) -> Iterator[int]:
        """Note all the holes, in short steps. Yields the bytes that each step has read."""
        yield from self._check_sums()
        position, offset = 0, self._segment.base_offset
        while True:
            before = position
            position, offset = self._step(position, offset, position + _STEP_BYTES)
            if position >= self._segment.size:
                break
            yield position - before
        self.unchecked_bytes = 0
        yield position - before

    def _step(self, position: int, offset: int, stop: int) -> tuple[int, int]:
        segment = self._segment
        end_offset = segment.end_offset if self.closed_at is None else self.closed_at
        scan = self.scan(segment.size, end_offset, self.epochs(), min(stop - position + HEADER_SIZE, 1 << 20))
        try:
            for found in scan.run(position, offset):
                if isinstance(found, Hole):
                    self.note(found)
                    position, offset = found.end_position, found.end_offset
                else:
                    position, offset = position + found[0].size, found[0].last_offset + 1
                if stop <= position < segment.size:
                    break
        except FileNotFoundError:
            self.was_missing = True
            self.note_all_from(0, segment.base_offset)
            position = segment.size
        return position, offset

    def _indexed_batch_before(self, position: int) -> tuple[int, int]:
        """A batch at or before `position` whose offsets the index confirms: its position and base offset."""
        segment = self._segment
        while (indexed := segment.offsets.floor(1, position)) and 0 < indexed[1] <= position:
            start = segment.file.read(indexed[1], HEADER_SIZE)
            if len(start) == HEADER_SIZE and (header := read_header(start)).last_offset == (
                segment.base_offset + indexed[0]
            ):
                return indexed[1], header.base_offset
            position = indexed[1] - 1
        return 0, segment.base_offset

    def check_sums_if_quick(self) -> None:
        """Compare a small segment's offset sums. A large one's wait for the background check."""
        if self._are_sums_due and self._segment.size <= _QUICK_TO_SUM_BYTES:
            for _ in self._check_sums():
                pass

    def _check_sums(self) -> Iterator[int]:
        segment, position, sums = self._segment, 0, (0, 0)
        while self._are_sums_due and position < segment.size:
            chunk, chunk_at = segment.file.read(position, _STEP_BYTES), position
            while position - chunk_at + _PREFIX.size <= len(chunk):
                base_offset, length = _PREFIX.unpack_from(chunk, position - chunk_at)
                sums = add_offset(sums, position, base_offset)
                position += max(length + LOG_OVERHEAD, HEADER_SIZE)
            if position == chunk_at:
                break
            yield len(chunk)
        was_due, self._are_sums_due = self._are_sums_due, False
        if not was_due or self.offset_sums is None or sums == self.offset_sums:
            return
        change, weighted = (found - listed for found, listed in zip(sums, self.offset_sums, strict=True))
        misplaced = weighted * pow(change, -1, _PRIME) % _PRIME if change else segment.size
        self._misplaced = misplaced if misplaced < segment.size == position else -1
        self._step(0, segment.base_offset, segment.size)  # a wrong length changes the sums too
        if not self.holes:
            self.note_all_from(0, segment.base_offset)
