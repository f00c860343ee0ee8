"""Which leader each replica here copies from: one line to each leader, for all the partitions that it leads."""

from __future__ import annotations

from typing import TYPE_CHECKING

from odradek.broker.replication.partition import Partition
from odradek.broker.replication.replica_fetcher import ReplicaFetcher
from odradek.coordinator.controller.image import NO_LEADER

if TYPE_CHECKING:
    from odradek.broker.hosting.node import Node


class ReplicaFetcherManager:
    def __init__(self, node: Node) -> None:
        self._node = node
        self._lines: dict[int, ReplicaFetcher] = {}
        self._line_of: dict[Partition, ReplicaFetcher] = {}
        self._stalls: set[tuple[str | None, int | None]] = set()

    def update(self, partition: Partition) -> None:
        leader = partition.state.leader
        held_back = self._is_stalled(partition) or partition in self._node.replicas.log_dir_failures.under_repair
        if held_back or leader in (NO_LEADER, self._node.id):
            self.forget(partition)
            return
        if partition in self._line_of and self._line_of[partition].leader != leader:
            self.forget(partition)
        line = self._lines.get(leader)
        if line is None:
            line = self._lines[leader] = ReplicaFetcher(self._node, leader)
            self._node.replicas.tasks.start_soon(line.run)
        self._line_of[partition] = line
        line.add(partition)

    def forget(self, partition: Partition) -> None:
        line = self._line_of.pop(partition, None)
        if line is not None:
            line.remove(partition)
            if line.is_empty:
                del self._lines[line.leader]
                line.close()

    def brokers_changed(self, broker_ids: list[int]) -> None:
        for leader, line in self._lines.items():
            if leader in broker_ids:
                line.retry_now()

    def stall(self, topic: str | None = None, index: int | None = None) -> None:
        """For tests: copy nothing more of one partition, of one topic or of any, not even a reply on its way."""
        self._stalls.add((topic, index))
        self._update_all()

    def resume(self, topic: str | None = None, index: int | None = None) -> None:
        """End the stalls that `stall` with these arguments would cover."""
        self._stalls = {
            stall for stall in self._stalls if topic not in (None, stall[0]) or index not in (None, stall[1])
        }
        self._update_all()

    def _is_stalled(self, partition: Partition) -> bool:
        return any(
            topic in (None, partition.topic) and index in (None, partition.index) for topic, index in self._stalls
        )

    def _update_all(self) -> None:
        for partition in self._node.replicas.all():
            self.update(partition)
