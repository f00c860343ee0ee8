import socket

import pytest

from compat_tests.ports import free_ports
from odradek import Cluster, ClusterError
from odradek.broker.hosting.ports import bind_listeners
from odradek.broker.settings.values import Settings
from odradek.wire.messages.metadata import MetadataRequest
from tests.support.raw import RawClient


def addresses_told(address):
    with RawClient(address) as client:
        return sorted((broker.host, broker.port) for broker in client.request(MetadataRequest(topics=[])).brokers)


def port_of(broker):
    return int(broker.address.rpartition(":")[2])


def has_ipv6():
    try:
        socket.create_server(("::1", 0), family=socket.AF_INET6).close()
    except OSError:
        return False
    return True


class PortLedger:
    """A network on which every port is free, so that fixed ports can be tested beside other tests."""

    def __init__(self, port=None):
        self.port = port

    def bind(self, host, port):
        return PortLedger(port or 40000)

    def listen(self):
        pass


@pytest.mark.parametrize(
    ("listeners", "advertised", "flag", "bound", "told"),
    [
        (None, None, None, 9094, ("localhost", 9094)),
        (None, None, 7000, 7002, ("localhost", 7002)),
        (None, None, 0, 40000, ("localhost", 40000)),
        (":9092", "kafka:9092", 0, 40000, ("kafka", 40000)),
        (":9092", "kafka:29092", 7000, 7002, ("kafka", 29094)),
        (None, "kafka:9092", 7000, 7002, ("kafka", 9094)),
    ],
)
def test_the_third_broker_takes_the_third_port(listeners, advertised, flag, bound, told):
    given = {"listeners": listeners, "advertised.listeners": advertised}
    settings = Settings({name: f"PLAINTEXT://{address}" for name, address in given.items() if address})
    ((_, (endpoint, listener), _),) = bind_listeners(PortLedger(), settings, offset=2, port=flag)
    assert (listener.port, (endpoint.host, endpoint.port)) == (bound, told)


@pytest.mark.parametrize(
    "host", ["127.0.0.1", pytest.param("[::1]", marks=pytest.mark.skipif(not has_ipv6(), reason="no IPv6 here"))]
)
def test_localhost_answers_on_both_of_its_addresses(start_cluster, host):
    port = port_of(start_cluster(config={"listeners": "PLAINTEXT://localhost:0"}).broker(1))
    assert addresses_told(f"{host}:{port}") == [("localhost", port)]


def test_a_client_is_told_the_advertised_address_of_the_listener_it_came_by(start_cluster):
    cluster = start_cluster(
        brokers=2,
        config={
            "listeners": "INSIDE://127.0.0.1:0,OUTSIDE://127.0.0.1:0",
            "advertised.listeners": "OUTSIDE://kafka.invalid:29092",
            "listener.security.protocol.map": "INSIDE:PLAINTEXT,OUTSIDE:PLAINTEXT",
            "inter.broker.listener.name": "INSIDE",
        },
    )
    assert addresses_told(cluster.bootstrap_servers) == [("kafka.invalid", 29092), ("kafka.invalid", 29093)]


@pytest.mark.parametrize(("before", "after"), [(1, 0), (0, 1), (2, 0), (0, 2)])
def test_brokers_find_each_other_when_they_come_back_on_each_others_ports(tmp_path, before, after):
    ports = free_ports(5)
    with Cluster(brokers=3, port=ports[before], data_dir=tmp_path) as cluster:
        cluster.create_topic("t", partitions=3, replication_factor=3)
        for broker in (1, 2, 3):
            cluster.broker(broker).kill()
    with Cluster(port=ports[after], data_dir=tmp_path) as cluster:
        for index in range(3):
            cluster.wait_for_isr("t", index)
            assert cluster.produce("t", "a", partition=index)[0].offset == 0


def test_a_taken_port_is_named(cluster):
    port = port_of(cluster.broker(1))
    with pytest.raises(ClusterError, match=rf"cannot listen on 127\.0\.0\.1:{port}: the port is in use"):
        Cluster(port=port).start()
