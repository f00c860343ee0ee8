"""Opening a data folder's metadata store, and refusing one that is damaged or older than the logs."""

import logging
from contextlib import AsyncExitStack, closing
from itertools import count
from pathlib import Path

import trio
from msgspec.structs import replace

from odradek.broker.hosting.data_folder import IDENTITY, RECOVER, DataFolder, FolderRefused, Identity
from odradek.broker.hosting.restoring import resume_restore
from odradek.broker.metadata.recovering import newest_unknown, read_checkpoints, restore
from odradek.broker.metadata.sqlite_store import SqliteStore
from odradek.broker.metadata.store import WENT_BACK_REMEDY, Store, StoreDamaged
from odradek.broker.network.environment import Environment
from odradek.broker.settings.values import Settings
from odradek.testkit.saved_state import Saved

log = logging.getLogger("odradek.host")


class StoreOpener:
    """With `recovers`, it rebuilds from the brokers' checkpoints what it would otherwise refuse."""

    def __init__(
        self, env: Environment, folder: DataFolder, saved: Saved, resources: AsyncExitStack, *, recovers: bool
    ) -> None:
        self._env = env
        self._folder = folder
        self._saved = saved
        self._resources = resources
        self._recovers = recovers

    def cluster_id(self) -> str | None:
        """The folder's, which its brokers must agree with. None if nothing in it gives one."""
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

    async def open_in_memory(self, identity: Identity, store: Store | None) -> Store:
        self._refuse_if_in_zookeeper()
        self._folder.record(identity)
        store = store or SqliteStore(None)
        await resume_restore(self._saved, store)
        return store

    async def open_sqlite(self, identity: Identity) -> Store:
        self._refuse_if_in_zookeeper()
        if self._folder.identity is None:  # before the file exists, or a crash would leave a folder that is not ours
            self._folder.record(identity)
        store = await self._sqlite_store()
        self._folder.record(identity)
        return store

    async def open_zookeeper(self, identity: Identity, is_new: bool, settings: Settings, protocols: set[str]) -> Store:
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
        await resume_restore(self._saved, store)  # there may be seeds to finish
        where = f"the metadata in ZooKeeper at {settings['zookeeper.connect']}"
        # A ZooKeeper that was restored keeps the last controller in office until that one's session has timed out.
        await self._check_against_brokers(store, where, WENT_BACK_REMEDY, patience_s=2 * timeout_ms / 1000)
        if self._recovers:  # leave the office free for a broker that was started with this one and has a newer copy
            await trio.sleep(timeout_ms / 1000)
        self._folder.record(replace(identity, cluster_id=store.cluster_id, metadata="zookeeper"))
        return store

    def _refuse_if_in_zookeeper(self) -> None:
        folder = self._folder
        if folder.identity and folder.identity.metadata == "zookeeper":
            raise FolderRefused(f"the data folder {folder.path} keeps its metadata in ZooKeeper: set zookeeper.connect")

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
        await resume_restore(self._saved, store)
        await self._check_against_brokers(store, str(path), f"put back the newer file, or {RECOVER}", patience_s=1)
        return store

    def _read_sqlite(self) -> SqliteStore:
        folder, path = self._folder, self._folder.sqlite_path
        if any(entry.name == path.name and entry.size for entry in self._env.disk.entries(folder.path)):
            return SqliteStore(path)
        if folder.broker_paths_found():
            raise StoreDamaged(f"the data folder {folder.path} has lost {path.name}")
        return self._new_sqlite()

    def _new_sqlite(self) -> SqliteStore:
        with self._folder.explained():
            self._env.disk.write(self._folder.sqlite_path, b"")
            self._env.disk.restrict(self._folder.sqlite_path)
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

    async def _check_against_brokers(self, store: Store, where: str, remedy: str, patience_s: float) -> None:
        checkpoints = read_checkpoints(self._env.disk, self._folder.broker_paths_found())
        if path := await newest_unknown(store, checkpoints):
            if not self._recovers:
                raise FolderRefused(f"{where} is older than the logs, as {path} shows: {remedy}")
            if await restore(store, checkpoints[path], self._env.clock.now_ms(), patience_s):
                log.warning("Rebuilt %s from %s. Restart the clients that were running", where, path)
