"""Producer state as of an offset, in `<offset>.snapshot`, so that a start need not read the log to rebuild it.

Kafka writes one entry for each producer, with its last batch. We write one for each remembered batch, oldest first:
Kafka's reader keeps the last, and ours still recognises all five retries after a restart.
"""

from bisect import insort
from collections.abc import Callable
from struct import Struct

from fastcrc.crc32 import iscsi

from odradek.storage.directory import PartitionDirectory
from odradek.storage.producers import NO_SEQUENCE, REMEMBERED_BATCHES, SEQUENCES, Producer, Producers, WrittenBatch

SNAPSHOT = ".snapshot"

_VERSION = 1
_PREFIX = Struct(">hI")  # version, CRC-32C of the rest
_COUNT = Struct(">i")
# producer id, epoch, last sequence, last offset, offset delta, timestamp, coordinator epoch, open transaction's start
_ENTRY = Struct(">qhiqiqiq")


def encode(producers: Producers) -> bytes:
    entries = []
    for producer in producers.all():
        start = -1 if producer.transaction_start is None else producer.transaction_start
        batches = producer.batches or [WrittenBatch(NO_SEQUENCE, NO_SEQUENCE, -1, -1, -1)]
        for batch in batches:
            timestamp = producer.last_timestamp if batch is batches[-1] else batch.timestamp
            last_batch = (batch.last_sequence, batch.last_offset, batch.last_offset - batch.base_offset)
            entries.append(
                _ENTRY.pack(producer.id, producer.epoch, *last_batch, timestamp, producer.coordinator_epoch, start)
            )
    body = _COUNT.pack(len(entries)) + b"".join(entries)
    return _PREFIX.pack(_VERSION, iscsi(body)) + body


def decode(content: bytes, offset: int) -> Producers:
    """Parse a snapshot. Raises ValueError."""
    body = content[_PREFIX.size :]
    count, rest = divmod(len(body) - _COUNT.size, _ENTRY.size)
    if count < 0 or rest or _PREFIX.unpack_from(content) != (_VERSION, iscsi(body)):
        raise ValueError("its size, version or CRC is wrong")
    producers: dict[int, Producer] = {}
    for entry in _ENTRY.iter_unpack(body[_COUNT.size :]):
        producer_id, epoch, last_sequence, last_offset, delta, timestamp, coordinator_epoch, start = entry
        producer = producers.setdefault(producer_id, Producer(producer_id, epoch))
        producer.last_timestamp, producer.coordinator_epoch = timestamp, coordinator_epoch
        producer.transaction_start = start if start >= 0 else None
        producer.last_offset = last_offset if last_offset >= 0 else offset - 1  # a marker's offset is not stored
        if last_offset >= 0:
            first_sequence = NO_SEQUENCE if last_sequence < 0 else (last_sequence - delta) % SEQUENCES
            batch = WrittenBatch(first_sequence, last_sequence, last_offset - delta, last_offset, timestamp)
            producer.batches = [*producer.batches, batch][-REMEMBERED_BATCHES:]
    return Producers(producers.values())


class Snapshots:
    """A partition's snapshot files: one at the start of each segment, and a few from flushes in between."""

    __slots__ = ("_directory", "offsets", "unsynced")

    def __init__(self, directory: PartitionDirectory) -> None:
        self.offsets: list[int] = []
        self.unsynced: list[int] = []
        self._directory = directory

    def path(self, offset: int) -> str:
        return self._directory.stem(offset) + SNAPSHOT

    def take(self, offset: int, producers: Producers) -> None:
        if self.offsets and self.offsets[-1] == offset:
            return
        try:
            self._directory.volume.write_small(self.path(offset), encode(producers))
        except OSError:
            # Left behind, it might be whole, and be believed after a truncation that never heard of it.
            with self._directory.io(all_or_nothing=True):
                self._directory.disk.remove(self.path(offset))
            raise
        insort(self.offsets, offset)
        self.unsynced.append(offset)
        self._directory.changes += 1

    def newest(self, lowest: int, highest: int) -> tuple[int, Producers]:
        """The latest sound state between two offsets. With none, all there is to know comes after `lowest`."""
        for offset in reversed(self.offsets):
            if lowest <= offset <= highest:
                try:
                    return offset, decode(self._directory.disk.read(self.path(offset)), offset)
                except ValueError as error:
                    self._directory.volume.logger.warning("Discarding %r: %s", self.path(offset), error)
                    self.remove(offset.__eq__)
                    return self.newest(lowest, offset)
        return lowest, Producers()

    def doubt_newest(self, highest: int) -> None:
        """Count the latest snapshot up to this offset as unsynced."""
        for offset in [offset for offset in self.offsets if offset <= highest][-1:]:
            if offset not in self.unsynced:
                self.unsynced.append(offset)

    def remove(self, should_go: Callable[[int], bool]) -> list[int]:
        removed = [offset for offset in self.offsets if should_go(offset)]
        for offset in removed:
            self._directory.disk.remove(self.path(offset))
            self.offsets.remove(offset)
            if offset in self.unsynced:
                self.unsynced.remove(offset)
        return removed
