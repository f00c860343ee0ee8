"""Metadata that is damaged or older than the logs stops the start, and `--recover-metadata` rebuilds it."""

import shutil
from contextlib import closing
from random import Random

import pytest
from confluent_kafka import Producer

from odradek import Cluster, ClusterError
from odradek.broker.metadata.sqlite_store import SqliteStore
from odradek.broker.metadata.store import StoreDamaged
from odradek.coordinator.controller.history import History, Position
from tests.entry_points.programs import serving

VALUES = [b"%d" % number for number in range(100)]


def write(cluster):
    producer = Producer({"bootstrap.servers": cluster.bootstrap_servers, "enable.idempotence": True})
    for value in VALUES:
        producer.produce("orders", value, partition=0)
    assert producer.flush(30) == 0


@pytest.fixture(scope="module")
def history(tmp_path_factory):
    """A folder of three brokers, and a copy of it from when it had one broker and no topic."""
    path = tmp_path_factory.mktemp("history")
    Cluster(data_dir=path / "data").__enter__().stop()
    shutil.copytree(path / "data", path / "earlier")
    with Cluster(brokers=3, config={"offsets.topic.num.partitions": 2}, data_dir=path / "data") as cluster:
        cluster.create_topic("orders", partitions=5, replication_factor=3, config={"retention.bytes": 12345678})
        write(cluster)
        cluster.set_offsets("billing", {"orders": {0: 30}})
    return path


def put_back(name):
    return lambda data: shutil.copy(data.parent / "earlier" / name, data / name)


def remove(name):
    return lambda data: (data / name).unlink()


def edit(name, change):
    return lambda data: (data / name).write_bytes(change((data / name).read_bytes()))


DAMAGE = {
    "metadata.sqlite is older than the logs": put_back("metadata.sqlite"),
    "has lost metadata.sqlite": remove("metadata.sqlite"),
    "metadata.sqlite is damaged: 'it fails": edit("metadata.sqlite", lambda old: old.replace(b"orders", b"ordars")),
    "metadata.sqlite is damaged": edit("metadata.sqlite", lambda old: old[:5000]),
    "odradek.json is missing": remove("odradek.json"),
    "odradek.json is damaged (it does not list broker-2)": put_back("odradek.json"),
    "odradek.json names the cluster": edit("odradek.json", lambda old: old.replace(b'_id": "', b'_id": "x')),
}


@pytest.mark.parametrize("said", DAMAGE)
def test_a_refusal_names_the_file_and_its_remedy_brings_everything_back(history, said, tmp_path):
    data = shutil.copytree(history, tmp_path / "copy") / "data"
    DAMAGE[said](data)
    with pytest.raises(ClusterError, match="--recover-metadata") as refusal:
        Cluster(data_dir=data).start()
    assert said in str(refusal.value)
    assert "\n" not in str(refusal.value)
    with serving(tmp_path, "--data-dir", data, "--port", 0, "--recover-metadata") as process:
        assert process.ready["cluster_id"] in (history / "data/odradek.json").read_text()
    with Cluster(data_dir=data) as cluster:
        topic = cluster.topics()["orders"]
        assert (topic.partitions, topic.replication_factor, topic.config["retention.bytes"]) == (5, 3, "12345678")
        write(cluster)
        assert [record.value for record in cluster.records("orders")] == VALUES * 2
        assert cluster.offsets("billing") == {"orders": {0: 30}}
    assert not list(data.glob("*/*-stray"))


def test_a_copy_of_a_stopped_folder_is_a_backup(history, tmp_path):
    with Cluster(data_dir=shutil.copytree(history / "data", tmp_path / "restored")) as cluster:
        assert [record.value for record in cluster.records("orders")] == VALUES


def test_a_killed_process_leaves_all_commits_in_the_one_file(tmp_path):
    with serving(tmp_path, "--data-dir", tmp_path / "data", "--port", 0, "--topic", "orders:3") as process:
        process.kill()
    for path in (tmp_path / "data").glob("metadata.sqlite-*"):
        path.unlink()
    with Cluster(data_dir=tmp_path / "data") as cluster:
        assert cluster.topics()["orders"].partitions == 3


async def test_no_flipped_bit_changes_what_the_file_says(history, tmp_path):
    path, random = tmp_path / "metadata.sqlite", Random(1)
    sound = (history / "data/metadata.sqlite").read_bytes()
    path.write_bytes(sound)
    with closing(SqliteStore(path)) as store:
        expected = await store.load()
    used = [at for at, byte in enumerate(sound) if byte]
    refused = 0
    for at in [*range(100), *random.sample(used, 200)]:
        path.write_bytes(sound[:at] + bytes([sound[at] ^ 1 << random.randrange(8)]) + sound[at + 1 :])
        try:
            with closing(SqliteStore(path)) as store:
                assert await store.load() == expected
        except StoreDamaged:
            refused += 1
    assert refused > 100


def test_a_history_knows_another_that_has_reached_the_same_revision():
    backed_up = History().next_term(0, now_ms=1000)  # and copied at revision 10
    lost, restored = backed_up.next_term(12, now_ms=2000), backed_up.next_term(10, now_ms=3000)
    assert restored.includes(Position(backed_up.term, 10), revision=50)
    assert not restored.includes(Position(backed_up.term, 11), revision=50)
    assert not restored.includes(Position(lost.term, 20), revision=50)
    both = restored.merged(50, lost, 20, now_ms=0)
    assert both.includes(Position(lost.term, 20), 51)
    assert both.includes(Position(restored.term, 50), 51)
    assert not both.includes(Position(lost.term, 21), 51)


def test_a_history_forgets_its_oldest_terms_and_takes_them_on_trust():
    history = History()
    for revision in range(1000):
        history = history.next_term(revision, now_ms=0)
    assert len(history.last_revisions) == 256
    assert history.includes(Position(5, 5), revision=1000)
    assert not history.includes(Position(900, 901), revision=1000)


def test_an_old_file_with_its_old_checkpoint_hands_out_no_epoch_or_producer_id_again(tmp_path, caplog):
    data = tmp_path / "data"
    Cluster(data_dir=data, topics=["orders"]).__enter__().stop()
    shutil.copytree(data, tmp_path / "earlier")
    with Cluster(data_dir=data) as cluster:
        for _ in range(3):
            cluster.broker(1).restart()
        write(cluster)
        last_epoch = cluster.partition("orders").leader_epoch
    for name in ("metadata.sqlite", "broker-1/metadata-checkpoint"):
        put_back(name)(data)
    with Cluster(data_dir=data) as cluster:
        write(cluster)
        assert [record.value for record in cluster.records("orders")] == 2 * VALUES
        assert cluster.partition("orders").leader_epoch > last_epoch
    assert "ahead of the metadata's leader epochs" in caplog.text
