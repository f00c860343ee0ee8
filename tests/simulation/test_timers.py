"""How long things take, measured exactly on the simulation's clock."""

from contextlib import asynccontextmanager

import pytest
import trio

from odradek.coordinator.controller.commands import CreateTopics, NewTopic, Reassign, SetConfigs
from odradek.coordinator.controller.image import BROKER_RESOURCE, TOPIC_RESOURCE
from tests.simulation.readers import LATEST, offset_at
from tests.simulation.topics import LEDGER
from tests.simulation.trace import Trace
from tests.simulation.world import World
from tests.simulation.writers import Producer
from tests.support.partitions import batch

RATE = 10_000
BACKLOG_S = 20


@asynccontextmanager
async def three_brokers(settings):
    with trio.fail_after(600):
        async with trio.open_nursery() as tasks:
            world = World(1, 3, tasks, Trace())
            world.settings = {"min.insync.replicas": "1", **settings}
            await world.start()
            await world.until(world.is_whole)
            yield world
            for machine in world.machines.values():
                machine.crash()
            tasks.cancel_scope.cancel()


async def test_a_silent_controller_is_fenced_one_session_after_it_fell_silent(autojump_clock):
    async with three_brokers({}) as world:
        await trio.sleep(5)
        silent, began = world.image.controller_id, trio.current_time()
        world.store.cut_off(silent)
        for other in world.machines.values():
            if other.id != silent:
                world.fabric.cut(other.host, world.machines[silent].host)
                world.fabric.cut(world.machines[silent].host, other.host)
        await trio.sleep(6)  # ZooKeeper's session
        world.store.term.resign()
        await world.until(lambda: not world.image.is_live(silent))
        assert 7 <= trio.current_time() - began < 9.5


async def test_a_controller_that_only_lost_its_office_is_not_fenced(autojump_clock):
    async with three_brokers({}) as world:
        await trio.sleep(5)
        leaders = [(state.leader, state.leader_epoch) for _, _, state in world.partition_states()]
        world.store.term.resign()
        await trio.sleep(20)
        assert [(state.leader, state.leader_epoch) for _, _, state in world.partition_states()] == leaders


@pytest.mark.parametrize("error_ms", [-30 * 60_000, 20 * 60_000])
@pytest.mark.parametrize("is_restarted", [False, True])
async def test_an_abandoned_transaction_times_out_though_the_wall_clock_steps(autojump_clock, error_ms, is_restarted):
    """After a restart only the stored start is known, so a step forward cannot be told from time spent down."""
    async with three_brokers({"transaction.state.log.num.partitions": "1"}) as world:
        producer = Producer(world, "producer", "tx", timeout_ms=60_000)
        await producer.init()
        producer.begin()
        assert await producer.send(LEDGER, 0)
        began = trio.current_time()
        for machine in world.machines.values():
            machine.clock.error_ms = error_ms
            if is_restarted:
                await machine.stop()
                await machine.start()
                await world.until(world.is_whole)
        while not await offset_at(producer.router, LEDGER, 0, LATEST, read_committed=True):
            await trio.sleep(0.5)
        waited_s = trio.current_time() - began
        assert waited_s < 15 if is_restarted and error_ms > 0 else 59 < waited_s < (75 if is_restarted else 61)


async def begin_throttled_move(world, side, replicas):
    """Two partitions that hold `BACKLOG_S` of data between them get a second replica, on broker 2."""
    submit = world.machines[1].node.controller.submit
    await submit(CreateTopics([NewTopic("t", -1, -1, assignments=[(0, [1]), (1, [1])])]))
    for index in (0, 1):
        for _ in range(BACKLOG_S * 2):
            world.machines[1].node.replicas.get("t", index).append_from_coordinator(batch(bytes(RATE // 4 - 70)))
    await submit(SetConfigs(TOPIC_RESOURCE, "t", {f"{side}.replication.throttled.replicas": replicas}))
    await submit(SetConfigs(BROKER_RESOURCE, "", {f"{side}.replication.throttled.rate": str(RATE)}))
    await submit(Reassign([("t", index, [1, 2]) for index in (0, 1)]))


async def time_until_moved(world):
    began = trio.current_time()
    await world.until(lambda: all(world.image.partition("t", index).isr == (1, 2) for index in (0, 1)))
    return trio.current_time() - began


@pytest.mark.parametrize(("side", "replicas"), [("leader", "0:1,1:1"), ("follower", "0:2,1:2"), ("leader", "*")])
async def test_a_throttled_move_goes_at_the_rate_that_was_set(autojump_clock, side, replicas):
    async with three_brokers({}) as world:
        await begin_throttled_move(world, side, replicas)
        assert BACKLOG_S - 3 < await time_until_moved(world) < BACKLOG_S + 2


@pytest.mark.parametrize(("side", "replicas"), [("leader", "0:2,1:2"), ("follower", "0:1,2:2")])
async def test_a_throttle_leaves_other_replicas_alone(autojump_clock, side, replicas):
    async with three_brokers({}) as world:
        await begin_throttled_move(world, side, replicas)
        assert await time_until_moved(world) < 2


@pytest.mark.parametrize("side", ["leader", "follower"])
async def test_a_throttle_delays_no_acknowledgement_and_can_be_lifted(autojump_clock, side):
    async with three_brokers({}) as world:
        await begin_throttled_move(world, side, "*")
        await trio.sleep(2)
        node = world.machines[1].node
        await node.controller.submit(CreateTopics([NewTopic("u", -1, -1, assignments=[(0, [1, 2])])]))
        await node.controller.submit(SetConfigs(TOPIC_RESOURCE, "u", {f"{side}.replication.throttled.replicas": "*"}))
        await trio.sleep(1)
        for partition in [node.replicas.get("u", 0)] * 5 + [node.replicas.get("t", 0)]:
            end = partition.append_from_coordinator(batch(bytes(RATE)))
            await partition.replicated(end, partition.leader_epoch, timeout_s=0.3)
        await node.controller.submit(SetConfigs(BROKER_RESOURCE, "", {f"{side}.replication.throttled.rate": None}))
        assert await time_until_moved(world) < 2
