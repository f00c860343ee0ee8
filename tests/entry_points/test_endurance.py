"""Many clusters, and commands in any order: the child must leak nothing and never fail on its own."""

import asyncio
import logging
import os
import sys
from pathlib import Path
from random import Random

import pytest

from odradek import Cluster, ClusterError
from odradek.cluster.child_process import shared_child
from tests.support.controls import member_of, write
from tests.support.partitions import TopicDriver


def footprint(pid):
    process = Path("/proc", str(pid))
    counts = [len(list((process / kind).iterdir())) for kind in ("fd", "task")]
    return *counts, int((process / "statm").read_text().split()[1]) * os.sysconf("SC_PAGE_SIZE")


@pytest.mark.skipif(sys.platform != "linux", reason="reads /proc")
@pytest.mark.parametrize(("warm_up", "count"), [(3, 15), pytest.param(100, 500, marks=pytest.mark.soak)])
def test_clusters_in_a_row_leak_no_descriptor_thread_folder_or_memory(warm_up, count):
    def run_clusters(count):
        for _ in range(count):
            with Cluster(topics=["t"]) as cluster, member_of(cluster, "g") as member:
                write(member.client, "t")
                cluster.snapshot()
                cluster.clock.advance(1)
                held = cluster.fault("Heartbeat", hold=True)
                member.client.send(member.heartbeat_request())
                held.wait()
            assert not cluster.data_dir.exists()
        return footprint(shared_child().pid), footprint(os.getpid())

    for before, after in zip(run_clusters(warm_up), run_clusters(count), strict=True):
        assert after[0] <= before[0]
        assert after[1] <= before[1] + 2  # trio keeps an idle worker thread for ten seconds
        assert after[2] - before[2] < 10 * 2**20


@pytest.mark.parametrize("rounds", [5, pytest.param(200, marks=pytest.mark.soak)])
def test_racing_commands_succeed_or_are_refused_and_the_cluster_recovers(start_cluster, caplog, rounds):
    random = Random(rounds)
    cluster = start_cluster(brokers=3)
    topic = TopicDriver(cluster, replicas=3, config={"flush.messages": 1})
    topic.write(b"kept")

    async def race():
        names = random.choices(["start", "start", "stop", "kill", "restart", "lose_unsynced_data"], k=6)
        calls = [getattr(random.choice(cluster.brokers), name).aio() for name in names]
        return await asyncio.gather(*calls, return_exceptions=True)

    for _ in range(rounds):
        for outcome in asyncio.run(race()):
            assert outcome is None or isinstance(outcome, ClusterError)
        for broker in cluster.brokers:
            broker.start()
        cluster.wait_for_isr("t")
    assert topic.values() == [b"kept"]
    assert [record.getMessage() for record in caplog.records if record.levelno >= logging.ERROR] == []
