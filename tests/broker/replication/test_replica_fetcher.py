"""A follower beside its leader, looked at from inside."""

import trio

from tests.support.inside import inside, until
from tests.support.partitions import batch


def test_a_follower_that_discards_a_reply_is_told_the_high_watermark_again():
    async def scenario():
        # With three partitions on two brokers, another partition keeps the fetch session open.
        async with inside(brokers=2, partitions=3, config={"replica.fetch.wait.max.ms": 200}) as cluster:
            (follower,) = set(cluster.state.replicas) - {cluster.state.leader}
            fetchers, log = cluster.node(follower).replicas.fetchers, cluster.partition(follower).log
            assert not (await cluster.produce(batch(b"a"), acks=-1)).error_code
            fetchers.stall("t", 0)  # the fetch that will bring the high watermark still waits at the leader
            fetchers.resume("t", 0)
            with trio.move_on_after(10):
                await until(lambda: log.high_watermark)
            assert log.high_watermark == 1

    trio.run(scenario)
