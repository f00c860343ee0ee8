"""A data folder with every kind of file in it, and what its brokers serve."""

import logging
import shutil
from contextlib import asynccontextmanager, suppress
from random import Random
from typing import NamedTuple

import trio

from odradek.broker.hosting.options import HostOptions
from odradek.broker.network.client import Client, ConnectionFailed
from odradek.broker.network.environment import Environment, SystemClock
from odradek.broker.network.tcp import TcpNetwork
from odradek.coordinator.controller.commands import CreateTopics, NewTopic
from odradek.storage.local_disk import LocalDisk
from odradek.testkit.harness import Harness
from odradek.wire.errors import ErrorCode
from odradek.wire.messages.end_txn import EndTxnRequest
from odradek.wire.messages.find_coordinator import FindCoordinatorRequest
from odradek.wire.messages.init_producer_id import InitProducerIdRequest
from odradek.wire.messages.offset_commit import (
    OffsetCommitRequest,
    OffsetCommitRequestPartition,
    OffsetCommitRequestTopic,
)
from odradek.wire.messages.offset_fetch import OffsetFetchRequest, OffsetFetchRequestTopic
from odradek.wire.records.batch import iter_batches
from odradek.wire.records.control import read_marker
from odradek.wire.records.record import read_records
from tests.support.inside import until
from tests.support.partitions import (
    BY_NAME,
    at,
    batch,
    delete_records_request,
    fetch_request,
    list_offsets_request,
    produce_request,
)

EVENTS, PRICES = TOPICS = ("events", "prices")
OFFSETS, TRANSACTIONS = "__consumer_offsets", "__transaction_state"
START_MS = 1_700_000_000_000
TIMES = [START_MS + step for step in range(0, 40, 3)]
SETTINGS = {
    "offsets.topic.num.partitions": "1",
    "transaction.state.log.num.partitions": "1",
    "log.index.interval.bytes": "150",
    "log.retention.ms": "-1",
    "log.roll.ms": str(10**15),
    "log.initial.task.delay.ms": "3600000",
    "log.cleaner.backoff.ms": "3600000",
    "replica.fetch.wait.max.ms": "20",
    "replica.fetch.backoff.ms": "20",
}
# What damage is answered with. Any other error passes.
DAMAGED = ErrorCode.CORRUPT_MESSAGE


class _Disk(LocalDisk):
    """A lasting folder's disk, without the wait for fsync."""

    def sync(self, paths):
        pass


class Served(NamedTuple):
    """None stands for an answer that was refused."""

    start_offset: int
    end_offset: int
    batches: dict[int, bytes]  # by base offset
    committed: list  # the records that a read_committed consumer gets, as far as it gets
    offsets_at_times: list[int | None]
    is_whole: bool


class Brokers:
    def __init__(self, harness):
        self.harness = harness
        self.host = harness.host

    def leader_of(self, topic):
        state = self.host.best_informed().metadata.image.partition(topic, 0)
        return state.leader if state else -1

    def replicas(self):
        return [partition for node in self.host.nodes() for partition in node.replicas.all()]

    def is_damaged(self, topic):
        return any(each.topic == topic and each.log.segments.damaged() for each in self.replicas())

    def is_stuck(self, topic):
        return len(self.host.brokers) == 1 and self.is_damaged(topic)

    def is_in_sync(self):
        return all(
            len(each.state.isr) == len(self.host.brokers)
            and each.log.high_watermark == each.log.end_offset
            and (len(self.host.brokers) == 1 or not each.log.segments.damaged())
            for each in self.replicas()
        )

    def log_state(self):
        """Say what a case that has timed out was waiting for."""
        for each in self.replicas():
            log = each.log
            where = (log.high_watermark, log.end_offset, log.segments.damaged(), each.is_under_repair)
            logging.getLogger(__name__).error("%s %s %s", log.directory.path, each.state, where)

    async def ask(self, topic, request, version, answer=lambda response: response, broker=None):
        """Ask the topic's leader until it answers, or is known to be unable to."""
        while True:
            if (leader := broker or self.leader_of(topic)) > 0:
                address, _, port = self.host.hosted(leader).address.rpartition(":")
                with suppress(ConnectionFailed), await Client.connect(self.host.env.network, address, int(port)) as to:
                    found = answer(await to.request(request, version))
                    # A deposed leader serves fetches as a follower, from a log that it may have cut for repair.
                    if not found.error_code and leader == (broker or self.leader_of(topic)):
                        return found
                    if self.is_stuck(topic) and (found.error_code == DAMAGED or topic in (OFFSETS, TRANSACTIONS)):
                        return None
            await trio.sleep(0.01)

    async def produce(self, topic, records, **options):
        request = produce_request(topic, records, **options)
        return await self.ask(topic, request, BY_NAME, lambda reply: reply.responses[0].partition_responses[0])

    async def offset_at(self, topic, timestamp):
        request = list_offsets_request(topic, timestamp)
        found = await self.ask(topic, request, 7, lambda reply: reply.topics[0].partitions[0])
        return found and found.offset

    async def fetch(self, topic, offset, isolation_level=0):
        request = fetch_request(topic, at(0, offset), isolation_level=isolation_level)
        return await self.ask(topic, request, BY_NAME, lambda reply: reply.responses[0].partitions[0])

    async def commit(self, offset):
        committed = OffsetCommitRequestPartition(partition_index=0, committed_offset=offset)
        request = OffsetCommitRequest(
            group_id="g", topics=[OffsetCommitRequestTopic(name=EVENTS, partitions=[committed])]
        )
        await self.ask(OFFSETS, request, 8, lambda reply: reply.topics[0].partitions[0])

    async def committed_offset(self):
        request = OffsetFetchRequest(group_id="g", topics=[OffsetFetchRequestTopic(name=EVENTS, partition_indexes=[0])])
        reply = await self.ask(OFFSETS, request, 7)
        return reply and reply.topics[0].partitions[0].committed_offset

    async def init_producer(self):
        request = InitProducerIdRequest(transactional_id="till", transaction_timeout_ms=60_000)
        return await self.ask(TRANSACTIONS, request, 4)

    async def transact(self, step, commit):
        producer = await self.init_producer()
        ids = {"producer_id": producer.producer_id, "producer_epoch": producer.producer_epoch}
        records = batch(b"paid %d" % step, timestamps=[START_MS + step], base_sequence=0, transactional=True, **ids)
        await self.produce(EVENTS, records, transactional_id="till")
        await self.ask(TRANSACTIONS, EndTxnRequest(transactional_id="till", committed=commit, **ids), 5)
        await until(lambda: all(each.log.last_stable_offset == each.log.end_offset for each in self.replicas()))

    async def work(self, steps):
        for step in steps:
            values = [b"event %d" % step] * (1 + step % 3)
            await self.produce(EVENTS, batch(*values, timestamps=[START_MS + step] * len(values)))
            key = b"fixed %d" % step if step % 3 == 0 else b"changing"
            await self.produce(PRICES, batch(b"price %d" % step, key=key, timestamps=[START_MS + step]))
            if step % 4 == 0:
                await self.transact(step, commit=step % 8 == 0)
                await self.commit(step * 10)

    async def served(self, topic):
        start_offset, end_offset = await self.offset_at(topic, -2), await self.offset_at(topic, -1)
        batches, offset, is_whole = {}, start_offset, True
        while offset < end_offset:
            data = await self.fetch(topic, offset)
            if data is not None and data.high_watermark <= offset:
                continue  # a new leader has yet to hear from its followers
            offset, is_whole = offset + 1, is_whole and data is not None
            for header, each in iter_batches(data.records if data else b""):
                batches[header.base_offset], offset = bytes(each), header.last_offset + 1
        times = [await self.offset_at(topic, timestamp) for timestamp in TIMES]
        return Served(start_offset, end_offset, batches, await self._committed(topic, start_offset), times, is_whole)

    async def _committed(self, topic, offset):
        found = []
        while (data := await self.fetch(topic, offset, isolation_level=1)) and data.records:
            listed, aborting = sorted(data.aborted_transactions, key=lambda each: each.first_offset), set()
            for header, each in iter_batches(data.records):
                while listed and listed[0].first_offset <= header.last_offset:
                    aborting.add(listed.pop(0).producer_id)
                if header.is_control and header.record_count and not read_marker(each).commit:
                    aborting.discard(header.producer_id)
                elif not header.is_control and header.producer_id not in aborting:
                    found += [record for record in read_records(each) if record.offset >= offset]
            offset = header.last_offset + 1
        return found


@asynccontextmanager
async def running(path, brokers, config=None, **options):
    env = Environment(SystemClock(), Random(), TcpNetwork(), _Disk(offload=trio.to_thread.run_sync))
    harness = Harness(env, HostOptions(path=path, config=SETTINGS | (config or {}), brokers=brokers, port=0, **options))
    failure = None
    try:
        with trio.fail_after(40):
            async with trio.open_nursery() as nursery:
                await nursery.start(harness.host.run)
                cluster = Brokers(harness)
                try:
                    yield cluster
                except trio.Cancelled:
                    cluster.log_state()
                    raise
                await harness.stop()
    except ExceptionGroup as group:
        failure = group.exceptions[0]
    if failure:
        raise failure


async def fill(path, brokers):
    """Leave the folders "stopped" and "killed", and two older copies. Returns what was served of each topic."""
    data = path / "stopped"
    async with running(data, brokers) as cluster:
        small = {"internal.segment.bytes": "700"}
        topics = [
            NewTopic(EVENTS, 1, brokers, small),
            NewTopic(PRICES, 1, brokers, small | {"cleanup.policy": "compact"}),
        ]
        await cluster.host.best_informed().controller.submit(CreateTopics(topics))
        for kind in (0, 1):
            await cluster.ask(EVENTS, FindCoordinatorRequest(key="g", key_type=kind), 2)
        await cluster.work(range(10))
    shutil.copytree(data, path / "older")
    async with running(data, brokers) as cluster:
        await until(cluster.is_in_sync)
        await cluster.work(range(10, 24))
        shutil.copytree(data, path / "uncompacted")
        await cluster.ask(EVENTS, delete_records_request(EVENTS, 3), 2, lambda reply: reply.topics[0].partitions[0])
        for node in cluster.host.nodes():
            await node.replicas.clean_now()
        await cluster.work(range(24, 31))
        await cluster.commit(300)
        await until(cluster.is_in_sync)
        served = {topic: await cluster.served(topic) for topic in TOPICS}
        shutil.copytree(data, path / "killed")  # no task runs meanwhile
    return served
