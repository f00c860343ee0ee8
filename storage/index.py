"""A sorted file of fixed-size entries. A segment's offset, time and transaction indexes are each one of these."""

import zlib
from bisect import bisect_right
from collections.abc import Callable, Iterator
from contextlib import suppress
from struct import Struct

from odradek.storage.disk import File

Row = tuple[int, ...]

_SPILL_BYTES = 1024
_PAGE_ROWS = 512


class Index:
    """An index file, as Kafka's `OffsetIndex` or `TimeIndex`. New entries wait in memory until they fill 1 KiB."""

    __slots__ = ("_layout", "_pending", "_stored", "_summed", "count", "exists", "file")

    def __init__(self, file: File, layout: Struct, stored_bytes: int | None) -> None:
        self.file = file
        self.exists = stored_bytes is not None
        self.count = self._stored = (stored_bytes or 0) // layout.size
        self._layout = layout
        self._pending = bytearray()
        self._summed = (0, 0)  # a number of entries and their CRC

    def append(self, *row: int) -> None:
        self._pending += self._layout.pack(*row)
        self.count += 1
        if len(self._pending) >= _SPILL_BYTES:
            # The batch is in the log, so this must not fail its append. The next flush reports a lasting error.
            with suppress(OSError):
                self.spill()

    def spill(self) -> None:
        """Bring the file up to date."""
        if self._pending:
            self.exists = True
            self.file.write(self._stored * self._layout.size, self._pending)
            self._stored, self._pending = self.count, bytearray()
        elif not self.exists:
            self.file.truncate(0)
            self.exists = True

    def cut(self, count: int) -> None:
        """Keep the first `count` entries."""
        self._stored = min(self._stored, count)
        del self._pending[(count - self._stored) * self._layout.size :]
        self.count = count
        if count < self._summed[0]:
            self._summed = (0, 0)
        if self.exists:
            self.file.truncate(self._stored * self._layout.size)

    def _bytes(self, first: int, last: int) -> bytes:
        size, stored = self._layout.size, self._stored
        data = b""
        if first < stored:
            wanted = (min(last, stored) - first) * size
            data = self.file.read(first * size, wanted).ljust(wanted, b"\0")
        if last > stored:
            data += self._pending[max(first - stored, 0) * size : (last - stored) * size]
        return data

    def _row(self, number: int) -> Row:
        return self._layout.unpack(self._bytes(number, number + 1))

    def rows(self, first: int = 0) -> Iterator[Row]:
        for at in range(first, self.count, _PAGE_ROWS):
            yield from self._layout.iter_unpack(self._bytes(at, min(at + _PAGE_ROWS, self.count)))

    def checksum(self, count: int) -> int:
        """The CRC of the first `count` entries. Only those added since the last call are read."""
        first, crc = self._summed if self._summed[0] <= count else (0, 0)
        for at in range(first, count, _PAGE_ROWS):
            crc = zlib.crc32(self._bytes(at, min(at + _PAGE_ROWS, count)), crc)
        self._summed = (count, crc)
        return crc

    def last(self) -> Row | None:
        return self._row(self.count - 1) if self.count else None

    def rank(self, column: int, value: int) -> int:
        """How many entries have at most `value` in this column."""
        low, high = 0, self.count
        middle = high - _PAGE_ROWS  # most look-ups are near the end of the log
        while high - low > _PAGE_ROWS:
            if self._row(middle)[column] <= value:
                low = middle + 1
            else:
                high = middle
            middle = (low + high) // 2
        page, unpack = self._bytes(low, high), self._layout.unpack_from
        starts = range(0, len(page), self._layout.size)
        return low + bisect_right(starts, value, key=lambda at: unpack(page, at)[column])

    def floor(self, column: int, value: int) -> Row | None:
        """The last entry with at most `value` in this column."""
        rank = self.rank(column, value)
        return self._row(rank - 1) if rank else None

    def keep_while(self, follows: Callable[[Row | None, Row], bool]) -> None:
        """Cut at the first entry that does not follow from the one before it.

        Torn writes, and the zeros with which Kafka pads a live index, are at the end. So if that is sound, all is.
        """
        end: list[Row | None] = [None, *self.rows(max(self.count - 2, 0))]
        if (last := end[-1]) is None or (follows(end[-2], last) and (end[-2] is None or follows(None, end[-2]))):
            return
        previous, sound = None, 0
        for row in self.rows():
            if not follows(previous, row):
                break
            previous, sound = row, sound + 1
        self.cut(sound)


class ResidentIndex(Index):
    """Reads its file once, and answers from memory after that. For entries that the log cannot confirm on each use.

    Damage that comes later cannot reach a look-up, and the next start finds it by the file's CRC.
    """

    __slots__ = ("_entries",)

    def __init__(self, file: File, layout: Struct, stored_bytes: int | None) -> None:
        super().__init__(file, layout, stored_bytes)
        self._entries = None if self.count else bytearray()

    def append(self, *row: int) -> None:
        if self._entries is not None:
            self._entries += self._layout.pack(*row)
        super().append(*row)

    def cut(self, count: int) -> None:
        if self._entries is not None:
            del self._entries[count * self._layout.size :]
        super().cut(count)

    def _bytes(self, first: int, last: int) -> bytes:
        if self._entries is None:
            self._entries = bytearray(super()._bytes(0, self.count))
        return bytes(self._entries[first * self._layout.size : last * self._layout.size])
