"""A log is deleted only where the metadata says so. Any other is set aside, and `odradek adopt` brings it back."""

import shutil

import pytest
from confluent_kafka import Producer

from odradek import Cluster
from odradek.wire.uuids import uuid_text
from tests.support.command_line import CommandLine
from tests.support.waiting import wait_until

VALUES = [b"%d" % number for number in range(50)]
odradek = CommandLine("")


def values(cluster, topic="orders"):
    return [record.value for record in cluster.records(topic)]


def folders(broker_path):
    return sorted(path.name for path in broker_path.iterdir() if path.is_dir())


def write_idempotently(cluster, *new):
    producer = Producer({"bootstrap.servers": cluster.bootstrap_servers, "enable.idempotence": True})
    for value in new:
        producer.produce("orders", value, partition=0)
    assert producer.flush(30) == 0


def give_id(partition, topic_id):
    (partition / "partition.metadata").write_text(f"version: 0\ntopic_id: {uuid_text(topic_id)}")


@pytest.fixture
def data(tmp_path):
    with Cluster(data_dir=tmp_path / "data", topics=["orders"]) as cluster:
        cluster.broker(1).restart()  # so that the log has a leader epoch above 0
        write_idempotently(cluster, *VALUES)
    return tmp_path / "data"


def test_what_was_deleted_or_moved_while_a_broker_was_down_is_deleted(tmp_path):
    plan = b'{"version": 1, "partitions": [{"topic": "moved", "partition": 0, "replicas": [1]}]}'
    with Cluster(brokers=2, data_dir=tmp_path) as cluster:
        for topic in ("deleted", "moved", "remade"):
            cluster.create_topic(topic, replication_factor=2)
            cluster.produce(topic, "old")
        cluster.broker(2).kill()
        cluster.delete_topic("deleted")
        cluster.delete_topic("remade")
        cluster.create_topic("remade")
        CommandLine(cluster.broker(1).address)("topics reassign --reassignment-json-file - --execute", feed=plan)
        assert folders(tmp_path / "broker-2") == ["deleted-0", "moved-0", "remade-0"]
        cluster.broker(2).start()
        wait_until(lambda: folders(tmp_path / "broker-2") == [])
        assert (values(cluster, "moved"), values(cluster, "remade")) == ([b"old"], [])


@pytest.mark.parametrize("content", [None, b"", "flipped"])
def test_a_damaged_topic_id_is_written_again(data, content, caplog):
    path = data / "broker-1/orders-0/partition.metadata"
    sound = path.read_bytes()
    path.unlink()
    if content is not None:
        path.write_bytes(content and sound[:-5] + (b"A" if sound[-5:-4] != b"A" else b"B") + sound[-4:])
    with Cluster(data_dir=data) as cluster:
        assert values(cluster) == VALUES
    assert path.read_bytes() == sound
    assert f"{path} is missing or damaged" in caplog.text


def test_a_log_without_an_id_goes_to_no_later_topic_of_its_name(tmp_path):
    with Cluster(brokers=2, data_dir=tmp_path) as cluster:
        cluster.create_topic("orders", replication_factor=2)
        cluster.produce("orders", "old")
        cluster.broker(2).stop()
        (tmp_path / "broker-2/orders-0/partition.metadata").unlink()
        cluster.delete_topic("orders")
        cluster.create_topic("orders")
        cluster.broker(2).start()
        assert folders(tmp_path / "broker-2") == ["orders-0.1-stray"]


def test_a_stray_outlives_a_new_topic_of_its_name_and_comes_back_under_another(data, caplog):
    give_id(data / "broker-1/orders-0", b"of another topic")
    stray = data / "broker-1/orders-0.1-stray"
    with Cluster(data_dir=data) as cluster:
        assert values(cluster) == []
        cluster.produce("orders", "new")
    assert f"run: odradek adopt {stray}" in caplog.text
    assert "give orders-0.1-stray another topic with --as" in odradek("adopt", stray, status=1).errors
    odradek("adopt", stray, "--as", "earlier")
    with Cluster(data_dir=data) as cluster:
        assert (values(cluster), values(cluster, "earlier")) == ([b"new"], VALUES)
        assert cluster.topics()["earlier"].config["retention.ms"] == "-1"
        cluster.delete_topic("earlier")
        wait_until(lambda: folders(data / "broker-1") == ["orders-0"])


def test_a_replica_that_was_set_aside_is_not_elected(tmp_path):
    with Cluster(brokers=2, data_dir=tmp_path) as cluster:
        cluster.create_topic("orders", replication_factor=2, config={"min.insync.replicas": 2})
        cluster.produce("orders", *VALUES)
        first = cluster.partition("orders").replicas[0]
    give_id(tmp_path / f"broker-{first}/orders-0", b"of another topic")
    with Cluster(data_dir=tmp_path) as cluster:
        assert len(cluster.wait_for_isr("orders").isr) == 2
        assert values(cluster) == VALUES


@pytest.mark.parametrize("exists", [False, True])
@pytest.mark.toolchain
def test_a_partition_of_another_cluster_is_copied_and_takes_new_writes(data, tmp_path, exists):
    with Cluster(brokers=2, data_dir=tmp_path / "other") as cluster:
        if exists:
            cluster.create_topic("orders", partitions=3, replication_factor=2)
    odradek("adopt", data / "broker-1/orders-0", "--data-dir", tmp_path / "other")
    Cluster(data_dir=tmp_path / "other").__enter__().stop()
    for written in ([], VALUES):
        with Cluster(data_dir=tmp_path / "other") as cluster:
            assert cluster.topics()["orders"].partitions == (3 if exists else 1)
            write_idempotently(cluster, *VALUES)  # which a producer with the old one's id would lose as a repeat
            assert values(cluster) == [*VALUES, *written, *VALUES]
    assert folders(data / "broker-1") == ["orders-0"]


def test_a_copy_of_a_deleted_topic_that_is_put_back_is_not_deleted_again(data, tmp_path):
    shutil.copytree(data / "broker-1/orders-0", tmp_path / "copy")
    with Cluster(data_dir=data) as cluster:
        cluster.delete_topic("orders")
    shutil.copytree(tmp_path / "copy", data / "broker-1/orders-0")
    with Cluster(data_dir=data):
        assert folders(data / "broker-1") == ["orders-0.1-stray"]
    odradek("adopt", data / "broker-1/orders-0.1-stray")
    with Cluster(data_dir=data) as cluster:
        assert values(cluster) == VALUES


def test_adopt_refuses_what_it_cannot_do(data, tmp_path):
    def refusal(*words):
        return odradek("adopt", *words, "--data-dir", data, status=1).errors

    original = data / "broker-1/orders-0"
    assert "is not a partition's folder" in refusal(data / "broker-1")
    assert "cannot become a topic" in refusal(original, "--as", "../escape")
    shutil.copytree(original, tmp_path / "refunds-1")
    assert "are of different topics" in refusal(original, tmp_path / "refunds-1", "--as", "both")
    with Cluster(data_dir=data):
        assert "is locked" in refusal(original, "--as", "copy")
    assert folders(data / "broker-1") == ["orders-0"]


def test_adopt_takes_no_replica_while_a_longer_one_is_set_aside_too(tmp_path):
    with Cluster(brokers=2, data_dir=tmp_path) as cluster:
        cluster.create_topic("orders", replication_factor=2, config={"min.insync.replicas": 1})
        cluster.produce("orders", *VALUES[:10])
        cluster.broker(1).stop()
        cluster.produce("orders", *VALUES[10:])
    for replica in tmp_path.glob("broker-*/orders-0"):
        give_id(replica, b"of another topic")
    Cluster(data_dir=tmp_path).__enter__().stop()
    shorter, longer = sorted(tmp_path.glob("broker-*/*-stray"))
    assert f"{longer} is a longer replica" in odradek("adopt", shorter, status=1).errors
    odradek("adopt", shorter, longer)
    with Cluster(data_dir=tmp_path) as cluster:
        assert values(cluster) == VALUES


def test_an_adopted_transaction_that_is_open_is_reported(tmp_path, caplog):
    with Cluster(data_dir=tmp_path, topics=["orders"]) as cluster:
        cluster.produce("orders", *VALUES)
        producer = Producer({"bootstrap.servers": cluster.bootstrap_servers, "transactional.id": "till"})
        producer.init_transactions()
        producer.begin_transaction()
        producer.produce("orders", b"open")
        assert producer.flush(30) == 0
    odradek("adopt", tmp_path / "broker-1/orders-0", "--as", "copy", "--data-dir", tmp_path)
    Cluster(data_dir=tmp_path).__enter__().stop()
    assert "abort --topic copy --partition 0 --start-offset 50" in caplog.text
