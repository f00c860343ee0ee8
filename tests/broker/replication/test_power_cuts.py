"""With the default settings, a power cut of every broker at once takes nothing that was promised."""

from random import Random

import pytest
import trio

from odradek.coordinator.controller.commands import MoveLeader
from odradek.testkit.simulated_disk import SimulatedDisk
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
from tests.support.inside import inside, until
from tests.support.partitions import BY_NAME, at, batch, delete_records_request, fetch_request, values_in

SMALL = {"offsets.topic.num.partitions": 1, "transaction.state.log.num.partitions": 1}


class Unlucky(Random):
    """Power loss takes all that it may."""

    def choice(self, options):
        return options[0]

    def randint(self, low, high):
        return low


async def restart_all(cluster):
    host, brokers = cluster.host, list(cluster.host.brokers)
    cluster.disk.crash(power_loss=True)
    async with trio.open_nursery() as nursery:
        for broker in brokers:
            nursery.start_soon(cluster.harness.kill_broker, broker)
    cluster.disk.restart()
    async with trio.open_nursery() as nursery:
        for broker in brokers:
            nursery.start_soon(host.start_broker, broker)
    await until(lambda: len(cluster.state.isr) == len(brokers) and cluster.partition().is_leader)
    await until(lambda: cluster.partition().log.high_watermark == cluster.partition().log.end_offset)


async def ask_coordinator(cluster, key, request, version, code_of=lambda response: response.error_code):
    """Asks until there is an answer without an error. The key "g" is a group's, and any other a transaction's."""
    while True:
        with await cluster.connect() as client:
            found = await client.request(FindCoordinatorRequest(key=key, key_type=int(key != "g")), 3)
        if not found.error_code:
            with await cluster.connect(found.node_id) as client:
                if not code_of(response := await client.request(request, version)):
                    return response
        await trio.sleep(0.01)


@pytest.mark.parametrize("brokers", [1, 3])
async def test_acknowledged_records_and_their_deletion_last(brokers):
    async with inside(brokers, disk=SimulatedDisk(Unlucky())) as cluster:
        values = [bytes([number]) for number in range(6)]
        for value in values:
            if value == values[3]:
                for broker in cluster.host.brokers:
                    cluster.partition(broker).log.roll()
            assert (await cluster.produce(batch(value))).error_code == 0
        with await cluster.connect() as client:
            assert (await client.request(delete_records_request("t", 1))).topics[0].partitions[0].low_watermark == 1
        await restart_all(cluster)
        logs = [cluster.partition(broker).log for broker in cluster.host.brokers]
        assert [(log.start_offset, log.end_offset) for log in logs] == [(1, 6)] * brokers
        assert [values_in((await cluster.fetch(offset)).records) for offset in (1, 3)] == [values[1:3], values[3:]]


@pytest.mark.parametrize(("setting", "kept"), [("true", [b"a"]), ("false", [])])
async def test_the_setting_decides(setting, kept):
    async with inside(config={"log.flush.acks.all": setting}, disk=SimulatedDisk(Unlucky())) as cluster:
        assert (await cluster.produce(batch(b"a"))).error_code == 0
        await restart_all(cluster)
        assert values_in((await cluster.fetch()).records) == kept


@pytest.mark.parametrize("brokers", [1, 3])
async def test_a_committed_offset_lasts(brokers):
    async with inside(brokers, SMALL, disk=SimulatedDisk(Unlucky())) as cluster:
        topic = OffsetCommitRequestTopic(name="t", partitions=[OffsetCommitRequestPartition(committed_offset=300)])
        commit = OffsetCommitRequest(group_id="g", topics=[topic])
        await ask_coordinator(cluster, "g", commit, 7, lambda response: response.topics[0].partitions[0].error_code)
        await restart_all(cluster)
        question = OffsetFetchRequest(group_id="g", topics=[OffsetFetchRequestTopic(name="t", partition_indexes=[0])])
        assert (await ask_coordinator(cluster, "g", question, 7)).topics[0].partitions[0].committed_offset == 300


@pytest.mark.parametrize("brokers", [1, 3])
@pytest.mark.parametrize("once_complete", [False, True])
async def test_a_committed_transaction_lasts(brokers, once_complete):
    async with inside(brokers, SMALL, disk=SimulatedDisk(Unlucky())) as cluster:
        start = InitProducerIdRequest(transactional_id="x", transaction_timeout_ms=600_000)
        started = await ask_coordinator(cluster, "x", start, 5)
        producer = {"producer_id": started.producer_id, "producer_epoch": started.producer_epoch}
        records = batch(b"a", base_sequence=0, transactional=True, **producer)
        assert (await cluster.produce(records, transactional_id="x")).error_code == 0
        await ask_coordinator(cluster, "x", EndTxnRequest(transactional_id="x", committed=True, **producer), 5)
        if once_complete:  # the coordinator will not send the marker again
            await ask_coordinator(cluster, "x", start, 5)
        await restart_all(cluster)
        await until(lambda: cluster.partition().log.last_stable_offset >= 2)
        with await cluster.connect() as client:
            response = await client.request(fetch_request("t", at(0), isolation_level=1), BY_NAME)
        data = response.responses[0].partitions[0]
        assert (data.error_code, values_in(data.records), data.aborted_transactions) == (ErrorCode.NONE, [b"a"], [])


async def test_a_deposed_leaders_uncommitted_record_does_not_replace_a_committed_one():
    """The committed record has the older epoch, so the logs alone would speak for the other."""
    async with inside(3, {"min.insync.replicas": 2}, disk=SimulatedDisk(Unlucky())) as cluster:
        first, second, third = cluster.state.replicas
        kept = batch(b"kept", producer_id=7, producer_epoch=0, base_sequence=0)
        for broker in (first, second, third):
            cluster.node(broker).replicas.fetchers.stall("t")
        await cluster.produce(kept, on=first, acks=1)
        await cluster.node(first).controller.submit(MoveLeader("t", 0, second))
        await cluster.host.settle()
        await cluster.produce(batch(b"abandoned"), on=second, acks=1)
        await cluster.harness.stop_broker(second)
        await until(lambda: cluster.state.leader == first and second not in cluster.state.isr)
        cluster.node(third).replicas.fetchers.resume("t")
        assert (await cluster.produce(kept, on=first)).error_code == 0
        await restart_all(cluster)
        assert values_in((await cluster.fetch()).records) == [b"kept"]
