"""The store for brokers that share a process. Whoever campaigns first is the controller, until it resigns."""

from collections import deque
from collections.abc import Awaitable, Callable
from contextlib import closing
from itertools import islice
from pathlib import Path
from typing import TYPE_CHECKING, Any, Final

import trio

from odradek.broker.metadata.store import (
    MAX_COMMIT_BYTES,
    Changes,
    Rejected,
    Reload,
    StoreError,
    Term,
    Unknown,
    apply_to,
    size_of,
)

if TYPE_CHECKING:
    pass

Offload = Callable[[Callable[[], Any]], Awaitable[Any]]

_COMMITS_KEPT: Final = 64  # watchers in the same process are never far behind


class SqliteStore:
    """Reads come from memory, and each commit is synced to the file first. With no path there is no file or thread."""

    def __init__(self, path: Path | None, offload: Offload = trio.to_thread.run_sync) -> None:
        """Raises `StoreError` if the file cannot be read."""
        self._file = _File(path) if path else None
        self._offload = offload
        self.revision, self.epoch, self._entries = self._file.read() if self._file else (0, 0, {})
        self._recent: deque[tuple[int, Changes]] = deque(maxlen=_COMMITS_KEPT)
        self._committed = trio.Event()
        self._writing = trio.StrictFIFOLock()
        self._office = trio.Semaphore(1)
        self._term: Term | None = None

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

    async def campaign(self, node_id: int) -> Term:
        await self._office.acquire()

        def resign() -> None:
            if self._term is term:
                self._term = None
                term.lost.set()
                self._office.release()

        self.epoch += 1  # stored with the term's first commit, before which nobody has heard of it
        term = self._term = Term(node_id, self.epoch, resign)
        return term

    def depose(self, epoch: int) -> None:
        if self._term and self._term.epoch == epoch:
            self._term.resign()

    async def commit(self, term: Term, base: int, changes: Changes) -> int:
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


class _File:
    """Two tables: the entries, and one row with the revision and the controller's epoch."""

    def __init__(self, path: Path) -> None:
        import sqlite3  # a throwaway cluster does without

        self._path = path
        self._errors = sqlite3.Error
        self._in_doubt: dict[str, None] = {}
        try:
            self._database: sqlite3.Connection = sqlite3.connect(path, check_same_thread=False)
        except sqlite3.Error as error:
            raise StoreError(f"cannot open the metadata in {path}: {error}") from error

    def close(self) -> None:
        self._database.close()

    def read(self) -> tuple[int, int, dict[str, bytes]]:
        try:
            self._database.executescript(
                """
                PRAGMA locking_mode = EXCLUSIVE;  -- so that WAL needs no shared memory, which network disks lack
                PRAGMA journal_mode = WAL;
                PRAGMA synchronous = FULL;
                PRAGMA fullfsync = ON;
                BEGIN;
                CREATE TABLE IF NOT EXISTS entries (key TEXT PRIMARY KEY, value BLOB NOT NULL) WITHOUT ROWID;
                CREATE TABLE IF NOT EXISTS head (id INTEGER PRIMARY KEY, revision INTEGER, epoch INTEGER);
                COMMIT;
                """
            )
            with closing(self._database.cursor()) as cursor:
                revision, epoch = cursor.execute("SELECT revision, epoch FROM head").fetchone() or (0, 0)
                return revision, epoch, dict(cursor.execute("SELECT key, value FROM entries"))
        except self._errors as error:
            self.close()
            raise StoreError(f"cannot read the metadata in {self._path}: {error}") from error

    def write(self, revision: int, epoch: int, changes: Changes, before: dict[str, bytes]) -> None:
        # A failed write may have reached the disk. Memory went on without it, so the next write undoes it.
        rows = {key: before.get(key) for key in self._in_doubt} | dict(changes)
        try:
            with self._database as database:
                database.executemany(
                    "REPLACE INTO entries VALUES (?, ?)", [r for r in rows.items() if r[1] is not None]
                )
                database.executemany("DELETE FROM entries WHERE key = ?", [(key,) for key in rows if rows[key] is None])
                database.execute("REPLACE INTO head VALUES (1, ?, ?)", (revision, epoch))
        except self._errors as error:
            self._in_doubt = dict.fromkeys(rows)
            raise Unknown(f"cannot write the metadata in {self._path}: {error}") from error
        self._in_doubt = {}
