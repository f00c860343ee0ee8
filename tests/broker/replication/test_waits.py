import pytest
import trio

from odradek.broker.replication.waits import Deadlines, tick_after, wake_all


async def test_each_wait_ends_at_its_own_deadline_or_when_woken_or_cancelled(autojump_clock):
    deadlines, waiters, ended = Deadlines(), {}, []

    async def wait(name, *each):
        for deadline in each:
            with trio.move_on_at(4 if name == "cancelled" else 100):
                await deadlines.wait(waiters, deadline)
            ended.append((name, trio.current_time()))

    async with trio.open_nursery() as nursery:
        nursery.start_soon(deadlines.run)
        nursery.start_soon(wait, "early", 2, 3)
        nursery.start_soon(wait, "cancelled", 5)
        nursery.start_soon(wait, "woken", 7, 9)  # its first deadline must not end its second wait
        await trio.sleep_until(6)
        wake_all(waiters)
        await trio.sleep_until(20)
        nursery.cancel_scope.cancel()
    assert ended == [("early", 2), ("early", 3), ("cancelled", 4), ("woken", 6), ("woken", 9)]
    assert not waiters


@pytest.mark.parametrize("wait_ms", [1, 10, 500, 30_000, 2**31 - 1])
async def test_a_wait_in_ticks_ends_no_sooner_than_asked_and_hardly_later(wait_ms, nursery, autojump_clock):
    deadlines, wait_s = Deadlines(), wait_ms / 1000
    nursery.start_soon(deadlines.run)
    await trio.sleep(0.12345)
    began = trio.current_time()
    await deadlines.wait({}, tick_after(began, wait_s))
    assert wait_s <= trio.current_time() - began <= wait_s + min(wait_s / 100, 0.008)


async def test_one_that_is_woken_leaves_the_others_of_its_tick_waiting(nursery, autojump_clock):
    deadlines, ended_at, sessions = Deadlines(), [], [{}, {}, {}]

    async def wait(waiters):
        await deadlines.wait(waiters, 2.0)
        ended_at.append(trio.current_time())

    nursery.start_soon(deadlines.run)
    async with trio.open_nursery() as waits:
        for waiters in sessions:
            waits.start_soon(wait, waiters)
        await trio.sleep(1)
        wake_all(sessions[1])
    assert ended_at == [1.0, 2.0, 2.0]
