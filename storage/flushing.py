"""Syncs logs to disk, so that they survive power loss.

A light flush syncs the `.log` files alone, which is all that an acknowledgement needs, and moves `flushed_offset`.
A full flush also syncs what is derived from them, and moves `recovery_point`: below that, a start checks nothing.
"""

from collections.abc import Sequence
from typing import NamedTuple

from odradek.storage.epochs import EPOCH_FILE, EpochStart
from odradek.storage.inventory import FLUSHED_FILE
from odradek.storage.log_state import LogState


class _PendingFlush(NamedTuple):
    """What one flush covers. The log goes on growing while the disk works."""

    end_offset: int
    truncations: int
    full: bool
    files: list[str]
    epoch: EpochStart | None  # the last one in `flushed-offset-checkpoint`
    snapshots: list[int]
    epochs: bytes | None
    drafts: dict[str, str]


async def flush(log: LogState, full: bool = False) -> None:
    """Sync what has been appended so far. The flush is full if asked, or if a snapshot is due or unsynced."""
    directory = log.directory
    full = full or log.wants_snapshot or bool(log.snapshots.unsynced)
    with directory.io():
        if not log.segments.all or (not full and log.flushed_offset >= log.end_offset):
            return
        pending = _prepare(log, full)
        try:
            await directory.volume.sync(pending.files)
            directory.check()
            if pending.truncations != log.truncations:
                return
            _install(log, pending)
            changes = directory.changes
            if folders := directory.unsynced_paths():
                await directory.volume.sync(folders)
                directory.check()
            _finish(log, pending, changes)
        finally:
            if not directory.closed:
                directory.volume.drop(pending.drafts)


def _prepare(log: LogState, full: bool) -> _PendingFlush:
    """Write out what a flush covers, and list the files to sync."""
    segments = log.segments.all[log.segments.number_of((log.recovery_point if full else log.flushed_offset) - 1) :]
    files = [segment.file.path for segment in segments]
    log.inventory.save_new_epoch(log.flushed_offset, log.epochs)
    if (epoch := log.inventory.saved_epoch) != log.inventory.synced_epoch:
        files.append(log.inventory.path(FLUSHED_FILE))
    if not full:
        return _PendingFlush(log.end_offset, log.truncations, False, files, epoch, [], None, {})
    log.sync_rebuilt_indexes()
    for segment in segments:
        segment.spill()
        files += segment.index_paths()
    log.directory.changes += 1  # some of the index files may be new
    if log.wants_snapshot:
        log.snapshots.take(log.end_offset, log.producers)
        log.wants_snapshot = False
    snapshots = list(log.snapshots.unsynced)
    epochs, drafts = log.epochs.encode(), {}
    if epochs != log.epochs.saved:
        drafts = log.directory.volume.draft({f"{log.directory.path}/{EPOCH_FILE}": epochs})
    files += [*map(log.snapshots.path, snapshots), *drafts.values()]
    return _PendingFlush(log.end_offset, log.truncations, True, files, epoch, snapshots, epochs, drafts)


def _install(log: LogState, pending: _PendingFlush) -> None:
    # A flush that began later may have finished first. Its table must not be replaced by this older one.
    if pending.drafts and pending.end_offset >= log.epochs.saved_at:
        log.directory.volume.install(pending.drafts)
        log.epochs.saved, log.epochs.saved_at = pending.epochs, pending.end_offset
        log.directory.changes += 1


def _finish(log: LogState, pending: _PendingFlush, changes: int) -> None:
    log.directory.synced_changes, log.directory.is_new = max(changes, log.directory.synced_changes), False
    if pending.truncations != log.truncations:
        return
    log.flushed_offset = max(log.flushed_offset, pending.end_offset)
    log.inventory.synced_epoch = pending.epoch
    if pending.full:
        log.recovery_point = max(log.recovery_point, pending.end_offset)
        log.snapshots.unsynced = [offset for offset in log.snapshots.unsynced if offset not in pending.snapshots]
        prune_snapshots(log)
        log.save_abort_checksums()
        log.save_inventory()
    log.inventory.save_flushed(log.flushed_offset, log.epochs)


def prune_snapshots(log: LogState) -> None:
    """Between segment starts keep only the newest snapshot, and the one that recovery would use now."""
    saved = log.directory.checkpoints.saved_recovery_point(log.directory.key)
    keep = {segment.base_offset for segment in log.segments.all}
    keep.update(log.snapshots.offsets[-1:], [offset for offset in log.snapshots.offsets if offset <= saved][-1:])
    log.snapshots.remove(lambda offset: offset not in keep)


def _prepare_last(log: LogState) -> _PendingFlush | None:
    """Prepare a flush after which a start has nothing to replay. None if that is so already."""
    if log.segments.active is None:
        return None
    settled = log.recovery_point == log.end_offset and not (log.snapshots.unsynced or log.directory.is_new)
    if settled and log.snapshots.offsets[-1:] == [log.end_offset]:
        return None
    log.segments.active.seal()
    log.wants_snapshot = True
    return _prepare(log, full=True)


async def flush_together(logs: Sequence[LogState]) -> None:
    """Flush many logs of one folder lightly, in one call of the disk. It works on a full disk too."""
    flushes = [
        (log, _prepare(log, full=False), log.directory.changes)
        for log in logs
        if log.segments.all and log.flushed_offset < log.end_offset and not log.directory.closed
    ]
    if not flushes:
        return
    volume = logs[0].directory.volume
    volume.check()
    paths = (path for log, pending, _ in flushes for path in (*pending.files, *log.directory.unsynced_paths()))
    await volume.sync(list(dict.fromkeys(paths)))
    for log, pending, changes in flushes:
        if not log.directory.closed:
            _finish(log, pending, changes)


def flush_now(logs: Sequence[LogState]) -> None:
    """Flush many logs in full, blocking, with their syncs side by side."""
    flushes = [(log, pending) for log in logs if (pending := _prepare_last(log))]
    if not flushes:
        return
    volume = logs[0].directory.volume
    volume.sync_now([path for _, pending in flushes for path in pending.files])
    for log, pending in flushes:
        _install(log, pending)
    volume.sync_now(list(dict.fromkeys(path for log, _ in flushes for path in log.directory.unsynced_paths())))
    for log, pending in flushes:
        _finish(log, pending, log.directory.changes)
