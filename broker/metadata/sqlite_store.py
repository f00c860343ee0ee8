"""The store for brokers that share a process. Whoever campaigns first is the controller, until it resigns."""

from collections import deque
from collections.abc import Awaitable, Callable
from itertools import islice
from pathlib import Path
from typing import TYPE_CHECKING, Any, Final

import trio

from odradek.broker.metadata.store import (
    MAX_COMMIT_BYTES,
    Changes,
    ControllerEpoch,
    Rejected,
    Reload,
    apply_to,
    size_of,
)

if TYPE_CHECKING:
    from odradek.broker.metadata.sqlite_file import SqliteFile

Offload = Callable[[Callable[[], Any]], Awaitable[Any]]

_COMMITS_KEPT: Final = 64  # watchers in the same process are never far behind


class SqliteStore:
    """Serves reads from memory, and syncs each commit to the file first. With no path there is no file or thread."""

    def __init__(self, path: Path | None, offload: Offload = trio.to_thread.run_sync) -> None:
        """Raises `StoreError` if the file cannot be read."""
        self._file: SqliteFile | None = None
        if path:
            from odradek.broker.metadata import sqlite_file  # a throwaway cluster does without

            self._file = sqlite_file.SqliteFile(path)
        self._offload = offload
        self.revision, self.epoch, self._entries = self._file.read() if self._file else (0, 0, {})
        self._recent: deque[tuple[int, Changes]] = deque(maxlen=_COMMITS_KEPT)
        self._committed = trio.Event()
        self._writing = trio.StrictFIFOLock()
        self._election = trio.Semaphore(1)
        self._current: ControllerEpoch | None = None

    def close(self) -> None:
        if self._file:
            self._file.close()

    async def load(self) -> tuple[int, dict[str, bytes]]:
        async with self._writing:  # a commit of the last controller may still be on its way to the disk
            return self.revision, dict(self._entries)

    async def watch(self, after_revision: int) -> list[tuple[int, Changes]]:
        while self.revision <= after_revision:
            await self._committed.wait()
        missed = self.revision - after_revision
        if missed > len(self._recent):
            raise Reload
        return list(islice(self._recent, len(self._recent) - missed, None))

    async def campaign(self, node_id: int) -> ControllerEpoch:
        await self._election.acquire()

        def resign() -> None:
            if self._current is controller_epoch:
                self._current = None
                controller_epoch.lost.set()
                self._election.release()

        self.epoch += 1  # stored with the epoch's first commit, before which nobody has heard of it
        controller_epoch = self._current = ControllerEpoch(node_id, self.epoch, resign)
        return controller_epoch

    def depose(self, epoch: int) -> None:
        if self._current and self._current.epoch == epoch:
            self._current.resign()

    async def commit(self, controller_epoch: ControllerEpoch, base: int, changes: Changes) -> int:
        async with self._writing:
            if controller_epoch is not self._current:
                raise Rejected(f"controller epoch {controller_epoch.epoch} is over")
            if base != self.revision:
                raise Rejected(f"the latest revision is {self.revision}, not {base}")
            if size_of(changes) > MAX_COMMIT_BYTES:
                raise Rejected(f"a commit holds at most {MAX_COMMIT_BYTES} bytes")
            if file := self._file:
                with trio.CancelScope(shield=True):  # memory must follow the file
                    await self._offload(lambda: file.write(base + 1, controller_epoch.epoch, changes, self._entries))
            self.revision = base + 1
            apply_to(self._entries, changes)
            self._recent.append((self.revision, dict(changes)))
            self._committed.set()
            self._committed = trio.Event()
            return self.revision
