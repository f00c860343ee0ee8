"""Seeded random work under crashes, power loss, I/O errors and full disks, checked against a model."""

import errno

import pytest

from tests.storage.workload import Workload

POLICIES = pytest.mark.parametrize("compact", [False, True], ids=["delete", "compact"])


def survive_faults(seed, compact, caplog):
    work = Workload(seed, compact)
    random, disk = work.random, work.disk
    for _ in range(5):
        work.run_until_fault(random.randrange(40))
        work.check()
        match random.choice(["crash", "crash", "error", "full"]):
            case "crash":
                disk.crash_after(random.randrange(120))
            case "error":
                disk.fail(errno.EIO, after=random.randrange(120))
            case "full":
                disk.capacity = disk.used + random.randrange(1500)
        work.run_until_fault(40)
        disk.capacity = 1 << 40
        if not work.recover(power_loss=random.random() < 0.6):
            break  # nothing is left of the history, because DeleteRecords had passed all that survived
        work.check()
    assert "Synced data is damaged" not in caplog.text


@POLICIES
@pytest.mark.parametrize("seed", [*range(12), 174, 205, 248, 1040, 1216])
def test_a_log_survives_random_faults(seed, compact, caplog):
    survive_faults(seed, compact, caplog)


@pytest.mark.soak
@pytest.mark.timeout(1800)
@POLICIES
def test_a_log_survives_thousands_of_seeds(compact, caplog):
    for seed in range(12, 2000):
        print("seed", seed)
        survive_faults(seed, compact, caplog)


def crash_at_every_call(seed, compact, steps, caplog):
    rehearsal = Workload(seed, compact)
    opened_at = rehearsal.disk.calls
    rehearsal.run_until_fault(steps)
    for calls in range(rehearsal.disk.calls - opened_at):
        work = Workload(seed, compact)
        work.disk.crash_after(calls)
        work.run_until_fault(steps)
        assert work.disk.crashed
        if work.recover(power_loss=calls % 3 > 0):
            work.check()
    assert "Synced data is damaged" not in caplog.text


@POLICIES
def test_a_crash_at_any_disk_call_loses_nothing_that_was_flushed(compact, caplog):
    crash_at_every_call(1, compact, 25, caplog)


@pytest.mark.soak
@pytest.mark.timeout(600)
@POLICIES
@pytest.mark.parametrize("seed", range(2, 12))
def test_a_crash_at_any_disk_call_of_a_long_run(seed, compact, caplog):
    crash_at_every_call(seed, compact, 120, caplog)


def test_the_same_seed_leaves_the_same_files():
    def files():
        work = Workload(3, compact=True)
        work.run_until_fault(150)
        work.recover(power_loss=True)
        return {name: work.disk.read(f"/data/t-0/{name}") for name in work.files()}

    assert files() == files() != {}
