"""Commands that write and read records."""

from collections.abc import Callable, Sequence

import trio

from odradek.client.fetcher import Chunk, Fetcher
from odradek.client.offsets import EARLIEST, LATEST, Offsets, offsets_at
from odradek.client.producer import Producer
from odradek.client.topic_partition import TopicPartition
from odradek.commands.cluster import CreateTopic
from odradek.commands.records import (
    NewRecord,
    Partitioner,
    PartitionOffsets,
    Produce,
    ReadLogOffsets,
    ReadRecords,
    StoredRecord,
    WaitForQuiet,
    WaitForRecords,
    Written,
)
from odradek.testkit.control.reading import Found, QuietWatch, too_few, wanted_by
from odradek.testkit.control.registry import NeedsControl
from odradek.testkit.control.waiting import until
from odradek.testkit.control.writing import partition_records
from odradek.testkit.external.kafka import ExternalKafka, performs_outside
from odradek.testkit.external.topics import create_topic, partitions_of
from odradek.wire.messages.produce import PartitionProduceResponse
from odradek.wire.records.compression import Compression
from odradek.wire.records.record import Record

MARKERS_S = 1
"""How long a read waits for a transaction to end, since a commit returns before its markers are written."""


@performs_outside(Produce)
async def produce(command: Produce, kafka: ExternalKafka) -> list[Written]:
    if command.key_schema or command.value_schema:
        raise NeedsControl("the schema registry")
    await create_topic(CreateTopic(name=command.topic, exist_ok=True), kafka)
    return await write(kafka, command.topic, command.records, command.partitioner)


async def write(kafka: ExternalKafka, topic: str, new: Sequence[NewRecord], partitioner: Partitioner) -> list[Written]:
    host, written = kafka.harness.host, dict[int, Written]()

    def note(records: list[Record], answer: PartitionProduceResponse) -> None:
        for offset, record in enumerate(records, answer.base_offset):
            timestamp = record.timestamp if answer.log_append_time_ms < 0 else answer.log_append_time_ms
            written[record.offset] = Written(partition=answer.index, offset=offset, timestamp=timestamp)

    producer = Producer(kafka.client, host.env.random, Compression.NONE)
    producer.on_written = note
    count = len(await partitions_of(kafka, topic, None))
    by_partition = await partition_records(new, count, host, "records", partitioner)
    await producer.open_topic(topic)
    for index, records in by_partition.items():
        for record in records:
            producer.add(topic, record, index)
    await producer.flush()
    return [written[position] for position in sorted(written)]


class Bounds:
    """Where some partitions start, where their first open transaction does, and where they end."""

    def __init__(self, starts: Offsets, stable_ends: Offsets, ends: Offsets) -> None:
        self.starts, self.stable_ends, self.ends = dict(sorted(starts.items())), stable_ends, ends

    def held_back(self, committed: bool) -> list[int]:
        return [tp.partition for tp in self.starts if committed and self.stable_ends[tp] < self.ends[tp]]


async def bounds_of(kafka: ExternalKafka, topic: str, index: int | None, patience_s: float = 0) -> Bounds:
    """`patience_s` is how long to wait for the transactions that are open now."""
    client, deadline = kafka.client, trio.current_time() + patience_s
    partitions = [TopicPartition(topic, one.partition_index) for one in await partitions_of(kafka, topic, index)]
    starts, ends = await offsets_at(client, partitions, EARLIEST), await offsets_at(client, partitions, LATEST)
    while True:
        stable_ends = await offsets_at(client, partitions, LATEST, committed_only=True)
        if all(stable_ends[tp] >= ends[tp] for tp in partitions) or trio.current_time() >= deadline:
            return Bounds(starts, stable_ends, {tp: max(ends[tp], stable_ends[tp]) for tp in partitions})
        await trio.sleep(0.02)


async def read(
    kafka: ExternalKafka, bounds: Bounds, start_of: Callable[[TopicPartition], int], committed: bool, found: Found
) -> None:
    """Read one partition after another, until `found` is full."""
    ends = bounds.stable_ends if committed else bounds.ends
    send, chunks = trio.open_memory_channel[Chunk](0)

    async def fetch() -> None:
        with send:
            for tp, start in bounds.starts.items():
                await Fetcher(kafka.client, {tp: max(start, start_of(tp))}, {tp: ends[tp]}, committed).run(send)

    async with trio.open_nursery() as nursery:
        nursery.start_soon(fetch)
        async for chunk in chunks:
            if not found.add(chunk.tp.partition, chunk.records):
                break
        nursery.cancel_scope.cancel()


@performs_outside(ReadRecords)
async def read_records(command: ReadRecords, kafka: ExternalKafka) -> list[StoredRecord]:
    bounds = await bounds_of(kafka, command.topic, command.partition, MARKERS_S * command.committed)
    await read(kafka, bounds, lambda _: command.start, command.committed, found := Found(command.limit))
    return found.records


@performs_outside(WaitForRecords)
async def wait_for_records(command: WaitForRecords, kafka: ExternalKafka) -> list[StoredRecord]:
    found, read_up_to = Found(None), Offsets()

    def start_of(tp: TopicPartition) -> int:
        return max(command.start, command.after.get(tp.partition, -1) + 1, read_up_to.get(tp, 0))

    async def look() -> list[StoredRecord]:
        bounds = await bounds_of(kafka, command.topic, command.partition)
        await read(kafka, bounds, start_of, command.committed, found)
        read_up_to.update(bounds.stable_ends if command.committed else bounds.ends)
        if len(found.records) < command.count:
            raise too_few(len(found.records), bounds.held_back(command.committed))
        return sorted(found.records, key=lambda record: (record.partition, record.offset))

    return await until(kafka.harness, wanted_by(command), command.timeout_s, look)


@performs_outside(WaitForQuiet)
async def wait_for_quiet(command: WaitForQuiet, kafka: ExternalKafka) -> list[StoredRecord]:
    watch = QuietWatch(command)

    async def look() -> Bounds:
        bounds = await bounds_of(kafka, command.topic, command.partition)
        watch.check([bounds.ends[tp] for tp in bounds.starts], bounds.held_back(command.committed))
        return bounds

    quiet = await until(kafka.harness, wanted_by(command), command.timeout_s, look)
    await read(kafka, quiet, lambda _: 0, command.committed, found := Found(None))
    return found.records


@performs_outside(ReadLogOffsets)
async def read_log_offsets(command: ReadLogOffsets, kafka: ExternalKafka) -> list[PartitionOffsets]:
    bounds = await bounds_of(kafka, command.topic, None, MARKERS_S)
    return [PartitionOffsets(partition=tp.partition, start=at, end=bounds.ends[tp]) for tp, at in bounds.starts.items()]
