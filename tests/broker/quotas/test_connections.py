"""The limits on connections. What is expected here is what Kafka 4.4 does."""

import socket
import sys
from contextlib import ExitStack

import pytest
import trio.testing

from odradek.broker.settings.review import Entry, review
from odradek.broker.settings.setting import BadSetting
from odradek.wire.errors import ErrorCode
from odradek.wire.messages.api_versions import ApiVersionsRequest
from odradek.wire.messages.describe_configs import DescribeConfigsRequest, DescribeConfigsResource
from odradek.wire.messages.incremental_alter_configs import (
    AlterableConfig,
    AlterConfigsResource,
    IncrementalAlterConfigsRequest,
)
from tests.support.inside import inside
from tests.support.raw import RawClient
from tests.support.waiting import wait_until

OVERRIDES, RATE = "max.connections.per.ip.overrides", "max.connection.creation.rate"
TWO_LISTENERS = {
    "listeners": "PUBLIC://127.0.0.1:0,BROKERS://127.0.0.1:0",
    "listener.security.protocol.map": "PUBLIC:PLAINTEXT,BROKERS:PLAINTEXT",
    "inter.broker.listener.name": "BROKERS",
}


@pytest.fixture
def connect():
    with ExitStack() as stack:
        yield lambda address: stack.enter_context(RawClient(address))


def alter(client, name, value):
    config = AlterableConfig(name=name, value=str(value))
    resource = AlterConfigsResource(resource_type=4, resource_name="1", configs=[config])
    return client.request(IncrementalAlterConfigsRequest(resources=[resource])).responses[0].error_code


def is_served(client):
    try:
        return client.request(ApiVersionsRequest(), 0).error_code == 0
    except ConnectionError:
        return False


def assert_waits(client, served):
    """It is neither answered nor closed while another client makes many round trips."""
    client.send(ApiVersionsRequest(), 0)
    assert all(is_served(served) for _ in range(20))
    client.socket.setblocking(False)
    with pytest.raises(BlockingIOError):
        client.socket.recv(1, socket.MSG_PEEK)
    client.socket.settimeout(30)


def address_of(cluster, listener):
    return cluster.client_config(listener=listener)["bootstrap.servers"]


@pytest.mark.parametrize("name", ["max.connections", "listener.name.plaintext.max.connections"])
def test_a_connection_over_the_limit_waits_until_another_ends_or_the_limit_rises(start_cluster, connect, name):
    address = start_cluster(config={name: 2}).bootstrap_servers
    first, second = connect(address), connect(address)
    assert is_served(first)
    assert is_served(second)
    third = connect(address)
    assert_waits(third, first)
    second.close()
    assert third.receive().error_code == 0
    fourth = connect(address)
    assert_waits(fourth, first)
    assert alter(first, name, 3) == 0
    assert fourth.receive().error_code == 0


def test_brokers_take_the_places_of_the_least_recently_used_clients(start_cluster, connect):
    cluster = start_cluster(config=TWO_LISTENERS | {"max.connections": 2})
    public, between = address_of(cluster, "PUBLIC"), address_of(cluster, "BROKERS")
    older, newer = connect(public), connect(public)
    assert [is_served(client) for client in (older, newer, older)] == [True] * 3
    broker = connect(between)
    assert [is_served(client) for client in (broker, older, newer)] == [True, True, False]
    assert [is_served(client) for client in (connect(between), older)] == [True, False]
    assert_waits(connect(between), broker)  # a listener without a limit of its own has the broker's


def test_a_lowered_limit_closes_the_least_recently_used(cluster, connect):
    idle, admin = connect(cluster.bootstrap_servers), connect(cluster.bootstrap_servers)
    assert is_served(idle)
    assert alter(admin, "max.connections", 1) == 0
    assert idle.socket.recv(1) == b""
    assert is_served(admin)


@pytest.mark.parametrize("host", ["127.0.0.1", "localhost"])
def test_an_override_replaces_the_limit_for_its_host(start_cluster, connect, host):
    config = {"listeners": "PLAINTEXT://127.0.0.1:0", "max.connections.per.ip": 0, OVERRIDES: f" {host} : 2, ::2:9,"}
    address = start_cluster(config=config).bootstrap_servers
    admin = connect(address)
    assert [is_served(admin), is_served(connect(address)), is_served(connect(address))] == [True, True, False]
    assert alter(admin, OVERRIDES, f"{host}:3") == 0
    wait_until(lambda: is_served(connect(address)))
    assert not is_served(connect(address))


@pytest.mark.skipif(sys.platform != "linux", reason="needs a second loopback address")
def test_an_override_leaves_other_hosts_alone(start_cluster, connect):
    address = start_cluster(config={"listeners": "PLAINTEXT://127.0.0.1:0", OVERRIDES: "127.0.0.2:0"}).bootstrap_servers
    with socket.create_connection(("127.0.0.1", int(address.rpartition(":")[2])), 30, ("127.0.0.2", 0)) as barred:
        assert barred.recv(1) == b""
    assert is_served(connect(address))


@pytest.mark.parametrize(
    ("name", "listener", "is_held"),
    [
        (RATE, "PUBLIC", True),
        (f"listener.name.public.{RATE}", "PUBLIC", True),
        (f"listener.name.public.{RATE}", "BROKERS", False),
    ],
)
async def test_connections_beyond_ten_seconds_of_the_rate_wait(mock_clock, name, listener, is_held):
    mock_clock.rate = 1
    async with inside(config=TWO_LISTENERS | {name: 2}) as cluster:
        node = cluster.node()
        port = next(endpoint.port for endpoint in node.context.endpoints if endpoint.listener == listener)
        mock_clock.rate = 0
        with ExitStack() as stack:
            for _ in range(22):
                stack.enter_context(socket.create_connection(("127.0.0.1", port)))
            for admitted in (20, 21) if is_held else ():
                await turns_until(lambda admitted=admitted: len(node.server.sessions) >= admitted)
                await trio.testing.wait_all_tasks_blocked(0.01)
                assert len(node.server.sessions) == admitted
                mock_clock.jump(0.51)
            await turns_until(lambda: len(node.server.sessions) == 22)


async def turns_until(condition):
    """Waits in real time, as the clock stands still."""
    for _ in range(1000):
        if condition():
            return
        await trio.testing.wait_all_tasks_blocked(0.01)
    pytest.fail("it never came true")


@pytest.mark.parametrize(
    ("name", "value"),
    [
        (OVERRIDES, "junk"),
        (OVERRIDES, "127.0.0.2:x"),
        (OVERRIDES, "[::1]:3"),
        (OVERRIDES, "a b:3"),
        ("max.connections.per.ip", "0"),
        ("listener.name.plaintext.max.connections", "x"),
        ("listener.name.PLAINTEXT.max.connections", "5"),
        (f"listener.name.plaintext.{RATE}", "-1"),
    ],
)
def test_a_bad_limit_is_refused_at_the_start_and_later(raw, name, value):
    with pytest.raises(BadSetting, match=name):
        review([Entry(name, value)])
    assert alter(raw, name, value) == ErrorCode.INVALID_REQUEST


def test_no_change_can_lock_everybody_out(raw):
    for name in ("max.connections", RATE, "listener.name.plaintext.max.connections"):
        assert alter(raw, name, 0) == ErrorCode.INVALID_REQUEST


def test_a_listeners_limit_is_described_and_earns_no_warning(start_cluster, connect):
    name = "listener.name.plaintext.max.connections"
    assert review([Entry(name, "7"), Entry(RATE, "7"), Entry(OVERRIDES, "a:7")]).warnings == []
    client = connect(start_cluster(config={name: 7}).bootstrap_servers)
    resource = DescribeConfigsResource(resource_type=4, resource_name="1", configuration_keys=[name])
    (entry,) = client.request(DescribeConfigsRequest(resources=[resource])).results[0].configs
    assert (entry.value, entry.config_type) == ("7", 3)
