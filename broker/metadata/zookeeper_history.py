"""Tells whether ZooKeeper still holds the history that this process has followed.

A ZooKeeper that is restored from a copy goes on from an earlier revision, and soon has other commits under the same
numbers. So a commit is known by a fingerprint of its node's creation, and a snapshot keeps those of pruned commits.
"""

import struct
from hashlib import sha256
from typing import Final

from odradek.broker.metadata.store import WENT_BACK_REMEDY, StoreError
from odradek.broker.metadata.zookeeper_connection import Connection, ZNode
from odradek.broker.metadata.zookeeper_layout import ClusterNode, Paths, SnapshotNode, decode_node

FINGERPRINT_BYTES: Final = 8
FINGERPRINTS_KEPT: Final = 10_000


def fingerprint(commit: ZNode) -> bytes:
    return sha256(struct.pack(">qq", *commit.created)).digest()[:FINGERPRINT_BYTES]


class History:
    def __init__(self, hosts: str, paths: Paths, cluster_id: str) -> None:
        self._where = f"ZooKeeper at {hosts}"
        self._paths = paths
        self._cluster_id = cluster_id
        self._revision = -1  # of the latest commit that has been read
        self._fingerprint = b""

    def saw(self, revision: int, commit: ZNode) -> None:
        if revision > self._revision:
            self._revision, self._fingerprint = revision, fingerprint(commit)

    async def check(self, connection: Connection) -> None:
        """Raises `StoreError` unless the latest commit that has been read is part of what this connection shows."""
        paths, revision, ours = self._paths, self._revision, self._fingerprint
        node = await connection.get(paths.cluster)
        if node is None or decode_node(paths.cluster, node.data, ClusterNode).cluster_id != self._cluster_id:
            raise self._went_back(f"it no longer holds cluster {self._cluster_id} under {paths.root}")
        if revision < 0:
            return
        if commit := await connection.get(paths.commit(revision)):
            theirs = fingerprint(commit)
        else:
            theirs = await self._pruned_fingerprint(connection, revision)
        if theirs != ours:
            raise self._went_back(f"its revision {revision} is not the one that this broker has seen")

    async def _pruned_fingerprint(self, connection: Connection, revision: int) -> bytes:
        node = await connection.get(self._paths.snapshot)
        snapshot = decode_node(self._paths.snapshot, node.data if node else b"", SnapshotNode)
        if snapshot.revision < revision:
            raise self._went_back(f"it lacks revision {revision}, which this broker has seen")
        end = len(snapshot.fingerprints) - (snapshot.revision - revision) * FINGERPRINT_BYTES
        if end < FINGERPRINT_BYTES:
            raise StoreError(
                f"{self._where} is too far past revision {revision} to tell whether it was restored from a copy "
                f"meanwhile: if it was not, start this broker again; if it was, {WENT_BACK_REMEDY}"
            )
        return snapshot.fingerprints[end - FINGERPRINT_BYTES : end]

    def _went_back(self, evidence: str) -> StoreError:
        return StoreError(f"{self._where} went back in time ({evidence}): {WENT_BACK_REMEDY}")
