"""The lag of every group that this process coordinates."""

from collections import Counter, defaultdict
from contextlib import suppress

import trio

from odradek.broker.hosting.host import Host
from odradek.broker.hosting.node import Node
from odradek.broker.network.interfaces import ConnectionFailed
from odradek.commands.lag import total_lag
from odradek.coordinator.share_state.shard import ShareShard
from odradek.testkit.share_progress import progress_in
from odradek.wire.messages.list_offsets import ListOffsetsPartition, ListOffsetsRequest, ListOffsetsTopic

_LATEST = -1
_PEER_TIMEOUT_S = 2

Ends = defaultdict[str, dict[int, int]]


async def lag_by_group_and_topic(host: Host) -> dict[tuple[str, str], int]:
    """The lag over the partitions that have a commit. It is left out if a leader does not answer, as it is unknown."""
    shards = [shard for node in host.nodes() for shard in node.groups.runtime.loaded().values() if shard.groups]
    share_shards = _share_shards(host)
    if not (shards or share_shards):
        return {}
    ends = await high_watermarks(host)
    lags = await _share_lags(share_shards, ends)
    for shard in shards:
        image = shard.image()
        for group in shard.groups:
            for topic, commits in shard.offsets.committed(group).items():
                end_of = ends.get(topic, {})
                positions = [
                    (commit.value.offset, end_of.get(index))
                    for index, commit in commits.items()
                    if commit.value.offset >= 0 and not commit.outlived(topic, image)
                ]
                if positions and (lag := total_lag(positions)) is not None:
                    lags[group, topic] = lag
        await trio.lowlevel.checkpoint()  # a million offsets must not hold up the clients in one piece
    return lags


def _share_shards(host: Host) -> list[ShareShard]:
    """The shards with state, or none while one is loading. A topic is spread over them, so its sum would be too low."""
    runtimes = [node.share_state.runtime for node in host.nodes()]
    if any(len(runtime.loaded()) < len(runtime.indexes()) for runtime in runtimes):
        return []
    return [shard for runtime in runtimes for shard in runtime.loaded().values() if shard.states]


async def _share_lags(shards: list[ShareShard], ends: Ends) -> dict[tuple[str, str], int]:
    """The lag of share groups, over the partitions whose state this process coordinates."""
    lags: Counter[tuple[str, str]] = Counter()
    unknown = set()
    for shard in shards:
        topics = shard.image().topics_by_id
        for key in shard.states:
            if (topic := topics.get(key.topic_id)) and (progress := progress_in(key, shard)):
                if (end := ends.get(topic.name, {}).get(key.partition)) is None:
                    unknown.add((key.group_id, topic.name))
                else:
                    lags[key.group_id, topic.name] += progress.lag(end)
        await trio.lowlevel.checkpoint()
    return {key: lag for key, lag in lags.items() if key not in unknown}


async def high_watermarks(host: Host) -> Ends:
    """The high watermarks by topic and partition, of all partitions whose leader is here or answers."""
    ends: Ends = defaultdict(dict)
    nodes = host.nodes()
    for node in nodes:
        for partition in node.replicas.all():
            if partition.is_leader:
                ends[partition.topic][partition.index] = partition.log.high_watermark
    if nodes:
        elsewhere: dict[int, dict[str, list[int]]] = defaultdict(lambda: defaultdict(list))
        for topic in nodes[0].metadata.image.topics.values():
            for index, state in enumerate(topic.partitions):
                if state.leader >= 0 and state.leader not in host.brokers:
                    elsewhere[state.leader][topic.name].append(index)
        async with trio.open_nursery() as nursery:
            for leader, topics in elsewhere.items():
                nursery.start_soon(_ask_leader, nodes[0], leader, topics, ends)
    return ends


async def _ask_leader(node: Node, leader: int, topics: dict[str, list[int]], ends: Ends) -> None:
    asked = [
        ListOffsetsTopic(
            name=name, partitions=[ListOffsetsPartition(partition_index=index, timestamp=_LATEST) for index in indexes]
        )
        for name, indexes in topics.items()
    ]
    with suppress(ConnectionFailed):
        request = ListOffsetsRequest(replica_id=-1, topics=asked)
        for topic in (await node.peers.request(leader, request, timeout_s=_PEER_TIMEOUT_S)).topics:
            ends[topic.name] |= {each.partition_index: each.offset for each in topic.partitions if not each.error_code}
