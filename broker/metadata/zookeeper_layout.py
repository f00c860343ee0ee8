"""The nodes under `<chroot>/odradek`, and how a cluster first comes to be there.

```
cluster              its id and the layout's format
broker-ids           its version counts the ids that were generated for brokers
controller           ephemeral: whoever creates it is the controller
epoch                raised along with that; each write checks this node's version
log/<revision>       one commit, never changed
snapshot             the revision of the latest snapshot, the names of its parts, and fingerprints of commits
snapshots/<name>     one part
```

ZooKeeper cannot read a subtree at one instant, which is why the metadata is a log and not a tree of nodes.
"""

from collections.abc import Callable
from contextlib import suppress
from typing import Any, Final, TypeVar
from uuid import uuid4

import msgspec

from odradek.broker.metadata.sqlite_store import SqliteStore
from odradek.broker.metadata.store import DAMAGE_REMEDY, MAX_COMMIT_BYTES, WENT_BACK_REMEDY, StoreDamaged, StoreError
from odradek.broker.metadata.zookeeper_connection import CREATOR_ALL_ACL, OPEN_ACL_UNSAFE, Connection, exceptions
from odradek.broker.metadata.zookeeper_session import ZooKeeperSession
from odradek.broker.metadata.zookeeper_settings import log

T = TypeVar("T")

FORMAT: Final = 1
EMPTY_COMMIT: Final = msgspec.msgpack.encode({})


class ClusterNode(msgspec.Struct):
    format: int
    cluster_id: str
    first_revision: int  # not 0 if the metadata was moved here


class SnapshotNode(msgspec.Struct):
    revision: int
    parts: list[str]
    fingerprints: bytes = b""  # of the commits that lead up to `revision`, the oldest first


class Paths:
    def __init__(self, chroot: str) -> None:
        self.root = f"{chroot}/odradek"
        self.cluster = f"{self.root}/cluster"
        self.broker_ids = f"{self.root}/broker-ids"
        self.controller = f"{self.root}/controller"
        self.epoch = f"{self.root}/epoch"
        self.log = f"{self.root}/log"
        self.snapshot = f"{self.root}/snapshot"
        self.snapshots = f"{self.root}/snapshots"

    def commit(self, revision: int) -> str:
        return f"{self.log}/{revision:020}"

    def part(self, name: str) -> str:
        return f"{self.snapshots}/{name}"


def decode_node(path: str, data: bytes, kind: type[T], decode: Callable[..., Any] = msgspec.json.decode) -> T:
    try:
        value: T = decode(data, type=kind)
    except (msgspec.DecodeError, UnicodeDecodeError):
        raise damaged(f"{path} cannot be decoded") from None
    return value


def damaged(evidence: str) -> StoreDamaged:
    return StoreDamaged(f"the metadata in ZooKeeper is damaged ({evidence}): {DAMAGE_REMEDY}")


def snapshot_parts(entries: dict[str, bytes]) -> dict[str, bytes]:
    """Cut the entries into pieces that fit a node, under names that no other writer will choose."""
    data, name = msgspec.msgpack.encode(entries), uuid4().hex
    starts = range(0, len(data), MAX_COMMIT_BYTES)
    return {f"{name}-{number}": data[start : start + MAX_COMMIT_BYTES] for number, start in enumerate(starts)}


async def join_or_found(
    session: ZooKeeperSession,
    paths: Paths,
    cluster_id: str,
    is_new: bool,
    may_found: bool,
    move_from: SqliteStore | None,
) -> str:
    """Return the id of the cluster that is there, after making sure that the data folder belongs to it.

    Raises `Interrupted`, and may then be called again.
    """
    where = f"ZooKeeper at {session.hosts}, under {paths.root},"
    if not await session.connection.exists(paths.cluster):
        if not (is_new or may_found or move_from):
            # Founding it anew would make every stored partition a stray.
            raise StoreError(
                f"{where} holds no cluster, but the data folder belongs to {cluster_id}: check the chroot. If "
                f"ZooKeeper has lost its data, {WENT_BACK_REMEDY}"
            )
        await _found(session, paths, cluster_id, move_from)
    node = await session.connection.get(paths.cluster)
    try:
        cluster = msgspec.json.decode(node.data if node else b"", type=ClusterNode)
    except (msgspec.DecodeError, UnicodeDecodeError):
        raise StoreError(f"{where} holds something that is not an Odradek cluster") from None
    if cluster.format > FORMAT:
        raise StoreError(f"{where} holds metadata of format {cluster.format}, and this release reads up to {FORMAT}")
    if not is_new and cluster.cluster_id != cluster_id:
        raise StoreError(f"{where} holds cluster {cluster.cluster_id}, but the data folder belongs to {cluster_id}")
    if move_from and move_from.revision != cluster.first_revision:
        raise StoreError(f"{where} got this cluster's metadata earlier, and the data folder has since run without it")
    return cluster.cluster_id


async def close_nodes(connection: Connection, path: str) -> int:
    """Leave each node from `path` down that is open to all to our login alone. Return how many there were."""
    try:
        acls, stat = await connection.call(lambda client: client.get_acls_async(path))
        is_open = any(acl.id.scheme == "world" for acl in acls)
        if is_open:
            stat = await connection.call(lambda client: client.set_acls_async(path, CREATOR_ALL_ACL))
    except exceptions.NoNodeError:  # pruned meanwhile
        return 0
    children = await connection.children(path) if stat.numChildren else []
    return is_open + sum([await close_nodes(connection, f"{path}/{child}") for child in children])


async def _found(session: ZooKeeperSession, paths: Paths, cluster_id: str, move_from: SqliteStore | None) -> None:
    """Create the cluster in one transaction, so that of two founders one wins, and a move cut short is no move."""
    revision, entries = await move_from.load() if move_from else (0, {})
    parts = snapshot_parts(entries)
    connection = session.connection
    await _create_chroot(connection, paths.root.rpartition("/")[0])
    for path, data in {paths.root: b"", paths.snapshots: b"", **{paths.part(n): d for n, d in parts.items()}}.items():
        await _create(connection, path, data)
    founding = session.transaction()
    founding.create(paths.cluster, msgspec.json.encode(ClusterNode(FORMAT, cluster_id, revision)))
    founding.create(paths.epoch, b"%d" % (move_from.epoch if move_from else 0))
    founding.create(paths.snapshot, msgspec.json.encode(SnapshotNode(revision, list(parts))))
    founding.create(paths.log)
    founding.create(paths.commit(revision), EMPTY_COMMIT)  # each commit checks that the one before it is there
    if await session.applied(founding) and move_from:
        log.warning("Moved the metadata of cluster %s to ZooKeeper at %s", cluster_id, session.hosts)


async def count_up(connection: Connection, paths: Paths) -> int:
    """Return the next number for a broker id. It is the version of a node, which each write raises."""
    await _create_chroot(connection, paths.root.rpartition("/")[0])
    for path in (paths.root, paths.broker_ids):
        await _create(connection, path, b"")
    version: int = (await connection.call(lambda client: client.set_async(paths.broker_ids, b""))).version
    return version


async def _create_chroot(connection: Connection, path: str) -> None:
    """Create the chroot, open to all, as other clusters may share it. That gives no right to its children."""
    if path and not await connection.exists(path):
        await _create_chroot(connection, path.rpartition("/")[0])
        await _create(connection, path, b"", OPEN_ACL_UNSAFE)


async def _create(connection: Connection, path: str, data: bytes, acl: object = None) -> None:
    with suppress(exceptions.NodeExistsError):  # another founder's
        await connection.call(lambda client: client.create_async(path, data, acl))
