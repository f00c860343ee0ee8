"""Where a share group stands in its partitions: the share coordinator has its start, and each leader the log's end."""

from typing import NamedTuple

import trio

from odradek.broker.coordination.persister import Persister
from odradek.broker.metadata.context import BrokerContext
from odradek.broker.metadata.peers import Peers
from odradek.broker.network.interfaces import ConnectionFailed
from odradek.coordinator.groups.modern import Partition, by_topic
from odradek.wire.errors import ErrorCode, Refusal
from odradek.wire.messages.list_offsets import ListOffsetsPartition, ListOffsetsRequest, ListOffsetsTopic

_UNKNOWN = -1
_LATEST = -1  # as a timestamp in ListOffsets
_CONSUMER = -1  # as a replica id


class Position(NamedTuple):
    start_offset: int = _UNKNOWN
    leader_epoch: int = 0
    lag: int = _UNKNOWN
    """The offsets from the start to the log's end, less those whose delivery is complete (KIP-1226)."""


class SharePositions:
    def __init__(self, broker: BrokerContext, persister: Persister, peers: Peers) -> None:
        self._broker = broker
        self._persister = persister
        self._peers = peers

    async def read(self, group_id: str, partitions: list[Partition]) -> dict[Partition, Position | Refusal]:
        """Return the group's position in each partition. In one that does not exist, it has none."""
        positions: dict[Partition, Position | Refusal] = dict.fromkeys(partitions, Position())
        topics = self._broker.metadata.image.topics_by_id
        existing = [
            (id_, index) for id_, index in partitions if id_ in topics and 0 <= index < len(topics[id_].partitions)
        ]
        started = {}
        for partition, summary in (await self._persister.read_summaries(group_id, existing)).items():
            if isinstance(summary, Refusal):
                positions[partition] = summary
            elif _UNKNOWN in (summary.start_offset, summary.delivery_complete_count):
                positions[partition] = Position(summary.start_offset, summary.leader_epoch)
            else:
                started[partition] = summary
        for partition, end in (await self._ends(list(started))).items():
            if isinstance(end, Refusal):
                positions[partition] = end
            else:
                state = started[partition]
                lag = end - state.start_offset - state.delivery_complete_count
                positions[partition] = Position(
                    state.start_offset, state.leader_epoch, max(-(2**63), min(lag, 2**63 - 1))
                )
        return positions

    async def _ends(self, partitions: list[Partition]) -> dict[Partition, int | Refusal]:
        """Ask the leaders for their high watermarks."""
        image = self._broker.metadata.image
        ends: dict[Partition, int | Refusal] = dict.fromkeys(partitions, Refusal(ErrorCode.LEADER_NOT_AVAILABLE))
        led: dict[int, list[Partition]] = {}
        names = {}
        for topic_id, index in partitions:
            if (topic := image.topics_by_id.get(topic_id)) and image.is_live(leader := topic.partitions[index].leader):
                names[topic_id] = topic.name
                led.setdefault(leader, []).append((topic_id, index))
        ids = {name: topic_id for topic_id, name in names.items()}

        async def ask(leader: int) -> None:
            topics = [
                ListOffsetsTopic(
                    name=names[topic_id],
                    partitions=[ListOffsetsPartition(partition_index=index, timestamp=_LATEST) for index in indexes],
                )
                for topic_id, indexes in by_topic(led[leader]).items()
            ]
            try:
                response = await self._peers.request(leader, ListOffsetsRequest(replica_id=_CONSUMER, topics=topics))
            except ConnectionFailed:
                ends.update(dict.fromkeys(led[leader], Refusal(ErrorCode.NETWORK_EXCEPTION)))
                return
            for answered in response.topics:
                for each in answered.partitions:
                    end = Refusal(ErrorCode(each.error_code)) if each.error_code else each.offset
                    ends[ids[answered.name], each.partition_index] = end

        async with trio.open_nursery() as nursery:
            for leader in led:
                nursery.start_soon(ask, leader)
        return ends
