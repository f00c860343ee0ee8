"""Offsets, lag, waits, seeds, snapshots and services, for share groups."""

import sys

import pytest
from confluent_kafka import Producer

from odradek import ClusterError
from odradek.http.lag import lag_by_group_and_topic
from odradek.testkit.control.groups import commit
from tests.entry_points.test_any_kafka import use
from tests.support.inside import inside
from tests.support.share_consumers import ACCEPT, REJECT, RELEASE, Queue, acks
from tests.support.share_groups import ShareGroup
from tests.support.web import Web
from tests.testkit.shares.queues import QUICK, SEED, deliveries, raw_worker, settle, take

HANGS = """
import os, time
from confluent_kafka import ShareConsumer
worker = ShareConsumer({"bootstrap.servers": os.environ["KAFKA_BOOTSTRAP_SERVERS"], "group.id": "g"})
worker.subscribe(["jobs"])
while not len(worker.poll(0.05)):
    pass
print("holding")
time.sleep(100)
"""


def test_lag_leaves_out_the_records_that_are_done_with(cluster):
    with raw_worker(cluster) as worker:
        worker.take()
        assert cluster.lag("g") == 3
        worker.acknowledge(acks(0, 2, ACCEPT, RELEASE, REJECT))
        assert (cluster.lag("g"), cluster.offsets("g")) == (1, {"jobs": {0: 1}})
        assert b'group_lag_records{group="g",topic="jobs"} 1.0' in Web(cluster.http_url).get("/metrics").body
        worker.take()
        worker.acknowledge(acks(1, 1, ACCEPT))
    assert cluster.wait_for_commit("g", "jobs", 3) == 3
    cluster.wait_for_zero_lag("g", timeout=0)


async def test_the_metric_has_no_lag_while_a_part_of_the_state_is_loading():
    async with inside(config=QUICK | {"share.coordinator.state.topic.num.partitions": 2}, partitions=16) as cluster:
        await commit(cluster.host, "g", {("t", index): 0 for index in range(16)}, share=True)
        assert await lag_by_group_and_topic(cluster.host) == {("g", "t"): 0}
        (await cluster.node().share_state.runtime.hosted(0)).is_active = False
        assert await lag_by_group_and_topic(cluster.host) == {}


@pytest.mark.toolchain
@pytest.mark.filterwarnings("ignore:The (topic|group) ")  # the test outside has not made them
def test_aborted_records_are_no_lag_for_a_group_that_reads_committed_ones(cluster):
    cluster.set_offsets("g", {"jobs": "latest"})
    producer = Producer({"bootstrap.servers": cluster.bootstrap_servers, "transactional.id": "t"})
    producer.init_transactions()
    producer.begin_transaction()
    producer.produce("jobs", "never")
    producer.flush()
    producer.abort_transaction()
    with use(cluster) as from_outside:
        assert (cluster.lag("g"), from_outside.lag("g")) == (2, 2)
        Queue(cluster, "jobs", {"share.isolation.level": "read_committed"})
        assert (cluster.lag("g"), from_outside.lag("g")) == (0, 0)


def test_a_group_that_began_at_the_end_is_told_of_it(cluster, hire):
    cluster.delete_topic("jobs")
    cluster.create_topic("jobs")
    cluster.produce("jobs", "too early")
    hire()
    assert cluster.wait_for_group("g").protocol == "share"
    with pytest.raises(TimeoutError, match="skips the records from before its first fetch"):
        cluster.wait_for_zero_lag("g", timeout=0)
    with pytest.raises(ClusterError, match="not empty"):
        cluster.set_offsets("g", {"jobs": 0})


def test_on_another_kafka_a_seed_makes_the_group_and_lag_follows_it(start_cluster):
    other = start_cluster(config=QUICK)
    with use(other, seed=SEED) as cluster, raw_worker(other) as worker:
        worker.take()
        assert (cluster.group("g").protocol, cluster.offsets("g"), cluster.lag("g")) == ("share", {"jobs": {0: 0}}, 3)
        worker.acknowledge(acks(0, 2, ACCEPT, RELEASE, REJECT))
        assert cluster.lag("g") == 1


def test_the_wait_for_a_group_lasts_until_its_members_have_partitions(cluster):
    group = ShareGroup(cluster.bootstrap_servers, "jobs", "new")
    group.heartbeat()
    with pytest.raises(TimeoutError, match="has no partitions yet"):
        cluster.wait_for_group("new", timeout=0)
    group.join()
    assert cluster.wait_for_group("new").members[0].assignment == {"jobs": [0]}


def test_only_a_new_group_or_a_share_group_gets_start_offsets(cluster):
    cluster.set_offsets("new", {"jobs": 1}, share=True)
    assert (cluster.group("new").protocol, cluster.lag("new")) == ("share", 2)
    cluster.set_offsets("classic", {"jobs": 1})
    with pytest.raises(ClusterError, match="not a share group"):
        cluster.set_offsets("classic", {"jobs": 0}, share=True)
    with pytest.raises(ClusterError, match=r"share_offsets.x.jobs: expected an offset.*, not 'earliest '"):
        cluster.seed({"share_offsets": {"x": {"jobs": "earliest "}}})
    with pytest.raises(ClusterError, match="only one type"):
        cluster.seed({"offsets": {"x": {"jobs": 0}}, "share_offsets": {"x": {"jobs": 0}}})


def test_a_snapshot_keeps_each_record_s_state_and_a_reset_goes_back_to_the_seed(cluster, hire):
    with raw_worker(cluster) as worker:
        worker.take()
        worker.acknowledge(acks(0, 2, ACCEPT, RELEASE, ACCEPT))
        snapshot = cluster.snapshot()
        worker.take()
        worker.acknowledge(acks(1, 1, ACCEPT))
    cluster.seed(SEED)
    assert cluster.lag("g") == 0
    cluster.restore(snapshot)
    with raw_worker(cluster) as worker:
        assert worker.take() == [(1, 1, 2)]
    cluster.reset()
    worker = hire()
    messages = take(worker)
    assert (deliveries(messages), settle(worker, messages)) == ([(0, 1), (1, 1), (2, 1)], [])
    cluster.wait_for_zero_lag("g")


@pytest.mark.toolchain
def test_a_killed_service_leaves_its_group_and_its_records_at_once(cluster):
    with cluster.service([sys.executable, "-c", HANGS]) as service, raw_worker(cluster) as other:
        service.wait_for_output("holding")
        assert cluster.group("g").members[0].assignment == {"jobs": [0]}
        service.kill(restart=False)
        assert cluster.group("g").members == []
        assert other.take() == [(0, 2, 2)]
    assert cluster.findings() == []
