"""Unmodified clients run transactions, on one broker and on three whose coordinator moves."""

import confluent_kafka
import kafka
import pytest

from tests.support.raw_transactions import RawTransactions

FEW_PARTITIONS = {"transaction.state.log.num.partitions": 2, "offsets.topic.num.partitions": 2}


class Confluent:
    fenced = confluent_kafka.KafkaException

    def __init__(self, servers):
        common = {"bootstrap.servers": servers, "retry.backoff.ms": 10}
        self.producer = confluent_kafka.Producer({**common, "transactional.id": "tx", "linger.ms": 0})
        self.producer.list_topics("orders", timeout=30)
        self.producer.init_transactions(30)
        consumer = confluent_kafka.Consumer({"group.id": "group"})
        self.group = consumer.consumer_group_metadata()
        consumer.close()

    def write(self, value, offset):
        self.producer.begin_transaction()
        for partition in range(3):
            self.producer.produce("orders", value, partition=partition)
        assert self.producer.flush(30) == 0
        self.producer.send_offsets_to_transaction([confluent_kafka.TopicPartition("orders", 0, offset)], self.group, 30)

    def close(self):
        del self.producer


class KafkaPython:
    fenced = (kafka.errors.ProducerFencedError, kafka.errors.InvalidProducerEpochError)

    def __init__(self, servers):
        self.producer = kafka.KafkaProducer(bootstrap_servers=servers, transactional_id="tx", retry_backoff_ms=10)
        self.producer.init_transactions()

    def write(self, value, offset):
        self.producer.begin_transaction()
        for sent in [self.producer.send("orders", value, partition=partition) for partition in range(3)]:
            sent.get(30)
        offsets = {kafka.TopicPartition("orders", 0): kafka.OffsetAndMetadata(offset, "", -1)}
        self.producer.send_offsets_to_transaction(offsets, "group")

    def close(self):
        self.producer.close(timeout=5)


@pytest.mark.parametrize("brokers", [1, 3])
@pytest.mark.parametrize("library", [Confluent, KafkaPython])
def test_commits_aborts_and_fencing(start_cluster, request, library, brokers):
    cluster = start_cluster(brokers=brokers, config=FEW_PARTITIONS)
    cluster.create_topic("orders", partitions=3, replication_factor=brokers)
    first = library(cluster.bootstrap_servers)
    request.addfinalizer(first.close)

    first.write(b"committed", 1)
    if brokers > 1:
        cluster.move_coordinator(transactional_id="tx")
        cluster.move_coordinator(group="group")
    first.producer.commit_transaction()
    first.write(b"aborted", 2)
    first.producer.abort_transaction()
    first.write(b"zombie", 3)

    second = library(cluster.bootstrap_servers)
    request.addfinalizer(second.close)
    with pytest.raises(library.fenced):
        first.producer.commit_transaction()
    second.write(b"successor", 4)
    second.producer.commit_transaction()

    observer = RawTransactions(cluster.bootstrap_servers)
    observer.wait_for("CompleteCommit")
    for partition in range(3):
        assert observer.read_committed("orders", partition) == [b"committed", b"successor"]
    assert observer.stable_offset("group", "orders") == 4
