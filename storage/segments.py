"""A log's segments in order, and the look-ups that cross them."""

from bisect import bisect_right
from operator import attrgetter

import msgspec

from odradek.storage.disk import File
from odradek.storage.producers import AbortedTransaction
from odradek.storage.segment import Segment, TimedOffset
from odradek.wire.errors import ErrorCode, Refusal

_BASE_OFFSET = attrgetter("base_offset")
_REMEMBERED_PLACES = 64


class LogSlice(msgspec.Struct, frozen=True):
    """Whole batches, as a range of one file. `next_offset` is where the next read goes on, unless `size` is 0."""

    file: File | None
    position: int
    size: int
    next_offset: int

    def data(self) -> bytes:
        if self.file is None:
            return b""
        try:
            data = self.file.read(self.position, self.size)
        except OSError as error:
            raise Refusal(ErrorCode.KAFKA_STORAGE_ERROR, f"Disk error: {error.strerror or error}.") from error
        if len(data) < self.size:
            raise Refusal(ErrorCode.KAFKA_STORAGE_ERROR, "A segment's file is shorter than what was written to it.")
        return data


NOTHING = LogSlice(None, 0, 0, -1)


class Segments:
    def __init__(self) -> None:
        self.all: list[Segment] = []
        self.active: Segment | None = None
        self.draft: Segment | None = None  # the one that compaction is writing
        # Where recent reads ended. That is where the next one starts, and, if it was a follower's, where the high
        # watermark will be. So readers who keep going never touch an index.
        self._places: dict[int, tuple[int, int]] = {}

    def add(self, segment: Segment) -> None:
        self.all.append(segment)
        self.active = segment

    def replace(self, first: int, last: int, *segments: Segment) -> None:
        self.all[first:last] = segments
        self.active = self.all[-1] if self.all else None
        self._places.clear()

    def close(self) -> None:
        for segment in self.all if self.draft is None else [*self.all, self.draft]:
            segment.close()

    def number_of(self, offset: int) -> int:
        """The place in `all` of the segment that covers `offset`."""
        return max(0, bisect_right(self.all, offset, key=_BASE_OFFSET) - 1)

    def upper_bound(self, number: int) -> int:
        """The first offset that the segment does not cover."""
        return self.all[number + 1].base_offset if number + 1 < len(self.all) else self.all[number].end_offset

    def _place(self, offset: int) -> tuple[int, int]:
        """The segment's number and the position in it of the first batch that ends at or after `offset`."""
        active = self.all[-1]
        if offset >= active.end_offset:
            return len(self.all) - 1, active.size
        place = self._places.get(offset)
        if place is None:
            number = self.number_of(offset)
            place = number, self.all[number].position_of(offset)
            self._remember(offset, place)
        return place

    def _remember(self, offset: int, place: tuple[int, int]) -> None:
        if len(self._places) >= _REMEMBERED_PLACES:
            del self._places[next(iter(self._places))]
        self._places[offset] = place

    def slice(self, offset: int, max_bytes: int, upto: int, at_least_one: bool) -> LogSlice:
        if not self.all:
            return NOTHING
        number, start = self._place(offset)
        last_number, stop = self._place(upto)
        while number < last_number and start == self.all[number].size:
            number, start = number + 1, 0
        segment = self.all[number]
        if number < last_number:
            stop = segment.size
        if number > last_number or start >= stop:
            return NOTHING
        if stop == segment.size and stop - start <= max_bytes and segment is self.active:
            next_offset = segment.end_offset
        else:
            last = segment.last_within(start, min(stop, start + max_bytes)) if max_bytes > 0 else None
            if last is None:
                if not at_least_one:
                    return NOTHING
                last = next(segment.spans(start))
            stop, next_offset = last.position + last.size, last.last_offset + 1
        self._remember(next_offset, (number, stop))
        return LogSlice(segment.file, start, stop - start, next_offset)

    def bytes_between(self, offset: int, upto: int) -> int:
        if not self.all:
            return 0
        (first, start), (last, stop) = self._place(offset), self._place(upto)
        return max(0, sum(segment.size for segment in self.all[first:last]) + stop - start)

    def aborted_between(self, offset: int, upto: int) -> list[AbortedTransaction]:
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
