"""Limiting how fast moving partitions are copied (KIP-73). The limit is settings of topics and brokers."""

from collections.abc import Iterable, Mapping

from odradek.client.cluster_client import ClusterClient
from odradek.client.configs import ConfigResource, ResourceType, change_config
from odradek.client.reassignments import Moves
from odradek.client.topic_partition import TopicPartition, by_topic

_RATES = ("leader.replication.throttled.rate", "follower.replication.throttled.rate")
_FOLDER_RATE = "replica.alter.log.dirs.io.max.bytes.per.second"
_REPLICAS = ("leader.replication.throttled.replicas", "follower.replication.throttled.replicas")

Plan = Mapping[TopicPartition, list[int]]


async def throttle(cluster: ClusterClient, before: Plan, after: Plan, moves: Moves, bytes_per_s: int) -> None:
    """Throttle the planned moves, and those under way, whose topics' lists would else be overwritten."""
    sources = {tp: set(move.replicas) - set(move.adding_replicas) for tp, move in moves.items()}
    sources |= {tp: set(replicas) for tp, replicas in before.items()}
    targets = {tp: set(after[tp] if tp in after else moves[tp].replicas) - sources[tp] for tp in sources}
    for name, partitions in by_topic(sources):
        lists = [
            ",".join(sorted(f"{tp.partition}:{broker}" for tp in partitions for broker in side[tp]))
            for side in (sources, targets)
        ]
        await change_config(cluster, ConfigResource(ResourceType.TOPIC, name), dict(zip(_REPLICAS, lists, strict=True)))
    brokers = {broker for side in (sources, targets) for own in side.values() for broker in own}
    await _change_brokers(cluster, brokers, dict.fromkeys(_RATES, str(bytes_per_s)))


async def remove_throttles(cluster: ClusterClient, topics: Iterable[str]) -> None:
    """Remove the throttles of these topics, and of every broker that runs."""
    await _change_brokers(cluster, cluster.brokers, dict.fromkeys((*_RATES, _FOLDER_RATE)))
    for name in topics:
        await change_config(cluster, ConfigResource(ResourceType.TOPIC, name), dict.fromkeys(_REPLICAS))


async def _change_brokers(cluster: ClusterClient, brokers: Iterable[int], changes: Mapping[str, str | None]) -> None:
    for broker in sorted(cluster.brokers.keys() & set(brokers)):
        await change_config(cluster, ConfigResource(ResourceType.BROKER, str(broker)), changes)
