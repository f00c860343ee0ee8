"""Writing to and reading from one partition."""

from __future__ import annotations

from statistics import mode
from typing import Any

from msgspec.structs import replace

from odradek.conformance.created_resources import Topic
from odradek.conformance.drivers.batches import batches_in
from odradek.conformance.drivers.coordinators import coordinator_of
from odradek.conformance.drivers.topics import Configs, look_up, missing_topic, new_topic
from odradek.conformance.probe import Probe
from odradek.conformance.verdicts import CouldNotRun
from odradek.wire.messages import describe_producers, elect_leaders, offset_for_leader_epoch
from odradek.wire.messages.alter_partition_reassignments import (
    AlterPartitionReassignmentsRequest,
    ReassignablePartition,
    ReassignablePartitionResponse,
    ReassignableTopic,
)
from odradek.wire.messages.delete_records import (
    DeleteRecordsPartition,
    DeleteRecordsPartitionResult,
    DeleteRecordsRequest,
    DeleteRecordsTopic,
)
from odradek.wire.messages.describe_producers import DescribeProducersRequest
from odradek.wire.messages.elect_leaders import ElectLeadersRequest
from odradek.wire.messages.fetch import FetchPartition, FetchRequest, FetchResponse, FetchTopic, PartitionData
from odradek.wire.messages.list_offsets import (
    ListOffsetsPartition,
    ListOffsetsPartitionResponse,
    ListOffsetsRequest,
    ListOffsetsTopic,
)
from odradek.wire.messages.metadata import MetadataResponsePartition
from odradek.wire.messages.offset_for_leader_epoch import (
    OffsetForLeaderEpochRequest,
    OffsetForLeaderPartition,
    OffsetForLeaderTopic,
)
from odradek.wire.messages.produce import (
    PartitionProduceData,
    PartitionProduceResponse,
    ProduceRequest,
    TopicProduceData,
)

LATEST, EARLIEST, GREATEST_TIMESTAMP, EARLIEST_LOCAL, LATEST_TIERED, EARLIEST_PENDING_UPLOAD = -1, -2, -3, -4, -5, -6
READ_COMMITTED = 1
MEBIBYTE = 1024 * 1024
PLACEMENT_TRIES = 20
"""The topics to make for one with the right leaders, as a target may choose them at random."""


class Partition:
    def __init__(self, t: Probe, topic: Topic, index: int, broker: int | None = None) -> None:
        """Requests go to `broker`, by default the leader. The index need not exist."""
        state = topic.partitions[index if 0 <= index < len(topic.partitions) else 0]
        self.t = t
        self.topic = topic
        self.name = topic.name
        self.index = index
        self.broker = state.leader_id if broker is None else broker
        self.epoch = state.leader_epoch

    def sibling(self, index: int) -> Partition:
        return Partition(self.t, self.topic, index, self.broker)

    def at_other_broker(self) -> Partition:
        return Partition(self.t, self.topic, self.index, self.t.other_broker(self.broker))

    def produce_data(self, records: bytes | None) -> TopicProduceData:
        data = PartitionProduceData(index=self.index, records=records)
        return TopicProduceData(name=self.name, topic_id=self.topic.id, partition_data=[data])

    def produce_request(self, records: bytes | None, acks: int = -1, **fields: Any) -> ProduceRequest:
        return ProduceRequest(acks=acks, timeout_ms=30_000, topic_data=[self.produce_data(records)], **fields)

    async def produce(
        self, records: bytes | None, version: int | None = None, **fields: Any
    ) -> PartitionProduceResponse:
        response = await self.t.ask(self.produce_request(records, **fields), self.broker, version=version)
        return self.t.only(self.t.only(response.responses).partition_responses)

    async def fill(self, *batches: bytes) -> Partition:
        for each in batches:
            self.t.given(await self.produce(each), "write records")
        return self

    def at(self, offset: int, partition_max_bytes: int = MEBIBYTE, **fields: Any) -> FetchTopic:
        """This partition's entry in a Fetch."""
        wanted = FetchPartition(
            partition=self.index, fetch_offset=offset, partition_max_bytes=partition_max_bytes, **fields
        )
        return FetchTopic(topic=self.name, topic_id=self.topic.id, partitions=[wanted])

    async def fetch(self, start: int | FetchTopic = 0, **fields: Any) -> PartitionData:
        request = fetch_request(self.at(start) if isinstance(start, int) else start, **fields)
        return self.t.only(partitions_in(await self.t.ask(request, self.broker)))

    async def read(self, offset: int = 0, **fields: Any) -> PartitionData:
        """Everything from `offset` on, in as many fetches as the target likes."""
        whole = self.t.expect(await self.fetch(offset, **fields))
        parts = batches_in(whole)
        end = whole.last_stable_offset if fields.get("isolation_level") else whole.high_watermark
        while parts and offset <= parts[-1][0].last_offset < end - 1:
            offset = parts[-1][0].last_offset + 1
            parts += batches_in(self.t.expect(await self.fetch(offset, **fields)))
        return replace(whole, records=b"".join(data for _, data in parts))

    async def offset_at(self, timestamp: int, isolation_level: int = 0, **fields: Any) -> ListOffsetsPartitionResponse:
        wanted = ListOffsetsPartition(partition_index=self.index, timestamp=timestamp, **fields)
        topics = [ListOffsetsTopic(name=self.name, partitions=[wanted])]
        request = ListOffsetsRequest(replica_id=-1, isolation_level=isolation_level, topics=topics, timeout_ms=30_000)
        return self.t.only(self.t.only((await self.t.ask(request, self.broker)).topics).partitions)

    async def expect_end(self, offset: int) -> None:
        self.t.expect(await self.offset_at(LATEST), offset=offset)

    async def until_stable(self, offset: int) -> None:
        """Wait for the last stable offset, as markers are written after a transaction's end is answered."""
        await self.t.eventually(lambda: self.offset_at(LATEST, READ_COMMITTED), offset=offset)

    async def delete_before(self, offset: int) -> DeleteRecordsPartitionResult:
        cut = DeleteRecordsPartition(partition_index=self.index, offset=offset)
        request = DeleteRecordsRequest(topics=[DeleteRecordsTopic(name=self.name, partitions=[cut])], timeout_ms=30_000)
        return self.t.only(self.t.only((await self.t.ask(request, self.broker)).topics).partitions)

    async def end_of_epoch(self, epoch: int, **fields: Any) -> offset_for_leader_epoch.EpochEndOffset:
        wanted = OffsetForLeaderPartition(partition=self.index, leader_epoch=epoch, **fields)
        request = OffsetForLeaderEpochRequest(
            replica_id=-1, topics=[OffsetForLeaderTopic(topic=self.name, partitions=[wanted])]
        )
        return self.t.only(self.t.only((await self.t.ask(request, self.broker)).topics).partitions)

    async def producers(self) -> describe_producers.PartitionResponse:
        topics = [describe_producers.TopicRequest(name=self.name, partition_indexes=[self.index])]
        response = await self.t.ask(DescribeProducersRequest(topics=topics), self.broker)
        return self.t.only(self.t.only(response.topics).partitions)

    async def reassign(self, replicas: list[int] | None, **fields: Any) -> ReassignablePartitionResponse:
        moved = ReassignablePartition(partition_index=self.index, replicas=replicas)
        request = AlterPartitionReassignmentsRequest(
            topics=[ReassignableTopic(name=self.name, partitions=[moved])], **fields
        )
        return self.t.only(self.t.only(self.t.expect(await self.t.ask(request)).responses).partitions)

    async def elect(self, election_type: int) -> elect_leaders.PartitionResult:
        wanted = elect_leaders.TopicPartitions(topic=self.name, partitions=[self.index])
        response = await self.t.ask(ElectLeadersRequest(election_type=election_type, topic_partitions=[wanted]))
        return self.t.only(self.t.only(self.t.expect(response).replica_election_results).partition_result)

    async def state(self, broker: int | None = None) -> MetadataResponsePartition:
        found = await look_up(self.t, self.name, broker)
        return self.t.only([each for each in found.partitions if each.partition_index == self.index])


async def new_partition(t: Probe, configs: Configs | None = None) -> Partition:
    """An empty partition. Other partitions of its topic are not this run's to use."""
    async with t.created.spare_lock:
        spare = t.created.spare_partitions.setdefault(tuple((configs or {}).items()), [])
        if not spare:
            topic = await new_topic(t, t.created.runs, configs)
            spare += [(topic, index) for index in range(len(topic.partitions))]
        return Partition(t, *spare.pop())


async def new_partitions(t: Probe, count: int) -> list[Partition]:
    """Empty partitions of one topic, with one leader."""
    async with t.created.spare_lock:
        spare = t.created.spare_partitions.setdefault(count, [])
        for _ in range(PLACEMENT_TRIES):
            if len(spare) >= count:
                break
            topic = await new_topic(t, count * t.created.runs, leader=t.target.controller)
            leader = mode(each.leader_id for each in topic.partitions)
            spare[:] = [(topic, each.partition_index) for each in topic.partitions if each.leader_id == leader]
        if len(spare) < count:
            raise CouldNotRun(f"the target gave no topic with {count} partitions on one leader")
        return [Partition(t, *spare.pop(0)) for _ in range(count)]


async def shared_partition(t: Probe) -> Partition:
    """A partition to name and not to change: all runs of the check get the same one."""
    async with t.created.spare_lock:
        spare = t.created.spare_partitions.setdefault("shared", [])
        if not spare:
            spare.append((await new_topic(t), 0))
        return Partition(t, *spare[0])


async def offsets_partition(t: Probe) -> Partition:
    """One of __consumer_offsets, which a look for a coordinator makes the target create."""
    await coordinator_of(t, t.name("group"))
    found = await t.eventually(lambda: look_up(t, "__consumer_offsets"))
    partitions = sorted(found.partitions, key=lambda each: each.partition_index)
    return Partition(t, Topic("__consumer_offsets", found.topic_id, partitions), 0)


def missing_partition(t: Probe) -> Partition:
    return Partition(t, missing_topic(t), 0)


def fetch_request(*wanted: FetchTopic, **fields: Any) -> FetchRequest:
    """Build a Fetch. Neighbouring partitions of one topic share an entry, as in a client's request."""
    topics: list[FetchTopic] = []
    for each in wanted:
        if topics and topics[-1].topic == each.topic:
            topics[-1].partitions += each.partitions
        else:
            topics.append(replace(each, partitions=list(each.partitions)))
    return FetchRequest(topics=topics, **fields)


def partitions_in(response: FetchResponse) -> list[PartitionData]:
    return [partition for topic in response.responses for partition in topic.partitions]
