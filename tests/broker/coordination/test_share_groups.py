"""Share groups and their state through restarts, failovers, snapshots and the passing of time."""

import pytest

from odradek import ClusterError
from odradek.coordinator.coordinators import SHARE_STATE_TOPIC
from odradek.coordinator.internal_records import decode_internal
from odradek.wire.errors import ErrorCode
from odradek.wire.messages.delete_groups import DeleteGroupsRequest
from tests.support.share_groups import AT_ONCE, ShareGroup, batch
from tests.support.waiting import wait_until

ACKNOWLEDGED = 2
SNAPSHOT_EVERY = "share.coordinator.snapshot.update.records.per.snapshot"


@pytest.fixture
def cluster(start_cluster):
    cluster = start_cluster(config={**AT_ONCE, SNAPSHOT_EVERY: 3})
    cluster.create_topic("jobs", partitions=2)
    return cluster


@pytest.fixture
def group(cluster):
    return ShareGroup(cluster.bootstrap_servers, "jobs")


def state_log(cluster):
    decoded = [decode_internal(SHARE_STATE_TOPIC, each.key, each.value) for each in cluster.records(SHARE_STATE_TOPIC)]
    return [(each.kind if each.value else "tombstone", each.key["data"]["partition"]) for each in decoded]


def test_members_and_state_outlast_a_crash_and_come_back_with_a_snapshot(cluster, group):
    assert group.join() == [0, 1]
    assert group.write(batch(5, 6, ACKNOWLEDGED), start_offset=3, delivery_complete_count=2) == 0
    described = cluster.group("g")
    assert (described.protocol, described.state) == ("share", "Stable")
    assert [(member.id, member.assignment) for member in described.members] == [("m", {"jobs": [0, 1]})]
    snapshot = cluster.snapshot()
    assert group.write(start_offset=9, delivery_complete_count=0) == 0
    cluster.broker(1).kill()
    cluster.broker(1).start()
    assert (group.read().start_offset, group.read().state_batches) == (9, [])
    assert group.assigned() == [0, 1]
    with pytest.raises(ClusterError, match="not empty"):
        cluster.set_offsets("g", {"jobs": 0})
    group.leave()
    cluster.set_offsets("g", {"jobs": {0: 1}})
    assert group.read().start_offset == 1
    assert group.ask(DeleteGroupsRequest(groups_names=["g"]), lambda answer: answer.results[0]).error_code == 0
    assert group.read().error_code == ErrorCode.INVALID_REQUEST
    cluster.restore(snapshot)
    assert (group.read().start_offset, group.read().state_batches) == (3, [batch(5, 6, ACKNOWLEDGED)])
    assert cluster.group("g").members == described.members


def test_the_log_is_pruned_up_to_the_oldest_snapshot_in_use(cluster, group):
    assert (group.alter(0, index=0), group.alter(7, index=1)) == (0, 0)
    for offset in range(1, 6):
        assert group.write(batch(10 * offset, 10 * offset, ACKNOWLEDGED)) == 0
    update, snapshot = ("ShareUpdate", 0), ("ShareSnapshot", 0)
    assert state_log(cluster) == [snapshot, ("ShareSnapshot", 1), update, update, update, snapshot, update]
    before = group.read()
    for _ in range(2):  # the first writes the idle partition's snapshot again
        cluster.clock.advance(301)
    wait_until(lambda: sorted(state_log(cluster)) == [snapshot, ("ShareSnapshot", 1)])
    cluster.broker(1).restart()
    assert len(before.state_batches) == 5
    assert (group.read(), group.read(1).start_offset) == (before, 7)
    cluster.delete_topic("jobs")
    wait_until(lambda: sorted(state_log(cluster)[-2:]) == [("tombstone", 0), ("tombstone", 1)])
    assert group.positions() == {}


def test_a_group_works_across_brokers_and_through_their_failure(start_cluster):
    cluster = start_cluster(brokers=3, config=AT_ONCE | {"share.coordinator.state.topic.num.partitions": 3})
    cluster.create_topic("jobs", partitions=3, replication_factor=3)
    cluster.produce("jobs", *range(10), partition=1)
    group = ShareGroup(cluster.broker(1).address, "jobs")
    cluster.move_coordinator(group="g", to=1)
    assert group.alter(4, index=1) == 0
    cluster.move_coordinator(group="g", share_partition=("jobs", 1), to=2)
    cluster.move_leader("jobs", 1, to=3)
    assert group.write(batch(6, 7, ACKNOWLEDGED), index=1, start_offset=4, delivery_complete_count=2) == 0
    assert cluster.coordinator(group="g", share_partition=("jobs", 1)) == 2
    assert group.read(1, leader_epoch=5).error_code == 0
    cluster.broker(2).kill()
    assert group.positions() == {1: (4, 4)}
    assert group.write(index=1, leader_epoch=4) == ErrorCode.FENCED_LEADER_EPOCH
    wait_until(lambda: group.assigned() == [0, 1, 2])
    cluster.move_coordinator(group="g", to=3)
    assert group.assigned() == [0, 1, 2]
    assert group.positions() == {0: (0, 0), 1: (4, 4), 2: (0, 0)}
