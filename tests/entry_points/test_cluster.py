import asyncio
import logging
import socket
from concurrent.futures import ThreadPoolExecutor

import pytest
import trio

from odradek import Cluster, ClusterError, ClusterTimeout
from odradek.wire.messages.metadata import MetadataRequest
from tests.support.raw import RawClient
from tests.support.waiting import wait_until


def test_a_throwaway_cluster_takes_its_settings_and_leaves_nothing():
    with Cluster(brokers=2, config={"num.partitions": 3, "auto.create.topics.enable": False}) as cluster:
        cluster.create_topic("t")
        for address in cluster.bootstrap_servers.split(","):
            with RawClient(address) as client:
                seen = client.request(MetadataRequest(topics=None))
            assert (seen.cluster_id, len(seen.brokers), len(seen.topics[0].partitions)) == (cluster.cluster_id, 2, 3)
    assert not cluster.data_dir.exists()
    with pytest.raises(ClusterError, match="not running"):
        cluster.create_topic("late")
    cluster.stop()


def test_clusters_of_many_threads_keep_apart():
    def own_partition_count(count):
        with Cluster() as cluster, RawClient(cluster.bootstrap_servers) as client:
            cluster.create_topic("t", partitions=count)
            return len(client.request(MetadataRequest(topics=None)).topics[0].partitions)

    with ThreadPoolExecutor(4) as pool:
        assert list(pool.map(own_partition_count, range(1, 9))) == list(range(1, 9))


@pytest.mark.parametrize(
    ("options", "said"),
    [
        ({"config": {"num.partitions": "many"}}, "Not a number"),
        ({"config": {"listeners": "SSL://127.0.0.1:0"}}, "set ssl.keystore.location"),
        ({"broker_config": {1: {"authorizer.class.name": "x"}}}, "authorizer.class.name: Odradek has only"),
        ({"broker_config": {2: {"broker.rack": "a"}}}, "settings for broker 2"),
        ({"brokers": 0}, "1 to 100 brokers"),
        ({"brokers": "3"}, r"\$\.brokers"),
        ({"port": 70000}, "no port 70000"),
    ],
)
def test_a_bad_argument_is_named(options, said):
    with pytest.raises(ClusterError, match=said):
        Cluster(**options).start()


def test_an_unknown_setting_warns_at_the_line_of_the_test():
    with pytest.warns(UserWarning, match=r"did you mean num\.partitions") as caught, Cluster(1, {"num.partition": 3}):
        pass
    assert caught[0].filename == __file__


def test_log_dirs_is_not_dropped_in_silence(tmp_path):
    with pytest.warns(UserWarning, match="data_dir"), Cluster(config={"log.dirs": tmp_path}):
        assert list(tmp_path.iterdir()) == []


def test_a_relative_data_dir_means_our_working_folder(cluster, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)  # after the child has started elsewhere
    with Cluster(data_dir="data"):
        assert (tmp_path / "data" / "odradek.json").exists()


def test_the_brokers_log_through_our_logging(cluster, caplog):
    host, port = cluster.bootstrap_servers.split(":")
    with socket.create_connection((host, int(port))) as stranger:
        stranger.sendall(b"GET / HTTP/1.1\r\n\r\n")
        (record,) = wait_until(lambda: [record for record in caplog.records if "HTTP" in record.getMessage()])
    assert (record.name, record.levelno) == ("odradek.broker.1", logging.WARNING)


def test_a_wait_that_runs_out_says_what_it_saw(cluster):
    cluster.create_topic("t")
    with pytest.raises(ClusterTimeout, match=r"the ISR of t-0 is \[1\] and not \[1, 2\]"):
        cluster.wait_for_isr("t", isr=[1, 2], timeout=0)


def test_under_asyncio_a_wait_holds_up_neither_other_tasks_nor_other_commands():
    async def scenario():
        async with Cluster(brokers=2) as cluster:
            await cluster.create_topic.aio("t", replication_factor=2)
            shrunk, _ = await asyncio.gather(cluster.wait_for_isr.aio("t", isr=[1]), cluster.broker(2).stop.aio())
            return shrunk.leader

    assert asyncio.run(scenario()) == 1


async def test_under_trio_a_wait_can_be_cancelled_and_ends_with_its_cluster():
    async def wait_in_vain():
        with pytest.raises(ClusterError, match="has been stopped"):
            await cluster.wait_for_isr.aio("t", isr=[9])

    async with trio.open_nursery() as nursery, Cluster() as cluster:
        await cluster.create_topic.aio("t")
        with trio.move_on_after(0) as scope:
            await cluster.wait_for_isr.aio("t", isr=[9])
        assert scope.cancelled_caught
        nursery.start_soon(wait_in_vain)
        await trio.testing.wait_all_tasks_blocked()
        assert await cluster.controller.aio() == 1


async def test_a_cancelled_block_still_stops_its_cluster():
    with trio.CancelScope() as scope:
        async with Cluster() as cluster:
            scope.cancel()
    wait_until(lambda: not cluster.data_dir.exists())
    assert scope.cancelled_caught
