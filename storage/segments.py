"""A log's segments in order, and the reads that cross them. Kafka's counterpart is `LogSegments`."""

from bisect import bisect_right
from collections.abc import Callable
from operator import attrgetter

import msgspec

from odradek.storage.batch_check import is_plain_run
from odradek.storage.config import NEVER
from odradek.storage.disk import File
from odradek.storage.epochs import LeaderEpochCache
from odradek.storage.producers import AbortedTransaction
from odradek.storage.segment import Segment, TimedOffset
from odradek.wire.errors import ErrorCode, Refusal

_BASE_OFFSET = attrgetter("base_offset")
_CACHED_POSITIONS = 64


class LogSlice(msgspec.Struct):
    """Whole batches, as a range of one file. `next_offset` is where the next read goes on, unless `size` is 0."""

    segment: Segment | None
    position: int
    size: int
    next_offset: int
    records: bytes = b""  # once they have been read and checked

    @property
    def file(self) -> File | None:
        return None if self.segment is None else self.segment.file

    @property
    def was_checked(self) -> bool:
        """Whether this process has written these batches, or has checked them before."""
        return self.segment is not None and self.position >= self.segment.check.unchecked_bytes

    def data(self) -> bytes:
        assert len(self.records) == self.size, "the slice was only located"
        return self.records


NOTHING = LogSlice(None, 0, 0, -1)


class Segments:
    def __init__(self, epochs: Callable[[], LeaderEpochCache]) -> None:
        self.all: list[Segment] = []
        self.active: Segment | None = None
        self.draft: Segment | None = None  # the one that compaction is writing
        self.has_doubts = False  # whether any segment has ever had a transaction in doubt
        self._epochs = epochs
        # Where recent reads ended. That is where the next one starts, and, if it was a follower's, where the high
        # watermark will be. So readers who keep going never touch an index.
        self._positions: dict[int, tuple[int, int]] = {}

    def add(self, segment: Segment) -> None:
        self.all.append(segment)
        self._link(len(self.all) - 1, 1)

    def replace(self, first: int, last: int, *segments: Segment) -> None:
        self.all[first:last] = segments
        self._link(first, len(segments))
        self._positions.clear()

    def _link(self, first: int, count: int) -> None:
        self.active = self.all[-1] if self.all else None
        for number in range(max(first - 1, 0), first + count):
            check = self.all[number].check
            check.closed_at = self.all[number + 1].base_offset if number + 1 < len(self.all) else None
            check.epochs = self._epochs

    def holds(self, segment: Segment) -> bool:
        return bool(self.all) and self.all[self.number_of(segment.base_offset)] is segment

    def damaged(self) -> list[Segment]:
        """The segments in which holes have been found."""
        return [segment for segment in self.all if segment.check.holes]

    def close(self) -> None:
        for segment in self.all if self.draft is None else [*self.all, self.draft]:
            segment.close()

    def number_of(self, offset: int) -> int:
        """The index in `all` of the segment that covers `offset`."""
        return max(0, bisect_right(self.all, offset, key=_BASE_OFFSET) - 1)

    def upper_bound(self, number: int) -> int:
        """The first offset that the segment does not cover."""
        return self.all[number + 1].base_offset if number + 1 < len(self.all) else self.all[number].end_offset

    def _position_of(self, offset: int) -> tuple[int, int]:
        """The segment's number and the position in it of the first batch that ends at or after `offset`."""
        active = self.all[-1]
        if offset >= active.end_offset:
            return len(self.all) - 1, active.size
        position = self._positions.get(offset)
        if position is None:
            number = self.number_of(offset)
            position = number, self.all[number].position_of(offset)
            self._remember(offset, position)
        return position

    def _remember(self, offset: int, position: tuple[int, int]) -> None:
        if len(self._positions) >= _CACHED_POSITIONS:
            del self._positions[next(iter(self._positions))]
        self._positions[offset] = position

    def read(
        self, offset: int, max_bytes: int, upto: int, at_least_one: bool, located: LogSlice | None = None
    ) -> LogSlice:
        """Read and check the batches. They stop short of damage, and a read that starts at damage is refused."""
        epochs = self._epochs()
        found = located or self.locate(offset, max_bytes, upto, at_least_one)
        while found.segment is not None:
            check, end = found.segment.check, found.position + found.size
            holes = len(check.holes)
            check.check_sums_if_quick()
            found.records, epoch = found.segment.file.read(found.position, found.size), epochs.epoch_at(offset)
            is_plain = len(found.records) == found.size and is_plain_run(found.records, offset, epoch)
            if not is_plain or epoch != epochs.epoch_at(found.next_offset - 1):
                check.examine(max(found.position - 1, 0), end)
            if len(check.holes) == holes:
                if len(found.records) < found.size:
                    raise Refusal(ErrorCode.KAFKA_STORAGE_ERROR, "A segment's file is shorter than it was written.")
                break
            self._positions.clear()
            found = self.locate(offset, max_bytes, upto, at_least_one)
        return found

    def locate(self, offset: int, max_bytes: int, upto: int, at_least_one: bool) -> LogSlice:
        """Find the batches without reading them. They stop short of the damage that is known."""
        if not self.all:
            return NOTHING
        number, start = self._position_of(offset)
        last_number, stop = self._position_of(upto)
        while number < last_number and start == self.all[number].size:
            self.all[number].refuse_holes(offset, upto)
            number, start = number + 1, 0
        segment = self.all[number]
        if number < last_number:
            stop = segment.size
        holes = len(segment.check.holes)
        if holes and (hole := segment.check.hole_after(offset)):
            if hole.position <= start:
                segment.refuse_holes(offset, upto)
            stop = min(stop, hole.position)
        if number > last_number or start >= stop:
            return NOTHING
        if stop == segment.size and stop - start <= max_bytes and segment is self.active and not holes:
            next_offset = segment.end_offset
        else:
            last = segment.last_within(start, min(stop, start + max_bytes)) if max_bytes > 0 else None
            if last is None and at_least_one:
                last = next(segment.spans(start), None)
            if len(segment.check.holes) > holes:
                self._positions.clear()
                return self.locate(offset, max_bytes, upto, at_least_one)
            if last is None:
                return NOTHING
            stop, next_offset = last.position + last.size, last.last_offset + 1
        self._remember(next_offset, (number, stop))
        return LogSlice(segment, start, stop - start, next_offset)

    def bytes_between(self, offset: int, upto: int) -> int:
        if not self.all:
            return 0
        (first, start), (last, stop) = self._position_of(offset), self._position_of(upto)
        return max(0, sum(segment.size for segment in self.all[first:last]) + stop - start)

    def aborted_between(self, offset: int, upto: int) -> list[AbortedTransaction]:
        for segment in self.damaged() if self.has_doubts else ():
            if segment.check.in_doubt_from is not None and segment.check.in_doubt_from < upto:
                segment.refuse_holes(offset, NEVER)
        found: list[AbortedTransaction] = []
        # A marker may be any number of segments after its transaction's records.
        for number in range(self.number_of(offset), len(self.all)):
            if not self.all[number].aborts.count:
                continue
            for aborted in self.all[number].aborted_from(offset):
                if aborted.first_offset < upto:
                    found.append(aborted)
                if aborted.last_stable_offset >= upto:
                    return found  # all that began before `upto` had ended by then
        return found

    def offset_for_time(self, timestamp: int, start_offset: int) -> TimedOffset | None:
        for segment in self.all[self.number_of(start_offset) :]:
            if found := segment.find_time(timestamp, start_offset):
                return found
        return None

    def offset_of_max_timestamp(self, start_offset: int) -> TimedOffset | None:
        visible = [segment.load() for segment in self.all[self.number_of(start_offset) :]]
        candidates: list[TimedOffset] = []
        newest = -1  # records without a timestamp count too, as in Kafka
        for segment in sorted(visible, key=lambda segment: -segment.max_timestamp):
            if segment.max_timestamp < newest:
                break
            if found := segment.find_time(segment.max_timestamp, start_offset) or _newest_left(segment, start_offset):
                candidates.append(found)
                newest = max(newest, found.timestamp)
        for segment in visible:
            segment.refuse_holes(start_offset, NEVER)
        return min(candidates, key=lambda found: (-found.timestamp, found.offset), default=None)


def _newest_left(segment: Segment, start_offset: int) -> TimedOffset | None:
    """The slow way, for when DeleteRecords or compaction took the record that the time index points to."""
    newest = TimedOffset(-1, -1, -1)
    for span in segment.spans(segment.position_of(start_offset)):
        if span.max_timestamp > newest.timestamp:
            for found in segment.timed_offsets(span):
                if found.timestamp > newest.timestamp and found.offset >= start_offset:
                    newest = found
    return newest if newest.offset >= 0 else None
