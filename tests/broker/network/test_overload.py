"""Too many connections, and peers that stall, must cost the other clients no more than a wait."""

import json
import math
import os
import socket
import subprocess
import sys
from contextlib import ExitStack, closing
from functools import partial
from pathlib import Path

import pytest
import trio
from trio.testing import wait_all_tasks_blocked

from odradek.broker.network import memory_pool
from odradek.broker.network.client import Client
from odradek.broker.network.descriptors import SocketBudget
from odradek.broker.network.tcp import TcpNetwork
from odradek.broker.security.client_side import ClientSecurity
from odradek.http.opening import serve_http
from odradek.http.options import HttpOptions
from odradek.wire.frames import SIZE, request_frame
from odradek.wire.messages.api_versions import ApiVersionsRequest
from odradek.wire.messages.create_topics import CreatableTopic, CreateTopicsRequest
from odradek.wire.messages.metadata import MetadataRequest
from tests.support.inside import inside, until
from tests.support.partitions import BY_NAME, at, batch, fetch_request, produce_request, values_in
from tests.support.proxy import RunningProxy
from tests.support.raw import RawClient
from tests.support.waiting import wait_until
from tests.support.web import Web

MIB = 1 << 20
LARGE = 8 * MIB  # more than the buffers of a socket take
SMALL_POOLS = {"queued.max.request.bytes": MIB, "queued.max.response.bytes": MIB, "message.max.bytes": 2 * LARGE}


@pytest.fixture
def sockets():
    with ExitStack() as stack:
        yield lambda port: stack.enter_context(socket.create_connection(("127.0.0.1", int(port)), 30))


@pytest.fixture
def allow_stalls(monkeypatch):
    """Sets how long a peer may stall. At first that has no end, so that a test can look at those who wait."""
    allow = partial(monkeypatch.setattr, memory_pool, "LONGEST_STALL_S")
    allow(math.inf)
    return allow


def port_of(cluster):
    return cluster.node().context.endpoints[0].port


async def test_waiting_connections_are_accepted_in_one_turn(nursery, sockets):
    accepted, turns = [], 0
    with closing(TcpNetwork().bind("127.0.0.1", 0)) as listener, ExitStack() as stack:
        listener.listen()
        for _ in range(100):
            sockets(listener.port)
        async with trio.open_nursery() as serving:
            serving.start_soon(listener.serve, lambda each: accepted.append(stack.enter_context(closing(each))))
            while len(accepted) < 100:
                turns += 1
                await trio.lowlevel.checkpoint()
            serving.cancel_scope.cancel()
    assert turns < 20


async def test_a_protected_listener_accepts_when_the_others_must_wait(sockets):
    network, public, protected = TcpNetwork(SocketBudget(32)), [], []
    with closing(network.bind("127.0.0.1", 0)) as one, closing(network.bind("127.0.0.1", 0)) as other:
        other.is_protected = lambda: True
        one.listen()
        other.listen()
        async with trio.open_nursery() as serving:
            for listener, accepted, count in ((one, public, 26), (other, protected, 2)):
                for _ in range(30):
                    sockets(listener.port)
                serving.start_soon(listener.serve, accepted.append)
                await until(lambda accepted=accepted, count=count: len(accepted) >= count)
                await wait_all_tasks_blocked()
                assert len(accepted) == count
            serving.cancel_scope.cancel()
    for connection in public + protected:
        connection.close()
    assert not network.budget.open


@pytest.mark.skipif(sys.platform != "linux", reason="counts descriptors in /proc")
def test_idle_connections_beyond_the_limit_on_descriptors_only_wait(tmp_path, sockets):
    import resource

    allowed = resource.getrlimit(resource.RLIMIT_NOFILE)[1]
    if allowed < 2048:
        pytest.skip("the test itself needs more descriptors")
    resource.setrlimit(resource.RLIMIT_NOFILE, (min(allowed, 16384), allowed))
    ready, errors = tmp_path / "ready.json", tmp_path / "errors"
    flags = [
        "--brokers",
        "3",
        "--port",
        "0",
        "--http-port",
        "0",
        "--data-dir",
        tmp_path / "data",
        "--ready-file",
        ready,
    ]
    command = ["sh", "-c", 'ulimit -n 1024 && exec "$@"', "sh", sys.executable, "-m", "odradek", "serve", *flags]
    with errors.open("w") as log, subprocess.Popen(command, stdout=log, stderr=log) as process, ExitStack() as stack:
        stack.callback(process.kill)
        wait_until(lambda: ready.exists() or process.poll() is not None, 60)
        told = json.loads(ready.read_text())
        addresses = told["bootstrap_servers"].split(",")
        clients = {number: stack.enter_context(RawClient(each)) for number, each in enumerate(addresses, start=1)}
        for client in clients.values():
            client.request(ApiVersionsRequest(), 0)
        idle = [sockets(addresses[number % 3].rpartition(":")[2]) for number in range(1050)]
        wait_until(lambda: "must wait" in errors.read_text())
        late = stack.enter_context(RawClient(f"127.0.0.1:{addresses[0].rpartition(':')[2]}"))
        late.send(ApiVersionsRequest(), 0)

        # All this needs new files, syncs, the metadata store, and new connections between the brokers.
        topic = CreatableTopic(name="t", num_partitions=12, replication_factor=3)
        assert clients[1].request(CreateTopicsRequest(topics=[topic], timeout_ms=30_000)).topics[0].error_code == 0

        def partitions():
            return clients[1].request(MetadataRequest(topics=None)).topics[0].partitions

        def is_written(partition):
            request = produce_request("t", batch(b"v"), partition.partition_index)
            response = clients[partition.leader_id].request(request, BY_NAME)
            return response.responses[0].partition_responses[0].error_code == 0

        for partition in partitions():
            wait_until(lambda partition=partition: is_written(partition))
        assert {len(partition.isr_nodes) for partition in partitions()} == {3}
        assert Web(told["http_url"]).get("/health").status == 200
        assert len(list(Path(f"/proc/{process.pid}/fd").iterdir())) < 1000
        for each in idle:
            each.close()
        assert late.receive().error_code == 0
        process.terminate()
        assert process.wait(60) == 0
    assert "Too many open files" not in errors.read_text()


async def test_readers_that_never_read_hold_one_reply_and_starve_nobody(sockets, allow_stalls):
    async with inside(brokers=2, config=SMALL_POOLS) as cluster:  # a simulated disk has no sendfile
        value, pool = os.urandom(LARGE), cluster.host.buffers.consumer_replies
        assert (await cluster.produce(batch(value))).error_code == 0  # larger than either limit, and replicated
        for _ in range(3):
            sockets(port_of(cluster)).sendall(request_frame(fetch_request("t", at(0)), BY_NAME, 1))
        await until(lambda: len(pool.waiting) == 2)
        assert pool.used < LARGE + MIB
        assert (await cluster.produce(batch(b"v" * MIB))).error_code == 0
        allow_stalls(0)
        assert values_in((await cluster.fetch()).records) == [value]
        await until(lambda: not pool.used and not pool.waiting)


async def test_a_fetch_shrinks_to_the_room_that_is_left():
    async with inside(config={"queued.max.response.bytes": 8 * MIB}) as cluster:
        for _ in range(5):
            await cluster.produce(batch(bytes(900_000)))
        with await cluster.connect() as client:
            response = await client.request(fetch_request("t", at(0, max_bytes=50 * MIB)), BY_NAME)
        assert len(values_in(response.responses[0].partitions[0].records)) == 2


async def test_senders_that_stall_hold_one_request_and_starve_nobody(sockets, allow_stalls):
    async with inside(config=SMALL_POOLS) as cluster:
        pool = cluster.host.buffers.large_requests
        for _ in range(3):
            sockets(port_of(cluster)).sendall(SIZE.pack(50 * MIB) + bytes(20_000))
        await until(lambda: len(pool.waiting) == 2)
        assert pool.used == 50 * MIB
        allow_stalls(0)
        assert (await cluster.produce(batch(bytes(LARGE)))).error_code == 0
        assert pool.used == 0


async def test_senders_that_only_announce_a_request_hold_no_room(sockets, allow_stalls):
    async with inside(config=SMALL_POOLS) as cluster:
        for _ in range(3):
            sockets(port_of(cluster)).sendall(SIZE.pack(MIB) + b"start")
        with trio.fail_after(30):
            assert (await cluster.produce(batch(bytes(MIB)))).error_code == 0
        assert cluster.host.buffers.ordinary_requests.used == 0


async def test_a_large_request_that_waits_in_the_broker_keeps_its_connection(allow_stalls):
    async with inside(config=SMALL_POOLS) as cluster:
        with await cluster.connect() as waiting:
            poll = request_frame(fetch_request("t", at(0), max_wait_ms=600_000), BY_NAME, 1)[SIZE.size :]
            await waiting.connection.send([SIZE.pack(MIB), poll.ljust(MIB, b"\0")])
            await until(lambda: any(not each.evict for each in cluster.host.buffers.ordinary_requests.leases))
            allow_stalls(0)
            assert (await cluster.produce(batch(bytes(MIB)))).error_code == 0
            assert await waiting.connection.receive_some(4)


async def test_http_shares_the_limits(sockets, allow_stalls):
    async with inside(config=SMALL_POOLS) as cluster, trio.open_nursery() as nursery:
        url = await nursery.start(serve_http, cluster.harness, HttpOptions(port=0))
        buffers, port = cluster.host.buffers, url.rpartition(":")[2]
        head = "POST /v1/{} HTTP/1.1\r\nHost: localhost\r\nContent-Type: application/json\r\nContent-Length: {}\r\n\r\n"
        await trio.to_thread.run_sync(sockets(port).sendall, head.format("produce", LARGE).encode() + bytes(100_000))
        await until(lambda: buffers.large_requests.used == LARGE)
        allow_stalls(0)
        assert (await cluster.produce(batch(b"v" * LARGE))).error_code == 0

        allow_stalls(math.inf)
        body = '{"topic": "t"}'
        for _ in range(2):
            sockets(port).sendall((head.format("read-records", len(body)) + body).encode())
        await until(lambda: buffers.other_replies.waiting and buffers.other_replies.used > LARGE)
        assert len(buffers.other_replies.leases) == 1
        allow_stalls(0)
        answer = await trio.to_thread.run_sync(Web(url).post, "read-records", {"topic": "t"})
        assert answer.body.count(b"v") >= LARGE
        nursery.cancel_scope.cancel()


async def test_a_reader_over_tls_that_never_reads_loses_its_connection(start_cluster):
    cluster = start_cluster(security="SSL", config=SMALL_POOLS, topics=["t"])
    host, _, port = cluster.bootstrap_servers.rpartition(":")
    security, value = ClientSecurity(cluster.client_config("java")), os.urandom(2 * LARGE - 1000)
    stalled, reader = [await Client.connect(TcpNetwork(), host, int(port), security=security) for _ in range(2)]
    with stalled, reader:
        await reader.request(produce_request("t", batch(value)), BY_NAME)
        await stalled.send(fetch_request("t", at(0)), BY_NAME)
        received = len(await stalled.connection.receive_some(1))
        response = await reader.request(fetch_request("t", at(0)), BY_NAME)
        assert values_in(response.responses[0].partitions[0].records) == [value]
        while more := await stalled.connection.receive_some(MIB):
            received += len(more)
        assert received < len(value)


@pytest.mark.skipif(sys.platform != "linux", reason="changes the limit of another process")
def test_clients_of_a_proxy_that_is_out_of_descriptors_only_wait(cluster, tmp_path):
    import resource

    with RunningProxy(tmp_path, cluster.bootstrap_servers) as proxy, ExitStack() as stack:
        resource.prlimit(proxy.process.pid, resource.RLIMIT_NOFILE, (200, 200))
        clients = [stack.enter_context(RawClient(proxy.address)) for _ in range(120)]
        for client in clients:
            assert client.request(ApiVersionsRequest(), 0).error_code == 0
            client.close()
        assert "Too many open files" not in proxy.stop()[1]
