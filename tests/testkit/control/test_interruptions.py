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
from odradek.broker.hosting.host import Host, HostError, HostPlan
from odradek.broker.metadata.sqlite_store import SqliteStore
from odradek.broker.network.environment import Environment, SystemClock
from odradek.broker.network.tcp import TcpNetwork
from odradek.commands.groups import ReadOffsets
from odradek.commands.records import ListTopics, NewRecord, Produce, ReadRecords
from odradek.commands.seed_file import seed_from
from odradek.commands.state import ApplySeed, Reset, RestoreSnapshot, TakeSnapshot
from odradek.testkit.control.registry import CommandFailed, perform
from odradek.testkit.control.seeding import resume_seeds
from odradek.testkit.simulated_disk import SimulatedDisk
from odradek.wire.errors import Refusal
from tests.front_door.programs import ODRADEK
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
        plan = HostPlan(path=Path("/data"), config=config, brokers=self.brokers, port=0)
        host = Host(Environment(SystemClock(), self.random, TcpNetwork(), self), plan, self.store)
        try:
            with trio.fail_after(60):
                async with trio.open_nursery() as nursery:
                    self.life = nursery.cancel_scope
                    await nursery.start(host.run)
                    if resumes:
                        await resume_seeds(host)
                    yield host
                    self.crash(power_loss=True)
        except* (HostError, OSError, Refusal):
            if not self.crashed:
                raise


async def contents(host):
    names = [topic.name for topic in await perform(ListTopics(), host)]
    records = {name: [one.value for one in await perform(ReadRecords(topic=name), host)] for name in names}
    return records, await perform(ReadOffsets(group="g"), host)


async def produce(host, topic, value):
    await perform(Produce(topic=topic, records=[NewRecord(value=value)]), host)


async def seeding(host):
    return ApplySeed(seed=SEED), EMPTY, SEEDED


async def resetting(host):
    await perform(ApplySeed(seed=SEED, on_reset=True), host)
    await perform(TakeSnapshot(name="seeded"), host)
    await produce(host, "b", "later")
    await produce(host, "c", "new")
    return Reset(), await contents(host), SEEDED


async def restoring(host):
    _, before, after = await resetting(host)
    return RestoreSnapshot(name="seeded"), before, after


async def sweep(arrange, step, brokers):
    outcomes = set()
    for calls in count(0, step):
        machine, is_done, found = Machine(calls, brokers), False, None
        async with machine.running() as host:
            command, before, after = await arrange(host)
            machine.crash_after(calls, power_loss=calls % 2 == 0)
            with suppress(CommandFailed):
                await perform(command, host)
                is_done = not machine.crashed
        async with machine.running() as host:
            found = await contents(host)
            assert found == after or (found == before and not is_done), calls
            await produce(host, "b", "from a client")
        async with machine.running() as host:
            assert await contents(host) == (found[0] | {"b": [*found[0].get("b", []), "from a client"]}, found[1])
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
        async with machine.running() as host:
            host.tasks.start_soon(perform, ApplySeed(seed=SEED), host)
            await as_soon_as(lambda: (one := host.nodes()[0].replicas.get("a", 0)) and one.log.end_offset)
        async with machine.running(resumes=False) as host:
            await produce(host, "b", "from a client")
            await resume_seeds(host)
            return await contents(host)

    assert trio.run(main) == ({"a": NUMBERS, "b": ["from a client", "last"]}, SEEDED[1])


def test_a_damaged_file_of_pending_work_stops_the_start_until_it_is_removed():
    async def main():
        machine = Machine()
        async with machine.running() as host:
            host.tasks.start_soon(perform, ApplySeed(seed=SEED), host)
            await as_soon_as(lambda: "a" in host.best_informed().metadata.image.topics)
        machine.flip_bit("/data/pending-seeds", 200)
        with pytest.RaisesGroup(pytest.RaisesExc(HostError, match="pending-seeds cannot be read.*remove that file")):
            async with machine.running():
                pass
        machine.remove("/data/pending-seeds")
        async with machine.running() as host:
            await perform(ApplySeed(seed=SEED), host)
            return await contents(host)

    assert trio.run(main) == SEEDED


def test_a_seed_is_synced_even_where_acknowledged_writes_are_not():
    async def main():
        machine = Machine()
        async with machine.running(config={"log.flush.acks.all": "false"}) as host:
            await perform(ApplySeed(seed=SEED), host)
        async with machine.running() as host:
            return await contents(host)

    assert trio.run(main) == SEEDED


def test_a_seed_goes_on_when_its_sender_gives_up():
    async def main():
        async with Machine().running() as host:
            async with trio.open_nursery() as sending:
                sending.start_soon(perform, ApplySeed(seed=SEED), host)
                await as_soon_as(host.saved.turn.locked)
                sending.cancel_scope.cancel()
            async with host.saved.turn:
                return await contents(host)

    assert trio.run(main) == SEEDED


def test_a_seed_that_fails_spares_a_topic_that_a_client_wrote_to():
    seed = seed_from({"topics": {"a": 1, "b": 1, "c": 1}, "offsets": {"g": {"missing": 0}}})

    async def main():
        machine = Machine()
        async with machine.running() as host:
            host.tasks.start_soon(perform, ApplySeed(seed=seed), host)
            await as_soon_as(lambda: "a" in host.best_informed().metadata.image.topics)
        async with machine.running(resumes=False) as host:
            await produce(host, "a", "from a client")
            await resume_seeds(host)
            return await contents(host)

    assert trio.run(main) == ({"a": ["from a client"]}, {})


def test_a_restore_that_finds_no_room_leaves_the_cluster_running():
    async def main():
        machine = Machine()
        async with machine.running() as host:
            command, before, _ = await restoring(host)
            machine.fail(errno.ENOSPC, calls=["write"], under="/data/restoring-broker-1")
            with pytest.raises(CommandFailed, match="No space left"):
                await perform(command, host)
            return await contents(host) == before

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
