"""Finds batches in a segment by offset or by time, and rebuilds its indexes. Kafka's counterpart is `LogSegment`."""

from collections.abc import Iterator, Mapping
from itertools import islice
from struct import Struct
from typing import NamedTuple

import msgspec

from odradek.storage.config import NEVER
from odradek.storage.index import Row
from odradek.storage.producers import AbortedTransaction
from odradek.storage.segment_check import SegmentCheck
from odradek.storage.segment_files import MAX_SPAN, SegmentFiles
from odradek.storage.volume import Volume
from odradek.wire.records.batch import HEADER_SIZE, LOG_OVERHEAD, MAGIC, read_header
from odradek.wire.records.record import read_records

_OUTLINE = Struct(">qi4xb6xi8xq")  # of a batch: base offset, length, magic, last offset delta, max timestamp
_WINDOW_BYTES = 8192
_FEW_BATCHES = 12  # to step over this many costs less than to search the index
_REBUILD_INTERVAL_BYTES = 4096


class TimedOffset(NamedTuple):
    offset: int
    timestamp: int
    leader_epoch: int


class Span(msgspec.Struct, frozen=True, gc=False):
    """Where a batch lies in its file."""

    position: int
    size: int
    base_offset: int
    last_offset: int
    max_timestamp: int


class Segment(SegmentFiles):
    """A segment that can be searched. Of one that was found on disk, nothing is read until `load` or `rewind`."""

    def __init__(
        self, volume: Volume, stem: str, base_offset: int, sizes: Mapping[str, int] | None = None, suffix: str = ""
    ) -> None:
        super().__init__(volume, stem, base_offset, sizes, suffix)
        self.check = SegmentCheck(self, volume, is_new=sizes is None)
        self._loaded = sizes is None

    # Loading

    def load(self) -> "Segment":
        """Learn the end offset and the greatest timestamp, from the ends of the indexes and of the log."""
        if not self._loaded:
            size, end_offset = self.size, self.base_offset + MAX_SPAN + 1
            try:
                is_sound = self._rewind_indexes(end_offset)
                self._track_until(end_offset)
                if not is_sound or self.size < size:  # a batch's header may be at fault
                    self.size = size
                    self.check.examine(0, size)
                    self._rewind_indexes(end_offset)
                    self._track_until(end_offset)
                self._loaded = True
            finally:
                self.size = size
        return self

    def rewind(self, offset: int) -> bool:
        """Forget the batch that holds `offset` and all after it, but leave the `.log` file as it is.

        Returns False if the indexes are wrong, or the sound batches end before that offset.
        """
        self._loaded = True
        return self._rewind_indexes(offset) and self._track_until(offset)

    def _rewind_indexes(self, offset: int) -> bool:
        below = offset - self.base_offset

        def offset_follows(previous: Row | None, row: Row) -> bool:
            last_offset, last_position = previous or (-1, 0)
            return last_offset < row[0] < below and last_position < row[1] < self.size

        def time_follows(previous: Row | None, row: Row) -> bool:
            last_timestamp, last_offset = previous or (-1, -1)
            return last_timestamp < row[0] and last_offset < row[1] < below

        def abort_follows(previous: Row | None, row: Row) -> bool:
            version, producer_id, first, last, _ = row
            after = previous[3] if previous else self.base_offset - 1
            return version == 0 and producer_id >= 0 and first <= last and max(after, 0) < last < offset

        self.offsets.keep_while(offset_follows)
        self.times.keep_while(time_follows)
        self.aborts.keep_while(abort_follows)
        if self._resume_from_indexes():
            return True
        self._drop_indexes()
        return False

    def _resume_from_indexes(self) -> bool:
        self._forget()
        indexed, timed = self.offsets.last(), self.times.last()
        if indexed is not None:
            if (span := self._span_of(indexed)) is None or (timed is None and span.max_timestamp >= 0):
                return False
            self._indexed_position = span.position
        if timed is not None:
            if not self._is_true(timed):
                return False
            self.max_timestamp = self._indexed_timestamp = timed[0]
            self._offset_of_max_timestamp = self.base_offset + timed[1]
        if first := next(self._walk(0, self.size), None):
            self.first_timestamp = first.max_timestamp
        return True

    def _track_until(self, offset: int) -> bool:
        limit, self.size = self.size, self._indexed_position
        # An index that is merely short is filled in. Otherwise the entries stay as the topic's own interval made them.
        interval = _REBUILD_INTERVAL_BYTES if not self.offsets.count else 64 * _REBUILD_INTERVAL_BYTES
        for span in self._walk(self.size, limit):
            if span.last_offset >= offset:
                return True
            self.size = span.position
            self.track(span.size, span.last_offset, span.max_timestamp, interval)
        return self.end_offset >= offset

    def _drop_indexes(self) -> None:
        self._volume.logger.warning("Rebuilding the damaged indexes of %r", self.file.path)
        self.offsets.cut(0)
        self.times.cut(0)
        self._forget()

    def _rebuild_indexes(self) -> None:
        size, end_offset, holes = self.size, self.end_offset, len(self.check.holes)
        self.check.examine(0, size)
        if len(self.check.holes) > holes:
            return  # the log was at fault
        with self._volume.io(all_or_nothing=True):
            self._drop_indexes()
            self._track_until(self.base_offset + MAX_SPAN + 1)
            self.size, self.end_offset = size, end_offset
            self.seal()
            self._volume.sync_now(self.index_paths())

    # Looking up. An index entry is believed only if the log agrees with it.

    def _span_of(self, indexed: Row) -> Span | None:
        span = next(self._walk(indexed[1], self.size), None) if indexed[1] >= 0 else None
        # Kafka 3 indexes a run of batches under the position of the first and the offset of the last.
        return span if span and span.last_offset <= self.base_offset + indexed[0] else None

    def _is_true(self, timed: Row) -> bool:
        offset = self.base_offset + timed[1]
        indexed = self.offsets.floor(0, timed[1])
        for span in self._walk(max(indexed[1], 0) if indexed else 0, self.size):
            if span.last_offset >= offset:
                return span.base_offset <= offset and span.max_timestamp == timed[0]
        return False

    def _indexed_before(self, column: int, value: int) -> int:
        self.load()
        indexed = self.offsets.floor(column, value)
        if indexed is not None and (indexed[column] > value or self._span_of(indexed) is None):
            if not self._is_in_hole(indexed[1]):
                self._rebuild_indexes()
            indexed = self.offsets.floor(column, value)
        while indexed is not None and self._is_in_hole(indexed[1]):
            indexed = self.offsets.floor(1, indexed[1] - 1)
        return indexed[1] if indexed and indexed[column] <= value and self._span_of(indexed) else 0

    def _is_in_hole(self, position: int) -> bool:
        return any(hole.position <= position < hole.end_position for hole in self.check.holes)

    def _walk(self, position: int, limit: int) -> Iterator[Span]:
        """The batches from `position` on, by their headers alone, for as long as they look like batches.

        It steps over the holes that are known.
        """
        window, window_at, next_offset = b"", position, self.base_offset
        check, may_skip = self.check, self.check.has_gaps or position > 0
        while position + HEADER_SIZE <= limit:
            for hole in check.holes:
                if hole.position <= position < hole.end_position:
                    position, next_offset = hole.end_position, hole.end_offset
            if position + HEADER_SIZE > window_at + len(window):
                window_bytes = max(0, min(_WINDOW_BYTES, limit - position))
                window, window_at = self.file.read(position, window_bytes), position
                if len(window) < HEADER_SIZE:
                    return
            base_offset, length, magic, delta, max_timestamp = _OUTLINE.unpack_from(window, position - window_at)
            size, last_offset = length + LOG_OVERHEAD, base_offset + delta
            if magic != MAGIC or not HEADER_SIZE <= size <= limit - position:
                return
            if not next_offset <= base_offset <= last_offset < (check.closed_at or self.base_offset + MAX_SPAN + 1):
                return
            if base_offset > next_offset and not may_skip:
                return
            yield Span(position, size, base_offset, last_offset, max_timestamp)
            position, next_offset, may_skip = position + size, last_offset + 1, check.has_gaps

    def spans(self, position: int) -> Iterator[Span]:
        """The batches from `position` to the end. What is broken on the way is noted as a hole, and left out."""
        check, start = self.check, position
        check.check_sums_if_quick()
        while True:
            for span in self._walk(position, self.size):
                yield span
                start, position = span.position, span.position + span.size
            for hole in check.holes:
                if hole.position <= position <= hole.end_position:
                    position = hole.end_position
            if position >= self.size:
                return
            holes = len(check.holes)
            check.examine(start, position + 1)
            if len(check.holes) == holes:
                check.note_all_from(position, check.holes[-1].end_offset if holes else self.base_offset)
                return

    def reaches(self, offset: int) -> bool:
        """Whether a batch ends at or after `offset`. This loads nothing and reports nothing."""
        indexed = self.offsets.last()
        start = indexed[1] if indexed and self._span_of(indexed) else 0
        return any(span.last_offset >= offset for span in self._walk(start, self.size))

    def position_of(self, offset: int) -> int:
        """Where the first batch that ends at or after `offset` starts, or the segment's size."""
        if offset <= self.base_offset:
            return 0
        # Coming from the batch before lets a follower truncate at a batch whose own header is broken.
        for span in self.spans(self._indexed_before(0, offset - 1 - self.base_offset)):
            if span.last_offset + 1 >= offset:
                return span.position if span.last_offset >= offset else span.position + span.size
        return self.size

    def last_within(self, start: int, limit: int) -> Span | None:
        """The last batch from position `start` on that ends by position `limit`."""
        last = None
        for span in islice(self._walk(start, self.size), _FEW_BATCHES):
            if span.position + span.size > limit:
                return last
            if span.size * _FEW_BATCHES < limit - start:
                break
            last = span
        return self._last_within_by_index(start, limit)

    def _last_within_by_index(self, start: int, limit: int) -> Span | None:
        position = start if limit - start <= _WINDOW_BYTES else max(start, self._indexed_before(1, limit - 1))
        last = None
        for span in self.spans(position):
            end = span.position + span.size
            if end <= limit:
                last = span
            if end >= limit:
                break
        if last is None and position > start:  # the indexed batch is the very one that does not fit
            return self._last_within_by_index(start, position)
        return last

    def find_time(self, timestamp: int, from_offset: int) -> TimedOffset | None:
        """The first record from `from_offset` on that is stamped at or after `timestamp`."""
        found = self._find_time(timestamp, from_offset) if self.load().max_timestamp >= timestamp else None
        self.refuse_holes(from_offset, NEVER if found is None else found.offset + 1)
        return found

    def refuse_holes(self, offset: int, upto: int) -> None:
        """Raise CorruptBatch if a record between these offsets may be in a hole."""
        if (hole := self.check.hole_after(offset)) and hole.first_offset < upto:
            raise self.check.refusal(hole)

    def _find_time(self, timestamp: int, from_offset: int) -> TimedOffset | None:
        timed = self.times.floor(0, timestamp)
        if timed is not None and (timed[0] > timestamp or not self._is_true(timed)):
            self._rebuild_indexes()
            timed = self.times.floor(0, timestamp)
        # A wrong offset passes for true if its batch has the same timestamp. Of two entries, the lower is never late.
        earlier = self.times.floor(0, timed[0] - 1) if timed else None
        skipped = min(timed[1], earlier[1]) if timed and earlier else 0
        start = self.position_of(max(from_offset, self.base_offset + skipped))
        for span in self.spans(start):
            if span.max_timestamp >= timestamp:
                self.check.examine(start, span.position)  # a batch that was passed may have a wrong timestamp
                start = span.position
                for found in self.timed_offsets(span):
                    if found.timestamp >= timestamp and found.offset >= from_offset:
                        return found
        self.check.examine(start, self.size)
        return None

    def timed_offsets(self, span: Span) -> Iterator[TimedOffset]:
        """The offset and timestamp of each of a batch's records. None of a damaged batch."""
        self.check.examine(span.position, span.position + span.size)
        if self._is_in_hole(span.position):
            return iter(())
        batch = self.file.read(span.position, span.size)
        leader_epoch = read_header(batch).leader_epoch
        return (TimedOffset(record.offset, record.timestamp, leader_epoch) for record in read_records(batch))

    def aborted_from(self, offset: int) -> Iterator[AbortedTransaction]:
        """The transactions whose abort markers are in this segment, from `offset` on."""
        self.load()
        first = self.aborts.rank(3, offset - 1) if offset > self.base_offset else 0
        return (AbortedTransaction(*row[1:]) for row in self.aborts.rows(first))

    def count_aborts_below(self, offset: int) -> int:
        if offset <= self.base_offset:
            return 0
        # A segment that was never loaded has had no append since the start, when all of it was below `offset`.
        return self.aborts.count if self.end_offset <= offset else self.aborts.rank(3, offset - 1)

    def age_basis_ms(self) -> int:
        """The time from which retention and compaction lag count."""
        newest = self.load().max_timestamp
        is_known = newest >= 0 and not self.check.holes
        return newest if is_known else max(newest, self._volume.disk.modified_ms(self.file.path))
