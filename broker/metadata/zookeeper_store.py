"""The store for brokers in many processes. ZooKeeper provides the consensus; `zookeeper_layout.py` has the nodes."""

from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager, suppress
from typing import Any, Final
from uuid import uuid4

import msgspec
import trio

from odradek.broker.metadata.sqlite_store import SqliteStore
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
from odradek.broker.metadata.zookeeper_layout import Paths, SnapshotNode, join_or_found, snapshot_parts
from odradek.broker.metadata.zookeeper_session import INTERRUPTED, KazooException, ZooKeeperSession, connect

# A snapshot is due after this many commits, or once they outweigh the last snapshot and this floor.
COMMITS_PER_SNAPSHOT: Final = 500
_SMALLEST_LOG_BYTES: Final = 4 * 1024 * 1024
_RETRY_S: Final = 0.1
_OPEN_TIMEOUT_S: Final = 30

_decode_changes = msgspec.msgpack.Decoder(dict[str, bytes | None]).decode


class _Claim(msgspec.Struct):
    """What the controller's node holds."""

    broker_id: int
    epoch: int
    token: str  # tells our claim from a rival's when the reply to it was lost


class ZooKeeperStore:
    def __init__(self, session: ZooKeeperSession, paths: Paths, cluster_id: str, tasks: trio.Nursery) -> None:
        self.cluster_id = cluster_id
        self._session = session
        self._paths = paths
        self._tasks = tasks
        self._held: tuple[Term, int] | None = None  # our latest term, and the version that it gave the epoch's node
        self._snapshot_revision = 0
        self._snapshot_bytes = 0
        self._log_bytes = 0
        self._is_compacting = False

    async def load(self) -> tuple[int, dict[str, bytes]]:
        await self._session.read(lambda: self._session.client.sync_async(self._paths.root))
        while True:
            with suppress(Reload):  # a new snapshot replaced the one that was being read
                return await self._read_all()
            await trio.sleep(_RETRY_S)

    async def watch(self, after_revision: int) -> list[tuple[int, Changes]]:
        session, path = self._session, self._paths.commit(after_revision + 1)
        while True:
            stirred = session.stirred
            if node := await session.get(path):
                return [(after_revision + 1, _decode_changes(node[0]))]
            if not await session.exists(path, watch=True):
                # Commits are pruned oldest first. While ours is there, the next is yet to come.
                if not await session.exists(self._paths.commit(after_revision)):
                    raise Reload
                await stirred.wait()

    async def campaign(self, node_id: int) -> Term:
        token, lost = uuid4().hex, trio.Event()

        def resign() -> None:
            if not lost.is_set():
                lost.set()
                self._tasks.start_soon(self._vacate, lambda claim: claim.token == token)

        try:
            claim, version = await self._win(node_id, token)
        except BaseException:
            resign()  # a claim that is on its way may still win
            raise
        term = Term(node_id, claim.epoch, resign, lost)
        self._held = (term, version)
        self._tasks.start_soon(self._watch_term, term, token, self._session.disconnections)
        return term

    def depose(self, epoch: int) -> None:
        self._tasks.start_soon(self._vacate, lambda claim: claim.epoch == epoch)

    async def commit(self, term: Term, base: int, changes: Changes) -> int:
        if size_of(changes) > MAX_COMMIT_BYTES:
            raise Rejected(f"a commit holds at most {MAX_COMMIT_BYTES} bytes")
        data = msgspec.msgpack.encode(dict(changes))
        transaction = self._fenced_by(term)
        transaction.check(self._paths.commit(base), -1)
        transaction.create(self._paths.commit(base + 1), data)
        await self._write(transaction)
        self._log_bytes += len(data)
        is_heavy = self._log_bytes > max(self._snapshot_bytes, _SMALLEST_LOG_BYTES)
        if (is_heavy or base + 1 - self._snapshot_revision >= COMMITS_PER_SNAPSHOT) and not self._is_compacting:
            self._is_compacting = True
            self._tasks.start_soon(self._compact, term)
        return base + 1

    # Reading

    async def _read_all(self) -> tuple[int, dict[str, bytes]]:
        snapshot = msgspec.json.decode(await self._require(self._paths.snapshot), type=SnapshotNode)
        data = b"".join([await self._require(self._paths.part(name)) for name in snapshot.parts])
        entries = msgspec.msgpack.decode(data, type=dict[str, bytes])
        latest = max(map(int, await self._session.children(self._paths.log)), default=snapshot.revision)
        log_bytes = 0
        for revision in range(snapshot.revision + 1, latest + 1):
            commit = await self._require(self._paths.commit(revision))
            apply_to(entries, _decode_changes(commit))
            log_bytes += len(commit)
        self._snapshot_revision, self._snapshot_bytes, self._log_bytes = snapshot.revision, len(data), log_bytes
        return latest, entries

    async def _require(self, path: str) -> bytes:
        if node := await self._session.get(path):
            return node[0]
        raise Reload

    # The office

    async def _win(self, node_id: int, token: str) -> tuple[_Claim, int]:
        session, paths = self._session, self._paths
        while True:
            stirred = session.stirred
            epoch = await session.get(paths.epoch)
            holder = await self._holder(watch=True)
            if holder and holder.token == token and epoch and int(epoch[0]) == holder.epoch:
                return holder, epoch[1]
            if holder or not epoch:
                await stirred.wait()
                continue
            claim = _Claim(node_id, int(epoch[0]) + 1, token)
            transaction = session.client.transaction()
            transaction.create(paths.controller, msgspec.json.encode(claim), ephemeral=True)
            transaction.set_data(paths.epoch, b"%d" % claim.epoch, version=epoch[1])
            with suppress(*INTERRUPTED):  # either way, the next round reads who won
                await session.applied(transaction)

    async def _holder(self, *, watch: bool = False) -> _Claim | None:
        node = await self._session.get(self._paths.controller, watch=watch)
        return msgspec.json.decode(node[0], type=_Claim) if node else None

    async def _watch_term(self, term: Term, token: str, disconnections: int) -> None:
        while not term.lost.is_set() and self._session.disconnections == disconnections:
            stirred = self._session.stirred
            try:  # not `read`, which would wait out the very disconnection that ends the term
                pending = self._session.client.get_async(self._paths.controller, self._session.watcher)
                data, _ = await self._session.result(pending)
            except KazooException:
                break
            if msgspec.json.decode(data, type=_Claim).token != token:
                break
            await stirred.wait()
        term.resign()

    async def _vacate(self, matches: Callable[[_Claim], bool]) -> None:
        """Delete the controller's node. The check of the epoch spares a successor who has won meanwhile."""
        session, paths = self._session, self._paths
        while (epoch := await session.get(paths.epoch)) and (holder := await self._holder()) and matches(holder):
            transaction = session.client.transaction()
            transaction.check(paths.epoch, epoch[1])
            transaction.delete(paths.controller)
            with suppress(*INTERRUPTED):
                if await session.applied(transaction):
                    return
            await trio.sleep(_RETRY_S)

    # Writing

    def _fenced_by(self, term: Term) -> Any:
        """A transaction that ZooKeeper applies only while this term holds."""
        if self._held is None or self._held[0] is not term or term.lost.is_set():
            raise Rejected(f"controller epoch {term.epoch} is over")
        transaction = self._session.client.transaction()
        transaction.check(self._paths.epoch, self._held[1])
        transaction.check(self._paths.controller, -1)
        return transaction

    async def _write(self, transaction: Any) -> None:
        try:
            applied = await self._session.applied(transaction)
        except KazooException as error:
            raise Unknown(f"no answer from ZooKeeper: {type(error).__name__}") from error
        if not applied:
            raise Rejected("ZooKeeper has a later controller or a later revision")

    async def _compact(self, term: Term) -> None:
        """Write a snapshot, then prune up to the one before it, which spares a broker that lags a little a reload."""
        paths = self._paths
        try:
            revision, entries = await self.load()
            keep_from, parts = self._snapshot_revision, snapshot_parts(entries)
            for name, data in parts.items():
                transaction = self._fenced_by(term)
                transaction.create(paths.part(name), data)
                await self._write(transaction)
            transaction = self._fenced_by(term)
            transaction.set_data(paths.snapshot, msgspec.json.encode(SnapshotNode(revision, list(parts))))
            await self._write(transaction)
            self._snapshot_revision, self._snapshot_bytes, self._log_bytes = revision, sum(map(len, parts.values())), 0
            old = [paths.part(name) for name in await self._session.children(paths.snapshots) if name not in parts]
            old += [paths.commit(int(n)) for n in await self._session.children(paths.log) if int(n) < keep_from]
            for start in range(0, len(old), COMMITS_PER_SNAPSHOT):
                transaction = self._fenced_by(term)
                for path in old[start : start + COMMITS_PER_SNAPSHOT]:
                    transaction.delete(path)
                await self._write(transaction)
        except (Rejected, Unknown):
            pass  # the next controller will do it
        finally:
            self._is_compacting = False


@asynccontextmanager
async def open_zookeeper_store(
    address: str,
    session_timeout_ms: int,
    connection_timeout_ms: int,
    *,
    cluster_id: str,
    is_new: bool,
    move_from: SqliteStore | None = None,
) -> AsyncIterator[ZooKeeperStore]:
    """Join the cluster at `host:port,...[/chroot]`, or found it, with the metadata of `move_from` if that is given.

    `cluster_id` is the data folder's. One that `is_new` takes whichever id is there instead. Raises `StoreError`.
    """
    hosts, _, chroot = "".join(address.split()).partition("/")
    paths, timeout_s = Paths(chroot), connection_timeout_ms / 1000
    async with connect(hosts, session_timeout_ms / 1000, timeout_s) as session:
        try:
            with trio.fail_after(max(timeout_s, _OPEN_TIMEOUT_S)):
                cluster_id = await join_or_found(session, paths, cluster_id, is_new, move_from)
        except (KazooException, trio.TooSlowError) as error:
            raise StoreError(f"cannot use {paths.root} in ZooKeeper at {hosts}: {type(error).__name__}") from error
        async with trio.open_nursery() as tasks:
            yield ZooKeeperStore(session, paths, cluster_id, tasks)
            tasks.cancel_scope.cancel()
