"""The explorer as its users run it: in pytest runs of their own, and from the command line."""

import re
import shlex
import sys
from xml.etree import ElementTree

import pytest

from tests.entry_points.programs import ODRADEK, run

slow = pytest.mark.toolchain
PYTEST = [sys.executable, "-m", "pytest", "-p", "no:cacheprovider", "--strict-markers"]
LOST_REPLY = "lose-reply@shop:Produce:orders:1"

SHOP = """
import os
from confluent_kafka import Producer

def order(is_idempotent):
    settings = {"client.id": "shop", "enable.idempotence": is_idempotent, "log_level": 0}
    producer = Producer({"bootstrap.servers": os.environ["KAFKA_BOOTSTRAP_SERVERS"], **settings})
    offsets = []
    producer.produce("orders", "a", on_delivery=lambda _, record: offsets.append(record.offset()))
    producer.flush()
    assert offsets == [0]
"""

SUITE = """
import pytest
from shop import order

pytestmark = pytest.mark.kafka_cluster(topics=["orders"])
runs, modules = [], []

@pytest.fixture(scope="module", autouse=True)
def once():
    modules.append(1)
    yield
    assert modules == [1]

class TestShop:
    def test_flawed(self, kafka_cluster, tmp_path):
        assert not vars(self) and not list(tmp_path.iterdir())
        self.has_run = (tmp_path / "used").touch()
        order(False)

def test_sound(kafka_cluster):
    order(True)

def test_with_own_fault(kafka_cluster):
    with kafka_cluster.fault("Produce", error="NOT_ENOUGH_REPLICAS", times=1):
        order(True)

def test_not_repeatable(kafka_cluster):
    runs.append(order(True))
    assert len(runs) == 1

def test_without_kafka():
    pass
"""

HANGS = """
import threading
from kafka import KafkaProducer
from odradek.explore import search

search._HANGS_AFTER_S, search._REPEATS = 1, 1

def test_hangs(kafka_cluster):
    kafka_cluster.create_topic("orders")
    producer = KafkaProducer(bootstrap_servers=kafka_cluster.bootstrap_servers, enable_idempotence=False, retries=0)
    sent = threading.Event()
    producer.send("orders", b"a").add_callback(lambda _: sent.set())
    try:
        sent.wait()
    finally:
        producer.close()
"""

SKIPS = """
import pytest
from shop import order

@pytest.mark.kafka_cluster(topics=["orders"])
def test_skips(kafka_cluster):
    try:
        order(False)
    except AssertionError:
        pytest.skip("Kafka is unwell")
"""

MISTAKES = """
import os
import pytest

@pytest.fixture(scope="module")
def shared(kafka_cluster_factory):
    return kafka_cluster_factory()

def test_misspelt(kafka_cluster):
    assert os.environ["KAFKA_BOOTSTRAP_SERVERS"] == kafka_cluster.bootstrap_servers
    with kafka_cluster.fault("OffsetCommit", group="biling", error="NOT_COORDINATOR"):
        pass

def test_meant_not_to_fire(kafka_cluster):
    with kafka_cluster.fault("OffsetCommit", group="other", error="NOT_COORDINATOR") as fault:
        pass
    assert fault.hits == 0

@pytest.mark.kafka_cluster(brokers=3)
def test_marked(shared):
    assert "KAFKA_BOOTSTRAP_SERVERS" not in os.environ
    assert not [name for name in __import__("sys").modules if name.startswith("odradek.explore")]

@pytest.mark.kafka_replay("lose-reply@nobody:Produce:orders:1")
def test_pinned(kafka_cluster):
    pass
"""


@pytest.fixture
def run_pytest(tmp_path):
    def run_on(suite, *arguments):
        (tmp_path / "shop.py").write_text(SHOP)
        (tmp_path / "test_it.py").write_text(suite)
        return run(*PYTEST, *arguments, cwd=tmp_path, timeout=110)

    return run_on


def test_mistakes_that_would_pass_in_silence_are_warned_of(run_pytest):
    done = run_pytest(MISTAKES)
    assert "4 passed, 3 warnings" in done.stdout, done.stdout
    for warning in (
        "group='biling'> never fired",
        "marker kafka_cluster has no effect",
        "Produce:orders:1 never fired",
    ):
        assert warning in done.stdout


@slow
def test_each_test_gets_one_verdict_under_xdist_and_a_failure_can_be_replayed_and_pinned(run_pytest, tmp_path):
    options = ("--kafka-explore-seconds=0.1", "-n1", "--junitxml=report.xml", "--kafka-timelines=explored")
    done = run_pytest(SUITE, "--kafka-explore", *options)
    assert "1 failed, 4 passed" in done.stdout, done.stdout
    (picture,) = (tmp_path / "explored").iterdir()
    assert f"Its picture is in {picture}" in done.stdout and f"test_flawed under {LOST_REPLY}" in picture.read_text()
    for line in (
        "passes on a calm cluster, and fails 3 times of 3 when",
        "the reply to the 1st Produce (orders) of the client 'shop' is lost.",
        "The work finished, with a wrong result.",
        f"fault: {LOST_REPLY}",
        "test_sound: passed 1 of ",
        "test_with_own_fault: not explored: it sets faults of its own (AddFault)",
        "test_not_repeatable: not explored: it cannot be repeated",
    ):
        assert line in done.stdout
    cases = ElementTree.parse(tmp_path / "report.xml").findall(".//testcase")
    assert [len(case.findall("failure")) for case in cases] == [1, 0, 0, 0, 0]
    assert "Replay: " in cases[0].find("failure").text
    assert cases[1].find(".//property[@name='kafka_explore']").get("value").startswith("passed 1 of ")

    _, *replay = shlex.split(re.search("Replay: (.*)", done.stdout)[1])
    assert "assert offsets == [0]" in (again := run_pytest(SUITE, *replay)).stdout and again.returncode == 1
    pinned = SUITE.replace("class TestShop", re.search("Pin it: (.*)", done.stdout)[1] + "\nclass TestShop")
    assert "1 failed, 4 passed" in run_pytest(pinned, "--kafka-timelines=pinned").stdout
    assert [f"fault: {LOST_REPLY}" in each.read_text() for each in (tmp_path / "pinned").iterdir()] == [True]


@slow
def test_a_test_that_skips_itself_under_a_fault_is_not_accused(run_pytest):
    done = run_pytest(SKIPS, "--kafka-explore", "--kafka-explore-seconds=0.1")
    assert "test_skips: passed 1 of " in done.stdout and done.returncode == 0, done.stdout


@slow
def test_a_run_that_hangs_is_ended(run_pytest):
    done = run_pytest(HANGS, "--kafka-explore", "--timeout=100")
    assert "The work never finished: the run hung" in done.stdout and "1 failed" in done.stdout, done.stdout


@slow
def test_the_command_line_goes_by_the_exit_status(tmp_path):
    (tmp_path / "shop.py").write_text(SHOP)

    def explore(is_idempotent, *flags):
        tests = [sys.executable, "-c", f"import shop; shop.order({is_idempotent})"]
        return run(*ODRADEK, "explore", "--topic=orders", "--seconds=0.1", *flags, "--", *tests, cwd=tmp_path)

    flawed = explore(False, "--timeline=failure.html")
    assert "shop -&gt; broker 1: Produce orders[0]" in (tmp_path / "failure.html").read_text()
    assert flawed.returncode == 1 and f"Replay: odradek explore --replay {LOST_REPLY} --topic" in flawed.stdout
    assert explore(False, "--replay", LOST_REPLY).returncode == 1
    assert explore(True, "--replay", LOST_REPLY).returncode == 0
    missing = explore(True, "--service", "no-such-program")
    assert "cannot run 'no-such-program'" in missing.stderr and "Traceback" not in missing.stderr
    misspelt = explore(True, "--replay", "loose-reply@shop:Produce:orders:1")
    assert misspelt.returncode == 2 and "Did you mean lose-reply?" in misspelt.stderr
