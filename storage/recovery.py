"""Rebuilds the state of a log from its `.log` files, at a start and after a truncation. Kafka has `LogLoader`.

Both go back to the newest producer snapshot that can be trusted, forget all that was derived after it, and replay the
batches from there. After a clean stop that snapshot is at the log's end, so there is nothing to replay.
"""

from contextlib import suppress
from itertools import count
from typing import NamedTuple

from msgspec.structs import replace

from odradek.storage.batch_check import Hole
from odradek.storage.checkpoints import CheckpointOffsets
from odradek.storage.config import NEVER
from odradek.storage.epochs import EPOCH_FILE, UNDEFINED, EpochStart, LeaderEpochCache
from odradek.storage.flushing import prune_snapshots
from odradek.storage.inventory import SEGMENTS_FILE, Contents, Flushed
from odradek.storage.listing import list_partition
from odradek.storage.log_state import LogState, marker_in
from odradek.storage.segment import Segment
from odradek.storage.volume import if_there_is_room
from odradek.wire.records.batch import HEADER_SIZE, BatchHeader, CorruptBatch, read_header

DAMAGED, TORN = ".damaged", ".torn"
_CHUNK_BYTES = 1 << 20
_LONGEST_EPOCH_JUMP = 10_000  # elections between one batch and the next


class _Start(NamedTuple):
    """What a start knows about the batches that it replays."""

    flushed_offset: int  # all below this had been synced
    imported: bool
    epochs: LeaderEpochCache
    recent_epochs: LeaderEpochCache  # from `flushed-offset-checkpoint`, which also knows those of unsynced batches


def load(log: LogState, checkpointed: CheckpointOffsets, imported: bool) -> None:
    """Open a log that has a folder. An imported one has no known recovery point, and may have been compacted."""
    contents, flushed = log.inventory.load(), log.inventory.load_flushed()
    is_current = contents is not None and contents.cleaned_offset >= checkpointed.cleaned_offset
    listed = contents.segments if contents is not None and is_current else []
    segments, log.snapshots.offsets, first_unindexed = list_partition(log.directory, listed, checkpointed.start_offset)
    synced = checkpointed.recovery_point
    flushed_offset = max(synced, flushed.offset, contents.recovery_point if contents else 0)
    if not segments and flushed_offset > checkpointed.start_offset:
        segments = [log.directory.create_segment(checkpointed.start_offset)]
    log.segments.replace(0, 0, *segments)
    log.start_offset = log.end_offset = checkpointed.start_offset
    log.high_watermark = checkpointed.high_watermark
    if segments:
        doubts = (synced, first_unindexed, log.abort_checksums.first_mismatch(segments))
        trusted = min(offset for offset in doubts if offset is not None)
        has_epochs = _load_epochs(log, contents)
        log.start_offset = max(checkpointed.start_offset, segments[0].base_offset)
        recent = _epochs_in(flushed)
        known = _known_epochs(log.epochs, synced) if has_epochs and flushed.offset <= synced else recent
        start = _Start(flushed_offset, imported, known, recent)
        replay(log, trusted if has_epochs else 0, synced, start)
        if has_epochs and (contents is None or contents.recovery_point < synced):
            holds_from = 0 if contents is None else log.epochs.holds_from
            has_epochs = _confirm_epochs(log, holds_from, synced, start)
        if log.directory.is_new:  # a roll at the recovery point may have been killed before its flush
            log.snapshots.doubt_newest(synced)
        _examine_changed(log)
        log.flushed_offset = log.recovery_point = min(synced, log.end_offset)
    log.cleaned_offset = min(checkpointed.cleaned_offset, log.end_offset)
    log.set_high_watermark(checkpointed.high_watermark)
    prune_snapshots(log)
    log.save_abort_checksums()
    log.save_inventory()
    if log.recovery_point < log.end_offset:
        log.directory.is_new = True  # nothing says how far the last process got with its syncs
    if log.recovery_point < log.end_offset or log.rebuilt or (segments and not has_epochs):
        log.flush_soon(snapshot=True)
    log.segments.close()


def _load_epochs(log: LogState, contents: Contents | None) -> bool:
    path = f"{log.directory.path}/{EPOCH_FILE}"
    try:
        table = LeaderEpochCache.decode(log.directory.disk.read(path))
        if contents is not None:
            start_offset = contents.segments[0].base_offset
            if table.checksum(start_offset, contents.recovery_point) != contents.epochs_crc:
                raise ValueError(f"its CRC is not the one in {SEGMENTS_FILE}")
    except FileNotFoundError:
        return False
    except ValueError as error:
        log.directory.volume.logger.warning("Rebuilding %r, which is damaged: %s", path, error)
        return False
    table.holds_from = NEVER if contents is None else contents.epochs_hold_from
    table.complete_below = 0 if contents is None else contents.recovery_point
    log.epochs = table
    return True


def _confirm_epochs(log: LogState, holds_from: int, synced: int, start: _Start) -> bool:
    """Check an epoch table that no CRC covers. Returns False if it was wrong, and has been rebuilt from the batches.

    An epoch that is too high would win the comparison of logs, and committed records would be cut from the others.
    """
    log.epochs.holds_from = log.end_offset  # so that the comparison takes no batch for damaged
    is_match = _epochs_match_batches(log)
    if log.segments.damaged():
        return True  # such a replica is copied again, if there is another
    if is_match:
        log.epochs.holds_from = holds_from
    elif synced:  # or else all of it has just been taken from the batches
        path = f"{log.directory.path}/{EPOCH_FILE}"
        log.directory.volume.logger.warning("Rebuilding %r, which does not match the batches", path)
        log.epochs = LeaderEpochCache()
        replay(log, 0, synced, start._replace(epochs=start.recent_epochs))  # which shows if a batch is the wrong one
        return False
    return True


def _epochs_match_batches(log: LogState) -> bool:
    """Compare the epoch table with the batches at both ends of each epoch and of each segment."""
    epochs = log.epochs
    for segment in log.segments.all:
        upper_bound = segment.check.closed_at or log.end_offset
        starts = [start for _, start in epochs.entries if segment.base_offset < start < upper_bound]
        for position in (0, *map(segment.position_of, starts), segment.size):
            before = segment.last_within(0, position) if position else None
            for span in filter(None, (before, next(segment.spans(position), None))):
                epoch = _epoch_of(segment, span.position)
                listed = epochs.epoch_at(span.base_offset)  # Kafka's table begins at the log start offset
                if epoch in (listed, UNDEFINED) or (listed == UNDEFINED and span.base_offset < log.start_offset):
                    continue
                # Epochs do not fall. So if the next batch has the listed one, and it is lower, this batch is damaged.
                if not UNDEFINED < listed == _epoch_from(log, span.last_offset + 1) < epoch:
                    return False
    return True


def _epoch_of(segment: Segment, position: int) -> int:
    return read_header(segment.file.read(position, HEADER_SIZE)).leader_epoch


def _epoch_from(log: LogState, offset: int) -> int:
    """The epoch of the first batch from `offset` on, if there is one."""
    for segment in log.segments.all[log.segments.number_of(offset) :]:
        if span := next(segment.spans(segment.position_of(offset)), None):
            return _epoch_of(segment, span.position)
    return UNDEFINED


def _epochs_in(flushed: Flushed) -> LeaderEpochCache:
    epochs = LeaderEpochCache()
    epochs.entries, epochs.complete_below = [EpochStart(*entry) for entry in flushed.epochs], flushed.offset
    return epochs


def _known_epochs(saved: LeaderEpochCache, synced: int) -> LeaderEpochCache:
    """A copy of the saved table to check the replayed batches against, as far as it had been synced."""
    known = LeaderEpochCache()
    known.entries, known.holds_from = list(saved.entries), saved.holds_from
    known.complete_below = min(synced, saved.complete_below)
    return known


def _examine_changed(log: LogState) -> None:
    """Look into the segments whose files are not the ones that were listed, and that the replay did not reach."""
    for segment in log.segments.all:
        check = segment.check
        if check.expected is not None and check.expected.offset_sums is not None:
            check.note_all_from(0, segment.base_offset)  # it may be from before a compaction, and revive deleted keys
        elif check.expected is not None and not check.holes:
            check.examine(0, segment.size)
    if (active := log.segments.active) is not None and active.check.was_missing and not log.segments.damaged():
        log.directory.volume.report_damage(
            f"{active.file.path!r} is missing. None of it had been synced, and offsets go on from {log.end_offset}"
        )


def replay(log: LogState, trusted: int, synced: int, start: _Start | None = None) -> None:
    """Rebuild the indexes, producer state and epochs from the newest snapshot at or below `trusted`.

    All below `synced` had been synced. A bad batch there becomes a hole, and the log keeps its offsets. Any other is
    a torn tail.
    """
    segments = log.segments.all
    epochs, log.epochs = log.epochs, LeaderEpochCache()
    start = start or _Start(synced, False, _known_epochs(epochs, synced), LeaderEpochCache())
    epochs.truncate_from_end(synced)
    first, file_size = _rewind_to_snapshot(log, trusted, synced)
    rebuilding = log.end_offset < synced
    for number in range(first, len(segments)):
        segment = segments[number]
        if number > first:
            file_size = segment.size
            segment.rewind(segment.base_offset)
        following = segment.check.closed_at
        is_whole = _absorb_segment(log, segment, file_size, start)
        # Power loss can take the end of one segment and spare the next. Compaction leaves gaps too, but only below
        # the recovery point.
        gap = following is not None and log.end_offset < following and following > start.flushed_offset
        if following is None or not is_whole or (gap and not start.imported):
            _cut(log, number, file_size, start.imported)
            following = None
        _save_derived(log, segment, following, must_sync=rebuilding and segment.base_offset < synced)
        if following is None:
            break
        log.end_offset = following
    _keep_flushed_offsets(log, start)
    # Compaction may have removed an epoch's first batches, so the table knows better than they do.
    for epoch, start_offset in log.epochs.entries:
        if start_offset >= synced or epoch > epochs.latest_epoch:
            epochs.assign(epoch, start_offset)
    epochs.holds_from, epochs.complete_below = max(epochs.holds_from, log.epochs.holds_from), NEVER
    epochs.truncate_from_end(log.end_offset)
    epochs.truncate_from_start(segments[0].base_offset)
    epochs.log_start_offset = log.start_offset
    log.epochs = epochs


def _absorb_segment(log: LogState, segment: Segment, file_size: int, start: _Start) -> bool:
    """Account for the batches after `segment.size`. Returns False if they end in a torn tail."""
    check = segment.check
    scan = check.scan(file_size, check.closed_at, start.epochs, _CHUNK_BYTES, start.flushed_offset)
    for found in scan.run(segment.size, segment.end_offset):
        if not isinstance(found, Hole):
            header, batch = found
            if header.base_offset >= start.flushed_offset and not start.imported:
                is_confirmed = start.recent_epochs.epoch_at(header.base_offset) in (header.leader_epoch, UNDEFINED)
                if _has_wrong_epoch(log, segment, header, start, is_confirmed):
                    return False
                log.unconfirmed_epoch_offset = None if is_confirmed else header.base_offset
            try:
                marker = marker_in(header, batch)
            except CorruptBatch:
                marker = None  # some other kind of control record: its CRC says that it was written so
            log.absorb(segment, header, header.base_offset, header.leader_epoch, marker)
            log.producers.replicated_to(min(log.high_watermark, log.end_offset))
            continue
        is_tail = check.closed_at is None and found.end_position == file_size
        if not (found.first_offset < start.flushed_offset or check.was_missing or (start.imported and not is_tail)):
            return False
        if is_tail:
            found = replace(found, end_offset=max(found.end_offset, start.flushed_offset))
        _step_over(log, segment, found, start.epochs)
    check.needs_replay = check.needs_replay and bool(check.holes)
    return True


def _has_wrong_epoch(log: LogState, segment: Segment, header: BatchHeader, start: _Start, is_confirmed: bool) -> bool:
    """Whether its neighbours show a batch's epoch to be wrong. A high one would win the comparison of logs."""
    epoch, before = header.leader_epoch, log.epochs.latest_epoch
    if before == UNDEFINED:
        before = start.epochs.epoch_at(header.base_offset)
    if epoch in (before, UNDEFINED):
        return False
    is_bounded = before != UNDEFINED or header.base_offset == 0
    if epoch < (0 if is_confirmed else max(before, 0)) or (is_bounded and epoch - before > _LONGEST_EPOCH_JUMP):
        return True
    following = segment.file.read(segment.size + header.size, HEADER_SIZE)
    if len(following) < HEADER_SIZE or (after := read_header(following)).base_offset != header.last_offset + 1:
        return False
    return before <= after.leader_epoch and not before <= epoch <= after.leader_epoch


def _step_over(log: LogState, segment: Segment, hole: Hole, known: LeaderEpochCache) -> None:
    """Go on after a hole. It may have held markers, so the transactions that are open here are in doubt."""
    check = segment.check
    segment.size = hole.end_position
    segment.end_offset = log.end_offset = hole.end_offset
    check.needs_replay = True
    for epoch, start_offset in known.entries:
        if hole.first_offset <= start_offset < hole.end_offset:
            log.epochs.assign(epoch, start_offset)
    if known.epoch_at(hole.first_offset) < 0 or known.complete_below < hole.end_offset:
        log.epochs.holds_from = hole.end_offset  # an epoch may have begun in the hole
    if check.in_doubt_from is None and log.producers.first_unstable_offset is not None:
        check.in_doubt_from, log.segments.has_doubts = log.producers.first_unstable_offset, True
    check.note(hole)


def _keep_flushed_offsets(log: LogState, start: _Start) -> None:
    """Move the log end offset past all that had been synced, so that no such offset is given twice.

    New batches go to a new segment, so that a backup of the damaged one can be put back.
    """
    active = log.segments.all[-1]
    if log.end_offset < start.flushed_offset:
        _step_over(log, active, Hole(active.size, active.size, log.end_offset, start.flushed_offset), start.epochs)
    if active.check.holes:
        _save_derived(log, active, log.end_offset, must_sync=False)
        log.segments.add(log.directory.create_segment(log.end_offset))


def _rewind_to_snapshot(log: LogState, trusted: int, synced: int) -> tuple[int, int]:
    """Return to the newest usable snapshot. Gives its segment's number, and the size of that segment's file."""
    lowest = log.segments.all[0].base_offset
    while True:
        offset, log.producers = log.snapshots.newest(lowest, max(trusted, lowest))
        if any(removed <= synced for removed in log.snapshots.remove(offset.__lt__)):
            log.directory.volume.sync_now([log.directory.path])  # a start would trust indexes that are about to be cut
        number = log.segments.number_of(offset)
        segment = log.segments.all[number]
        file_size = segment.size
        if segment.rewind(offset):
            log.end_offset = log.cleaning.resumed_at = segment.end_offset
            return number, file_size
        segment.size, trusted = file_size, offset - 1


def _save_derived(log: LogState, segment: Segment, following: int | None, must_sync: bool) -> None:
    """Write a replayed segment's indexes, and the snapshot at its end if it is closed."""
    if following is not None:
        with if_there_is_room():
            segment.seal()
    if must_sync:
        log.rebuilt.append(segment)
    with if_there_is_room():
        log.sync_rebuilt_indexes()
        if following is not None:
            log.snapshots.take(following, log.producers)
            if must_sync:  # a start will take it for synced, and retention may leave nothing else of the producers
                log.directory.volume.sync_now([log.snapshots.path(following), log.directory.path])
    segment.close()


def _cut(log: LogState, number: int, file_size: int, imported: bool) -> None:
    """End the log after the last sound batch. What follows is kept aside for whoever wants to rescue it."""
    directory, segment, later = log.directory, log.segments.all[number], log.segments.all[number + 1 :]
    path = segment.file.path
    if segment.size == file_size and not later:
        return
    suffix = DAMAGED if imported else TORN
    what = f"{path!r} is cut at byte {segment.size}, and offsets go on from {log.end_offset}. The rest is in *{suffix}"
    if imported:
        directory.volume.report_damage(what)
    else:
        directory.volume.logger.warning("Found a torn tail that was not known to be synced: %s", what)
    with suppress(OSError):  # a broker must be able to start on a full disk
        copy_aside(log, segment, [(segment.size, file_size)], suffix)
    log.inventory.invalidate()
    for dropped in reversed(later):
        keep_aside(log, dropped, suffix)
        directory.remove_segment(dropped)
    log.segments.replace(number + 1, len(log.segments.all))
    segment.file.truncate(segment.size)
    segment.check.expected = segment.check.offset_sums = None
    directory.volume.sync_now([path, directory.path])


def _free_name(log: LogState, segment: Segment, suffix: str) -> str:
    paths = (f"{segment.file.path}{f'.{number}' if number else ''}{suffix}" for number in count())
    return next(path for path in paths if not log.directory.disk.exists(path))


def keep_aside(log: LogState, segment: Segment, suffix: str = DAMAGED) -> str | None:
    """Rename a segment's `.log` file so that it is never loaded. Returns its new path, unless it held nothing."""
    segment.close()
    if not segment.size or not log.directory.disk.exists(segment.file.path):
        segment.size = 0
        return None
    path = _free_name(log, segment, suffix)
    log.directory.disk.rename(segment.file.path, path)
    segment.size = 0
    return path


def copy_aside(log: LogState, segment: Segment, ranges: list[tuple[int, int]], suffix: str = DAMAGED) -> None:
    """Copy the bytes between these positions to a file that is never loaded."""
    copy, size = log.directory.disk.file(_free_name(log, segment, suffix)), 0
    try:
        for start, end in ranges:
            for position in range(start, end, _CHUNK_BYTES):
                chunk = segment.file.read(position, min(_CHUNK_BYTES, end - position))
                copy.write(size, chunk)
                size += len(chunk)
    finally:
        copy.close()


def lose_unsynced(log: LogState) -> None:
    """Leave the files of an abandoned log as a power failure would if it took every byte that it may."""
    if not log.segments.all:
        return
    offset = log.flushed_offset
    log.inventory.invalidate(flushed_too=True)
    number = log.segments.number_of(offset)
    for dropped in reversed(log.segments.all[number + 1 :]):
        log.directory.remove_segment(dropped)
    segment = log.segments.all[number]
    segment.file.truncate(segment.position_of(offset))
    segment.close()
