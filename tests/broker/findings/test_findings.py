"""Findings of a running cluster: each can be provoked, and real clients that behave cause none."""

import confluent_kafka
import kafka
import pytest

import odradek
from odradek.broker.findings import kinds
from tests.broker.findings.mistakes import MISTAKES, add_a_byte, just_go
from tests.support.raw import RawClient
from tests.support.waiting import wait_until


def make(mistake, cluster):
    with RawClient(cluster.bootstrap_servers, client_id="culprit") as raw:
        mistake(raw)


def test_every_kind_has_a_client_that_provokes_it():
    known = {f"{kind.severity} {kind.name}" for kind in vars(kinds).values() if isinstance(kind, kinds.Kind)}
    assert known <= MISTAKES.keys()


@pytest.mark.parametrize("expected", MISTAKES)
def test_a_mistake_is_found_and_nothing_else(start_cluster, expected):
    cluster = start_cluster(topics=["t"])
    make(MISTAKES[expected], cluster)
    (finding,) = cluster.findings()
    assert (f"{finding.severity} {finding.kind}", finding.client_id) == (expected, "culprit")


def test_findings_are_counted_selected_and_cleared(cluster):
    for mistake in (just_go, add_a_byte, add_a_byte):
        make(mistake, cluster)
    assert [(found.kind, found.count) for found in cluster.findings()] == [
        ("trailing-bytes", 2),
        ("vanished-consumer", 1),
    ]
    assert len(cluster.findings("error")) == 1
    assert cluster.findings(client_id="another") == []
    cluster.clear_findings()
    assert cluster.findings() == []


def test_findings_can_fail_a_test():
    with (
        pytest.raises(AssertionError, match="vanished-consumer"),
        odradek.Cluster(fail_on_findings="warning") as cluster,
    ):
        make(just_go, cluster)
    with odradek.Cluster(fail_on_findings="error") as cluster:
        make(just_go, cluster)


def test_watching_can_be_switched_off(cluster):
    cluster.watch_clients(False)
    make(add_a_byte, cluster)
    with pytest.raises(odradek.ClusterError, match="not being watched"):
        cluster.findings()
    cluster.watch_clients()
    assert cluster.findings() == []


def disturb(cluster):
    """What makes a good client retry, reconnect and join again."""
    cluster.fault(api="Produce", error="NOT_LEADER_OR_FOLLOWER", times=2)
    cluster.fault(api="Produce", disconnect="after", times=1)
    cluster.fault(api="SyncGroup", error="REBALANCE_IN_PROGRESS", times=1)


def use_confluent(address, protocol="classic"):
    common = {"bootstrap.servers": address, "reconnect.backoff.ms": 10, "retry.backoff.ms": 20}
    producer = confluent_kafka.Producer(common | {"transactional.id": f"copy-{protocol}", "batch.num.messages": 2})
    producer.list_topics(timeout=30)
    producer.init_transactions(30)
    for end in (producer.commit_transaction, producer.abort_transaction):
        producer.begin_transaction()
        for number in range(20):
            producer.produce("t", b"v", partition=number % 3)
        producer.flush(30)
        end(30)
    options = {"group.id": protocol, "group.protocol": protocol, "auto.offset.reset": "earliest"}
    consumer = confluent_kafka.Consumer(common | options)
    consumer.subscribe(["t"])
    read = []
    wait_until(lambda: read.extend(consumer.consume(20, 0.05)) or len(read) >= 20)
    consumer.close()


def use_kafka_python(address):
    common = {"bootstrap_servers": address, "reconnect_backoff_ms": 10, "retry_backoff_ms": 20}
    producer = kafka.KafkaProducer(transactional_id="copy", batch_size=100, **common)
    producer.init_transactions()
    producer.begin_transaction()
    for number in range(20):
        producer.send("t", b"v", partition=number % 3)
    producer.commit_transaction()
    producer.close()
    consumer = kafka.KafkaConsumer("t", group_id="g", auto_offset_reset="earliest", fetch_max_wait_ms=50, **common)
    read = []
    wait_until(lambda: [read.extend(some) for some in consumer.poll(100).values()] and len(read) >= 20)
    consumer.close()


@pytest.mark.parametrize(
    "use",
    [use_kafka_python, use_confluent, pytest.param(lambda address: use_confluent(address, "consumer"), id="KIP-848")],
)
def test_clients_that_behave_cause_at_most_notes_even_under_faults(start_cluster, use):
    cluster = start_cluster(brokers=3, topics={"t": 3})
    disturb(cluster)
    use(cluster.bootstrap_servers)
    cluster.assert_no_findings()
