"""Deletes whole segments from the start of a log, by age, by size, or after DeleteRecords."""

from odradek.storage.config import NowAt
from odradek.storage.log_state import LogState
from odradek.wire.errors import Refusal


def apply(log: LogState, now_at: NowAt) -> int:
    """Delete the expired segments. Returns how many."""
    if log.cleaning.running:
        return 0  # compaction is reading these segments
    count = _count_expired(log, now_at)
    if not count:
        return 0
    if count == len(log.segments.all):
        try:
            log.roll()  # the empty segment's name carries the end offset
        except Refusal:
            if count == 1 or not log.directory.volume.full:
                raise
            log.directory.check()  # the roll may have taken the folder offline
            count -= 1  # the others make room for the next try
    directory = log.directory
    first_kept = log.segments.all[count].base_offset
    if unsynced := [log.snapshots.path(offset) for offset in log.snapshots.unsynced if offset <= first_kept]:
        # Wherever a power failure stops the deletion, one of these is all that remembers the earlier producers.
        directory.volume.sync_now([*unsynced, *directory.unsynced_paths()])
    log.inventory.invalidate()
    log.advance_start_offset(first_kept)
    with directory.io(all_or_nothing=True):
        for segment in log.segments.all[:count]:
            directory.remove_segment(segment)
        log.segments.replace(0, count)
    log.epochs.truncate_from_start(first_kept)
    log.save_inventory()
    log.snapshots.remove(first_kept.__gt__)
    return count


def _count_expired(log: LogState, now_at: NowAt) -> int:
    config, segments = log.config, log.segments
    by_time = config.delete and config.retention_ms >= 0
    excess_bytes = log.size_bytes - config.retention_bytes if config.delete and config.retention_bytes >= 0 else -1
    for number, segment in enumerate(segments.all):
        upper_bound, is_active = segments.upper_bound(number), segment is segments.active
        # What is not yet replicated stays, or the start offset would pass the high watermark.
        if upper_bound > log.high_watermark or (is_active and not segment.size):
            return number
        is_empty = not segment.size and not segment.check.holes
        expired = (
            (upper_bound <= log.start_offset and not is_active)
            or excess_bytes >= segment.size
            or (by_time and (is_empty or now_at(upper_bound - 1) - segment.age_basis_ms() > config.retention_ms))
        )
        if not expired:
            return number
        excess_bytes -= segment.size
    return len(segments.all)
