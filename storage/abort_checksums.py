"""Checksums for a partition's `.txnindex` files, kept beside them because Kafka's format has no room for one.

An entry of the other indexes is checked against the log when it is used. That cannot reveal an abort that is missing,
and without it read_committed consumers are shown aborted records. The file is never synced: if it is out of date,
a sound index is rebuilt, which costs only time.
"""

from contextlib import suppress

from odradek.storage.checkpoints import format_lines, parse_lines
from odradek.storage.directory import PartitionDirectory
from odradek.storage.segment import Segment

CHECKSUM_FILE = "transaction-index-checkpoint"

_EMPTY = format_lines([])


class AbortChecksums:
    """A line for each segment with aborts: its base offset, a number of entries, and the CRC of that many."""

    __slots__ = ("_directory", "_saved")

    def __init__(self, directory: PartitionDirectory) -> None:
        self._directory = directory
        self._saved: bytes | None = _EMPTY

    def first_mismatch(self, segments: list[Segment]) -> int | None:
        """The base offset of the first segment whose index has lost or changed an entry, or has one without a CRC."""
        try:
            self._saved = self._directory.disk.read(f"{self._directory.path}/{CHECKSUM_FILE}")
            whole_lines = self._saved.rpartition(b"\n")[0]  # a full disk can end the file inside a number
            expected = {int(base): (int(count), int(crc)) for base, count, crc in parse_lines(whole_lines)}
        except (FileNotFoundError, ValueError):
            expected = {}
        for segment in segments:
            count, crc = expected.get(segment.base_offset, (0, 0))
            if not 0 <= count <= segment.aborts.count or segment.aborts.checksum(count) != crc:
                self._directory.volume.logger.warning("Rebuilding %r, which fails its CRC", segment.aborts.file.path)
                return segment.base_offset
            if count < segment.aborts.count:  # it has grown since, or power loss took the checksums
                return segment.base_offset
        return None

    def save(self, segments: list[Segment], recovery_point: int) -> None:
        """Write the CRCs of the entries that are synced, and so must be there after any crash."""
        with suppress(OSError):  # the next flush tries again
            lines = []
            for segment in segments:
                if count := segment.count_aborts_below(recovery_point):
                    lines.append(f"{segment.base_offset} {count} {segment.aborts.checksum(count)}")
            if (content := format_lines(lines)) != self._saved:
                self._saved = None
                self._directory.disk.write(f"{self._directory.path}/{CHECKSUM_FILE}", content)
                self._saved = content
