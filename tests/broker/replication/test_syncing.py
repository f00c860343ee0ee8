import errno
from random import Random

import pytest
import trio

from odradek.coordinator.controller.commands import MoveLeader
from odradek.testkit.simulated_disk import SimulatedDisk
from odradek.wire.errors import ErrorCode
from odradek.wire.messages.produce import PartitionProduceData
from tests.support.inside import inside, until
from tests.support.partitions import BY_NAME, batch, delete_records_request, produce_request, values_in


class SlowDisk(SimulatedDisk):
    """Syncs under one folder can be held up."""

    def __init__(self):
        super().__init__(Random(1))
        self.held = None
        self.released = trio.Event()
        self.log_syncs = 0

    def sync(self, paths):
        self.log_syncs += any(str(path).endswith(".log") for path in paths)
        super().sync(paths)

    async def offload(self, work):
        if self.held and self.held in repr(getattr(work, "args", "")):
            await self.released.wait()
        return await super().offload(work)


async def test_writes_wait_for_their_fsync_and_share_it():
    async with inside(topic_config={"flush.messages": 1}, disk=SlowDisk()) as cluster:
        log, offsets = cluster.partition().log, []

        async def produce(acks):
            offsets.append((await cluster.produce(batch(b"a"), acks=acks)).base_offset)

        cluster.disk.held = "t-0"
        async with trio.open_nursery() as producers:
            for acks in [1, -1] * 5:
                producers.start_soon(produce, acks)
            await until(lambda: log.end_offset == 10)
            assert ((await cluster.fetch()).records, offsets) == (b"", [])
            cluster.disk.released.set()
        assert (sorted(offsets), log.flushed_offset) == (list(range(10)), 10)
        assert cluster.disk.log_syncs <= 2


@pytest.mark.parametrize("config", [{}, {"log.flush.acks.all": "false", "log.flush.interval.messages": 1}], ids=str)
async def test_a_follower_syncs_before_it_counts_as_having_a_record(config):
    async with inside(2, config, disk=SlowDisk()) as cluster:
        follower = cluster.state.replicas[1]
        cluster.disk.held = f"{cluster.node(follower).log_dir.path}/t-0"
        await cluster.produce(batch(b"a"), acks=1)
        await until(lambda: cluster.partition(follower).log.end_offset == 1)
        assert (await cluster.fetch()).high_watermark == 0
        cluster.disk.released.set()
        await until(lambda: cluster.partition().log.high_watermark == 1)


async def test_without_syncing_acks_all_nothing_is_synced_until_a_topic_asks_for_it():
    async with inside(config={"log.flush.acks.all": "false"}, topic_config={"flush.messages": 3}) as cluster:
        flushed = []
        for _ in range(4):
            await cluster.produce(batch(b"a"))
            flushed.append(cluster.partition().log.flushed_offset)
        assert flushed == [0, 0, 3, 3]


async def test_flush_ms_syncs_leaders_and_followers_with_no_further_write():
    async with inside(2, topic_config={"flush.ms": 5}) as cluster:
        await cluster.produce(batch(b"a"))
        await until(lambda: [cluster.partition(broker).log.flushed_offset for broker in (1, 2)] == [1, 1])


async def test_acks_all_and_its_retry_wait_for_the_sync_and_acks_1_does_not():
    async with inside(disk=SlowDisk()) as cluster:
        log, answers = cluster.partition().log, []
        records = batch(b"all", producer_id=7, producer_epoch=0, base_sequence=0)

        async def produce():
            answer = await cluster.produce(records, timeout_ms=0)  # the timeout is for replicas alone
            answers.append((answer.error_code, answer.base_offset))

        cluster.disk.held = "t-0"
        await cluster.produce(batch(b"before"), acks=1)
        async with trio.open_nursery() as producers:
            producers.start_soon(produce)
            producers.start_soon(produce)
            await until(lambda: len(cluster.partition().rejected_batches.unacknowledged) == 2)
            assert (await cluster.produce(batch(b"after"), acks=1)).base_offset == 2
            assert (values_in((await cluster.fetch()).records), answers) == ([b"before"], [])
            cluster.disk.released.set()
        assert answers == [(ErrorCode.NONE, 1)] * 2
        await until(lambda: log.high_watermark == 3)


async def test_a_retry_with_acks_all_syncs_what_came_with_acks_1():
    async with inside() as cluster:
        records, log = batch(b"a", producer_id=7, producer_epoch=0, base_sequence=0), cluster.partition().log
        await cluster.produce(records, acks=1)
        assert log.flushed_offset == 0
        assert ((await cluster.produce(records)).base_offset, log.flushed_offset) == (0, 1)


async def test_the_partitions_of_a_request_share_one_sync():
    async with inside(partitions=20, disk=SlowDisk()) as cluster:
        request = produce_request("t", b"")
        request.topic_data[0].partition_data = [PartitionProduceData(index=at, records=batch(b"a")) for at in range(20)]
        with await cluster.connect() as client:
            await client.request(request, BY_NAME)
        assert [cluster.partition(index=index).log.flushed_offset for index in range(20)] == [1] * 20
        assert cluster.disk.log_syncs == 1


async def test_each_write_of_a_connection_is_synced_before_its_reply():
    async with inside() as cluster:
        with await cluster.connect() as client:
            for count in range(1, 5):
                await client.request(produce_request("t", batch(b"a")), BY_NAME)
                assert cluster.partition().log.flushed_offset == count


async def test_what_a_killed_broker_left_unsynced_is_not_served_until_it_is_synced():
    async with inside(disk=SlowDisk()) as cluster:
        cluster.disk.held = "t-0"
        async with trio.open_nursery() as producers:
            producers.start_soon(cluster.produce, batch(b"a"))
            await until(lambda: cluster.partition().log.end_offset == 1)
            producers.cancel_scope.cancel()
        await cluster.harness.kill_broker(1)
        await cluster.host.start_broker(1)
        assert (cluster.partition().log.end_offset, (await cluster.fetch()).records) == (1, b"")
        cluster.disk.released.set()
        await until(lambda: cluster.partition().log.high_watermark == 1)


async def test_a_deposed_leader_syncs_its_log_before_it_fetches():
    async with inside(2, disk=SlowDisk()) as cluster:
        old, new = cluster.state.replicas
        await cluster.produce(batch(b"a"), acks=1)
        await until(lambda: cluster.partition().log.high_watermark == 1)
        assert cluster.partition(old).log.flushed_offset == 0
        await cluster.node().controller.submit(MoveLeader("t", 0, new))
        await until(lambda: cluster.partition(new).is_leader)
        await until(lambda: cluster.partition(new).leader_state.followers[old].end_offset == 1)
        assert cluster.partition(old).log.flushed_offset == 1


async def test_a_disk_that_is_not_durable_makes_nothing_wait():
    disk = SlowDisk()
    disk.durable, disk.held = False, "t-0"
    async with inside(2, disk=disk) as cluster:
        assert (await cluster.produce(batch(b"a"))).error_code == ErrorCode.NONE
        assert [cluster.partition(broker).log.flushed_offset for broker in (1, 2)] == [0, 0]


async def test_a_write_waits_while_its_sync_finds_no_descriptor():
    async with inside(disk=SlowDisk()) as cluster:
        await cluster.produce(batch(b"a"))
        cluster.disk.run_out_of_descriptors()
        async with trio.open_nursery() as producers:
            producers.start_soon(cluster.produce, batch(b"b"))
            await until(lambda: cluster.disk.log_syncs >= 3)
            assert (cluster.node().log_dir.offline, cluster.partition().log.high_watermark) == (None, 1)
            cluster.disk.free_descriptors()
        assert cluster.partition().log.flushed_offset == 2


async def test_every_replica_has_written_the_new_start_down_when_a_deletion_is_acknowledged():
    async with inside(3) as cluster:
        await cluster.produce(batch(b"a", b"b"))
        with await cluster.connect() as client:
            assert (await client.request(delete_records_request("t", 1))).topics[0].partitions[0].low_watermark == 1
        paths = [f"{cluster.node(broker).log_dir.path}/log-start-offset-checkpoint" for broker in (1, 2, 3)]
        assert [b"\nt 0 1\n" in cluster.disk.read(path) for path in paths] == [True] * 3


async def test_a_follower_that_cannot_write_its_start_down_fetches_on_and_reports_it_later():
    async with inside(2, {"replica.fetch.wait.max.ms": 10}) as cluster:
        leader, follower = cluster.partition(), cluster.state.replicas[1]
        await cluster.produce(batch(b"a", b"b"))
        folder = cluster.node(follower).log_dir.path
        cluster.disk.fail(errno.ENOSPC, times=10**6, calls=["write"], under=folder)
        for offset in (1, 2):
            leader.delete_before(offset)
            await until(lambda offset=offset: cluster.partition(follower).log.start_offset == offset)
        assert leader.low_watermark() == 0
        cluster.disk.restart(folder)
        await until(lambda: leader.low_watermark() == 2)
