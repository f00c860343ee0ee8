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
    """Reads come from memory, and each commit is synced to the file first. With no path there is no file or thread."""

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
        self._office = trio.Semaphore(1)
        self._term: ControllerEpoch | None = None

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
        await self._office.acquire()

        def resign() -> None:
            if self._term is term:
                self._term = None
                term.lost.set()
                self._office.release()

        self.epoch += 1  # stored with the term's first commit, before which nobody has heard of it
        term = self._term = ControllerEpoch(node_id, self.epoch, resign)
        return term

    def depose(self, epoch: int) -> None:
        if self._term and self._term.epoch == epoch:
            self._term.resign()

    async def commit(self, term: ControllerEpoch, base: int, changes: Changes) -> int:
        async with self._writing:
            if term is not self._term:
                raise Rejected(f"controller epoch {term.epoch} is over")
            if base != self.revision:
                raise Rejected(f"the latest revision is {self.revision}, not {base}")
            if size_of(changes) > MAX_COMMIT_BYTES:
                raise Rejected(f"a commit holds at most {MAX_COMMIT_BYTES} bytes")
            if file := self._file:
                with trio.CancelScope(shield=True):  # memory must follow the file
                    await self._offload(lambda: file.write(base + 1, term.epoch, changes, self._entries))
            self.revision = base + 1
            apply_to(self._entries, changes)
            self._recent.append((self.revision, dict(changes)))
            self._committed.set()
            self._committed = trio.Event()
            return self.revision
