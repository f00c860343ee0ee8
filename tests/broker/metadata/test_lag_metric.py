import pytest

from tests.http.test_metrics import Scrape
from tests.support.waiting import wait_until
from tests.support.web import Web


@pytest.mark.toolchain
def test_lag_includes_partitions_that_another_host_leads(start_cluster, zookeeper_address):
    config = {"zookeeper.connect": zookeeper_address, "offsets.topic.replication.factor": 1}
    clusters = {number: start_cluster(config=config | {"broker.id": number}) for number in (1, 2)}
    webs = [Web(cluster.http_url) for cluster in clusters.values()]
    clusters[1].create_topic("orders", partitions=2, replication_factor=1)
    assert {clusters[1].partition("orders", index).leader for index in (0, 1)} == {1, 2}
    for index in (0, 1):
        leader = clusters[clusters[1].partition("orders", index).leader]
        wait_until(lambda leader=leader: "orders" in leader.topics())
        leader.produce("orders", b"a", b"b", b"c", partition=index)
    clusters[clusters[1].coordinator(group="billing")].set_offsets("billing", {"orders": {0: 1, 1: 2}})
    assert sorted(Scrape(web).sum("group_lag_records") for web in webs) == [0, 3]
