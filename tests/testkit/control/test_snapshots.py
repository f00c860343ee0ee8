"""Going back, on the same ports."""

import asyncio
from contextlib import closing
from datetime import timedelta

import kafka
import pytest
from confluent_kafka import Consumer, Producer

from odradek import Cluster, ClusterError
from odradek.wire.errors import ErrorCode
from odradek.wire.messages.init_producer_id import InitProducerIdRequest
from tests.support.controls import values, write
from tests.support.raw import RawClient
from tests.support.raw_transactions import RawTransactions
from tests.support.waiting import wait_until


@pytest.mark.parametrize("brokers", [1, 3])
def test_a_snapshot_brings_back_topics_records_offsets_and_the_clock_again_and_again(start_cluster, brokers):
    cluster = start_cluster(brokers=brokers, topics={"t": {"replication_factor": brokers, "records": ["a"]}, "gone": 1})
    cluster.set_offsets("g", {"t": 1})
    cluster.clock.advance(60)
    before = (cluster.bootstrap_servers, cluster.topics(), cluster.records("t"), cluster.offsets("g"))
    snapshot = cluster.snapshot()
    cluster.delete_topic("gone")
    for _ in range(2):
        assert cluster.produce("t", "b")[0].offset == 1
        cluster.produce("new", "c")
        cluster.clock.advance(timedelta(days=30))
        cluster.broker(1).restart()
        epoch = cluster.partition("t").leader_epoch
        cluster.broker(1).kill()
        cluster.restore(snapshot)
        assert (cluster.bootstrap_servers, cluster.topics(), cluster.records("t"), cluster.offsets("g")) == before
        assert cluster.clock.advanced() == timedelta(minutes=1)
        assert cluster.wait_for_isr("t").leader_epoch > epoch


def test_an_open_transaction_is_open_again_and_no_producer_id_is_given_twice(cluster):
    def new_producer_id():
        with RawClient(cluster.bootstrap_servers) as client:
            return client.request(InitProducerIdRequest(transactional_id=None, producer_id=-1)).producer_id

    cluster.create_topic("t")
    cluster.snapshot("empty")
    producer = RawTransactions(cluster.bootstrap_servers)
    producer.init()
    producer.write("t", b"x")
    cluster.snapshot("open")
    producer.end(True)
    given = [new_producer_id()]
    cluster.restore("open")
    assert (values(cluster, "t"), values(cluster, "t", committed=False)) == ([], [b"x"])
    for go_back in (lambda: cluster.restore("empty"), cluster.reset):
        go_back()
        given.append(new_producer_id())
    assert given == sorted(set(given))
    with pytest.raises(ClusterError, match=r"there is no snapshot 'other', only \['empty', 'open'\]"):
        cluster.restore("other")


def test_a_reset_leaves_only_the_seed(start_cluster):
    cluster = start_cluster(topics=["empty"], seed={"topics": {"t": {"records": ["seeded"]}}})
    cluster.produce("t", "more")
    cluster.produce("new", "x")
    cluster.set_offsets("g", {"t": 1})
    fault = cluster.fault("Produce", error="NOT_ENOUGH_REPLICAS")
    with RawClient(cluster.bootstrap_servers) as client:
        write(client, "t")
        cluster.reset()
        with pytest.raises(ConnectionError):
            write(client, "t")
    assert (list(cluster.topics()), values(cluster, "t")) == (["empty", "t"], [b"seeded"])
    assert (cluster.offsets("g"), cluster.journal(), fault.hits) == ({}, [], 1)
    with RawClient(cluster.bootstrap_servers) as client:
        assert write(client, "t") == ErrorCode.NONE


def test_a_command_that_meets_a_reset_finds_the_seeded_cluster(start_cluster):
    cluster = start_cluster(topics={"t": 3})

    async def read_until_done(reset):
        seen = set()
        while not reset.done():
            seen.add((await cluster.topics.aio())["t"].partitions)
        await reset
        return seen

    async def main():
        return await read_until_done(asyncio.ensure_future(cluster.reset.aio()))

    assert asyncio.run(main()) == {3}


def test_a_lasting_folder_keeps_what_was_restored_and_no_snapshot(tmp_path):
    with Cluster(data_dir=tmp_path) as cluster:
        cluster.produce("t", "a")
        snapshot = cluster.snapshot()
        cluster.produce("t", "b")
        cluster.create_topic("new")
        cluster.add_broker()
        cluster.restore(snapshot)
        assert list(tmp_path.glob("*snapshots*"))
    assert not list(tmp_path.glob("*snapshots*"))
    with Cluster(data_dir=tmp_path) as cluster:
        assert (list(cluster.topics()), values(cluster, "t"), len(cluster.brokers)) == (["t"], [b"a"], 2)


def test_connected_clients_carry_on_after_a_restore(cluster):
    quick = {"bootstrap.servers": cluster.bootstrap_servers, "log_level": 0}
    quick |= {"reconnect.backoff.ms": 1, "reconnect.backoff.max.ms": 5, "retry.backoff.ms": 1}
    cluster.produce("t", "a")
    confluent = Producer(quick | {"enable.idempotence": True})
    python = kafka.KafkaProducer(
        bootstrap_servers=cluster.bootstrap_servers, reconnect_backoff_ms=1, retry_backoff_ms=1
    )
    config = {"group.id": "g", "auto.offset.reset": "earliest", "fetch.wait.max.ms": 10, "heartbeat.interval.ms": 20}
    with closing(Consumer(quick | config | {"fetch.error.backoff.ms": 1})) as consumer, closing(python):
        consumer.subscribe(["t"])

        def write_and_read(value):
            confluent.produce("t", value)
            assert confluent.flush(30) == 0
            python.send("t", value).get(30)
            wait_until(lambda: (message := consumer.poll(0.05)) is not None and message.value() == value)

        write_and_read(b"kept")
        snapshot = cluster.snapshot()
        write_and_read(b"undone")
        cluster.restore(snapshot)
        write_and_read(b"after")
    assert values(cluster, "t") == [b"a", b"kept", b"kept", b"after", b"after"]
