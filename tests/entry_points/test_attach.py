"""`Cluster.attach`: a handle on a server that runs already."""

import socket
import sys

import psutil
import pytest
import trio

from odradek import Cluster, ClusterError, ClusterTimeout

TOKEN = "a-token-of-some-length"


@pytest.fixture(scope="module")
def server():
    with Cluster(2, topics=["orders"]) as cluster:
        cluster.serve_http(token=TOKEN)
        yield cluster


def test_it_commands_the_server_and_leaves_it_running(server):
    with Cluster.attach(server.http_url + "/", token=TOKEN) as cluster:
        assert (cluster.bootstrap_servers, cluster.http_url) == (server.bootstrap_servers, server.http_url)
        cluster.produce("orders", b"\xff", key="k")
        with cluster.fault(api="Produce", error="NOT_ENOUGH_REPLICAS") as fault:
            assert fault.hits == 0
        cluster.broker(2).restart()
        with pytest.raises(ClusterTimeout, match="but it has 1"):
            cluster.wait_for_records("orders", 2, timeout=0.01)
        with pytest.raises(ClusterError, match="there is no topic 'absent'"):
            cluster.records("absent")
        with pytest.raises(ClusterError, match="--registry-port"):
            cluster.schema_registry_url  # noqa: B018
    assert [record.value for record in server.records("orders")] == [b"\xff"]
    with pytest.raises(ClusterError, match="not running"):
        cluster.topics()


async def test_a_wait_holds_up_no_other_command_and_can_be_cancelled(server):
    cluster = Cluster.attach(server.http_url.removeprefix("http://"), token=TOKEN)
    async with cluster, trio.open_nursery() as nursery:
        nursery.start_soon(cluster.wait_for_records.aio, "never")
        assert "orders" in await cluster.topics.aio()
        nursery.cancel_scope.cancel()


def test_its_services_run_on_our_side_and_end_with_the_handle(server):
    program = "import os, time; print(os.environ['KAFKA_BOOTSTRAP_SERVERS']); time.sleep(60)"
    with Cluster.attach(server.http_url, token=TOKEN) as cluster:
        service = cluster.service([sys.executable, "-c", program])
        assert service.wait_for_output(":") == server.bootstrap_servers
        (instance,) = service.instances()
    assert not psutil.pid_exists(instance.pid)


def test_the_variables_of_odradek_run_are_the_default(server, monkeypatch):
    monkeypatch.setenv("ODRADEK_TOKEN", TOKEN)
    monkeypatch.delenv("ODRADEK_URL", raising=False)
    with pytest.raises(ClusterError, match="ODRADEK_URL"):
        Cluster.attach()
    with pytest.raises(ClusterError, match="needs the token"):  # it is for the server that ODRADEK_URL names
        Cluster.attach(server.http_url)
    monkeypatch.setenv("ODRADEK_URL", server.http_url)
    assert Cluster.attach().cluster_id == server.cluster_id


def test_a_wrong_address_or_token_is_named(server):
    with socket.create_server(("127.0.0.1", 0)) as gone:
        port = gone.getsockname()[1]
    for url, message in [
        (f"127.0.0.1:{port}", "no answer from"),
        (server.broker(1).address, "Is that the --http-port"),
        ("ftp://127.0.0.1", "not an HTTP address"),
        ("127.0.0.1:port", "not an HTTP address"),
        (server.http_url, "the token is wrong"),
    ]:
        with pytest.raises(ClusterError, match=message):
            Cluster.attach(url, token="wrong")
