"""Making everything else agree with the `.log` files: at a start, and after a truncation.

Both go back to the newest producer snapshot that can be trusted, forget all that was derived after it, and replay the
batches from there. After a clean stop that snapshot is at the log's end, so there is nothing to replay.
"""

from collections.abc import Iterator
from contextlib import suppress
from typing import TYPE_CHECKING

from odradek.storage.checkpoints import Marks
from odradek.storage.epochs import EPOCH_FILE, EpochTable
from odradek.storage.listing import list_partition
from odradek.storage.producers import Producers
from odradek.storage.segment import MAX_SPAN, Segment
from odradek.storage.volume import is_no_space
from odradek.wire.records.batch import HEADER_SIZE, MAGIC, BatchHeader, CorruptBatch, has_valid_crc, read_header
from odradek.wire.records.control import Marker, read_marker

if TYPE_CHECKING:
    from odradek.storage.log import Log

DAMAGED = ".damaged"
_CHUNK_BYTES = 1 << 20


def marks_of(log: "Log") -> Marks:
    return Marks(log.flusher.recovery_point, log.start_offset, log.high_watermark, log.cleaned_offset)


def marker_in(header: BatchHeader, batch: bytes | bytearray | memoryview) -> Marker | None:
    # Compaction may leave a control batch without its record.
    return read_marker(batch) if header.is_control and header.record_count else None


def load(log: "Log", marks: Marks, imported: bool) -> None:
    """Open a log that has a folder. An imported one has no known recovery point, and may have been compacted."""
    segments, log.snapshots.offsets, first_unindexed = list_partition(log.directory)
    log.segments.replace(0, 0, *segments)
    synced = marks.recovery_point
    log.start_offset = log.end_offset = marks.start_offset
    log.high_watermark = marks.high_watermark
    if segments:
        doubts = (synced, first_unindexed, log.abort_checksums.first_mismatch(segments))
        trusted = min(offset for offset in doubts if offset is not None)
        if not _load_epochs(log):
            trusted = 0
        log.start_offset = max(marks.start_offset, segments[0].base_offset)
        _replay(log, trusted, synced, imported)
        log.flusher.flushed_offset = log.flusher.recovery_point = min(synced, log.end_offset)
    elif synced > marks.start_offset:
        log.directory.volume.report_damage(f"{log.directory.path!r} has lost its segments")
    log.cleaned_offset = min(marks.cleaned_offset, log.end_offset)
    log.set_high_watermark(marks.high_watermark)
    log.flusher.prune_snapshots()
    log.flusher.save_abort_checksums()
    if log.flusher.recovery_point < log.end_offset:
        log.directory.is_new = True  # nothing says how far the last process got with its syncs
        log.flusher.flush_soon(snapshot=True)
    log.segments.close()


def settle(log: "Log") -> None:
    """The last step of loading. It may rewrite the checkpoints, so it waits until every log is known."""
    if log.end_offset < log.start_offset or not log.segments.all:  # DeleteRecords had passed what power loss took
        restart(log, log.start_offset)


def _load_epochs(log: "Log") -> bool:
    path = f"{log.directory.path}/{EPOCH_FILE}"
    try:
        log.epochs = EpochTable.decode(log.directory.disk.read(path))
    except FileNotFoundError:
        return False
    except ValueError as error:
        log.directory.volume.logger.warning("Rebuilding %r, which is damaged: %s", path, error)
        return False
    return True


def _replay(log: "Log", trusted: int, synced: int, imported: bool = False) -> None:
    """Derived files are right below `trusted`, and batches were once on the disk for good below `synced`."""
    segments = log.segments.all
    epochs, log.epochs = log.epochs, EpochTable()
    epochs.truncate_from_end(synced)
    first, file_size = _go_back(log, trusted, synced)
    rebuilding = log.end_offset < synced
    for number in range(first, len(segments)):
        segment = segments[number]
        if number > first:
            file_size = segment.size
            segment.rewind(segment.base_offset)
        for header, marker in _sound_batches(segment, file_size):
            log.absorb(segment, header, header.base_offset, header.leader_epoch, marker)
            log.producers.replicated_to(min(log.high_watermark, log.end_offset))
        following = segments[number + 1].base_offset if number + 1 < len(segments) else None
        # Power loss can take the end of one segment and spare the next. Compaction leaves gaps too, but only below
        # the recovery point.
        gap = following is not None and log.end_offset < following and following > synced and not imported
        overlap = following is not None and log.end_offset > following
        if following is None or segment.size < file_size or gap or overlap:
            cuts_unknown_data = imported and (following is not None or segment.size < file_size)
            _cut(log, number, file_size, damaged=log.end_offset < synced or cuts_unknown_data)
            following = None
        _save_derived(log, segment, following, must_sync=rebuilding and segment.base_offset < synced)
        if following is None:
            break
        log.end_offset = following
    # Compaction may have removed an epoch's first batches, so the table knows better than they do.
    for epoch, start_offset in log.epochs.entries:
        if start_offset >= synced or epoch > epochs.latest_epoch:
            epochs.assign(epoch, start_offset)
    epochs.truncate_from_end(log.end_offset)
    epochs.truncate_from_start(segments[0].base_offset)
    epochs.log_start_offset = log.start_offset
    log.epochs = epochs


def _go_back(log: "Log", trusted: int, synced: int) -> tuple[int, int]:
    """Return to the newest usable snapshot. Gives its segment's number, and the size of that segment's file."""
    lowest = log.segments.all[0].base_offset
    while True:
        offset, log.producers = log.snapshots.newest(lowest, max(trusted, lowest))
        if any(removed <= synced for removed in log.snapshots.remove(offset.__lt__)):
            log.directory.volume.sync_now([log.directory.path])  # they vouch for indexes that are about to be cut
        number = log.segments.number_of(offset)
        segment = log.segments.all[number]
        file_size = segment.size
        if segment.rewind(offset):
            log.end_offset = log.cleaning.resumed_at = segment.end_offset
            return number, file_size
        segment.size, trusted = file_size, offset - 1


def _sound_batches(segment: Segment, file_size: int) -> Iterator[tuple[BatchHeader, Marker | None]]:
    """The batches after `segment.size`, up to the first bad one. The caller moves `segment.size` past each."""
    chunk, at = memoryview(b""), 0
    while (left := file_size - segment.size) >= HEADER_SIZE:
        if at + HEADER_SIZE > len(chunk):
            chunk, at = memoryview(segment.file.read(segment.size, min(left, _CHUNK_BYTES))), 0
        header = read_header(chunk, at)
        if header.magic != MAGIC or not HEADER_SIZE <= header.size <= left:
            return
        if not segment.end_offset <= header.base_offset <= header.last_offset <= segment.base_offset + MAX_SPAN:
            return
        if at + header.size > len(chunk):
            chunk, at = memoryview(segment.file.read(segment.size, max(header.size, min(left, _CHUNK_BYTES)))), 0
        batch = chunk[at : at + header.size]
        if not has_valid_crc(batch):
            return
        try:
            marker = marker_in(header, batch)
        except CorruptBatch:
            marker = None  # some other kind of control record: its CRC says that it was written so
        yield header, marker
        at += header.size


def _save_derived(log: "Log", segment: Segment, following: int | None, must_sync: bool) -> None:
    try:
        if following is not None:
            segment.seal()
        if must_sync:  # the next start will believe these indexes without a flush in between
            segment.spill()
            log.directory.volume.sync_now([*segment.index_paths(), log.directory.path])
        if following is not None:
            log.snapshots.take(following, log.producers)
    except OSError as error:
        # A broker must be able to start on a full disk, or retention could never free it.
        if must_sync or not is_no_space(error):
            raise
    segment.close()


def _cut(log: "Log", number: int, file_size: int, damaged: bool) -> None:
    """End the log after the last sound batch. What had been synced is kept aside for whoever wants to rescue it."""
    directory, segment, later = log.directory, log.segments.all[number], log.segments.all[number + 1 :]
    if damaged:
        directory.volume.report_damage(f"{directory.path!r} now ends at offset {log.end_offset}; see *{DAMAGED} there")
        with suppress(OSError):
            _copy_tail(log, segment, file_size)
    if segment.size == file_size and not later:
        return
    if not damaged:
        directory.volume.logger.info("Cutting a torn tail off %r at offset %d", directory.path, log.end_offset)
    for dropped in reversed(later):
        if damaged:
            dropped.close()
            directory.disk.rename(dropped.file.path, dropped.file.path + DAMAGED)
            dropped.size = 0
        directory.remove_segment(dropped)
    log.segments.replace(number + 1, len(log.segments.all))
    segment.file.truncate(segment.size)
    directory.volume.sync_now([segment.file.path, directory.path])


def _copy_tail(log: "Log", segment: Segment, file_size: int) -> None:
    copy = log.directory.disk.file(segment.file.path + DAMAGED)
    try:
        for position in range(segment.size, file_size, _CHUNK_BYTES):
            copy.write(position - segment.size, segment.file.read(position, _CHUNK_BYTES))
    finally:
        copy.close()


def truncate(log: "Log", offset: int) -> None:
    """The order of the steps leaves a log that recovery can read, wherever a crash stops them."""
    directory, segments = log.directory, log.segments
    number = segments.number_of(offset)
    segment = segments.all[number]
    last_kept = segment.last_within(0, position) if (position := segment.position_of(offset)) else None
    end_offset = last_kept.last_offset + 1 if last_kept else segment.base_offset
    if end_offset < log.start_offset:
        restart(log, min(offset, log.start_offset))
        return
    _lower_marks(log, end_offset)
    log.snapshots.remove(end_offset.__lt__)
    for dropped in reversed(segments.all[number + 1 :]):
        directory.remove_segment(dropped)
    segments.replace(number + 1, len(segments.all))
    directory.volume.sync_now([directory.path])
    segment.file.truncate(position)
    segment.size = position
    directory.volume.sync_now([segment.file.path])
    _replay(log, trusted=end_offset, synced=end_offset)
    log.set_high_watermark(log.high_watermark)
    # Entries that were cut from the indexes must not come back to describe other batches.
    directory.volume.sync_now(segment.index_paths())
    log.flusher.save_abort_checksums()


def restart(log: "Log", offset: int) -> None:
    log.start_offset = min(log.start_offset, offset)
    _lower_marks(log, 0)
    _empty(log, offset)


def _lower_marks(log: "Log", offset: int) -> None:
    log.truncations += 1
    log.flusher.lower_to(offset)
    log.high_watermark = min(log.high_watermark, offset)
    log.cleaned_offset = min(log.cleaned_offset, offset)
    log.epochs.saved_at = 0
    log.cleaning.reset()
    log.directory.checkpoints.lower({log.directory.key: marks_of(log)})


def _empty(log: "Log", offset: int) -> None:
    directory, had_segments = log.directory, bool(log.segments.all)
    log.snapshots.remove(lambda _: True)
    for dropped in reversed(log.segments.all):
        directory.remove_segment(dropped)
    log.segments.replace(0, len(log.segments.all))
    log.flusher.save_abort_checksums()
    log.producers, log.epochs = Producers(), EpochTable()
    log.start_offset = log.end_offset = log.high_watermark = offset
    if directory.exists:
        directory.disk.remove(f"{directory.path}/{EPOCH_FILE}")
    if offset:
        directory.create()
        log.segments.add(directory.create_segment(offset))
    if had_segments:
        directory.volume.sync_now([directory.path])


def lose_unsynced(log: "Log") -> None:
    """Leave the files of an abandoned log as a power failure would if it took every byte that it may."""
    if not log.segments.all:
        return
    offset = log.flusher.flushed_offset
    number = log.segments.number_of(offset)
    for dropped in reversed(log.segments.all[number + 1 :]):
        log.directory.remove_segment(dropped)
    segment = log.segments.all[number]
    segment.file.truncate(segment.position_of(offset))
    segment.close()
