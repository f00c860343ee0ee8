"""Broker processes whose ZooKeeper is restored from a copy, emptied or damaged, and the remedies that they name."""

import pytest

from compat_tests.reference import ZooKeeper
from tests.broker.metadata.processes import read, start, wait_for_isr, write
from tests.broker.metadata.requests import ask, create, metadata, topic
from tests.broker.metadata.zookeeper import stranger
from tests.support.partitions import BY_NAME, batch, produce_request
from tests.support.waiting import wait_until

pytestmark = pytest.mark.toolchain

RECORDS = [b"%d" % number for number in range(1000)]


@pytest.fixture
def own_zookeeper():
    with ZooKeeper() as server:
        yield server


@pytest.fixture
def servers(served, own_zookeeper, tmp_path):
    """Three, with records in a topic that the copy of ZooKeeper in `older` lacks."""
    config = {"zookeeper.connect": f"{own_zookeeper.address}/shop", "zookeeper.session.timeout.ms": 4000}
    servers = [served(broker_id, config) for broker_id in (1, 2, 3)]
    start(*servers)
    own_zookeeper.back_up(tmp_path / "older")
    ask(servers[0], create(topic("t", 1, 3)))
    wait_for_isr(servers[0], *servers)
    write(servers[0], *RECORDS)
    return servers


def segments(servers):
    return [[path.read_bytes() for path in server.folder.glob("data/broker-*/t-0/*.log")] for server in servers]


def recover(*servers):
    for server in servers:
        server.flags = ["--recover-metadata"]
    start(*servers)
    for server in servers:
        server.flags = []


def assert_whole(servers):
    wait_for_isr(servers[0], *servers)
    write(servers[0], b"after")
    assert read(servers[-1]) == [*RECORDS, b"after"]


@pytest.mark.soak
def test_running_brokers_stop_and_start_again_with_the_newer_copy(servers, own_zookeeper, tmp_path):
    before, newer = segments(servers), own_zookeeper.back_up(tmp_path / "newer")
    own_zookeeper.restore(tmp_path / "older")
    for server in servers:
        assert "went back in time" in server.last_words()
    assert "is older than the logs" in servers[0].refusal()
    assert segments(servers) == before
    own_zookeeper.restore(newer)
    start(*servers)
    assert_whole(servers)


@pytest.mark.parametrize("copy", ["older", pytest.param(None, marks=pytest.mark.soak)])
def test_brokers_that_recover_together_get_the_newest_of_their_copies(servers, own_zookeeper, tmp_path, copy):
    servers[0].process.stop()
    ask(servers[1], create(topic("later", 1, 2)))
    wait_until(lambda: b"later" in (servers[1].folder / "data/broker-2/metadata-checkpoint").read_bytes())
    own_zookeeper.restore(copy and tmp_path / copy)
    for server in servers[1:]:
        assert "went back in time" in server.last_words()
    assert "start each once with --recover-metadata" in servers[0].refusal()
    recover(*servers)
    assert_whole(servers)
    assert ask(servers[0], metadata("later")).topics[0].error_code == 0


@pytest.mark.soak
def test_a_broker_with_a_newer_copy_than_the_running_ones_says_how_to_go_on(servers, own_zookeeper, tmp_path):
    first, *others = servers
    first.process.stop()
    ask(others[0], create(topic("later", 1, 2)))
    for server in others:
        server.process.stop()
    own_zookeeper.restore(tmp_path / "older")
    recover(first)
    others[1].flags = ["--recover-metadata"]
    assert "stop them, and start this one first" in others[1].refusal()
    first.process.stop()
    recover(others[1])
    start(first, others[0])
    assert_whole(servers)
    assert ask(first, metadata("later")).topics[0].error_code == 0


@pytest.mark.soak
def test_a_recovery_sets_aside_what_was_made_on_the_restored_zookeeper(servers, own_zookeeper, tmp_path):
    first, *others = servers
    first.process.stop()
    copy = own_zookeeper.back_up(tmp_path / "all that the first has seen")
    ask(others[0], create(topic("later", 1, 2)))
    for server in others:
        server.process.stop()
    own_zookeeper.restore(copy)
    start(first)
    wait_until(lambda: len(ask(first, metadata()).brokers) == 1)
    for number in range(10):
        ask(first, create(topic(f"meanwhile{number}")))
    request = produce_request("meanwhile0", batch(b"kept aside"))
    wait_until(lambda: ask(first, request, BY_NAME).responses[0].partition_responses[0].error_code == 0)
    assert "is older than the logs" in others[0].refusal()
    first.process.stop()
    recover(*servers)
    assert_whole(servers)
    assert [each.error_code for each in ask(first, metadata("later", "meanwhile0")).topics] == [0, 3]
    [segment] = first.folder.glob("data/broker-1/meanwhile0*-stray/*.log")
    assert b"kept aside" in segment.read_bytes()


@pytest.mark.soak
@pytest.mark.parametrize("damage", [b"\xc1", b"\x81\xa8broker/1\xc4\x01\xc1"], ids=["commit", "entry"])
def test_damage_stops_brokers_in_one_line_and_its_remedy_works(servers, own_zookeeper, damage):
    with stranger(f"{own_zookeeper.address}/shop") as client:
        wait_until(lambda: append(client, damage))
        for server in servers:
            assert "is damaged" in server.last_words()
        assert "deleteall <chroot>/odradek" in servers[0].refusal()
        client.delete("/odradek", recursive=True)
    recover(*servers)
    assert_whole(servers)


def append(client, commit):
    """Fails if the controller commits at that moment."""
    transaction = client.transaction()
    transaction.create(f"/odradek/log/{int(max(client.get_children('/odradek/log'))) + 1:020}", commit)
    return not isinstance(transaction.commit()[0], Exception)
