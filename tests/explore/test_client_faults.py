"""Known faults of client libraries, each recognised in the trace that the real client leaves."""

import pytest

from odradek.commands.plans import parse_plan
from odradek.explore.client_faults import client_fault_behind
from odradek.explore.runs import Run
from odradek.explore.tracing import follow, read_trace
from tests.support.waiting import wait_until
from tests.testkit.services.programs import WORKER, python

pytestmark = pytest.mark.toolchain

# Its rejoin, whose reply is late, begins in one poll and ends before the next.
SHORT_POLLS = """\
import os, time
from kafka import KafkaConsumer

consumer = KafkaConsumer(
    bootstrap_servers=os.environ["KAFKA_BOOTSTRAP_SERVERS"], group_id="g", auto_offset_reset="earliest",
    enable_auto_commit=False, heartbeat_interval_ms=100, fetch_max_wait_ms=20,
)
consumer.subscribe(["orders"])
consumer.topics()
while not consumer.poll(5000):
    pass
consumer.subscribe(["orders", "returns"])
consumer.poll(1000)
time.sleep(2.5)
while True:
    consumer.poll(100)
"""

# It commits while the broker is down, which the write of another producer has brought about.
TRANSACTION = """\
import os, socket, time
from contextlib import suppress
from kafka import KafkaProducer

address = os.environ["KAFKA_BOOTSTRAP_SERVERS"]
producer = KafkaProducer(bootstrap_servers=address, transactional_id="t")
other = KafkaProducer(bootstrap_servers=address)
producer.init_transactions()
producer.begin_transaction()
producer.send("orders", b"b").get()
other.send("returns", b"c")
with suppress(ConnectionError):
    while True:
        socket.create_connection(address.split(":")).close()
        time.sleep(0.02)
producer.commit_transaction()
"""


@pytest.mark.parametrize(
    ("program", "plan", "what"),
    [
        (SHORT_POLLS, "late-reply@app:SyncGroup:g:2+late-reply@app:SyncGroup:g:3", "drops its assignment"),
        (TRANSACTION, "restart-broker@app:Produce:returns:1", "forgets a transactional request"),
        (WORKER, "no-coordinator@app:OffsetFetch:g:1", "does not repeat an OffsetFetch"),
    ],
    ids=["rejoin", "refused connection", "offsets"],
)
def test_a_fault_of_a_client_is_recognised(cluster, program, plan, what):
    def behind():
        return client_fault_behind(Run(plan=parse_plan(plan), has_passed=False, seconds=0, trace=read_trace(cluster)))

    cluster.create_topic("returns")
    follow(cluster, plan, patient=False)
    cluster.produce("orders", "a")
    with cluster.service(python(program), name="app", restart=False) as service:
        assert what in wait_until(behind).what
        assert [instance.state for instance in service.instances()] == ["running"]
