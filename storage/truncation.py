"""Cutting the end off a log, or emptying it."""

from typing import TYPE_CHECKING

from odradek.storage.epochs import EPOCH_FILE, LeaderEpochCache
from odradek.storage.producers import Producers
from odradek.storage.recovery import keep_aside, marks_of, replay

if TYPE_CHECKING:
    from odradek.storage.log import Log


def place_of_cut(log: "Log", offset: int) -> tuple[int, int]:
    """The position of the batch that holds `offset`, and the end of the one before it. Damage below is refused."""
    segment = log.segments.all[log.segments.number_of(offset)]
    last_kept = segment.last_within(0, position) if (position := segment.position_of(offset)) else None
    segment.refuse_holes(segment.base_offset, offset)
    return position, last_kept.last_offset + 1 if last_kept else segment.base_offset


def set_aside_from(log: "Log", offset: int) -> list[str]:
    segments = log.segments.all[log.segments.number_of(offset) :]
    base_offset, start_offset = segments[0].base_offset, log.start_offset
    log.start_offset = min(start_offset, base_offset)
    _lower_marks(log, base_offset)
    log.snapshots.remove(base_offset.__lt__)
    paths = [path for segment in reversed(segments) if (path := keep_aside(log, segment))]
    segments[0].file.truncate(0)
    log.start_offset = start_offset
    if base_offset < start_offset:
        restart(log, start_offset)
    else:
        truncate(log, base_offset, 0, base_offset)
    return paths


def truncate(log: "Log", offset: int, position: int, end_offset: int) -> None:
    """The order of the steps leaves a log that recovery can read, wherever a crash stops them."""
    directory, segments = log.directory, log.segments
    number = segments.number_of(offset)
    segment = segments.all[number]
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
    segment.check.forget_from(position)
    replay(log, trusted=end_offset, synced=end_offset)
    log.set_high_watermark(log.high_watermark)
    # Entries that were cut from the indexes must not come back to describe other batches.
    directory.volume.sync_now(segment.index_paths())
    log.flusher.save_abort_checksums()
    log.inventory.save()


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
    log.inventory.withdraw(flushed_too=True)
    log.directory.checkpoints.lower({log.directory.key: marks_of(log)})


def _empty(log: "Log", offset: int) -> None:
    directory, had_segments = log.directory, bool(log.segments.all)
    log.snapshots.remove(lambda _: True)
    for dropped in reversed(log.segments.all):
        directory.remove_segment(dropped)
    log.segments.replace(0, len(log.segments.all))
    log.flusher.save_abort_checksums()
    log.producers, log.epochs = Producers(), LeaderEpochCache()
    log.start_offset = log.end_offset = log.high_watermark = offset
    if directory.exists:
        directory.disk.remove(f"{directory.path}/{EPOCH_FILE}")
    if offset:
        directory.create()
        log.segments.add(directory.create_segment(offset))
        log.inventory.save()
    if had_segments:
        directory.volume.sync_now([directory.path])
