"""Brokers as `odradek serve` processes: on a real ZooKeeper, or all in one that is killed."""

import os
import signal
import socket
import sys

import pytest

from odradek.broker.security.access import Operation
from odradek.broker.security.credentials_for_tests import TestCredentials
from odradek.broker.settings.security_preset import SecurityPreset
from odradek.broker.settings.security_table import AUTHORIZERS
from odradek.wire.errors import ErrorCode as Code
from odradek.wire.messages.find_coordinator import FindCoordinatorRequest
from tests.broker.metadata.processes import controller_id, read, start, wait_for_isr, write
from tests.broker.metadata.requests import ask, create, metadata, topic
from tests.broker.metadata.test_three_brokers import NO_TIMERS
from tests.support.logins import acl, acl_filter, set_acls
from tests.support.raw import RawClient
from tests.support.waiting import wait_until


@pytest.mark.parametrize("brokers", [1, 3])
def test_a_killed_process_starts_again_without_waiting_for_a_timer(served, brokers):
    server = served(1, NO_TIMERS, brokers=brokers)
    start(server)
    ask(server, create(topic("t", 1, brokers)))
    write(server, b"a")
    server.kill()
    start(server)
    write(server, b"b")
    assert read(server) == [b"a", b"b"]


@pytest.mark.toolchain
def test_three_processes_survive_the_death_of_each_and_of_all_without_waiting_for_a_timer(served, zookeeper_address):
    config = NO_TIMERS | {"zookeeper.connect": zookeeper_address, "zookeeper.session.timeout.ms": 60_000}
    servers = [served(broker_id, config | {"min.insync.replicas": 2}) for broker_id in (1, 2, 3)]
    start(*servers)
    assert len({ask(server, metadata()).cluster_id for server in servers}) == 1
    assert ask(servers[2], create(topic("t", 1, 3))).topics[0].error_code == 0
    written = []
    for victim in servers:
        rest = [server for server in servers if server is not victim]
        victim.kill()
        wait_for_isr(rest[0], *rest)
        written.append(b"without %d" % victim.id)
        write(rest[0], written[-1])
        start(victim)
        wait_for_isr(rest[0], *servers)
    for server in servers:
        server.kill()
    start(*servers)
    wait_for_isr(servers[0], *servers)
    wait_until(lambda: read(servers[0]) == written)
    for server in servers:
        assert server.process.stop() == 0


@pytest.mark.toolchain
def test_processes_log_in_to_each_other_and_share_their_acls(served, zookeeper_address, tmp_path):
    kit = TestCredentials(tmp_path / "keys", SecurityPreset(protocol="SASL_SSL", users={"eve": "p"}), [])
    config = NO_TIMERS | kit.broker_settings() | {"zookeeper.connect": zookeeper_address}
    config |= {
        "zookeeper.session.timeout.ms": 60_000,
        "listeners": "PLAINTEXT://127.0.0.1:0,SASL_SSL://127.0.0.1:0",
        "inter.broker.listener.name": "SASL_SSL",
        "sasl.enabled.mechanisms": "SCRAM-SHA-512",
        "authorizer.class.name": AUTHORIZERS[0],
        "super.users": "User:broker;User:ANONYMOUS",
    }
    first, second = served(1, config), served(2, config)
    start(first)
    start(second)
    assert ask(second, create(topic("t", 1, 2))).topics[0].error_code == 0
    write(second, b"a")
    with RawClient(second.address) as admin:
        set_acls(admin, acl("eve", Operation.READ, "t"))
    first.kill()
    wait_for_isr(second, second)
    start(first)
    wait_for_isr(second, first, second)
    wait_until(lambda: read(second) == [b"a"])
    assert len(ask(first, acl_filter()).resources) == 1
    impostor = served(3, config | {"sasl.jaas.config": 'm required username="broker" password="wrong";'})
    assert "cannot log in to broker" in impostor.refusal()


@pytest.mark.toolchain
@pytest.mark.skipif(sys.platform == "win32", reason="there is no SIGSTOP")
def test_a_controller_that_was_paused_comes_back_as_a_plain_broker(served, zookeeper_address):
    config = {"zookeeper.connect": zookeeper_address, "zookeeper.session.timeout.ms": 1500}
    config |= {"broker.session.timeout.ms": 1500, "broker.heartbeat.interval.ms": 200}
    first, second = served(1, config), served(2, config)
    start(first)
    start(second)
    ask(first, create(topic("t", 1, 2)))
    wait_for_isr(second, first, second)
    os.kill(first.process.pid, signal.SIGSTOP)
    wait_for_isr(second, second)
    write(second, b"a")
    os.kill(first.process.pid, signal.SIGCONT)
    assert ask(first, create(topic("u"))).topics[0].error_code == 0
    wait_for_isr(first, first, second)
    assert (controller_id(first), read(first)) == (2, [b"a"])


@pytest.mark.toolchain
def test_leaders_serve_while_zookeeper_is_down_and_changes_resume_with_it(served, zookeeper, zookeeper_address):
    servers = [served(broker_id, {"zookeeper.connect": zookeeper_address}) for broker_id in (1, 2)]
    start(*servers)
    ask(servers[0], create(topic("t", 1, 2)))
    wait_for_isr(servers[1], *servers)
    zookeeper.kill()
    try:
        write(servers[0], b"a")
        assert ask(servers[1], create(topic("u"), timeout_ms=300)).topics[0].error_code == Code.REQUEST_TIMED_OUT
    finally:
        zookeeper.start()
    assert ask(servers[1], create(topic("v"))).topics[0].error_code == 0
    assert read(servers[1]) == [b"a"]


@pytest.mark.toolchain
def test_no_coordinator_is_found_until_there_are_enough_brokers(served, zookeeper_address):
    servers = [served(broker_id, {"zookeeper.connect": zookeeper_address}) for broker_id in (1, 2, 3)]
    start(*servers[:2])
    assert ask(servers[0], FindCoordinatorRequest(key="g"), 3).error_code == Code.COORDINATOR_NOT_AVAILABLE
    start(servers[2])
    wait_until(lambda: ask(servers[0], FindCoordinatorRequest(key="g"), 3).error_code == 0)


@pytest.mark.toolchain
def test_a_folder_moves_to_zookeeper_once_and_grows_to_three(served, zookeeper_address):
    first = served(1, {"offsets.topic.num.partitions": 1})
    start(first)
    before = ask(first, metadata("t", "__consumer_offsets", create=True))
    write(first, b"a")
    first.kill()
    config = {"zookeeper.connect": zookeeper_address}
    first.config |= config
    start(first)
    ask(first, create(topic("after")))
    assert first.process.stop() == 0
    start(first, served(2, config), third := served(3, config))

    after = ask(third, metadata("t", "after"))
    assert (after.cluster_id, after.topics[0].topic_id) == (before.cluster_id, before.topics[0].topic_id)
    assert after.topics[1].error_code == 0
    assert read(third) == [b"a"]
    wait_until(lambda: len(ask(third, metadata("__consumer_offsets")).topics[0].partitions[0].isr_nodes) == 3)


@pytest.mark.toolchain
def test_a_broker_that_does_not_belong_is_refused_in_one_line(served, zookeeper_address):
    config = {"zookeeper.connect": zookeeper_address, "broker.session.timeout.ms": 1000}
    member, stranger = served(1, config | {"broker.heartbeat.interval.ms": 200}), served(2, {})
    start(member, stranger)
    stranger.kill()
    stranger.config |= config
    assert "but the data folder belongs to" in stranger.refusal()
    assert "broker.id 1 is in use by the running broker at" in served(1, config).refusal()
    assert [broker.port for broker in ask(member, metadata()).brokers] == member.ports
    member.kill()
    member.config["zookeeper.connect"] += "/typo"
    assert "check the chroot" in member.refusal()


def test_an_unreachable_zookeeper_is_named_at_start(served):
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        address = f"127.0.0.1:{closed.getsockname()[1]}"
        server = served(1, {"zookeeper.connect": address, "zookeeper.connection.timeout.ms": 200})
        assert f"cannot reach ZooKeeper at {address}" in server.refusal()
