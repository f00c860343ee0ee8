"""The share coordinator of one broker: the state machine of `coordinator.share_state`, run over `__share_group_state`.

Kafka's counterpart is `ShareCoordinatorService`.
"""

from __future__ import annotations

from collections.abc import Mapping
from functools import partial
from typing import TYPE_CHECKING, Any

import trio

from odradek.broker.coordination.hosted_shard import HostedShard
from odradek.broker.coordination.persister import Persister
from odradek.broker.coordination.runtime import CoordinatorRuntime
from odradek.broker.coordination.share_positions import SharePositions
from odradek.broker.metadata.context import BrokerContext
from odradek.broker.metadata.controller_client import ControllerClient
from odradek.broker.metadata.peers import Peers
from odradek.broker.network.yield_budget import ITEMS_PER_STEP, YieldBudget
from odradek.broker.replication.replica_manager import ReplicaManager
from odradek.coordinator.controller.image import MetadataDelta
from odradek.coordinator.coordinators import SHARE_STATE_TOPIC
from odradek.coordinator.outcome import Now, Outcome
from odradek.coordinator.share_state.key import SharePartitionKey
from odradek.coordinator.share_state.shard import Event, Prune, ShareShard
from odradek.wire.errors import Refusal

if TYPE_CHECKING:
    from odradek.coordinator.share_state.operations import Operation


class ShareCoordinator:
    def __init__(
        self, broker: BrokerContext, replicas: ReplicaManager, controller: ControllerClient, peers: Peers
    ) -> None:
        self._broker = broker
        self.persister = Persister(broker, controller, peers)
        """For reaching the coordinator of a share-partition, which need not be this one."""
        self.positions = SharePositions(broker, self.persister, peers)
        self.runtime = CoordinatorRuntime(
            broker,
            replicas.on_leadership,
            SHARE_STATE_TOPIC,
            lambda: ShareShard(broker.settings, lambda: broker.metadata.image),
            write_timeout_ms=lambda: broker.settings["share.coordinator.write.timeout.ms"],
            perform=_prune,
        )

    async def run(self, task_status: trio.TaskStatus[None] = trio.TASK_STATUS_IGNORED) -> None:
        self._broker.metadata.subscribe(self._on_metadata)
        async with trio.open_nursery() as self.persister.tasks:
            await self.runtime.run(task_status)

    async def perform(
        self, operation: Operation, asked: Mapping[SharePartitionKey, Any]
    ) -> dict[SharePartitionKey, Any]:
        """Perform the operation on each share-partition, and return a result or a `Refusal` for each.

        Those of one shard share a write, and the shards wait for their replicas side by side.
        """
        results: dict[SharePartitionKey, Any] = {}
        by_shard: dict[int, list[SharePartitionKey]] = {}
        async for key in YieldBudget().over(asked):
            try:
                by_shard.setdefault(self.runtime.index_of(key), []).append(key)
            except Refusal as refusal:
                results[key] = refusal

        async def on_shard(index: int, keys: list[SharePartitionKey]) -> None:
            for start in range(0, len(keys), ITEMS_PER_STEP):
                part = {key: asked[key] for key in keys[start : start + ITEMS_PER_STEP]}
                try:
                    results.update(await self.runtime.write(index, partial(_transition, operation, part)))
                except Refusal as refusal:
                    results.update(dict.fromkeys(part, refusal))
                await trio.lowlevel.checkpoint()

        async with trio.open_nursery() as nursery:
            for index, keys in by_shard.items():
                nursery.start_soon(on_shard, index, keys)
        return results

    def _on_metadata(self, delta: MetadataDelta) -> None:
        if delta.deleted_topics:
            for index in self.runtime.indexes():
                self.runtime.post(index, Event.TOPICS_DELETED)


def _transition(
    operation: Operation, asked: Mapping[SharePartitionKey, Any], shard: ShareShard, now: Now
) -> Outcome[dict[SharePartitionKey, Any]]:
    results, records = {}, []
    for key, data in asked.items():
        try:
            results[key], record = operation(shard, key, data, now)
        except Refusal as refusal:
            results[key] = refusal
        else:
            records += [record] if record else []
    return Outcome(results, records=records)


async def _prune(hosted: HostedShard[ShareShard], effect: Prune) -> None:
    """Delete the start of the log. It runs once the snapshots that make that safe are replicated."""
    hosted.partition.delete_before(effect.offset)
