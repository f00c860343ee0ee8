"""Folders that a release wrote open whole."""

import json

import pytest
from confluent_kafka import Producer

from odradek import Cluster, ClusterError
from odradek.broker.hosting.data_folder import FORMAT
from tests.broker.hosting.formats.sample import COMMITTED, CONFIG, HERE, ORDERS, PAYMENTS, PRICES, unpack
from tests.support.command_line import CommandLine


def values(cluster, topic, partition=None):
    return [record.value for record in cluster.records(topic, partition)]


@pytest.mark.parametrize("archive", sorted(HERE.glob("*.tar.xz")), ids=lambda path: path.name)
def test_a_folder_of_a_release_opens_whole(archive, tmp_path, caplog):
    folder = unpack(archive, tmp_path)
    with Cluster(config=CONFIG, data_dir=folder) as cluster:
        payer = Producer({"bootstrap.servers": cluster.bootstrap_servers, "transactional.id": "payer"})
        payer.init_transactions()
        payer.begin_transaction()
        payer.produce("payments", b"after the upgrade")
        payer.commit_transaction()
    with Cluster(config=CONFIG, data_dir=folder) as cluster:
        topics = cluster.topics()
        assert {name: (topic.partitions, topic.replication_factor) for name, topic in topics.items()} == {
            "orders": (2, 3),
            "prices": (1, 2),
            "payments": (1, 3),
            "unwritten": (4, 1),
        }
        assert topics["orders"].config["max.message.bytes"] == "123456"
        assert [values(cluster, "orders", index) for index in (0, 1)] == [ORDERS[::2], ORDERS[1::2]]
        assert {record.key: record.value for record in cluster.records("prices")} == PRICES
        assert values(cluster, "payments") == [*PAYMENTS, b"after the upgrade"]
        assert cluster.offsets("billing") == COMMITTED
        assert len(cluster.wait_for_isr("orders").isr) == 3
    assert json.loads((folder / "odradek.json").read_text())["format"] == FORMAT
    assert not [*folder.glob("*/*-stray"), *folder.rglob("*.damaged")]
    assert [record.getMessage() for record in caplog.records] == []


def test_logs_that_a_lost_write_ahead_log_of_format_1_leaves_unknown_come_back_by_adoption(tmp_path, caplog):
    folder = unpack(HERE / "format-1-killed.tar.xz", tmp_path)
    (folder / "metadata.sqlite-wal").unlink()
    with Cluster(config=CONFIG, data_dir=folder) as cluster:
        assert cluster.topics() == {}
    assert f"odradek adopt {folder}/broker-2/orders-1.1-stray" in caplog.text
    CommandLine("")("adopt", *folder.glob("broker-*/*-stray"))
    with Cluster(config=CONFIG, data_dir=folder) as cluster:
        assert [values(cluster, "orders", index) for index in (0, 1)] == [ORDERS[::2], ORDERS[1::2]]
        assert values(cluster, "payments") == PAYMENTS
        assert cluster.offsets("billing") == COMMITTED


def test_a_topic_whose_name_is_damaged_in_format_1_keeps_its_records(tmp_path):
    folder = unpack(HERE / "format-1-stopped.tar.xz", tmp_path)
    path = folder / "metadata.sqlite"
    path.write_bytes(path.read_bytes().replace(b"name\xa8payments", b"name\xa8paymentr"))
    with Cluster(config=CONFIG, data_dir=folder) as cluster:
        assert "payments" not in cluster.topics()
    CommandLine("")("adopt", *folder.glob("broker-*/*-stray"))
    with Cluster(config=CONFIG, data_dir=folder) as cluster:
        assert values(cluster, "payments") == PAYMENTS


def test_an_entry_of_format_1_that_cannot_be_decoded_is_refused_in_one_line(tmp_path):
    folder = unpack(HERE / "format-1-stopped.tar.xz", tmp_path)
    path = folder / "metadata.sqlite"
    path.write_bytes(path.read_bytes().replace(b"name\xa8payments", b"nome\xa8payments"))
    with pytest.raises(ClusterError, match=r"metadata\.sqlite is damaged.*--recover-metadata"):
        Cluster(config=CONFIG, data_dir=folder).start()
