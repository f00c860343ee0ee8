"""Damage each file of a data folder in each way, start the brokers, read everything and write once more.

Every outcome is a full recovery, or a refusal or report that names the file and whose remedies work.
"""

import re
import shutil
import traceback
from functools import cache
from random import Random

import pytest
import trio

from odradek.broker.hosting.errors import HostError
from odradek.wire.records.batch import read_header
from tests.broker.damage.folders import EVENTS, OFFSETS, TOPICS, fill, running
from tests.support.inside import until
from tests.support.partitions import batch

HARMS = ("remove", "cut", "flip", "older", "uncompacted")
ENDINGS = ("stopped", "killed")


@pytest.fixture(scope="module")
def folders(tmp_path_factory):
    @cache
    def filled(brokers):
        path = tmp_path_factory.mktemp(f"sweep-{brokers}")
        return path, trio.run(fill, path, brokers)

    return filled


class Case:
    def __init__(self, folders, brokers, ending, name, harm, seed, caplog):
        path, self.truth = folders(brokers)
        self.brokers, self.caplog = brokers, caplog
        self.original, self.data = path / ending, path / "damaged"
        self.name, self.file = name, self.data / name
        self.sound = (self.original / name).read_bytes()
        self.harmed = self._harmed(harm, path, Random(f"{seed} {name} {harm}"))
        self.config, self.options = {}, {}

    def _harmed(self, harm, path, random):
        content = bytearray(self.sound)
        if harm == "remove":
            return None
        if harm in ("older", "uncompacted"):
            copy = path / harm / self.name
            return copy.read_bytes() if copy.exists() else self.sound
        # Most of the metadata's files is unused, and zero.
        if used := [at for at, byte in enumerate(content[:100_000]) if byte or "sqlite" not in self.name]:
            if harm == "cut":
                del content[random.choice(used) :]
            else:
                content[random.choice(used)] ^= 1 << random.randrange(8)
        return bytes(content)

    async def run(self):
        shutil.rmtree(self.data, ignore_errors=True)
        shutil.copytree(self.original, self.data)
        self.file.unlink() if self.harmed is None else self.file.write_bytes(self.harmed)
        self.caplog.clear()
        try:
            stuck = await self._start_and_look()
        except HostError as refusal:
            self._follow(str(refusal))
            stuck = await self._start_and_look()
        if stuck:
            await self._try_both_remedies(stuck)

    def _follow(self, refusal):
        assert self.file.name in refusal
        if "--recover-metadata" in refusal:
            self.options = {"recovers_metadata": True}
        else:
            assert "has format" in refusal
            self.file.write_bytes(self.sound)

    async def _start_and_look(self):
        """Returns the partitions of a lone broker that are damaged."""
        async with running(self.data, self.brokers, **self.options) as cluster:
            self.options = {}
            await self._check_answers(cluster, self.truth)
            for partition in cluster.replicas():
                list(partition.log.check())
            await until(cluster.is_in_sync)
            stuck = [each.name for each in cluster.replicas() if each.log.segments.damaged()]
            for name in stuck:
                await until(lambda: f"--set log.salvage.partitions={name}" in self.caplog.text)  # noqa: B023
                assert f"put back a sound copy of {str(self.file)!r}" in self.caplog.text
            for topic, truth in self.truth.items():
                assert (await cluster.produce(topic, batch(b"more", key=b"more"))).base_offset == truth.end_offset
            await until(cluster.is_in_sync)
            for topic in TOPICS if self.brokers > 1 else ():
                logs = [each.log for each in cluster.replicas() if each.topic == topic]
                truth = set(self.truth[topic].batches.values())
                assert all(truth <= {bytes(each) for _, each in log.batches(0, log.end_offset)} for log in logs)
        return stuck

    async def _check_answers(self, cluster, truths):
        """Each is right or refused, and only a lone broker refuses."""
        assert await cluster.committed_offset() in (300, None)
        for topic, truth in truths.items():
            served = _before(await cluster.served(topic), truth.end_offset)
            assert (served.start_offset, served.end_offset) == (truth.start_offset, truth.end_offset)
            assert served.batches.items() <= truth.batches.items()
            assert served.committed == truth.committed[: len(served.committed)]
            pairs = zip(served.offsets_at_times, truth.offsets_at_times, strict=True)
            assert all(found in (right, None) for found, right in pairs)
            assert served == truth or cluster.is_stuck(topic)

    async def _try_both_remedies(self, stuck):
        damaged = self.data.with_name("set aside")
        shutil.rmtree(damaged, ignore_errors=True)
        shutil.copytree(self.data, damaged)
        self.file.write_bytes(self.sound)
        async with running(self.data, self.brokers) as cluster:
            await self._check_answers(cluster, self.truth)
            assert await cluster.init_producer()
            assert not any(each.log.segments.damaged() for each in cluster.replicas())
        shutil.rmtree(self.data)
        damaged.rename(self.data)
        async with running(self.data, self.brokers, {"log.salvage.partitions": ",".join(stuck)}) as cluster:
            await until(lambda: f"{stuck[0]} is salvaged" in self.caplog.text)
        async with running(self.data, self.brokers) as cluster:
            await self._check_salvaged(cluster)

    async def _check_salvaged(self, cluster):
        for partition in cluster.replicas():
            list(partition.log.check())
            assert not partition.log.segments.damaged()
        assert await cluster.init_producer()
        if await cluster.committed_offset() != 300:
            assert re.search(f"{OFFSETS}-0 goes on without .* goes back to the one before", self.caplog.text)
        for topic, truth in self.truth.items():
            served = _before(await cluster.served(topic), truth.end_offset)
            assert served.is_whole
            assert (served.start_offset, served.end_offset) == (truth.start_offset, truth.end_offset)
            on_disk = {
                at: each for at, each in truth.batches.items() if each not in self.sound or each in (self.harmed or b"")
            }
            assert on_disk.items() <= served.batches.items()
            if topic == EVENTS:  # a compacted topic's older copy holds older values
                assert set(served.committed) <= set(truth.committed)
            kept = [record for record in truth.committed if _batch_of(record, truth) in on_disk]
            assert set(kept) <= set(served.committed) or "open there are aborted" in self.caplog.text


def _batch_of(record, served):
    return max(at for at in served.batches if at <= record.offset)


def _before(served, end_offset):
    """Without the one write that follows the first start."""
    if served.end_offset != end_offset + 1:
        return served
    return served._replace(
        end_offset=end_offset,
        batches={at: each for at, each in served.batches.items() if read_header(each).last_offset < end_offset},
        committed=[record for record in served.committed if record.offset < end_offset],
        offsets_at_times=[-1 if offset == end_offset else offset for offset in served.offsets_at_times],
    )


def files_of(folder):
    return sorted(path.relative_to(folder).as_posix() for path in folder.rglob("*") if path.is_file())


def sweep(folders, brokers, cases, seed, caplog):
    failures = []
    for ending, name, harm in cases:
        case = Case(folders, brokers, ending, name, harm, seed, caplog)
        if case.harmed != case.sound:
            try:
                trio.run(case.run)
            except Exception:
                failures.append(f"=== {ending}: {harm} {name}\n{traceback.format_exc(-3)}{caplog.text}")
                print(failures[-1], flush=True)
    caplog.clear()
    assert [failure.partition("\n")[0] for failure in failures] == []


SHORT = [
    (1, "stopped", r"__consumer_offsets-0/.*[1-9]0*\.log", "flip"),
    (1, "killed", r"events-0/0+\.log", "remove"),
    (1, "killed", r"prices-0/0+\.log", "cut"),
    (1, "stopped", "log-start-offset-checkpoint", "flip"),
    (1, "stopped", "metadata.sqlite$", "older"),
    (3, "stopped", r"1/__consumer_offsets-0/0+\.log", "flip"),
    (3, "killed", r"2/events-0/0+\.log", "cut"),
]


@pytest.mark.parametrize(("brokers", "ending", "pattern", "harm"), SHORT)
def test_damage_is_mended_or_named_with_remedies_that_work(folders, brokers, ending, pattern, harm, caplog):
    name = next(name for name in files_of(folders(brokers)[0] / ending) if re.search(pattern, name))
    case = Case(folders, brokers, ending, name, harm, 0, caplog)
    trio.run(case.run)
    assert case.harmed != case.sound
    assert case.file.name in caplog.text or "sqlite" in name  # a refusal is not logged


@pytest.mark.soak
@pytest.mark.timeout(3600)
@pytest.mark.parametrize("harm", HARMS)
@pytest.mark.parametrize("ending", ENDINGS)
@pytest.mark.parametrize("brokers", [1, 3])
def test_every_file_survives_every_harm(folders, brokers, ending, harm, caplog):
    names = files_of(folders(brokers)[0] / ending)
    sweep(folders, brokers, [(ending, name, harm) for name in names], 0, caplog)
