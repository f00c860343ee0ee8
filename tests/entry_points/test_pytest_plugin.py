"""The plugin, in pytest runs of their own. Each run is told of the plugins that it needs and loads no other."""

import json
import os
import signal
import socket
import subprocess
import sys
from importlib.metadata import entry_points
from pathlib import Path

import pytest

from tests.entry_points.programs import output_of, run
from tests.support.waiting import wait_until

PYTEST = [sys.executable, "-m", "pytest", "-p", "odradek.pytest_plugin", "-p", "no:cacheprovider", "--strict-markers"]

SUITE = """
import pytest
from tests.support.controls import write
from tests.support.raw import RawClient

pytestmark = pytest.mark.kafka_cluster(brokers=2, config={"num.partitions": 3, "auto.create.topics.enable": False})

@pytest.fixture(scope="module")
def shared(kafka_cluster_factory):
    with kafka_cluster_factory(topics=["kept"]) as cluster:
        yield cluster

@pytest.mark.kafka_cluster(config={"num.partitions": 4}, topics=["a"], seed="seed.yaml")
def test_markers_add_up(kafka_cluster):
    assert len(kafka_cluster.brokers) == 2
    assert {name: topic.partitions for name, topic in kafka_cluster.topics().items()} == {"a": 4, "b": 1}
    with pytest.raises(Exception, match="no topic"):
        kafka_cluster.produce("missing", "x")

@pytest.mark.parametrize("turn", [0, 1])
def test_one_is_fresh_and_the_other_is_shared(kafka_cluster, shared, turn):
    assert kafka_cluster.topics() == {}
    kafka_cluster.create_topic("t")
    assert shared.produce("kept", "x")[0].offset == turn

@pytest.mark.trio
async def test_under_trio(kafka_cluster):
    await kafka_cluster.create_topic.aio("t")
    async with await kafka_cluster.fault.aio("Produce", delay=1) as fault:
        await kafka_cluster.clock.advance.aio(1)
    assert fault.hits == 0

def test_that_fails(shared):
    shared.fault("Produce", error="NOT_ENOUGH_REPLICAS")
    with RawClient(shared.bootstrap_servers, "shop") as client:
        assert write(client, "kept") == 0
"""

KILLED = """
import json, os, pathlib, threading
from odradek.cluster.child_process import shared_child

def test_that_hangs(kafka_cluster):
    kafka_cluster.produce("t", "x")
    kafka_cluster.snapshot()
    pathlib.Path("draft").write_text(json.dumps([kafka_cluster.bootstrap_servers, shared_child().pid]))
    os.replace("draft", "ready")
    kafka_cluster.wait_for_records("t", 2, timeout=100)
"""


def environment(temporary):
    temporary.mkdir()
    own = {"PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1", "PYTHONPATH": str(Path(__file__).parents[2])}
    return {**os.environ, **own, **dict.fromkeys(("TMPDIR", "TEMP", "TMP"), str(temporary))}


def test_installing_registers_a_plugin_that_loads_nothing_more():
    assert entry_points(group="pytest11")["odradek"].value == "odradek.pytest_plugin"
    program = "import pytest, sys; old = set(sys.modules); import odradek.pytest_plugin; print(*set(sys.modules) - old)"
    assert sorted(output_of(sys.executable, "-c", program).split()) == ["odradek", "odradek.pytest_plugin"]


def test_a_suite_gets_its_clusters_and_a_failure_shows_the_timeline(tmp_path):
    (tmp_path / "suite").mkdir()
    (tmp_path / "suite/test_shop.py").write_text(SUITE)
    (tmp_path / "suite/seed.yaml").write_text("topics: {b: 1}")
    result = run(*PYTEST, "-p", "pytest_trio.plugin", "suite", cwd=tmp_path, env=environment(tmp_path / "tmp"))
    assert "1 failed, 4 passed" in result.stdout, result.stdout
    timeline = result.stdout.partition("Kafka timeline")[2]
    assert "shop -> broker 1: Produce kept[0] 1 record: NOT_ENOUGH_REPLICAS  [fault 1" in timeline
    assert list((tmp_path / "tmp").iterdir()) == []


@pytest.mark.skipif(sys.platform != "linux", reason="reads /proc")
def test_a_run_that_is_killed_leaves_no_process_port_or_file(tmp_path):
    (tmp_path / "test_hang.py").write_text(KILLED)
    with subprocess.Popen(PYTEST, cwd=tmp_path, env=environment(tmp_path / "tmp"), stdout=subprocess.DEVNULL) as tests:
        try:
            wait_until((tmp_path / "ready").exists, 60)
        finally:
            tests.send_signal(signal.SIGKILL)
    address, pid = json.loads((tmp_path / "ready").read_text())

    def has_ended():
        try:
            return Path(f"/proc/{pid}/stat").read_text().split()[2] == "Z"
        except OSError:
            return True

    wait_until(has_ended)
    assert list((tmp_path / "tmp").iterdir()) == []
    with pytest.raises(ConnectionRefusedError):
        socket.create_connection(("127.0.0.1", int(address.rpartition(":")[2])))
