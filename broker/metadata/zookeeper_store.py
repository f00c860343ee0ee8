"""The store for brokers in many processes. ZooKeeper provides the consensus; `zookeeper_layout.py` has the nodes."""

from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager, suppress
from typing import Any, Final, NamedTuple
from uuid import uuid4

import msgspec
import trio

from odradek.broker.metadata.sqlite_store import SqliteStore
from odradek.broker.metadata.store import (
    MAX_COMMIT_BYTES,
    Changes,
    ControllerEpoch,
    Rejected,
    Reload,
    StoreError,
    Unknown,
    apply_to,
    size_of,
)
from odradek.broker.metadata.zookeeper_connection import Connection, Interrupted, ZNode, exceptions
from odradek.broker.metadata.zookeeper_history import FINGERPRINT_BYTES, FINGERPRINTS_KEPT, History, fingerprint
from odradek.broker.metadata.zookeeper_layout import (
    Paths,
    SnapshotNode,
    close_nodes,
    damaged,
    decode_node,
    join_or_found,
    snapshot_parts,
)
from odradek.broker.metadata.zookeeper_session import ZooKeeperSession, connect
from odradek.broker.metadata.zookeeper_settings import ZooKeeperSecurity, log, parse_address

# A snapshot is due after this many commits, or once they outweigh the last snapshot and this floor.
COMMITS_PER_SNAPSHOT: Final = 500
_SMALLEST_LOG_BYTES: Final = 4 * 1024 * 1024
_RETRY_S: Final = 0.1
_OPEN_TIMEOUT_S: Final = 30


class _Claim(msgspec.Struct):
    """What the controller's node holds."""

    broker_id: int
    epoch: int
    token: str  # tells our claim from a rival's when the reply to it was lost


class _Loaded(NamedTuple):
    revision: int
    entries: dict[str, bytes]
    fingerprints: bytes  # of the commits that lead up to `revision`


class ZooKeeperStore:
    def __init__(self, session: ZooKeeperSession, paths: Paths, cluster_id: str, tasks: trio.Nursery) -> None:
        self.cluster_id = cluster_id
        self._session = session
        self._paths = paths
        self._tasks = tasks
        self._history = History(session.hosts, paths, cluster_id)
        self._deposing: set[int] = set()
        self._held: tuple[ControllerEpoch, int] | None = (
            None  # our latest epoch, and the version that it gave the epoch's node
        )
        self._snapshot_revision = 0
        self._snapshot_bytes = 0
        self._log_bytes = 0
        self._is_compacting = False

    async def stay_connected(self) -> None:
        """Reconnect whenever need be. Raises `StoreError`, before any read or write, if the history has changed."""
        await self._session.stay_connected(self._history.check)

    async def load(self) -> tuple[int, dict[str, bytes]]:
        revision, entries, _ = await self._session.repeat(self._load)
        return revision, entries

    async def watch(self, after_revision: int) -> list[tuple[int, Changes]]:
        session, revision = self._session, after_revision + 1
        path = self._paths.commit(revision)
        while True:
            notified = session.notified
            if commit := await session.get(path):
                self._history.saw(revision, commit)
                return [(revision, _decode_commit(path, commit))]
            if not await session.exists(path, watch=True):
                # Commits are pruned oldest first. While ours is there, the next is yet to come.
                if not await session.get(self._paths.commit(after_revision), watch=True):
                    raise Reload
                await notified.wait()

    async def campaign(self, node_id: int) -> ControllerEpoch:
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
        controller_epoch = ControllerEpoch(node_id, claim.epoch, resign, lost)
        self._held = (controller_epoch, version)
        self._tasks.start_soon(self._watch_epoch, controller_epoch, token, self._session.connection)
        return controller_epoch

    def depose(self, epoch: int) -> None:
        if epoch not in self._deposing:  # the hint comes again with each heartbeat that fails
            self._deposing.add(epoch)
            self._tasks.start_soon(self._depose, epoch)

    async def commit(self, controller_epoch: ControllerEpoch, base: int, changes: Changes) -> int:
        if size_of(changes) > MAX_COMMIT_BYTES:
            raise Rejected(f"a commit holds at most {MAX_COMMIT_BYTES} bytes")
        data = msgspec.msgpack.encode(dict(changes))
        transaction = self._fenced_by(controller_epoch)
        transaction.check(self._paths.commit(base), -1)
        transaction.create(self._paths.commit(base + 1), data)
        await self._write(transaction)
        self._log_bytes += len(data)
        is_heavy = self._log_bytes > max(self._snapshot_bytes, _SMALLEST_LOG_BYTES)
        if (is_heavy or base + 1 - self._snapshot_revision >= COMMITS_PER_SNAPSHOT) and not self._is_compacting:
            self._is_compacting = True
            self._tasks.start_soon(self._compact, controller_epoch)
        return base + 1

    # Reading

    async def _load(self, connection: Connection) -> _Loaded:
        """Read the snapshot and the commits after it, through one connection, so that all is of one history."""
        await connection.call(lambda client: client.sync_async(self._paths.root))
        await self._history.check(connection)
        while snapshot := await connection.get(self._paths.snapshot):
            try:
                return await self._read_from(connection, decode_node(self._paths.snapshot, snapshot.data, SnapshotNode))
            except Reload as missing:
                if await connection.get(self._paths.snapshot) == snapshot:  # else it was replaced while being read
                    raise damaged(f"{missing} is missing") from None
        raise damaged(f"{self._paths.snapshot} is missing")

    async def _read_from(self, connection: Connection, snapshot: SnapshotNode) -> _Loaded:
        paths = self._paths
        data = b"".join([(await _require(connection, paths.part(name))).data for name in snapshot.parts])
        entries = decode_node(f"the snapshot in {paths.snapshots}", data, dict[str, bytes], msgspec.msgpack.decode)
        numbers = [int(name) for name in await connection.children(paths.log) if name.isdecimal()]
        latest = max([snapshot.revision, *numbers])
        commit = await _require(connection, paths.commit(snapshot.revision))
        fingerprints, log_bytes = [snapshot.fingerprints or fingerprint(commit)], 0
        for revision in range(snapshot.revision + 1, latest + 1):
            commit = await _require(connection, paths.commit(revision))
            apply_to(entries, _decode_commit(paths.commit(revision), commit))
            fingerprints.append(fingerprint(commit))
            log_bytes += len(commit.data)
        self._history.saw(latest, commit)
        self._snapshot_revision, self._snapshot_bytes, self._log_bytes = snapshot.revision, len(data), log_bytes
        return _Loaded(latest, entries, b"".join(fingerprints)[-FINGERPRINTS_KEPT * FINGERPRINT_BYTES :])

    # The election

    async def _win(self, node_id: int, token: str) -> tuple[_Claim, int]:
        session, paths = self._session, self._paths
        while True:
            notified = session.notified
            node = await session.get(paths.epoch)
            epoch = decode_node(paths.epoch, node.data if node else b"", int)
            assert node is not None
            holder = await self._holder(watch=True)
            if holder and holder.token == token and epoch == holder.epoch:
                return holder, node.version
            if holder:
                await notified.wait()
                continue
            claim = _Claim(node_id, epoch + 1, token)
            transaction = session.transaction()
            transaction.create(paths.controller, msgspec.json.encode(claim), ephemeral=True)
            transaction.set_data(paths.epoch, b"%d" % claim.epoch, version=node.version)
            with suppress(Interrupted):  # either way, the next round reads who won
                await session.applied(transaction)

    async def _holder(self, *, watch: bool = False) -> _Claim | None:
        node = await self._session.get(self._paths.controller, watch=watch)
        return decode_node(self._paths.controller, node.data, _Claim) if node else None

    async def _watch_epoch(self, controller_epoch: ControllerEpoch, token: str, connection: Connection) -> None:
        """Resign when the controller's node goes, or the connection ends that the epoch was won on."""
        path = self._paths.controller
        with suppress(Interrupted, exceptions.KazooException):
            while not controller_epoch.lost.is_set():
                notified = self._session.notified
                node = await connection.get(path, watch=True)
                if node is None or decode_node(path, node.data, _Claim).token != token:
                    break
                await notified.wait()
        controller_epoch.resign()

    async def _depose(self, epoch: int) -> None:
        await self._vacate(lambda claim: claim.epoch == epoch)
        self._deposing.remove(epoch)

    async def _vacate(self, matches: Callable[[_Claim], bool]) -> None:
        """Delete the controller's node. The check of the epoch spares a successor who has won meanwhile."""
        session, paths = self._session, self._paths
        while (epoch := await session.get(paths.epoch)) and (holder := await self._holder()) and matches(holder):
            transaction = session.transaction()
            transaction.check(paths.epoch, epoch.version)
            transaction.delete(paths.controller)
            with suppress(Interrupted):
                if await session.applied(transaction):
                    return
            await trio.sleep(_RETRY_S)

    # Writing

    def _fenced_by(self, controller_epoch: ControllerEpoch) -> Any:
        """A transaction that ZooKeeper applies only while this epoch holds."""
        if self._held is None or self._held[0] is not controller_epoch or controller_epoch.lost.is_set():
            raise Rejected(f"controller epoch {controller_epoch.epoch} is over")
        transaction = self._session.transaction()
        transaction.check(self._paths.epoch, self._held[1])
        transaction.check(self._paths.controller, -1)
        return transaction

    async def _write(self, transaction: Any) -> None:
        try:
            applied = await self._session.applied(transaction)
        except (Interrupted, exceptions.KazooException) as error:
            raise Unknown(f"no answer from ZooKeeper: {str(error) or type(error).__name__}") from error
        if not applied:
            raise Rejected("ZooKeeper has a later controller or a later revision")

    async def _compact(self, controller_epoch: ControllerEpoch) -> None:
        """Write a snapshot, then prune up to the one before it, which spares a broker that lags a little a reload."""
        paths = self._paths
        try:
            revision, entries, fingerprints = await self._session.repeat(self._load)
            keep_from, parts = self._snapshot_revision, snapshot_parts(entries)
            for name, data in parts.items():
                transaction = self._fenced_by(controller_epoch)
                transaction.create(paths.part(name), data)
                await self._write(transaction)
            transaction = self._fenced_by(controller_epoch)
            transaction.set_data(paths.snapshot, msgspec.json.encode(SnapshotNode(revision, list(parts), fingerprints)))
            await self._write(transaction)
            self._snapshot_revision, self._snapshot_bytes, self._log_bytes = revision, sum(map(len, parts.values())), 0
            old = [paths.part(name) for name in await self._session.children(paths.snapshots) if name not in parts]
            numbers = [int(name) for name in await self._session.children(paths.log) if name.isdecimal()]
            old += [paths.commit(number) for number in numbers if number < keep_from]
            for start in range(0, len(old), COMMITS_PER_SNAPSHOT):
                transaction = self._fenced_by(controller_epoch)
                for path in old[start : start + COMMITS_PER_SNAPSHOT]:
                    transaction.delete(path)
                await self._write(transaction)
        except (Rejected, Unknown):
            pass  # the next controller will do it
        finally:
            self._is_compacting = False


async def _require(connection: Connection, path: str) -> ZNode:
    if node := await connection.get(path):
        return node
    raise Reload(path)


def _decode_commit(path: str, commit: ZNode) -> Changes:
    return decode_node(path, commit.data, dict[str, bytes | None], msgspec.msgpack.decode)


@asynccontextmanager
async def open_zookeeper_store(
    address: str,
    session_timeout_ms: int,
    connection_timeout_ms: int,
    *,
    cluster_id: str,
    is_new: bool,
    may_found: bool = False,
    move_from: SqliteStore | None = None,
    security: ZooKeeperSecurity | None = None,
) -> AsyncIterator[ZooKeeperStore]:
    """Join the cluster at `host:port,...[/chroot]`, or found it, with the metadata of `move_from` if that is given.

    `cluster_id` is the data folder's. One that `is_new` takes whichever id is there instead. One that is not
    founds the cluster again only if it `may_found`. Raises `StoreError`.
    """
    servers, chroot = parse_address(address)
    paths, timeout_s, security = Paths(chroot), connection_timeout_ms / 1000, security or ZooKeeperSecurity()
    async with connect(servers, session_timeout_ms / 1000, timeout_s, security) as session:
        with trio.move_on_after(max(timeout_s, _OPEN_TIMEOUT_S)) as opening, session.explained():
            while True:
                try:
                    cluster_id = await join_or_found(session, paths, cluster_id, is_new, may_found, move_from)
                    if security.closes_nodes and (count := await close_nodes(session.connection, paths.root)):
                        log.warning("Closed %d nodes under %s that were open to all", count, paths.root)
                    break
                except Interrupted:
                    await session.open(timeout_s)
        if opening.cancelled_caught:
            raise StoreError(f"cannot use {paths.root} in ZooKeeper at {session.hosts}: it keeps failing to answer")
        async with trio.open_nursery() as tasks:
            store = ZooKeeperStore(session, paths, cluster_id, tasks)
            tasks.start_soon(store.stay_connected)
            yield store
            tasks.cancel_scope.cancel()
