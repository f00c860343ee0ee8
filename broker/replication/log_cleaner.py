"""Decides which logs to compact, and how far their tombstones and markers may go. Kafka has `LogCleanerManager`.

Age alone is not enough for those. A replica that was away when a tombstone was written, or a new one that copied the
deleted value from a replica that had not yet compacted, would never learn of the deletion once the tombstone is gone.
With a marker it would never learn how a transaction ended. So each replica asks all the others how far they have
compacted, and drops them only below the lowest answer. While a replica is down, they stay.
"""

from __future__ import annotations

from collections.abc import Callable
from contextlib import suppress

import trio

from odradek.broker.metadata.context import BrokerContext
from odradek.broker.metadata.peers import Peers
from odradek.broker.network.client import ConnectionFailed
from odradek.broker.replication.partition import Partition
from odradek.wire.errors import Refusal
from odradek.wire.messages.compaction_progress import AskedPartition, CompactionProgressRequest

_ASK_TIMEOUT_S = 5


class LogCleaner:
    """Compacts one log at a time, so that there is one buffer of keys. It pauses every few milliseconds for clients."""

    def __init__(self, broker: BrokerContext, peers: Peers, partitions: Callable[[], list[Partition]]) -> None:
        self._broker = broker
        self._peers = peers
        self._partitions = partitions
        self._one_at_a_time = trio.Lock()

    async def compact_what_is_due(self) -> None:
        """Compact the logs that are due, the most urgent first, until no round gets any further."""
        async with self._one_at_a_time:
            progressed = True
            while progressed:
                due = [(await self._urgency(partition), partition) for partition in await self._candidates()]
                due.sort(key=lambda pair: -pair[0])
                progressed = any([await self._compact(partition) for urgency, partition in due if urgency > 0])

    async def compact_all(self) -> None:
        async with self._one_at_a_time:
            while any([await self._compact(partition) for partition in await self._candidates()]):
                pass

    async def _candidates(self) -> list[Partition]:
        partitions = [p for p in self._partitions() if p.config.log.compact and p.log.end_offset]
        await self._ask_other_replicas([p for p in partitions if p.cleaned_everywhere < p.log.cleaned_offset])
        return partitions

    async def _urgency(self, partition: Partition) -> float:
        await trio.lowlevel.checkpoint()
        if partition.is_held:
            with suppress(Refusal):  # storage has reported it
                return partition.log.compaction_urgency(partition.now_at(), _removable_below(partition))
        return 0.0

    async def _compact(self, partition: Partition) -> bool:
        broker = self._broker
        if not partition.is_held:
            return False
        buffer_bytes = broker.settings["log.cleaner.dedupe.buffer.size"]
        try:
            return await partition.log.compact(
                partition.now_at(), _removable_below(partition), trio.lowlevel.checkpoint, buffer_bytes
            )
        except Refusal as refusal:
            if partition.is_held:
                broker.log.warning("%s cannot be compacted: %s", partition.name, refusal)
            return False
        finally:
            partition.callbacks.offsets_moved()

    async def _ask_other_replicas(self, partitions: list[Partition]) -> None:
        lowest = {partition: partition.log.cleaned_offset for partition in partitions}
        states = {partition: partition.state for partition in partitions}
        shared_with: dict[int, list[Partition]] = {}
        for partition in partitions:
            for broker_id in partition.state.replicas:
                if broker_id != self._broker.id:
                    shared_with.setdefault(broker_id, []).append(partition)
        for broker_id, shared in shared_with.items():
            for partition, offset in zip(shared, await self._ask(broker_id, shared), strict=True):
                lowest[partition] = min(lowest[partition], offset)
        for partition, offset in lowest.items():
            if partition.state is states[partition]:  # otherwise we may not have asked everyone
                partition.cleaned_everywhere = max(partition.cleaned_everywhere, offset)

    async def _ask(self, broker_id: int, partitions: list[Partition]) -> list[int]:
        asked = [
            AskedPartition(topic_id=each.topic_id, index=each.index, partition_epoch=each.state.partition_epoch)
            for each in partitions
        ]
        if self._broker.metadata.image.is_live(broker_id):
            with suppress(ConnectionFailed):
                request = CompactionProgressRequest(partitions=asked)
                response = await self._peers.request(broker_id, request, timeout_s=_ASK_TIMEOUT_S)
                if len(response.cleaned_offsets) == len(asked):
                    return response.cleaned_offsets
        return [0] * len(asked)


def _removable_below(partition: Partition) -> int:
    return min(partition.cleaned_everywhere, partition.log.cleaned_offset)
