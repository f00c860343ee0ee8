"""Scans a `.log` file, and tells its sound batches from the damaged ones.

A batch's CRC leaves out four fields. A wrong length fails the CRC all the same, and the magic has one right value. The
base offset must follow from the batch before, and the leader epoch must be the one in the epoch table.
"""

from collections.abc import Iterator
from struct import Struct

import msgspec
from fastcrc.crc32 import iscsi

from odradek.storage.disk import File
from odradek.storage.epochs import LeaderEpochCache
from odradek.wire.records.batch import (
    ATTRIBUTES_AT,
    HEADER_SIZE,
    LOG_OVERHEAD,
    MAGIC,
    MAGIC_AT,
    BatchHeader,
    has_valid_crc,
    read_header,
)

_START = Struct(">qiibI2xi")  # of a batch: base offset, length, leader epoch, magic, CRC, last offset delta
_CHUNK_BYTES = 256 << 10


class Hole(msgspec.Struct, frozen=True):
    """Offsets that a segment should hold and cannot give, and the bytes that are in their place, if any."""

    position: int
    end_position: int
    first_offset: int
    end_offset: int


class OffsetBounds(msgspec.Struct, frozen=True, kw_only=True):
    """What is known about the offsets of one segment's batches."""

    limit: int  # no batch reaches this offset
    end_offset: int | None  # where the segment ends, unless recovery has yet to find that
    has_gaps: bool  # compaction may have removed whole batches
    ends_short: bool  # its last batch may end before `end_offset`
    misplaced: int = -1  # the position of a batch that is known to have a wrong base offset
    flushed_offset: int = 0  # a batch is known to end just below this, so no gap leads past it


def is_plain_run(records: bytes, offset: int, epoch: int) -> bool:
    """Whether these are sound batches of one epoch that go on from `offset` without a gap, as most reads find."""
    view, at, size = memoryview(records), 0, len(records)
    while at + HEADER_SIZE <= size:
        base_offset, length, leader_epoch, magic, crc, delta = _START.unpack_from(view, at)
        end = at + LOG_OVERHEAD + length
        if base_offset != offset or leader_epoch != epoch or magic != MAGIC or end < at + HEADER_SIZE:
            return False
        if iscsi(view[at + ATTRIBUTES_AT : end]) != crc:
            return False
        at, offset = end, offset + delta + 1
    return at == size


class BatchScan:
    """Reads one file, and finds the next sound batch after each damaged stretch."""

    def __init__(
        self, file: File, size: int, bounds: OffsetBounds, epochs: LeaderEpochCache | None, chunk_bytes: int
    ) -> None:
        self._chunk_bytes = chunk_bytes
        self._file = file
        self._size = size
        self._bounds = bounds
        self._epochs = epochs
        self._chunk, self._chunk_at = memoryview(b""), 0

    def run(self, position: int, offset: int) -> Iterator[tuple[BatchHeader, memoryview] | Hole]:
        """All from `position` on, which is where the batch with `offset` should start."""
        bounds = self._bounds
        while position < self._size:
            found = self._intact(position)
            may_skip = bounds.has_gaps and not (found and offset < bounds.flushed_offset <= found[0].last_offset)
            if found is None or not self._fits(found[0], position, offset, may_skip):
                resumed_at, found = self._resume(position, offset, found)
                end_offset = found[0].base_offset if found else max(bounds.end_offset or 0, offset + 1)
                yield Hole(position, resumed_at, offset, end_offset)
                if found is None:
                    return
                position = resumed_at
            yield found
            position, offset = position + found[0].size, found[0].last_offset + 1
        if bounds.end_offset is not None and offset < bounds.end_offset and not bounds.ends_short:
            yield Hole(position, position, offset, bounds.end_offset)

    def _bytes(self, position: int, size: int) -> memoryview:
        at = position - self._chunk_at
        if at < 0 or at + size > len(self._chunk):
            wanted = min(max(size, self._chunk_bytes), self._size - position)
            self._chunk, self._chunk_at, at = memoryview(self._file.read(position, wanted)), position, 0
        return self._chunk[at : at + size]

    def _header(self, position: int) -> BatchHeader | None:
        start = self._bytes(position, HEADER_SIZE) if position + HEADER_SIZE <= self._size else b""
        return read_header(start) if len(start) == HEADER_SIZE else None

    def _intact(self, position: int) -> tuple[BatchHeader, memoryview] | None:
        header = self._header(position)
        if header is None or header.magic != MAGIC or not HEADER_SIZE <= header.size <= self._size - position:
            return None
        batch = self._bytes(position, header.size)
        return (header, batch) if has_valid_crc(batch) else None

    def _fits(self, header: BatchHeader, position: int, offset: int, may_skip: bool) -> bool:
        bounds = self._bounds
        if position == bounds.misplaced or not offset <= header.base_offset <= header.last_offset < bounds.limit:
            return False
        if self._epochs is not None and self._epochs.contradicts(header.leader_epoch, header.base_offset):
            return False
        if header.base_offset == offset:
            return True
        # After a gap, only the batch that follows can show that an offset is too high.
        following = self._header(position + header.size) if position + header.size != bounds.misplaced else None
        return may_skip and not (following and offset <= following.base_offset <= header.last_offset)

    def _resume(
        self, bad_at: int, offset: int, bad: tuple[BatchHeader, memoryview] | None
    ) -> tuple[int, tuple[BatchHeader, memoryview] | None]:
        """The next sound batch and its position, or else the end of the file."""
        for position in self._candidates(bad_at, bad is not None):
            header = self._header(position)
            plausible = header is not None and offset < header.base_offset < self._bounds.limit
            if plausible and (found := self._intact(position)) and self._fits(found[0], position, offset, True):
                return position, found
        return self._size, None

    def _candidates(self, bad_at: int, has_right_length: bool) -> Iterator[int]:
        """First where the bad batch says that it ends, since its records may hold what looks like a batch."""
        header, start = self._header(bad_at), bad_at + HEADER_SIZE
        if header is not None and HEADER_SIZE <= header.size <= self._size - bad_at:
            yield bad_at + header.size
            if has_right_length:
                start = bad_at + header.size
        for chunk_at in range(start + MAGIC_AT, self._size, _CHUNK_BYTES):
            chunk, at = self._file.read(chunk_at, _CHUNK_BYTES), -1
            while (at := chunk.find(MAGIC, at + 1)) >= 0:
                yield chunk_at + at - MAGIC_AT
