"""Test controls that would leave the brokers of other hosts behind."""

import pytest

import odradek
from tests.support.waiting import wait_until


@pytest.mark.toolchain
def test_snapshots_reset_and_the_clock_are_refused_and_lose_nothing(start_cluster, zookeeper_address):
    first, second = (start_cluster(config={"zookeeper.connect": zookeeper_address, "broker.id": n}) for n in (1, 2))
    second.create_topic("orders", replication_factor=2)
    wait_until(lambda: "orders" in first.topics())  # by when it knows of the second broker too
    for refused in (first.snapshot, first.reset):
        with pytest.raises(odradek.ClusterError, match="refused with ZooKeeper"):
            refused()
    with pytest.raises(odradek.ClusterError, match="broker 2 is in another"):
        first.clock.advance(60)
    assert "orders" in first.topics()
