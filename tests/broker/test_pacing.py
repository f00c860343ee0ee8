import trio
from trio.testing import assert_no_checkpoints

from odradek.broker.pacing import ITEMS_PER_STEP, Pace


async def test_a_small_request_never_waits():
    with assert_no_checkpoints():
        assert await Pace().map(str, range(3)) == ["0", "1", "2"]


async def test_another_task_has_turns_during_many_short_lists():
    done, seen = [], set()

    async def other():
        while True:
            seen.add(len(done))
            await trio.lowlevel.checkpoint()

    async with trio.open_nursery() as nursery:
        nursery.start_soon(other)
        pace = Pace()
        for _ in range(10 * ITEMS_PER_STEP):
            await pace.map(done.append, [None])
        nursery.cancel_scope.cancel()
    assert len(seen) >= 5
