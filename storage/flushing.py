"""Getting a log onto the disk for good.

A light flush syncs the `.log` files alone, which is all that an acknowledgement needs, and moves `flushed_offset`.
A full flush also syncs what is derived from them, and moves `recovery_point`: below that, a start checks nothing.
"""

from collections.abc import Sequence
from typing import NamedTuple

from odradek.storage.epochs import EPOCH_FILE, EpochStart
from odradek.storage.inventory import FLUSHED_FILE
from odradek.storage.log_state import LogState


class _Plan(NamedTuple):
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
    directory = log.directory
    full = full or log.wants_snapshot or bool(log.snapshots.unsynced)
    with directory.io():
        if not log.segments.all or (not full and log.flushed_offset >= log.end_offset):
            return
        plan = _plan(log, full)
        try:
            await directory.volume.sync(plan.files)
            directory.check()
            if plan.truncations != log.truncations:
                return
            _install(log, plan)
            changes = directory.changes
            if folders := directory.unsynced_paths():
                await directory.volume.sync(folders)
                directory.check()
            _finish(log, plan, changes)
        finally:
            if not directory.closed:
                directory.volume.drop(plan.drafts)


def _plan(log: LogState, full: bool) -> _Plan:
    segments = log.segments.all[log.segments.number_of((log.recovery_point if full else log.flushed_offset) - 1) :]
    files = [segment.file.path for segment in segments]
    log.inventory.save_new_epoch(log.flushed_offset, log.epochs)
    if (epoch := log.inventory.saved_epoch) != log.inventory.synced_epoch:
        files.append(log.inventory.path(FLUSHED_FILE))
    if not full:
        return _Plan(log.end_offset, log.truncations, False, files, epoch, [], None, {})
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
    return _Plan(log.end_offset, log.truncations, True, files, epoch, snapshots, epochs, drafts)


def _install(log: LogState, plan: _Plan) -> None:
    # A flush that began later may have finished first. Its table must not be replaced by this older one.
    if plan.drafts and plan.end_offset >= log.epochs.saved_at:
        log.directory.volume.install(plan.drafts)
        log.epochs.saved, log.epochs.saved_at = plan.epochs, plan.end_offset
        log.directory.changes += 1


def _finish(log: LogState, plan: _Plan, changes: int) -> None:
    log.directory.synced_changes, log.directory.is_new = max(changes, log.directory.synced_changes), False
    if plan.truncations != log.truncations:
        return
    log.flushed_offset = max(log.flushed_offset, plan.end_offset)
    log.inventory.synced_epoch = plan.epoch
    if plan.full:
        log.recovery_point = max(log.recovery_point, plan.end_offset)
        log.snapshots.unsynced = [offset for offset in log.snapshots.unsynced if offset not in plan.snapshots]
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


def _plan_last(log: LogState) -> _Plan | None:
    """A flush after which a start has nothing to read. None if that is so already."""
    if log.segments.active is None:
        return None
    settled = log.recovery_point == log.end_offset and not (log.snapshots.unsynced or log.directory.is_new)
    if settled and log.snapshots.offsets[-1:] == [log.end_offset]:
        return None
    log.segments.active.seal()
    log.wants_snapshot = True
    return _plan(log, full=True)


async def flush_together(logs: Sequence[LogState]) -> None:
    """Flush many logs of one folder lightly, in one call of the disk. It works on a full disk too."""
    plans = [
        (log, _plan(log, full=False), log.directory.changes)
        for log in logs
        if log.segments.all and log.flushed_offset < log.end_offset and not log.directory.closed
    ]
    if not plans:
        return
    volume = logs[0].directory.volume
    volume.check()
    paths = (path for log, plan, _ in plans for path in (*plan.files, *log.directory.unsynced_paths()))
    await volume.sync(list(dict.fromkeys(paths)))
    for log, plan, changes in plans:
        if not log.directory.closed:
            _finish(log, plan, changes)


def flush_now(logs: Sequence[LogState]) -> None:
    """Flush many logs in full, blocking, with their syncs side by side."""
    plans = [(log, plan) for log in logs if (plan := _plan_last(log))]
    if not plans:
        return
    volume = logs[0].directory.volume
    volume.sync_now([path for _, plan in plans for path in plan.files])
    for log, plan in plans:
        _install(log, plan)
    volume.sync_now(list(dict.fromkeys(path for log, _ in plans for path in log.directory.unsynced_paths())))
    for log, plan in plans:
        _finish(log, plan, log.directory.changes)
