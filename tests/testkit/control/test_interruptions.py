"""A seed, a restore and a reset are whole or absent after a kill or a power cut at any call to the disk."""

import errno
import json
import signal
import subprocess
import sys
from contextlib import asynccontextmanager, suppress
from itertools import count
from pathlib import Path
from random import Random

import pytest
import trio

from odradek import Cluster
from odradek.broker.hosting.errors import HostError
from odradek.broker.hosting.options import HostOptions
from odradek.broker.metadata.sqlite_store import SqliteStore
from odradek.broker.network.environment import Environment, SystemClock
from odradek.broker.network.tcp import TcpNetwork
from odradek.commands.groups import ReadOffsets
from odradek.commands.records import ListTopics, NewRecord, Produce, ReadRecords
from odradek.commands.seed_file import seed_from
from odradek.commands.state import ApplySeed, Reset, RestoreSnapshot, TakeSnapshot
from odradek.testkit.control.registry import CommandFailed, perform
from odradek.testkit.control.seeding import resume_seeds
from odradek.testkit.harness import Harness
from odradek.testkit.simulated_disk import SimulatedDisk
from odradek.wire.errors import Refusal
from tests.entry_points.programs import ODRADEK
from tests.support.waiting import wait_until

NUMBERS = [f"{number:0100}" for number in range(4)]
SEED = seed_from(
    {
        "topics": {
            "a": {
                "partitions": 2,
                "config": {"max.message.bytes": 200},  # one record to a batch
                "records": [{"value": value, "partition": at // 2, "timestamp": 1} for at, value in enumerate(NUMBERS)],
            },
            "b": {"records": ["last"]},
        },
        "offsets": {"g": {"a": "latest"}},
    }
)
SEEDED = {"a": NUMBERS, "b": ["last"]}, {"a": {0: 2, 1: 2}}
EMPTY = {}, {}


class Machine(SimulatedDisk):
    """A disk and a store that outlive their hosts. A crash of the disk ends the host."""

    def __init__(self, seed=0, brokers=1):
        super().__init__(Random(seed), windows=True)
        self.store, self.brokers, self.random = SqliteStore(None), brokers, Random(seed)

    def crash(self, power_loss=False, under=""):
        super().crash(power_loss, under)
        self.life.cancel()

    @asynccontextmanager
    async def running(self, resumes=True, config=None):
        self.restart()
        config = {
            "offsets.topic.num.partitions": "1",
            "default.replication.factor": str(self.brokers),
            **(config or {}),
        }
        options = HostOptions(path=Path("/data"), config=config, brokers=self.brokers, port=0)
        harness = Harness(Environment(SystemClock(), self.random, TcpNetwork(), self), options, self.store)
        try:
            with trio.fail_after(60):
                async with trio.open_nursery() as nursery:
                    self.life = nursery.cancel_scope
                    await nursery.start(harness.host.run)
                    if resumes:
                        await resume_seeds(harness)
                    yield harness
                    self.crash(power_loss=True)
        except* (HostError, OSError, Refusal):
            if not self.crashed:
                raise


async def contents(harness):
    names = [topic.name for topic in await perform(ListTopics(), harness)]
    records = {name: [one.value for one in await perform(ReadRecords(topic=name), harness)] for name in names}
    return records, await perform(ReadOffsets(group="g"), harness)


async def produce(harness, topic, value):
    await perform(Produce(topic=topic, records=[NewRecord(value=value)]), harness)


async def seeding(harness):
    return ApplySeed(seed=SEED), EMPTY, SEEDED


async def resetting(harness):
    await perform(ApplySeed(seed=SEED, on_reset=True), harness)
    await perform(TakeSnapshot(name="seeded"), harness)
    await produce(harness, "b", "later")
    await produce(harness, "c", "new")
    return Reset(), await contents(harness), SEEDED


async def restoring(harness):
    _, before, after = await resetting(harness)
    return RestoreSnapshot(name="seeded"), before, after


async def sweep(arrange, step, brokers):
    outcomes = set()
    for calls in count(0, step):
        machine, is_done, found = Machine(calls, brokers), False, None
        async with machine.running() as harness:
            command, before, after = await arrange(harness)
            machine.crash_after(calls, power_loss=calls % 2 == 0)
            with suppress(CommandFailed):
                await perform(command, harness)
                is_done = not machine.crashed
        async with machine.running() as harness:
            found = await contents(harness)
            assert found == after or (found == before and not is_done), calls
            await produce(harness, "b", "from a client")
        async with machine.running() as harness:
            assert await contents(harness) == (found[0] | {"b": [*found[0].get("b", []), "from a client"]}, found[1])
        assert not [path for path in machine.file_sizes("/data") if "pending-" in path and ".tmp" not in path]
        outcomes.add(found == after)
        if is_done:
            break
    assert outcomes == {False, True}


@pytest.mark.parametrize("arrange", [seeding, restoring, resetting])
@pytest.mark.parametrize(
    ("step", "brokers"),
    [(23, 1), pytest.param(1, 1, marks=pytest.mark.soak), pytest.param(7, 3, marks=pytest.mark.soak)],
)
def test_the_next_start_finds_all_or_nothing(arrange, step, brokers):
    trio.run(sweep, arrange, step, brokers)


async def as_soon_as(condition):
    """With a simulated disk a whole seed can fit into a short sleep."""
    while not condition():
        await trio.lowlevel.checkpoint()


def test_a_seed_is_finished_around_the_records_of_a_client():
    async def main():
        machine = Machine()
        async with machine.running() as harness:
            harness.host.tasks.start_soon(perform, ApplySeed(seed=SEED), harness)
            await as_soon_as(lambda: (one := harness.host.nodes()[0].replicas.get("a", 0)) and one.log.end_offset)
        async with machine.running(resumes=False) as harness:
            await produce(harness, "b", "from a client")
            await resume_seeds(harness)
            return await contents(harness)

    assert trio.run(main) == ({"a": NUMBERS, "b": ["from a client", "last"]}, SEEDED[1])


def test_a_damaged_file_of_pending_work_stops_the_start_until_it_is_removed():
    async def main():
        machine = Machine()
        async with machine.running() as harness:
            harness.host.tasks.start_soon(perform, ApplySeed(seed=SEED), harness)
            await as_soon_as(lambda: "a" in harness.host.best_informed().metadata.image.topics)
        machine.flip_bit("/data/pending-seeds", 200)
        with pytest.RaisesGroup(pytest.RaisesExc(HostError, match="pending-seeds cannot be read.*remove that file")):
            async with machine.running():
                pass
        machine.remove("/data/pending-seeds")
        async with machine.running() as harness:
            await perform(ApplySeed(seed=SEED), harness)
            return await contents(harness)

    assert trio.run(main) == SEEDED


def test_a_seed_is_synced_even_where_acknowledged_writes_are_not():
    async def main():
        machine = Machine()
        async with machine.running(config={"log.flush.acks.all": "false"}) as harness:
            await perform(ApplySeed(seed=SEED), harness)
        async with machine.running() as harness:
            return await contents(harness)

    assert trio.run(main) == SEEDED


def test_a_seed_goes_on_when_its_sender_gives_up():
    async def main():
        async with Machine().running() as harness:
            async with trio.open_nursery() as sending:
                sending.start_soon(perform, ApplySeed(seed=SEED), harness)
                await as_soon_as(harness.saved.lock.locked)
                sending.cancel_scope.cancel()
            async with harness.saved.lock:
                return await contents(harness)

    assert trio.run(main) == SEEDED


def test_a_seed_that_fails_spares_a_topic_that_a_client_wrote_to():
    seed = seed_from({"topics": {"a": 1, "b": 1, "c": 1}, "offsets": {"g": {"missing": 0}}})

    async def main():
        machine = Machine()
        async with machine.running() as harness:
            harness.host.tasks.start_soon(perform, ApplySeed(seed=seed), harness)
            await as_soon_as(lambda: "a" in harness.host.best_informed().metadata.image.topics)
        async with machine.running(resumes=False) as harness:
            await produce(harness, "a", "from a client")
            await resume_seeds(harness)
            return await contents(harness)

    assert trio.run(main) == ({"a": ["from a client"]}, {})


def test_a_restore_that_finds_no_room_leaves_the_cluster_running():
    async def main():
        machine = Machine()
        async with machine.running() as harness:
            command, before, _ = await restoring(harness)
            machine.fail(errno.ENOSPC, calls=["write"], under="/data/restoring-broker-1")
            with pytest.raises(CommandFailed, match="No space left"):
                await perform(command, harness)
            return await contents(harness) == before

    assert trio.run(main)


@pytest.mark.skipif(sys.platform == "win32", reason="it has no such signals")
@pytest.mark.parametrize("name", ["SIGTERM", pytest.param("SIGKILL", marks=pytest.mark.soak)])
def test_a_start_without_the_seed_finishes_it(tmp_path, name):
    seed, folder = tmp_path / "seed.json", tmp_path / "data"
    topic = {"config": {"max.message.bytes": 110}, "records": list(map(str, range(300)))}
    seed.write_text(json.dumps({"topics": {"t": topic}}))
    with subprocess.Popen([*ODRADEK, "serve", "--port", "0", "--data-dir", folder, "--seed", seed]) as process:
        try:
            wait_until(lambda: list(folder.glob("broker-1/t-0/*.log")))
        finally:
            process.send_signal(getattr(signal, name))
    with Cluster(data_dir=folder) as cluster:
        assert [record.value.decode() for record in cluster.records("t")] == topic["records"]


def test_the_only_copy_of_the_logs_is_kept_when_the_note_of_a_restore_is_lost(tmp_path):
    with Cluster(data_dir=tmp_path, topics=["orders"]) as cluster:
        cluster.produce("orders", "kept")
    (tmp_path / "broker-1").rename(tmp_path / "restoring-broker-1")
    with Cluster(data_dir=tmp_path) as cluster:
        assert [record.value for record in cluster.records("orders")] == [b"kept"]
