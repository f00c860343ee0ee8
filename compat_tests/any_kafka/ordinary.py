"""Tests as a user writes them. test_any_kafka.py runs them with and without `--kafka-bootstrap-server`."""

import sys
from contextlib import closing
from pathlib import Path

import pytest
from confluent_kafka import Consumer, Producer, TopicPartition

from odradek import ClusterError, ClusterTimeout

WORKER = [sys.executable, Path(__file__).with_name("worker.py")]
SEED = {"topics": {"notes": {"records": ["a", "b", "c"]}}, "offsets": {"billing": {"notes": 1}}}

pytestmark = pytest.mark.kafka_cluster(topics={"orders": 2, "receipts": 1})


def consumer_of(cluster, **settings):
    settings = {"group.id": "billing", "auto.offset.reset": "earliest", "enable.auto.commit": False} | settings
    consumer = Consumer(cluster.client_config() | settings)
    consumer.subscribe(["orders"])
    return closing(consumer)


def test_topics(kafka_cluster):
    kafka_cluster.create_topic("prices", 3, config={"cleanup.policy": "compact"})
    kafka_cluster.delete_topic("receipts")
    topics = kafka_cluster.topics()
    assert {name: topic.partitions for name, topic in topics.items()} == {"orders": 2, "prices": 3}
    assert topics["prices"].config == {"cleanup.policy": "compact"}
    assert kafka_cluster.wait_for_isr("prices", 2).leader in [broker.id for broker in kafka_cluster.brokers]
    with pytest.raises(ClusterError, match="TOPIC_ALREADY_EXISTS"):
        kafka_cluster.create_topic("orders")


def test_records(kafka_cluster):
    written = kafka_cluster.produce("audit", {"id": 1}, b"\xff", None, key="alice", headers={"by": "shop"})
    assert [record.offset for record in written] == [0, 1, 2]
    assert kafka_cluster.records("audit") == written
    assert kafka_cluster.records("audit", start=1, limit=1) == written[1:2]
    assert (kafka_cluster.start_offsets("audit"), kafka_cluster.end_offsets("audit")) == ({0: 0}, {0: 3})


@pytest.mark.kafka_cluster(seed=SEED)
def test_a_seed_and_a_reset(kafka_cluster):
    kafka_cluster.set_offsets("billing", {"notes": "latest"})
    kafka_cluster.produce("notes", "d")
    kafka_cluster.reset()
    assert [record.value for record in kafka_cluster.records("notes")] == [b"a", b"b", b"c"]
    assert (kafka_cluster.offsets("billing"), kafka_cluster.lag("billing")) == ({"notes": {0: 1}}, 2)


def test_a_consumer_starts_at_the_offsets_that_are_set(kafka_cluster):
    kafka_cluster.produce("orders", "old", "new", partition=1)
    kafka_cluster.set_offsets("billing", {"orders": {1: 1}})
    with consumer_of(kafka_cluster) as consumer:
        assert consumer.poll(30).value() == b"new"
        consumer.commit(asynchronous=False)
    assert kafka_cluster.wait_for_commit("billing", "orders", 2, partition=1) == 2


@pytest.mark.parametrize("protocol", ["classic", "consumer"])
def test_a_group(kafka_cluster, protocol):
    kafka_cluster.produce("orders", "one teapot")
    with consumer_of(kafka_cluster, **{"group.protocol": protocol, "client.id": "shop"}) as consumer:
        assert consumer.poll(30).value() == b"one teapot"
        group = kafka_cluster.wait_for_group("billing")
        assert (group.protocol, group.members[0].client_id) == (protocol, "shop")
        assert (group.members[0].assignment, kafka_cluster.lag("billing")) == ({"orders": [0, 1]}, 1)
    kafka_cluster.wait_for_group("billing", members=0)


def test_transactions(kafka_cluster):
    producer = Producer(kafka_cluster.client_config() | {"transactional.id": "shop"})
    producer.init_transactions(30)
    for value, end in [("kept", producer.commit_transaction), ("dropped", producer.abort_transaction)]:
        producer.begin_transaction()
        producer.produce("receipts", value)
        producer.flush()
        end(30)
    assert [record.value for record in kafka_cluster.records("receipts")] == [b"kept"]
    assert len(kafka_cluster.records("receipts", committed=False)) == 2
    with closing(Consumer(kafka_cluster.client_config() | {"group.id": "audit"})) as consumer:
        consumer.commit(offsets=[TopicPartition("receipts", 0, 1)], asynchronous=False)
    assert kafka_cluster.lag("audit") == 0


def test_waits_say_what_they_saw(kafka_cluster):
    kafka_cluster.produce("orders", "a", "b")
    assert kafka_cluster.wait_for_record("orders", lambda record: record.value == b"b").offset == 1
    assert len(kafka_cluster.wait_for_quiet("orders", 0.1)) == 2
    with pytest.raises(ClusterTimeout, match="for 3 records in topic 'orders', but it has 2"):
        kafka_cluster.wait_for_records("orders", 3, timeout=0.1)
    with pytest.raises(ClusterTimeout, match="it is 2 behind"):
        kafka_cluster.wait_for_zero_lag("billing", "orders", timeout=0.1)


def test_a_service(kafka_cluster):
    kafka_cluster.produce("orders", "teapot", "cup")
    with kafka_cluster.service(WORKER) as worker:
        kafka_cluster.wait_for_zero_lag("billing", "orders")
        worker.wait_for_output("billed cup")
    assert [record.value for record in kafka_cluster.records("receipts")] == [b"TEAPOT", b"CUP"]
    assert "worker.py" in kafka_cluster.timeline()


def test_a_service_that_is_killed(kafka_cluster):
    with kafka_cluster.service(WORKER) as worker:
        kafka_cluster.produce("orders", "teapot")
        kafka_cluster.wait_for_commit("billing", "orders", 1)
        worker.kill()
        kafka_cluster.produce("orders", "cup")
        assert [record.value for record in kafka_cluster.wait_for_records("receipts", 2)] == [b"TEAPOT", b"CUP"]
