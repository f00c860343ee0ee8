"""Containers on one ZooKeeper, whose variables give them no id."""

from contextlib import ExitStack

import pytest

from odradek.wire.messages.find_coordinator import FindCoordinatorRequest
from odradek.wire.messages.metadata import MetadataRequest
from tests.entry_points.programs import serving
from tests.support.raw import RawClient
from tests.support.waiting import wait_until

pytestmark = pytest.mark.toolchain


def test_each_gets_an_id_of_its_own_and_keeps_it_and_a_declared_topic_waits_for_its_replicas(
    zookeeper_address, tmp_path, monkeypatch
):
    monkeypatch.setenv("KAFKA_ZOOKEEPER_CONNECT", zookeeper_address)
    monkeypatch.setenv("KAFKA_LISTENERS", "PLAINTEXT://127.0.0.1:0")
    monkeypatch.setenv("KAFKA_CREATE_TOPICS", "orders:1:2")
    first, second = tmp_path / "first", tmp_path / "second"
    first.mkdir(), second.mkdir()
    with ExitStack() as stack:
        server = stack.enter_context(serving(first, "--from-env"))
        client = stack.enter_context(RawClient(server.ready["bootstrap_servers"]))
        finding = FindCoordinatorRequest(coordinator_keys=["g"])
        wait_until(lambda: client.request(finding).coordinators[0].node_id == 1001)  # groups need no second broker
        monkeypatch.delenv("KAFKA_CREATE_TOPICS")
        for _ in range(2):
            with serving(second, "--from-env"):
                (topic,) = wait_until(
                    lambda: [
                        each for each in client.request(MetadataRequest(topics=None)).topics if each.name == "orders"
                    ]
                )
                assert sorted(topic.partitions[0].replica_nodes) == [1001, 1002]
    assert [path.name for path in second.glob("odradek-data/broker-*")] == ["broker-1002"]
