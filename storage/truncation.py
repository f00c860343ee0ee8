"""Truncates a log, or empties it."""

from odradek.storage.epochs import EPOCH_FILE, LeaderEpochCache
from odradek.storage.log_state import LogState
from odradek.storage.producers import Producers
from odradek.storage.recovery import keep_aside, replay


def position_of_cut(log: LogState, offset: int) -> tuple[int, int]:
    """The position of the batch that holds `offset`, and the end of the one before it. Damage below is refused."""
    segment = log.segments.all[log.segments.number_of(offset)]
    last_kept = segment.last_within(0, position) if (position := segment.position_of(offset)) else None
    segment.refuse_holes(segment.base_offset, offset)
    return position, last_kept.last_offset + 1 if last_kept else segment.base_offset


def set_aside_from(log: LogState, offset: int) -> list[str]:
    """Truncate to the start of the segment that holds `offset`, and keep the files. Returns their new paths."""
    segments = log.segments.all[log.segments.number_of(offset) :]
    base_offset, start_offset = segments[0].base_offset, log.start_offset
    log.start_offset = min(start_offset, base_offset)
    _lower_offsets(log, base_offset)
    log.snapshots.remove(base_offset.__lt__)
    paths = [path for segment in reversed(segments) if (path := keep_aside(log, segment))]
    segments[0].file.truncate(0)
    log.start_offset = start_offset
    if base_offset < start_offset:
        restart(log, start_offset)
    else:
        truncate(log, base_offset, 0, base_offset)
    return paths


def truncate(log: LogState, offset: int, position: int, end_offset: int) -> None:
    """Cut the log at a position. The order of the steps leaves a log that recovery can read after any crash."""
    directory, segments = log.directory, log.segments
    number = segments.number_of(offset)
    segment = segments.all[number]
    if end_offset < log.start_offset:
        restart(log, min(offset, log.start_offset))
        return
    _lower_offsets(log, end_offset)
    log.snapshots.remove(end_offset.__lt__)
    for dropped in reversed(segments.all[number + 1 :]):
        directory.remove_segment(dropped)
    segments.replace(number + 1, len(segments.all))
    directory.volume.sync_now([directory.path])
    segment.file.truncate(position)
    segment.size = position
    directory.volume.sync_now([segment.file.path])
    segment.check.forget_from(position)
    replay(log, trusted=end_offset, synced=end_offset)
    log.set_high_watermark(log.high_watermark)
    # Entries that were cut from the indexes must not come back to describe other batches.
    directory.volume.sync_now(segment.index_paths())
    log.save_abort_checksums()
    log.save_inventory()
    log.inventory.save_flushed(log.flushed_offset, log.epochs)


def restart(log: LogState, offset: int) -> None:
    """Empty the log, and go on from `offset`."""
    log.start_offset = min(log.start_offset, offset)
    _lower_offsets(log, 0)
    _empty(log, offset)


def _lower_offsets(log: LogState, offset: int) -> None:
    log.truncations += 1
    log.unconfirmed_epoch_offset = None
    log.flushed_offset = min(log.flushed_offset, offset)
    log.recovery_point = min(log.recovery_point, offset)
    log.high_watermark = min(log.high_watermark, offset)
    log.cleaned_offset = min(log.cleaned_offset, offset)
    log.epochs.saved_at = 0
    log.cleaning.reset()
    log.inventory.invalidate(flushed_too=True)
    log.directory.checkpoints.lower({log.directory.key: log.checkpoint_offsets()})


def _empty(log: LogState, offset: int) -> None:
    directory, had_segments = log.directory, bool(log.segments.all)
    log.snapshots.remove(lambda _: True)
    for dropped in reversed(log.segments.all):
        directory.remove_segment(dropped)
    log.segments.replace(0, len(log.segments.all))
    log.save_abort_checksums()
    log.producers, log.epochs = Producers(), LeaderEpochCache()
    log.start_offset = log.end_offset = log.high_watermark = offset
    if directory.exists:
        directory.disk.remove(f"{directory.path}/{EPOCH_FILE}")
    if offset:
        directory.create()
        log.segments.add(directory.create_segment(offset))
        log.save_inventory()
    if had_segments:
        directory.volume.sync_now([directory.path])
