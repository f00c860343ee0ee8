import trio
from trio.testing import assert_checkpoints, assert_no_checkpoints

from odradek.broker.network.yield_budget import ITEMS_PER_STEP, YieldBudget
from odradek.coordinator.controller.commands import CreateTopics, NewTopic
from odradek.wire.errors import ErrorCode
from tests.support.inside import inside


async def test_a_small_request_never_waits():
    with assert_no_checkpoints():
        assert await YieldBudget().map(str, range(3)) == ["0", "1", "2"]


async def test_another_task_has_turns_during_many_short_lists():
    done, seen = [], set()

    async def other():
        while True:
            seen.add(len(done))
            await trio.lowlevel.checkpoint()

    async with trio.open_nursery() as nursery:
        nursery.start_soon(other)
        budget = YieldBudget()
        for _ in range(10 * ITEMS_PER_STEP):
            await budget.map(done.append, [None])
        nursery.cancel_scope.cancel()
    assert len(seen) >= 5


async def test_a_loop_sees_every_item_and_waits_only_if_there_are_many():
    with assert_no_checkpoints():
        assert [item async for item in YieldBudget().over("abc")] == ["a", "b", "c"]
    with assert_checkpoints():
        assert [item async for item in YieldBudget().over(range(ITEMS_PER_STEP))] == list(range(ITEMS_PER_STEP))


async def test_a_large_command_is_decided_on_a_thread_and_committed_like_any_other():
    threads = []

    async def offload(work):
        if work.func == cluster.disk.sync:
            return work()
        return await trio.to_thread.run_sync(lambda: (threads.append(work), work())[1])

    async with inside() as cluster:
        cluster.disk.offload, controller = offload, cluster.node().controller
        await controller.submit(CreateTopics([NewTopic("small", 1, 1)]))
        assert not threads
        topics = [NewTopic(f"bad {number}", 1, 1) for number in range(3000)] + [NewTopic("good", 1, 1)]
        verdicts = await controller.submit(CreateTopics(topics))
        assert [verdict.code for verdict in verdicts] == [ErrorCode.INVALID_TOPIC_EXCEPTION] * 3000 + [0]
        assert threads and cluster.node().replicas.get("good", 0).is_leader
