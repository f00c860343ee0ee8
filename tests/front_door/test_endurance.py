"""Many clusters, and commands in any order: the child must leak nothing and never fail on its own."""

import asyncio
import logging
import os
import sys
from pathlib import Path
from random import Random

import pytest

from odradek import Cluster, ClusterError
from odradek.child_process import shared_child
from tests.support.partitions import TopicDriver


@pytest.mark.soak
@pytest.mark.skipif(sys.platform != "linux", reason="reads /proc")
def test_500_clusters_leak_neither_descriptors_nor_memory():
    def after_clusters(count):
        for _ in range(count):
            with Cluster() as cluster:
                TopicDriver(cluster).write(b"a")
        child = Path("/proc", str(shared_child().pid))
        resident_pages = int((child / "statm").read_text().split()[1])
        return len(list((child / "fd").iterdir())), resident_pages * os.sysconf("SC_PAGE_SIZE")

    descriptors, memory = after_clusters(100)
    descriptors_later, memory_later = after_clusters(500)
    assert descriptors_later == descriptors
    assert memory_later - memory < 10 * 2**20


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
