"""Simulated consumers: read_committed readers, a watcher of end offsets, and members of a group."""

import trio

from odradek.history.events import EndOffset, Poll, Seen, Watermarks
from odradek.wire.errors import ErrorCode
from odradek.wire.messages.fetch import FetchPartition, FetchRequest, FetchTopic
from odradek.wire.messages.list_offsets import ListOffsetsPartition, ListOffsetsRequest, ListOffsetsTopic
from odradek.wire.messages.offset_fetch import OffsetFetchRequest, OffsetFetchRequestTopic
from odradek.wire.records.batch import has_valid_crc, iter_batches
from odradek.wire.records.control import read_marker
from odradek.wire.records.record import read_records
from tests.simulation.routing import GROUP, Router
from tests.simulation.topics import COMPACTED, COPIES, EVENTS, LEDGER, partitions_of

EARLIEST, LATEST = -2, -1


class Reader:
    def __init__(self, world, router, topic, partition, position=0):
        self.world = world
        self.router = router
        self.topic = topic
        self.partition = partition
        self.position = position
        self.is_at_end = False
        self.run = f"{router.name} from {trio.current_time():.3f}"

    async def fetch(self, max_wait_ms, max_bytes):
        """The next visible records. There are none after a failure."""
        wanted = FetchPartition(partition=self.partition, fetch_offset=self.position, partition_max_bytes=max_bytes)
        topics = [FetchTopic(topic=self.topic, partitions=[wanted])]
        request = FetchRequest(max_wait_ms=max_wait_ms, min_bytes=1, isolation_level=1, topics=topics)
        response = await self.router.ask_leader(self.topic, self.partition, request, 10)
        data = response and response.responses[0].partitions[0]
        self.is_at_end = False
        if data is None or data.error_code:
            if data and data.error_code == ErrorCode.OFFSET_OUT_OF_RANGE:
                self.position = max(self.position, await offset_at(self.router, self.topic, self.partition, EARLIEST))
            await self.router.back_off()
            return []
        marks = {
            "log_start": data.log_start_offset,
            "last_stable": data.last_stable_offset,
            "high": data.high_watermark,
        }
        self.world.history.add(Watermarks(topic=self.topic, partition=self.partition, **marks))
        records = list(self._visible_in(data))
        self.is_at_end = self.position >= data.high_watermark
        return records

    async def poll(self, max_wait_ms, max_bytes):
        if records := await self.fetch(max_wait_ms, max_bytes):
            place = {"topic": self.topic, "partition": self.partition}
            self.world.history.add(Poll(run=self.run, records=records, at=trio.current_time(), **place))
        return records

    def _visible_in(self, data):
        """The filtering is the client's: a producer's batches are dropped from a listed offset up to its marker."""
        pending = sorted((aborted.first_offset, aborted.producer_id) for aborted in data.aborted_transactions or ())
        aborting = set()
        for header, batch in iter_batches(data.records):
            if not has_valid_crc(batch):
                self.world.violate("no_damaged_read", f"{self.topic}-{self.partition} served a damaged batch")
                return
            while pending and pending[0][0] <= header.last_offset:
                aborting.add(pending.pop(0)[1])
            if header.is_control:
                if header.record_count and not read_marker(batch).commit:
                    aborting.discard(header.producer_id)
            elif not (header.is_transactional and header.producer_id in aborting):
                for record in read_records(batch):
                    if record.offset >= self.position:
                        value = record.value and record.value.decode()
                        yield Seen(record.offset, record.headers[0][1].decode(), record.key.decode(), value)
            self.position = max(self.position, header.last_offset + 1)


async def ask_offset(router, topic, partition, timestamp, read_committed=False):
    wanted = ListOffsetsTopic(
        name=topic, partitions=[ListOffsetsPartition(partition_index=partition, timestamp=timestamp)]
    )
    request = ListOffsetsRequest(replica_id=-1, isolation_level=int(read_committed), topics=[wanted])
    response = await router.ask_leader(topic, partition, request, 7)
    return response and response.topics[0].partitions[0]


async def offset_at(router, topic, partition, timestamp, read_committed=False):
    error, found = await router.insist(lambda: ask_offset(router, topic, partition, timestamp, read_committed))
    assert not error, error
    return found.offset


async def committed_offsets(router, group, partitions):
    topics = [OffsetFetchRequestTopic(name=topic, partition_indexes=[index]) for topic, index in partitions]
    request = OffsetFetchRequest(group_id=group, topics=topics, require_stable=True)

    def error_of(response):
        return response.error_code or max(part.error_code for topic in response.topics for part in topic.partitions)

    error, response = await router.insist(lambda: router.ask_coordinator(GROUP, group, request, 7), error_of)
    assert not error, error
    return {(t.name, part.partition_index): part.committed_offset for t in response.topics for part in t.partitions}


async def follow(world, name):
    router = Router(world, name)
    readers = [Reader(world, router, *place) for place in partitions_of(EVENTS, COPIES, LEDGER)]
    while world.is_loading:
        await world.random.choice(readers).poll(max_wait_ms=300, max_bytes=world.random.choice([1, 400, 10_000]))
        await world.pause(0.2)


async def watch_end_offsets(world, name):
    router = Router(world, name, world.watchers_epochs)
    topic, partition = world.random.choice(partitions_of(EVENTS, LEDGER, COMPACTED))
    while world.is_loading:
        if await _note_end_offset(world, router, topic, partition, read_committed=world.random.random() < 0.3):
            await world.pause(0.3)
        else:
            await router.back_off()


async def watch_closely(world, topic, partition, task_status):
    """Ask for the end offset without a pause, for a tenth of a second from the first answer."""
    router = Router(world, "close-watcher", world.watchers_epochs)
    await _note_end_offset(world, router, topic, partition)
    task_status.started()
    with trio.move_on_after(0.1):
        while True:
            if not await _note_end_offset(world, router, topic, partition):
                router.forget_leaders()
                await trio.sleep(0.001)
    router.close()


async def _note_end_offset(world, router, topic, partition, read_committed=False):
    start = trio.current_time()
    found = await ask_offset(router, topic, partition, LATEST, read_committed)
    if found is None or found.error_code:
        return False
    place = {"topic": topic, "partition": partition, "read_committed": read_committed}
    world.history.add(EndOffset(offset=found.offset, start=start, end=trio.current_time(), **place))
    return True
