"""Assigns each follower to a `ReplicaFetcher`, one for each leader. Kafka's `ReplicaFetcherManager` does the same."""

from __future__ import annotations

from collections.abc import Callable

from odradek.broker.metadata.context import BrokerContext
from odradek.broker.replication.partition import Partition, StartSoon
from odradek.broker.replication.replica_fetcher import ReplicaFetcher
from odradek.coordinator.controller.image import NO_LEADER


class ReplicaFetcherManager:
    def __init__(
        self,
        broker: BrokerContext,
        new_fetcher: Callable[[int], ReplicaFetcher],
        partitions: Callable[[], list[Partition]],
        start_soon: StartSoon,
    ) -> None:
        self._broker = broker
        self._new_fetcher = new_fetcher
        self._partitions = partitions
        self._start_soon = start_soon
        self._fetchers: dict[int, ReplicaFetcher] = {}
        self._fetcher_of: dict[Partition, ReplicaFetcher] = {}
        self._stalls: set[tuple[str | None, int | None]] = set()

    def update(self, partition: Partition) -> None:
        """Move a partition to the fetcher of its present leader, or take it off all."""
        leader = partition.state.leader
        held_back = self._is_stalled(partition) or partition.is_under_repair
        if held_back or leader in (NO_LEADER, self._broker.id):
            self.forget(partition)
            return
        if partition in self._fetcher_of and self._fetcher_of[partition].leader != leader:
            self.forget(partition)
        fetcher = self._fetchers.get(leader)
        if fetcher is None:
            fetcher = self._fetchers[leader] = self._new_fetcher(leader)
            self._start_soon(fetcher.run)
        self._fetcher_of[partition] = fetcher
        fetcher.add(partition)

    def forget(self, partition: Partition) -> None:
        fetcher = self._fetcher_of.pop(partition, None)
        if fetcher is not None:
            fetcher.remove(partition)
            if fetcher.is_empty:
                del self._fetchers[fetcher.leader]
                fetcher.close()

    def brokers_changed(self, broker_ids: list[int]) -> None:
        for leader, fetcher in self._fetchers.items():
            if leader in broker_ids:
                fetcher.retry_now()

    async def fetch_now(self, partition: Partition) -> None:
        """Learn the leader's high watermark without waiting for the long poll to end, if the partition is copied."""
        if fetcher := self._fetcher_of.get(partition):
            await fetcher.fetch_now()

    def stall(self, topic: str | None = None, index: int | None = None) -> None:
        """Copy nothing more of one partition, of one topic or of any, not even a reply on its way."""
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
        for partition in self._partitions():
            self.update(partition)
