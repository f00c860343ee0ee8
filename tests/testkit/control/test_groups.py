"""Groups, offsets and lag with no client."""

from contextlib import closing

import pytest
from confluent_kafka import Consumer

from odradek import ClusterError, ClusterTimeout
from tests.support.raw_transactions import RawTransactions
from tests.support.waiting import wait_until


def test_offsets_are_set_and_lag_follows(cluster):
    cluster.create_topic("t", partitions=2)
    cluster.produce("t", "a", "b", "c")
    cluster.produce("t", "d", partition=1)
    assert (cluster.offsets("g"), cluster.lag("g", "t")) == ({}, 4)
    with pytest.raises(ClusterError, match="there is no group 'g'"):
        cluster.lag("g")
    cluster.set_offsets("g", {"t": {0: 1}})
    assert (cluster.offsets("g"), cluster.lag("g")) == ({"t": {0: 1}}, 3)
    with pytest.raises(ClusterTimeout, match="3 behind: t-0 ends at 3 and is committed at 1, t-1 ends at 1 and has no"):
        cluster.wait_for_zero_lag("g", timeout=0)
    cluster.set_offsets("g", {"t": "latest"})
    cluster.wait_for_zero_lag("g", timeout=0)
    with pytest.raises(ClusterError, match="no partition 2 of topic 't'"):
        cluster.set_offsets("g", {"t": {2: 0}})
    cluster.delete_topic("t")
    assert cluster.offsets("g") == {}


def test_a_marker_after_the_last_record_is_no_lag_but_an_open_transaction_is(cluster):
    cluster.create_topic("t")
    producer = RawTransactions(cluster.bootstrap_servers)
    producer.init()
    producer.write("t", b"x")
    assert cluster.lag("g", "t") == 1
    producer.end(True)
    cluster.set_offsets("g", {"t": 1})
    assert (cluster.end_offsets("t"), cluster.lag("g")) == ({0: 2}, 0)


@pytest.mark.parametrize("protocol", ["classic", "consumer"])
def test_waits_follow_a_real_consumer(cluster, protocol):
    cluster.create_topic("t", partitions=2)
    cluster.produce("t", "a", "b")
    cluster.set_offsets("g", {"t": {0: 1}})
    config = {"group.id": "g", "client.id": "app", "group.protocol": protocol, "fetch.wait.max.ms": 10}
    with closing(Consumer({"bootstrap.servers": cluster.bootstrap_servers, **config})) as consumer:
        consumer.subscribe(["t"])
        assert wait_until(lambda: consumer.poll(0.05)).value() == b"b"
        group = cluster.wait_for_group("g")
        assert (group.protocol, group.members[0].assignment) == (protocol, {"t": [0, 1]})
        with pytest.raises(ClusterTimeout, match=r"with 2 members, but it is Stable with 1, of the clients \['app"):
            cluster.wait_for_group("g", 2, timeout=0)
        consumer.commit(asynchronous=True)
        cluster.wait_for_zero_lag("g")
    assert cluster.wait_for_group("g", 0).state == "Empty"
