"""Cases that a rare seed showed, staged directly: any change to the broker moves what a seed does."""

import trio

from odradek.coordinator.controller.commands import CreateTopics, NewTopic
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
        follower.following.stall("t")
        await write()
        await write()
        leader.delete_before(3)
        follower.following.resume("t")
        await write()
        with trio.move_on_after(20):
            await world.until(lambda: 2 in leader.state.isr)
        assert follower.get("t", 0).log.end_offset == 4
