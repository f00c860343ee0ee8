"""The state of one partition's log, and the steps that appends, recovery, truncation and compaction share.

    start_offset <= last_stable_offset <= high_watermark <= end_offset
    recovery_point <= flushed_offset <= end_offset

`end_offset` is the log end offset. The modules that work on a log take a `LogState`, and `Log` adds them as methods.
"""

from collections.abc import Iterator
from contextlib import suppress

from odradek.storage.abort_checksums import AbortChecksums
from odradek.storage.checkpoints import CheckpointOffsets
from odradek.storage.compaction_filter import Leftovers
from odradek.storage.config import LogConfig
from odradek.storage.directory import PartitionDirectory
from odradek.storage.epochs import LeaderEpochCache
from odradek.storage.inventory import Contents, Inventory
from odradek.storage.producers import AbortedTransaction, Producers
from odradek.storage.segment import Segment
from odradek.storage.segments import NOTHING, LogSlice, Segments
from odradek.storage.snapshots import Snapshots
from odradek.wire.errors import ErrorCode, Refusal
from odradek.wire.records.batch import CONTROL, BatchHeader, Buffer, iter_batches
from odradek.wire.records.control import Marker, read_marker

_READ_AHEAD_BYTES = 256 << 10
# Recovery costs time for each batch. A snapshot after this many bounds it, however large segments are.
_BATCHES_PER_SNAPSHOT = 250_000


def marker_in(header: BatchHeader, batch: Buffer) -> Marker | None:
    """The transaction marker in a batch, if any. Compaction may leave a control batch without its record."""
    return read_marker(batch) if header.attributes & CONTROL and header.record_count else None


class CleaningState:
    """What a log remembers between rounds. None of it is stored."""

    __slots__ = ("leftovers", "resumed_at", "running")

    def __init__(self) -> None:
        self.running = False
        # A snapshot does not say which transactions had a marker that was not yet replicated. So the last stable
        # offset can be relied on only once the high watermark has reached the snapshot that the log resumed from.
        self.resumed_at = 0
        self.leftovers: Leftovers | None = None  # unknown until a round has run

    def reset(self) -> None:
        self.resumed_at, self.leftovers = 0, None


class LogState:
    """A log's segments and offsets, and what is derived from them. Kafka's nearest counterpart is `LocalLog`."""

    def __init__(self, directory: PartitionDirectory, config: LogConfig) -> None:
        self.directory = directory
        self.config = config
        self.start_offset = 0
        self.end_offset = 0
        self.high_watermark = 0
        self.flushed_offset = 0  # all batches below survive power loss
        self.recovery_point = 0  # so do the indexes and snapshots below, which a start does not check
        self.cleaned_offset = 0  # compaction has dealt with all below
        self.segments = Segments(lambda: self.epochs)
        self.producers = Producers()
        self.epochs = LeaderEpochCache()
        self.snapshots = Snapshots(directory)
        self.abort_checksums = AbortChecksums(directory)
        self.inventory = Inventory(directory)
        self.cleaning = CleaningState()
        self.copied_losses = 0  # batches that stand for records which a leader gave up by salvage
        self.truncations = 0  # lets whatever waited see that offsets have changed their meaning
        self.unconfirmed_epoch_offset: int | None = None  # of a last batch whose epoch the start could not confirm
        self.rebuilt: list[Segment] = []  # replayed below the recovery point, with indexes that are yet to be synced
        self.wants_snapshot = False  # at the next flush
        self._batches_since_flush = 0

    @property
    def size_bytes(self) -> int:
        return sum(segment.size for segment in self.segments.all)

    @property
    def last_stable_offset(self) -> int:
        """Where read_committed consumers stop: at the first transaction whose marker is not yet replicated."""
        unstable = self.producers.first_unstable_offset
        if unstable is None:
            return self.high_watermark
        return max(self.start_offset, min(unstable, self.high_watermark))

    def set_high_watermark(self, offset: int) -> None:
        """Set the high watermark, kept within the log. Whether it may fall is for the caller to say."""
        if not self.start_offset <= offset <= self.end_offset:
            offset = max(self.start_offset, min(offset, self.end_offset))
        self.high_watermark = offset
        if self.producers.first_unstable_offset is not None:
            self.producers.replicated_to(offset)

    def advance_start_offset(self, offset: int) -> bool:
        """Hide the records below `offset` (DeleteRecords). It outlasts a crash after `LogDir.checkpoint`."""
        if offset > self.high_watermark:
            raise Refusal(
                ErrorCode.OFFSET_OUT_OF_RANGE, f"Offset {offset} is past the high watermark, {self.high_watermark}."
            )
        if offset <= self.start_offset:
            return False
        self.start_offset = self.epochs.log_start_offset = offset
        return True

    # Growing

    def absorb(
        self, segment: Segment, header: BatchHeader, base_offset: int, epoch: int, marker: Marker | None
    ) -> None:
        """Account for the batch at the end of `segment`: the same code for leaders, followers and recovery."""
        last_offset = base_offset + header.last_offset_delta
        segment.track(header.size, last_offset, header.max_timestamp, self.config.index_interval_bytes)
        self.end_offset = last_offset + 1
        if epoch != self.epochs.latest_epoch:
            self.epochs.assign(epoch, base_offset)
        if header.producer_id >= 0 and (aborted := self.producers.apply(header, base_offset, marker)):
            segment.add_aborted(aborted)
        self._batches_since_flush += 1
        if self._batches_since_flush >= _BATCHES_PER_SNAPSHOT:
            self.flush_soon(snapshot=True)

    def roll(self) -> None:
        """Close the active segment, unless it is empty, so that retention and compaction can reach it."""
        if self.segments.active is not None and self.segments.active.size:
            with self.directory.io():
                self._roll(self.end_offset)

    def _roll(self, base_offset: int) -> Segment:
        previous = self.segments.active
        if previous is None:
            self.directory.create()
        else:
            previous.seal()
            self.sync_rebuilt_indexes()
            self.snapshots.take(base_offset, self.producers)
        segment = self.directory.create_segment(base_offset)
        self.segments.add(segment)
        self.save_inventory()
        if previous is not None:
            previous.close()
            self.flush_soon()
        return segment

    # Reading

    def read(
        self, offset: int, max_bytes: int, upto: int, at_least_one: bool = True, located: LogSlice | None = None
    ) -> LogSlice:
        """Read and check whole batches, from the one that holds `offset` to before `upto`, within one segment.

        They stop short of damage. A read that starts at damage is refused with CORRUPT_MESSAGE.
        `located` is what `locate` has just returned for the same arguments, and saves searching again.
        """
        if not self._has_records(offset, upto):
            return NOTHING
        with self.directory.io():
            return self.segments.read(offset, max_bytes, upto, at_least_one, located)

    def locate(self, offset: int, max_bytes: int, upto: int, at_least_one: bool = True) -> LogSlice:
        """Find what `read` would, but neither read nor check it. Use the slice before anything can change the log."""
        if not self._has_records(offset, upto):
            return NOTHING
        with self.directory.io():
            return self.segments.locate(offset, max_bytes, upto, at_least_one)

    def _has_records(self, offset: int, upto: int) -> bool:
        if not self.start_offset <= offset <= self.end_offset:
            raise Refusal(
                ErrorCode.OFFSET_OUT_OF_RANGE,
                f"Offset {offset} is outside the log, which runs from {self.start_offset} to {self.end_offset}.",
            )
        return offset < upto and offset != self.end_offset

    def bytes_between(self, offset: int, upto: int) -> int:
        """The size of the batches from `offset` to before `upto`, across segments: what a fetch's min_bytes counts."""
        if offset >= min(upto, self.end_offset):
            return 0
        with self.directory.io():
            return self.segments.bytes_between(offset, upto)

    def batches(self, offset: int, upto: int) -> Iterator[tuple[BatchHeader, memoryview]]:
        """Each batch from `offset` to before `upto`, in bounded memory. The caller may wait between them."""
        while (offset := max(offset, self.start_offset)) < min(upto, self.end_offset):
            found = self.read(offset, _READ_AHEAD_BYTES, upto)
            if not found.size:
                return
            yield from iter_batches(found.data())
            offset = found.next_offset

    def aborted_between(self, offset: int, upto: int) -> list[AbortedTransaction]:
        """The aborted transactions that overlap these offsets, in the order of their markers."""
        with self.directory.io():
            return self.segments.aborted_between(offset, upto)

    # Saving

    def flush_soon(self, snapshot: bool = False) -> None:
        """Ask `LogDir.tidy` to flush this log."""
        self._batches_since_flush = 0
        self.wants_snapshot |= snapshot
        self.directory.volume.unflushed[self.directory.key] = None
        self.directory.volume.on_untidy()

    def sync_rebuilt_indexes(self) -> None:
        """Sync the indexes that a replay rebuilt below the recovery point. It does so itself, unless the disk is full.

        This comes before any snapshot that a start could resume from, since that start believes the indexes before it.
        """
        while self.rebuilt:
            segment = self.rebuilt[-1]
            if segment is self.segments.all[self.segments.number_of(segment.base_offset)]:  # or it has gone since
                self.directory.volume.draw_on_reserve(segment.spill)
                self.directory.volume.sync_now([*segment.index_paths(), self.directory.path])
            self.rebuilt.pop()

    def checkpoint_offsets(self) -> CheckpointOffsets:
        return CheckpointOffsets(self.recovery_point, self.start_offset, self.high_watermark, self.cleaned_offset)

    def save_abort_checksums(self) -> None:
        self.abort_checksums.save(self.segments.all, self.recovery_point)

    def save_inventory(self) -> None:
        if self.segments.all:
            with suppress(OSError):  # the next full flush tries again
                self.inventory.save(self._contents())

    def _contents(self) -> Contents:
        return Contents(
            [segment.check.as_listed(self.recovery_point) for segment in self.segments.all],
            self.cleaned_offset,
            self.recovery_point,
            self.epochs.checksum(self.segments.all[0].base_offset, self.recovery_point),
            self.epochs.holds_from,
        )
