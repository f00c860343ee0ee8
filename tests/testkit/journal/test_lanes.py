"""The journal as lanes: what real clients do becomes rebalances, transactions and faults."""

from contextlib import closing

import pytest
from confluent_kafka import Consumer, KafkaException, Producer

from odradek.cluster.operation import Operation
from odradek.commands.journal import ReadLanes
from tests.support.waiting import wait_until


def marks_of(cluster, name, *kinds):
    (lane,) = [lane for lane in Operation(cluster._ask)(ReadLanes()).lanes if lane.name == name]
    return [mark for mark in lane.marks if mark.kind in kinds]


def transacting(cluster, name):
    producer = Producer(
        {"bootstrap.servers": cluster.bootstrap_servers, "client.id": name, "transactional.id": "till", "log_level": 0}
    )
    producer.init_transactions()
    return producer


def begin(producer):
    producer.begin_transaction()
    producer.produce("orders", "a")
    producer.flush()


def test_a_transaction_lasts_until_it_ends_or_another_producer_takes_its_id(cluster):
    cluster.create_topic("orders")
    old = transacting(cluster, "old")
    for end in (old.commit_transaction, old.abort_transaction):
        begin(old)
        end()
    begin(old)
    begin(transacting(cluster, "new"))
    with pytest.raises(KafkaException):
        old.commit_transaction()
    spans = marks_of(cluster, "old", "committed", "aborted", "unfinished")
    assert [(mark.kind, mark.text.rpartition(": ")[2]) for mark in spans] == [
        ("committed", "committed"),
        ("aborted", "aborted"),
        ("unfinished", "a new producer has taken over the id"),
    ]
    writes = marks_of(cluster, "old", "write")
    assert all(span.start <= write.start <= span.end for span, write in zip(spans, writes, strict=True))
    assert marks_of(cluster, "old", "error")[-1].text.startswith("old -> broker 1: EndTxn")
    (still_open,) = marks_of(cluster, "new", "unfinished")
    assert still_open.text == "new in a transaction of till: the journal does not show its end"


@pytest.mark.parametrize("protocol", ["classic", "consumer"])
def test_a_member_has_its_rebalance_its_read_and_its_fault(cluster, protocol):
    cluster.produce("orders", "a")
    cluster.fault("OffsetCommit", delay=0.05, times=1)
    settings = {"client.id": "shop", "group.id": "g", "group.protocol": protocol, "auto.offset.reset": "earliest"}
    with closing(Consumer({"bootstrap.servers": cluster.bootstrap_servers, **settings})) as consumer:
        consumer.subscribe(["orders"])
        consumer.commit(wait_until(lambda: consumer.poll(0.05)), asynchronous=False)
        (rebalance,) = [mark for mark in marks_of(cluster, "shop", "rebalance") if "nothing" not in mark.text]
        read, fault = marks_of(cluster, "shop", "read", "fault")
    assert rebalance.text.endswith("it got its assignment" if protocol == "classic" else "assigned orders[0]")
    assert "orders[0] at 0" in read.text
    assert rebalance.end <= read.start <= fault.start < fault.end
    assert [mark.text.split()[1] for mark in marks_of(cluster, "test", "event")] == ["Produce", "AddFault"]
