"""What a partition's folder should hold, so that a start can tell a lost file from one that was never there.

Kafka keeps no such record. Neither file is synced, and a start does without one that is torn. Both are removed before
anything that they list is: a folder's names change in order, so no crash leaves them promising too much.
"""

import zlib
from contextlib import suppress
from typing import TYPE_CHECKING, TypeVar

import msgspec

from odradek.storage.segment_check import Listed

if TYPE_CHECKING:
    from odradek.storage.log import Log

SEGMENTS_FILE = "segment-checkpoint"
FLUSHED_FILE = "flushed-offset-checkpoint"

_RECENT_EPOCHS = 8

T = TypeVar("T")


class Contents(msgspec.Struct, frozen=True):
    """A log as of its last roll, full flush, truncation or cleaning."""

    segments: list[Listed]
    cleaned_offset: int
    recovery_point: int
    epochs_crc: int  # of the epoch table below the recovery point
    epochs_hold_from: int


class Flushed(msgspec.Struct, frozen=True):
    """A log as of its last fsync, which the recovery point trails."""

    offset: int = 0
    epochs: list[tuple[int, int]] = []  # the last few entries of the epoch table


class Inventory:
    __slots__ = ("_base_offsets", "_log", "_saved")

    def __init__(self, log: "Log") -> None:
        self._log = log
        self._saved: bytes | None = None
        self._base_offsets: list[int] = []  # that the file may list

    def path(self, name: str = SEGMENTS_FILE) -> str:
        return f"{self._log.directory.path}/{name}"

    def load(self) -> Contents | None:
        contents = self._read(SEGMENTS_FILE, Contents)
        self._base_offsets = [listed.base_offset for listed in contents.segments] if contents else []
        return contents

    def load_flushed(self) -> Flushed:
        return self._read(FLUSHED_FILE, Flushed) or Flushed()

    def _read(self, name: str, kind: type[T]) -> T | None:
        directory = self._log.directory
        try:
            content = directory.disk.read(self.path(name))
        except FileNotFoundError:
            return None
        body = content.partition(b"\n")[0]
        if not content.startswith(_with_crc(body)):  # the end of a longer one may follow
            directory.volume.logger.warning("Ignoring %r, which fails its CRC", self.path(name))
            directory.disk.remove(self.path(name))
            return None
        if name == SEGMENTS_FILE:
            self._saved = content
        return msgspec.json.decode(body, type=kind)

    def note_flush(self, full: bool) -> None:
        """Call once a flush has moved the flushed offset."""
        log = self._log
        if log.directory.disk.durable:
            offset, epochs = log.flushed_offset, log.epochs
            recent = epochs.entries[-_RECENT_EPOCHS:]
            flushed = Flushed(offset, [(epoch, start) for epoch, start in recent if start >= epochs.holds_from])
            file = log.directory.disk.file(self.path(FLUSHED_FILE))
            with suppress(OSError):  # the next flush tries again
                file.write(0, _with_crc(msgspec.json.encode(flushed)))
            file.close()
        if full:
            self.save()

    def save(self) -> None:
        with suppress(OSError):  # the next full flush tries again
            self._write()

    def save_durably(self) -> None:
        """Call before a write that the saved contents would show as damage."""
        self._write()
        self._log.directory.volume.sync_now([self.path(), self._log.directory.path])

    def _write(self) -> None:
        log = self._log
        if not log.segments.all:
            return
        recovery_point = log.flusher.recovery_point
        contents = Contents(
            [segment.check.as_listed(recovery_point) for segment in log.segments.all],
            log.cleaned_offset,
            recovery_point,
            log.epochs.checksum(log.segments.all[0].base_offset, recovery_point),
            log.epochs.holds_from,
        )
        if (base_offsets := [segment.base_offset for segment in log.segments.all]) != self._base_offsets:
            self.withdraw()  # a new name cannot outlast a power failure unless the new segment's name does
            self._base_offsets = base_offsets
        if (content := _with_crc(msgspec.json.encode(contents))) != self._saved:
            self._saved = None
            log.directory.disk.write(self.path(), content)
            self._saved = content

    def withdraw(self, flushed_too: bool = False) -> None:
        """Call before segments are removed, replaced or cut, and `save` afterwards."""
        self._saved = None
        if self._log.directory.exists:
            for name in (SEGMENTS_FILE, FLUSHED_FILE) if flushed_too else (SEGMENTS_FILE,):
                self._log.directory.disk.remove(self.path(name))


def _with_crc(body: bytes) -> bytes:
    return b"%b\n%08x\n" % (body, zlib.crc32(body))
