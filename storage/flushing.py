"""Getting a log onto the disk for good.

A light flush syncs the `.log` files alone, which is all that an acknowledgement needs, and moves `flushed_offset`.
A full flush also syncs what is derived from them, and moves `recovery_point`: below that, a start checks nothing.
"""

from collections.abc import Sequence
from typing import TYPE_CHECKING, NamedTuple

from odradek.storage.epochs import EPOCH_FILE

if TYPE_CHECKING:
    from odradek.storage.log import Log

# Recovery costs time for each batch. A snapshot after this many bounds it, however large segments are.
_BATCHES_PER_SNAPSHOT = 250_000


class _Plan(NamedTuple):
    """What one flush covers. The log goes on growing while the disk works."""

    end_offset: int
    truncations: int
    full: bool
    files: list[str]
    snapshots: list[int]
    epochs: bytes | None
    drafts: dict[str, str]


class Flusher:
    __slots__ = ("_batches", "_log", "_wants_snapshot", "flushed_offset", "recovery_point")

    def __init__(self, log: "Log") -> None:
        self.flushed_offset = 0
        self.recovery_point = 0
        self._log = log
        self._batches = 0
        self._wants_snapshot = False

    def count_batch(self) -> None:
        self._batches += 1
        if self._batches >= _BATCHES_PER_SNAPSHOT:
            self.flush_soon(snapshot=True)

    def flush_soon(self, snapshot: bool = False) -> None:
        self._batches = 0
        self._wants_snapshot |= snapshot
        volume = self._log.directory.volume
        volume.unflushed[self._log.directory.key] = None
        volume.on_untidy()

    def lower_to(self, offset: int) -> None:
        self.flushed_offset = min(self.flushed_offset, offset)
        self.recovery_point = min(self.recovery_point, offset)

    async def flush(self, full: bool = False) -> None:
        log, directory = self._log, self._log.directory
        full = full or self._wants_snapshot or bool(log.snapshots.unsynced)
        with directory.io():
            if not log.segments.all or (not full and self.flushed_offset >= log.end_offset):
                return
            plan = self.plan(full)
            try:
                await directory.volume.sync(plan.files)
                directory.check()
                if plan.truncations != log.truncations:
                    return
                self.install(plan)
                changes = directory.changes
                if folders := directory.unsynced_paths():
                    await directory.volume.sync(folders)
                    directory.check()
                self.finish(plan, changes)
            finally:
                if not directory.closed:
                    directory.volume.drop(plan.drafts)

    def plan(self, full: bool) -> _Plan:
        log = self._log
        segments = log.segments.all[
            log.segments.number_of((self.recovery_point if full else self.flushed_offset) - 1) :
        ]
        files = [segment.file.path for segment in segments]
        if not full:
            return _Plan(log.end_offset, log.truncations, False, files, [], None, {})
        for segment in segments:
            segment.spill()
            files += segment.index_paths()
        log.directory.changes += 1  # some of the index files may be new
        if self._wants_snapshot:
            log.snapshots.take(log.end_offset, log.producers)
            self._wants_snapshot = False
        snapshots = list(log.snapshots.unsynced)
        epochs, drafts = log.epochs.encode(), {}
        if epochs != log.epochs.saved:
            drafts = log.directory.volume.draft({f"{log.directory.path}/{EPOCH_FILE}": epochs})
        files += [*map(log.snapshots.path, snapshots), *drafts.values()]
        return _Plan(log.end_offset, log.truncations, True, files, snapshots, epochs, drafts)

    def install(self, plan: _Plan) -> None:
        log = self._log
        # A flush that began later may have finished first. Its table must not be replaced by this older one.
        if plan.drafts and plan.end_offset >= log.epochs.saved_at:
            log.directory.volume.install(plan.drafts)
            log.epochs.saved, log.epochs.saved_at = plan.epochs, plan.end_offset
            log.directory.changes += 1

    def finish(self, plan: _Plan, changes: int) -> None:
        log = self._log
        log.directory.synced_changes, log.directory.is_new = max(changes, log.directory.synced_changes), False
        if plan.truncations != log.truncations:
            return
        self.flushed_offset = max(self.flushed_offset, plan.end_offset)
        if plan.full:
            self.recovery_point = max(self.recovery_point, plan.end_offset)
            log.snapshots.unsynced = [offset for offset in log.snapshots.unsynced if offset not in plan.snapshots]
            self.prune_snapshots()
            self.save_abort_checksums()
        log.inventory.note_flush(plan.full)

    def save_abort_checksums(self) -> None:
        self._log.abort_checksums.save(self._log.segments.all, self.recovery_point)

    def prune_snapshots(self) -> None:
        """Between segment starts keep only the newest snapshot, and the one that recovery would use now."""
        log = self._log
        saved = log.directory.checkpoints.saved_recovery_point(log.directory.key)
        keep = {segment.base_offset for segment in log.segments.all}
        keep.update(log.snapshots.offsets[-1:], [offset for offset in log.snapshots.offsets if offset <= saved][-1:])
        log.snapshots.remove(lambda offset: offset not in keep)

    def plan_last(self) -> _Plan | None:
        """A flush after which a start has nothing to read. None if that is so already."""
        log = self._log
        if log.segments.active is None:
            return None
        settled = self.recovery_point == log.end_offset and not (log.snapshots.unsynced or log.directory.is_new)
        if settled and log.snapshots.offsets[-1:] == [log.end_offset]:
            return None
        log.segments.active.seal()
        self._wants_snapshot = True
        return self.plan(full=True)


async def flush_together(logs: Sequence["Log"]) -> None:
    """Flush many logs of one folder lightly, in one call of the disk. It writes nothing, so a full disk allows it."""
    plans = [
        (log, log.flusher.plan(full=False), log.directory.changes)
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
            log.flusher.finish(plan, changes)


def flush_now(logs: Sequence["Log"]) -> None:
    """Flush many logs in full, blocking, with their syncs side by side."""
    plans = [(log, plan) for log in logs if (plan := log.flusher.plan_last())]
    if not plans:
        return
    volume = logs[0].directory.volume
    volume.sync_now([path for _, plan in plans for path in plan.files])
    for log, plan in plans:
        log.flusher.install(plan)
    volume.sync_now(list(dict.fromkeys(path for log, _ in plans for path in log.directory.unsynced_paths())))
    for log, plan in plans:
        log.flusher.finish(plan, log.directory.changes)
