"""Opening a data folder's metadata store, and refusing one that is damaged or older than the logs."""

import logging
from collections.abc import Callable, Iterator
from contextlib import AbstractAsyncContextManager, AsyncExitStack, closing, contextmanager
from itertools import count
from pathlib import Path

import trio
from msgspec.structs import replace

from odradek.broker.hosting.data_folder import FORMAT, IDENTITY, RECOVER, DataFolder, FolderRefused, Identity
from odradek.broker.hosting.options import HostOptions
from odradek.broker.hosting.secured_folder import DowngradeCheck
from odradek.broker.metadata.recovering import newest_unknown, read_checkpoints, restore
from odradek.broker.metadata.sqlite_store import SqliteStore
from odradek.broker.metadata.store import WENT_BACK_REMEDY, WITHOUT_ZOOKEEPER, Store, StoreDamaged, StoreUnreachable
from odradek.broker.network.environment import Environment
from odradek.broker.settings.values import Settings
from odradek.wire.uuids import random_uuid, uuid_text

log = logging.getLogger("odradek.host")

AroundStore = Callable[[Store], AbstractAsyncContextManager[object]]
"""Entered when a store has been opened and not yet checked, and left before the folder is unlocked.

Whoever changes the folder while no broker runs can finish there what a crash interrupted.
"""


@contextmanager
def zookeeper_is_optional(folder: DataFolder) -> Iterator[None]:
    """Say how to go on if no ZooKeeper answers, unless the folder's metadata is there."""
    try:
        yield
    except StoreUnreachable as error:
        if folder.identity and folder.identity.metadata == "zookeeper":
            raise
        raise StoreUnreachable(f"{error}. {WITHOUT_ZOOKEEPER}") from None


class StoreOpener:
    """Opens the store. With `recovers_metadata`, it rebuilds from the brokers' checkpoints what it would refuse."""

    def __init__(
        self,
        env: Environment,
        options: HostOptions,
        folder: DataFolder,
        resources: AsyncExitStack,
        around_store: AroundStore,
        downgrade: DowngradeCheck,
    ) -> None:
        self._env = env
        self._options = options
        self._recovers = options.recovers_metadata
        self._folder = folder
        self._resources = resources
        self._around_store = around_store
        self._downgrade = downgrade

    async def open(self, broker_ids: list[int], protocols: set[str], given: Store | None) -> tuple[Store, Identity]:
        """Return the store, and the identity to record once nothing else can be refused.

        A new folder's is recorded here already, or a crash would leave files in a folder that is not ours.
        """
        folder, settings, known_id = self._folder, Settings(self._options.config), self._cluster_id()
        _check_cluster_id(settings, known_id, f"the data folder {folder.path}")
        cluster_id = known_id or settings["cluster.id"] or uuid_text(random_uuid(self._env.random))
        identity = Identity(FORMAT, cluster_id=cluster_id, broker_ids=broker_ids, metadata="sqlite")
        if settings["zookeeper.connect"]:
            with zookeeper_is_optional(folder):
                return await self._open_zookeeper(identity, known_id is None, settings, protocols)
        if folder.identity and folder.identity.metadata == "zookeeper":
            raise FolderRefused(f"the data folder {folder.path} keeps its metadata in ZooKeeper: set zookeeper.connect")
        if not folder.broker_ids():
            folder.record(identity)
        if given is None and not self._options.throwaway:
            return await self._sqlite_store(), identity
        store = given or SqliteStore(None)
        await self._resources.enter_async_context(self._around_store(store))
        await self._downgrade.check_metadata(store)
        return store, identity

    def _cluster_id(self) -> str | None:
        """Return the folder's cluster id, which its brokers must agree with. None if nothing in it gives one."""
        known = self._folder.identity.cluster_id if self._folder.identity else None
        checkpoints = read_checkpoints(self._env.disk, self._folder.broker_paths_found())
        paths = {checkpoint.cluster_id: path for path, checkpoint in checkpoints.items()}
        if len(paths) > 1:
            first, second, *_ = (path.parent for path in paths.values())
            raise FolderRefused(f"{first} and {second} belong to different clusters: move one of them away")
        found = next(iter(paths), known)
        if found and found != known and not self._recovers:
            raise FolderRefused(
                f"{self._folder.path / IDENTITY} names the cluster {known!r}, and {paths[found].parent} belongs to "
                f"{found}: put back the right one, or {RECOVER}"
            )
        return found

    async def _open_zookeeper(
        self, identity: Identity, is_new: bool, settings: Settings, protocols: set[str]
    ) -> tuple[Store, Identity]:
        from odradek.broker.metadata.zookeeper_settings import read_security
        from odradek.broker.metadata.zookeeper_store import open_zookeeper_store

        known, timeout_ms = self._folder.identity, settings["zookeeper.session.timeout.ms"]
        security = read_security(settings, protocols)
        earlier = await self._sqlite_store() if known and known.metadata == "sqlite" else None
        store = await self._resources.enter_async_context(
            open_zookeeper_store(
                settings["zookeeper.connect"],
                timeout_ms,
                settings["zookeeper.connection.timeout.ms"],
                cluster_id=identity.cluster_id,
                is_new=is_new,
                may_found=self._recovers,
                move_from=earlier,
                security=security,
            )
        )
        where = f"the metadata in ZooKeeper at {settings['zookeeper.connect']}"
        _check_cluster_id(settings, store.cluster_id, where)
        # A ZooKeeper that was restored names the last controller until its session has timed out.
        await self._check(store, where, WENT_BACK_REMEDY, timeout_s=2 * timeout_ms / 1000)
        if self._recovers:  # leave the controller election to a broker that started with this one and has a newer copy
            await trio.sleep(timeout_ms / 1000)
        identity = replace(identity, cluster_id=store.cluster_id, metadata="zookeeper")
        # At once, since metadata.sqlite is out of date from here on. New brokers are left to the caller.
        self._folder.record(replace(identity, broker_ids=self._folder.broker_ids() or identity.broker_ids))
        return store, identity

    async def _sqlite_store(self) -> SqliteStore:
        path = self._folder.sqlite_path
        try:
            store = self._read_sqlite()
        except StoreDamaged as damage:
            if not self._recovers:
                raise FolderRefused(f"{damage}: {RECOVER}") from None
            self._set_aside(path)
            store = self._new_sqlite()
        self._resources.enter_context(closing(store))
        await self._check(store, str(path), f"put back the newer file, or {RECOVER}", timeout_s=1)
        return store

    def _read_sqlite(self) -> SqliteStore:
        folder, path = self._folder, self._folder.sqlite_path
        if any(entry.name == path.name and entry.size for entry in self._env.disk.entries(folder.path)):
            return SqliteStore(path)
        if folder.broker_paths_found():
            raise StoreDamaged(f"the data folder {folder.path} has lost {path.name}")
        return self._new_sqlite()

    def _new_sqlite(self) -> SqliteStore:
        from odradek.broker.metadata import sqlite_file  # a throwaway cluster does without

        with self._folder.explained():
            sqlite_file.create(self._env.disk, self._folder.sqlite_path)
        return SqliteStore(self._folder.sqlite_path)

    def _set_aside(self, path: Path) -> None:
        disk = self._env.disk
        with self._folder.explained():
            kept = next(name for number in count(1) if not disk.exists(name := f"{path}.{number}.damaged"))
            for ending in ("-journal", "-wal", ""):  # SQLite would apply the first two to the next file of this name
                if disk.exists(f"{path}{ending}"):
                    disk.rename(f"{path}{ending}", f"{kept}{ending}")
        if disk.exists(kept):
            log.warning("Starting %s anew. What was left of it is kept as %s", path, kept)
        if not read_checkpoints(disk, self._folder.broker_paths_found()):
            log.warning("No broker has a copy of it: adopt the strays, and make settings, ACLs and credentials again")

    async def _check(self, store: Store, where: str, remedy: str, timeout_s: float) -> None:
        """Refuse metadata that is older than the brokers' checkpoints, or has more security than this start."""
        await self._resources.enter_async_context(self._around_store(store))
        checkpoints = read_checkpoints(self._env.disk, self._folder.broker_paths_found())
        if path := await newest_unknown(store, checkpoints):
            if not self._recovers:
                raise FolderRefused(f"{where} is older than the logs, as {path} shows: {remedy}")
            if await restore(store, checkpoints[path], self._env.clock.now_ms(), timeout_s):
                log.warning("Rebuilt %s from %s. Restart the clients that were running", where, path)
        await self._downgrade.check_metadata(store)


def _check_cluster_id(settings: Settings, found: str | None, where: str) -> None:
    if found and settings["cluster.id"] not in (None, found):
        raise FolderRefused(f"{where} belongs to the cluster {found}, and cluster.id is {settings['cluster.id']}")
