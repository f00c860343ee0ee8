import pytest
import trio

from odradek.broker.network.timers import Timers


@pytest.fixture
def fired():
    return []


@pytest.fixture
async def timers(nursery, fired):
    timers = Timers(lambda key: fired.append((key, trio.current_time())))
    nursery.start_soon(timers.run)
    return timers


async def test_a_timer_fires_once_at_its_latest_setting(autojump_clock, timers, fired):
    for key, deadlines in {"later": (1, 5), "sooner": (9, 2), "back again": (3, 1, 3), "cancelled": (4,)}.items():
        for deadline in deadlines:
            timers.set(key, deadline)
    timers.cancel("cancelled")
    await trio.sleep(100)
    assert fired == [("sooner", 2), ("back again", 3), ("later", 5)]


async def test_a_new_timer_cuts_short_the_wait_for_a_distant_one(autojump_clock, timers, fired):
    timers.set("distant", 1000)
    await trio.sleep(1)
    timers.set("near", 2)
    await trio.sleep(10)
    assert fired == [("near", 2)]


async def test_moved_and_cancelled_timers_do_not_pile_up(autojump_clock, timers, fired):
    for beat in range(5000):
        timers.set("member", 10 + beat)
        timers.set(beat, 10**6)
        timers.cancel(beat)
    assert len(timers._heap) < 1100
    await trio.sleep(2 * 10**6)
    assert fired == [("member", 5009)]
