from random import Random

import trio
from trio.testing import wait_all_tasks_blocked

from odradek.broker.network.memory_pool import LONGEST_HOLD_S, LONGEST_STALL_S, Lease, MemoryPool


async def held(pool, size, evicted=None, name=None):
    lease = Lease(pool, None if evicted is None else lambda: evicted.append(name))
    await pool.acquire(lease, size, size)
    return lease


async def test_a_stalled_holder_is_evicted_only_when_somebody_waits(autojump_clock):
    pool, evicted = MemoryPool(100), []
    await held(pool, 50, evicted, "older")
    await trio.sleep(1)
    await held(pool, 50, evicted, "newer")
    await trio.sleep(1000)
    assert evicted == []
    await held(pool, 50)
    assert (evicted, pool.used) == (["older"], 100)


async def test_progress_protects_a_holder_but_not_for_good(autojump_clock, nursery):
    pool, evicted = MemoryPool(100), []
    lease = await held(pool, 1000, evicted, "slow")

    async def trickle():
        while True:
            await trio.sleep(LONGEST_STALL_S / 2)
            lease.note_progress()

    nursery.start_soon(trickle)
    await held(pool, 1)
    assert evicted == ["slow"]
    assert LONGEST_HOLD_S <= trio.current_time() < LONGEST_HOLD_S + 1


async def test_grants_shrink_before_anybody_waits():
    pool = MemoryPool(100)
    assert [await pool.acquire(Lease(pool), 10, 60) for _ in range(4)] == [50, 25, 12, 10]


async def test_a_waiter_that_leaves_lets_the_next_one_in(mock_clock):
    pool = MemoryPool(100)
    await held(pool, 60)
    async with trio.open_nursery() as nursery, trio.open_nursery() as leaving:
        leaving.start_soon(held, pool, 60)
        await wait_all_tasks_blocked()
        nursery.start_soon(held, pool, 30)
        await wait_all_tasks_blocked()
        assert pool.used == 60  # it would fit, but waits its turn
        leaving.cancel_scope.cancel()
    assert pool.used == 90


async def test_bytes_that_cannot_wait_evict_the_longest_stalled_but_spare_one_large_message(autojump_clock):
    pool, evicted = MemoryPool(100), []
    for name, size in (("first", 60), ("huge", 1000), ("second", 30), ("third", 30)):
        await trio.sleep(1)
        lease = Lease(pool, lambda name=name: evicted.append(name))
        lease.resize(size)
        pool.evict_beyond_limit(lease)
    assert evicted == ["first"]


async def test_whatever_the_others_do_each_gets_its_turn_within_the_limit(autojump_clock):
    pool, random = MemoryPool(100), Random(1)

    async def client():
        await trio.sleep(random.uniform(0, 20))
        lease, least = Lease(pool), random.choice((1, 10, 70, 500))
        with trio.move_on_after(random.choice((0.3, 1e6))):
            assert await pool.acquire(lease, least, 2 * least) >= least
            assert pool.used <= pool.limit or pool.used == lease.size
            await trio.sleep(random.choice((0, 0.1, 1000)))
        lease.resize(0)

    async with trio.open_nursery() as nursery:
        for _ in range(60):
            nursery.start_soon(client)
    assert (pool.used, pool.leases, list(pool.waiting)) == (0, {}, [])
