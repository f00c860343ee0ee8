"""A cluster's state at a glance. What a broker does not tell is None."""

from collections import Counter
from collections.abc import Awaitable, Callable
from contextlib import suppress
from typing import NamedTuple, TypeVar

import trio

from odradek.client.addresses import address_text
from odradek.client.cluster_client import ClusterClient
from odradek.client.errors import Failure
from odradek.client.groups import list_groups, require_all_coordinators
from odradek.client.log_dirs import replicas_on
from odradek.client.reassignments import replication_factor, visible_moves
from odradek.client.topic_partition import TopicPartition
from odradek.client.topics import read_configs
from odradek.wire.messages.api_versions import ApiVersionsRequest
from odradek.wire.messages.describe_quorum import DescribeQuorumRequest, PartitionData, TopicData
from odradek.wire.messages.metadata import MetadataRequest, MetadataResponse

T = TypeVar("T")

_PATIENCE_S = 5  # for each question. A cluster in trouble is the one whose status is asked for.


class BrokerStatus(NamedTuple):
    id: int
    state: str  # up, unreachable from here, or down: it has replicas, and the cluster does not list it
    address: str | None
    rack: str | None
    leaders: int
    replicas: int
    bytes: int | None


class ClusterStatus(NamedTuple):
    cluster_id: str | None
    controller: int | None
    features: dict[str, int] | None
    brokers: list[BrokerStatus]
    topics: int
    partitions: int
    offline: int
    under_replicated: int
    under_min_isr: int | None
    moving: int | None
    groups: dict[str, int] | None  # how many are in each state

    @property
    def is_healthy(self) -> bool:
        in_trouble = self.offline or self.under_replicated or self.under_min_isr
        return not in_trouble and all(broker.state == "up" for broker in self.brokers)


async def read_status(cluster: ClusterClient) -> ClusterStatus:
    """The counts are of the topics and groups that this user may describe."""
    topics = await cluster.existing(None)
    metadata = await cluster.ask_any(MetadataRequest(topics=[]))
    partitions = {TopicPartition(name, one.partition_index): one for name in topics for one in topics[name].partitions}
    moves = await _or_none(lambda: visible_moves(cluster))
    configs = await _or_none(lambda: read_configs(cluster, list(topics), defaults_too=True)) or {}
    least = {name: int(config.get("min.insync.replicas") or 1) for name, config in configs.items()}
    factors = {tp: replication_factor(one.replica_nodes, (moves or {}).get(tp)) for tp, one in partitions.items()}
    leaders = Counter(one.leader_id for one in partitions.values())
    replicas = Counter(broker for one in partitions.values() for broker in one.replica_nodes)
    brokers = await _brokers(cluster, metadata, leaders, replicas)
    is_whole = all(broker.state != "unreachable" for broker in brokers)
    return ClusterStatus(
        cluster_id=metadata.cluster_id,
        controller=await _or_none(lambda: _controller(cluster, metadata)),
        features=await _or_none(lambda: _features(cluster)),
        brokers=brokers,
        topics=len(topics),
        partitions=len(partitions),
        offline=leaders[-1],
        under_replicated=sum(len(one.isr_nodes) < factors[tp] for tp, one in partitions.items()),
        # A topic with fewer replicas than its minimum needs only those that it has.
        under_min_isr=(
            sum(len(one.isr_nodes) < min(least[tp.topic], factors[tp]) for tp, one in partitions.items())
            if least.keys() == topics.keys()
            else None
        ),
        moving=None if moves is None else len(moves),
        groups=await _or_none(lambda: _group_states(cluster)) if is_whole else None,
    )


async def _or_none(ask: Callable[[], Awaitable[T]]) -> T | None:
    with suppress(Failure), trio.move_on_after(_PATIENCE_S):
        return await ask()
    return None


async def _brokers(
    cluster: ClusterClient, metadata: MetadataResponse, leaders: Counter[int], replicas: Counter[int]
) -> list[BrokerStatus]:
    found = {id_: BrokerStatus(id_, "down", None, None, leaders[id_], replicas[id_], None) for id_ in replicas}

    async def visit(id_: int, address: tuple[str, int], rack: str | None) -> None:
        answer = await _or_none(lambda: cluster.ask(address, MetadataRequest(topics=[])))
        stored = await _or_none(lambda: replicas_on(cluster, id_)) if answer and id_ in cluster.brokers else None
        size = None if stored is None else sum(one.size for one in stored.values())
        state = "up" if answer else "unreachable"
        found[id_] = BrokerStatus(id_, state, address_text(address), rack, leaders[id_], replicas[id_], size)

    async with trio.open_nursery() as nursery:
        for broker in metadata.brokers:
            nursery.start_soon(visit, broker.node_id, (broker.host, broker.port), broker.rack)
    return [found[id_] for id_ in sorted(found)]


async def _controller(cluster: ClusterClient, metadata: MetadataResponse) -> int | None:
    """With KRaft, Metadata names any broker as the controller, so only the quorum can say."""
    leader = metadata.controller_id
    if cluster.serves(DescribeQuorumRequest.api):
        asked = TopicData(topic_name="__cluster_metadata", partitions=[PartitionData(partition_index=0)])
        response = await cluster.ask_any(DescribeQuorumRequest(topics=[asked]))
        leader = next(
            (one.leader_id for topic in response.topics for one in topic.partitions if not one.error_code), -1
        )
    return leader if leader >= 0 else None


async def _features(cluster: ClusterClient) -> dict[str, int] | None:
    response = await cluster.ask_any(ApiVersionsRequest(client_software_name="odradek", client_software_version="0"))
    levels = {feature.name: feature.max_version_level for feature in response.finalized_features}
    return dict(sorted(levels.items())) if response.finalized_features_epoch >= 0 else None


async def _group_states(cluster: ClusterClient) -> dict[str, int]:
    await require_all_coordinators(cluster)
    return dict(sorted(Counter(group.group_state or "Unknown" for group in await list_groups(cluster)).items()))
