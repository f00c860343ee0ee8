"""Cases that a rare seed or a rare timing showed, staged directly: any change to the broker moves what a seed does."""

import trio

from odradek.coordinator.controller.commands import CreateTopics, NewTopic, Reassign
from tests.simulation.test_timers import three_brokers
from tests.support.partitions import batch


async def test_a_synced_follower_goes_on_after_starting_again_at_its_leaders_start(autojump_clock):
    async with three_brokers({"log.flush.interval.messages": "1", "replica.lag.time.max.ms": "1000"}) as world:
        await world.submit(CreateTopics([NewTopic("t", assignments=[(0, [1, 2])])]))
        await trio.sleep(1)
        leader = world.machines[1].node.replicas.led_here("t", 0)
        follower = world.machines[2].node.replicas

        async def write():
            await leader.replicated(leader.append_from_coordinator(batch(b"v")), leader.leader_epoch, 10)

        await write()
        follower.fetchers.stall("t")
        await write()
        await write()
        leader.delete_before(3)
        follower.fetchers.resume("t")
        await write()
        with trio.move_on_after(20):
            await world.until(lambda: 2 in leader.state.isr)
        assert follower.get("t", 0).log.end_offset == 4


async def test_a_new_replica_catches_up_with_a_log_that_is_soon_deleted(autojump_clock):
    """If it paused after each miss of the leader's start, the pause would grow until every attempt missed."""
    async with three_brokers({}) as world:
        await world.submit(CreateTopics([NewTopic("t", assignments=[(0, [1])])]))
        await trio.sleep(1)
        leader = world.machines[1].node.replicas.led_here("t", 0)

        async def keep_only_the_last(every_s, seconds):
            for _ in range(round(seconds / every_s)):
                leader.append_from_coordinator(batch(b"v"))
                leader.delete_before(leader.log.high_watermark)
                await trio.sleep(every_s)

        await world.submit(Reassign([("t", 0, [1, 2])]))
        await keep_only_the_last(every_s=0.001, seconds=1)  # quicker than the network
        await keep_only_the_last(every_s=0.1, seconds=5)  # quicker only than the longest pause
        assert leader.state.isr == (1, 2)
