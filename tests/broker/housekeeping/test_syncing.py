from random import Random

import trio

from odradek.storage.simulated_disk import SimulatedDisk
from tests.support.inside import inside, until
from tests.support.partitions import batch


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


async def test_a_follower_syncs_before_it_counts_as_having_a_record():
    async with inside(2, topic_config={"flush.messages": 1}, disk=SlowDisk()) as cluster:
        follower = cluster.state.replicas[1]
        cluster.disk.held = f"{cluster.node(follower).folder.path}/t-0"
        await cluster.produce(batch(b"a"), acks=1)
        await until(lambda: cluster.partition(follower).log.end_offset == 1)
        assert (await cluster.fetch()).high_watermark == 0
        cluster.disk.released.set()
        await until(lambda: cluster.partition().log.high_watermark == 1)


async def test_nothing_is_synced_until_a_setting_asks_for_it():
    async with inside(topic_config={"flush.messages": 3}) as cluster:
        flushed = []
        for _ in range(4):
            await cluster.produce(batch(b"a"))
            flushed.append(cluster.partition().log.flushed_offset)
        assert flushed == [0, 0, 3, 3]


async def test_flush_ms_syncs_leaders_and_followers_with_no_further_write():
    async with inside(2, topic_config={"flush.ms": 5}) as cluster:
        await cluster.produce(batch(b"a"))
        await until(lambda: [cluster.partition(broker).log.flushed_offset for broker in (1, 2)] == [1, 1])
