"""Installed beside what a service and its tests use, old and new, Odradek changes none of it and works with it."""

import sys

import pytest

from tests.entry_points.programs import output_of, run
from tests.entry_points.test_installing import copy_of_the_project

pytestmark = [pytest.mark.toolchain, pytest.mark.timeout(900)]

NEIGHBOURS = {
    "old": [
        *("fastapi==0.68.2", "click==7.1.2", "PyYAML==6.0.1", "pytest==7.0.1", "pytest-asyncio==0.21.2"),
        *("confluent-kafka==2.0.2", "kafka-python==2.0.2", "aiokafka==0.8.1"),
    ],
    "new": [
        *("fastapi", "click", "pytest", "pytest-asyncio", "confluent-kafka", "kafka-python", "aiokafka"),
        *("pytest-xdist", "pytest-socket", "pytest-trio", "freezegun", "gevent"),
    ],
}

CLIENTS = """
import aiokafka, confluent_kafka, fastapi, kafka, pytest

pytestmark = pytest.mark.kafka_cluster(seed="seed.yaml")

@pytest.fixture(autouse=True)
def a_retry_and_a_commit(kafka_cluster):
    assert fastapi.FastAPI().openapi()
    with kafka_cluster.fault(api="Produce", error="NOT_ENOUGH_REPLICAS", times=1) as fault:
        yield
    assert fault.hits == 1
    assert [record.value for record in kafka_cluster.records("orders")] == [b"seeded", b"sent"]
    assert kafka_cluster.lag("g") == 0

def test_confluent_kafka(kafka_cluster):
    config = {"bootstrap.servers": kafka_cluster.bootstrap_servers}
    producer = confluent_kafka.Producer(config)
    producer.produce("orders", b"sent")
    producer.flush(30)
    consumer = confluent_kafka.Consumer({**config, "group.id": "g", "auto.offset.reset": "earliest"})
    consumer.subscribe(["orders"])
    assert len(consumer.consume(2, 30)) == 2
    consumer.close()

def test_kafka_python(kafka_cluster):
    config = {"bootstrap_servers": kafka_cluster.bootstrap_servers}
    producer = kafka.KafkaProducer(**config, retries=3)
    producer.send("orders", b"sent").get(30)
    producer.close()
    consumer = kafka.KafkaConsumer("orders", **config, group_id="g", auto_offset_reset="earliest")
    assert [next(consumer).offset, next(consumer).offset] == [0, 1]
    consumer.close()

@pytest.mark.asyncio
async def test_aiokafka(kafka_cluster):
    config = {"bootstrap_servers": kafka_cluster.bootstrap_servers}
    async with aiokafka.AIOKafkaProducer(**config) as producer:
        await producer.send("orders", b"sent")
        await kafka_cluster.wait_for_records.aio("orders", 2)
    async with aiokafka.AIOKafkaConsumer("orders", **config, group_id="g", auto_offset_reset="earliest") as consumer:
        assert [(await consumer.getone()).offset, (await consumer.getone()).offset] == [0, 1]
"""

PATCHED = """
import datetime, socket, time
import freezegun, odradek, pytest

@pytest.fixture(autouse=True)
def frozen():
    with freezegun.freeze_time("2001-01-01"):
        yield

@pytest.mark.parametrize("turn", range(3))
def test_with_no_sockets_and_no_clock(kafka_cluster, turn):
    with pytest.raises(Exception, match="A test tried to use socket"):
        socket.socket()
    (record,) = kafka_cluster.produce("t", "x")
    assert record.timestamp / 1000 > time.time() + 20 * 365 * 86400
    kafka_cluster.clock.advance(datetime.timedelta(days=8))
    with pytest.raises(odradek.ClusterTimeout):
        kafka_cluster.wait_for_records("t", timeout=0.05)

def test_that_fails(kafka_cluster):
    assert kafka_cluster.produce("t", "x") == []
"""

GREEN = """
from gevent import monkey
monkey.patch_all()
import gevent, kafka

def test_a_wait_lets_other_greenlets_run(kafka_cluster):
    def send():
        producer = kafka.KafkaProducer(bootstrap_servers=kafka_cluster.bootstrap_servers)
        producer.send("t", b"x").get(30)
        producer.close()

    sender = gevent.spawn(send)
    assert kafka_cluster.wait_for_records("t")[0].value == b"x"
    sender.get()
"""


@pytest.fixture(scope="module")
def wheel(tmp_path_factory):
    folder = tmp_path_factory.mktemp("wheel")
    project = copy_of_the_project(folder / "project", symlinks=True)
    output_of(sys.executable, "-m", "build", "--wheel", "--outdir", folder, project, timeout=800)
    return next(folder.glob("*.whl"))


@pytest.fixture(scope="module")
def environments(wheel, tmp_path_factory):
    """The folder of programs of an environment that had the neighbours first."""
    made = {}

    def make(age):
        if age not in made:
            folder = tmp_path_factory.mktemp(age)
            scripts = folder / ("Scripts" if sys.platform == "win32" else "bin")
            pip = (sys.executable, "-m", "pip", "--python", scripts / "python")
            output_of(sys.executable, "-m", "venv", "--without-pip", folder)
            output_of(*pip, "install", "--no-compile", *NEIGHBOURS[age], timeout=800)
            before = set(output_of(*pip, "freeze").splitlines())
            output_of(*pip, "install", "--no-compile", wheel, timeout=800)
            assert before < set(output_of(*pip, "freeze").splitlines())
            made[age] = scripts
        return made[age]

    return make


def run_tests(scripts, folder, source, *options):
    (folder / "test_service.py").write_text(source)
    (folder / "seed.yaml").write_text("topics: {orders: {records: [seeded]}}")
    return run(scripts / "python", "-m", "pytest", *options, cwd=folder, timeout=300).stdout


@pytest.mark.parametrize("age", ["old", pytest.param("new", marks=pytest.mark.soak)])
def test_each_client_and_the_command_line_work(environments, tmp_path, age):
    if age == "old" and sys.version_info >= (3, 12):
        pytest.skip("these releases were never made for this Python")
    scripts = environments(age)
    report = run_tests(scripts, tmp_path, CLIENTS)
    assert " 3 passed" in report and "error" not in report.splitlines()[-1], report
    command = (scripts / "odradek", "run", "--seed", "seed.yaml", "--", scripts / "python", "-c", "print('ran')")
    assert output_of(*command, cwd=tmp_path) == "ran\n"


@pytest.mark.soak
def test_under_xdist_with_sockets_and_the_clock_taken_away(environments, tmp_path):
    report = run_tests(environments("new"), tmp_path, PATCHED, "-n", "2", "--disable-socket")
    assert "1 failed, 3 passed" in report, report
    assert "test: Produce topic='t'" in report.partition("Kafka timeline")[2]


@pytest.mark.soak
def test_under_gevent(environments, tmp_path):
    report = run_tests(environments("new"), tmp_path, GREEN)
    assert " 1 passed" in report, report
