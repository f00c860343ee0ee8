"""The ways in which a leader, the log and the stored state could come to disagree, and records be skipped."""

import select

import pytest

from odradek.broker.network.peer_names import client_id_of
from odradek.coordinator.coordinators import OFFSETS_TOPIC, SHARE_STATE_TOPIC
from odradek.wire.errors import ErrorCode
from odradek.wire.messages import alter_share_group_offsets as altering
from odradek.wire.messages import delete_share_group_offsets as deleting
from odradek.wire.messages import delete_share_group_state as deletes
from odradek.wire.messages import initialize_share_group_state as initializes
from odradek.wire.messages.delete_groups import DeleteGroupsRequest
from odradek.wire.messages.update_features import FeatureUpdateKey, UpdateFeaturesRequest
from tests.support import partitions
from tests.support.raw import RawClient
from tests.support.share_consumers import ACCEPT, acks
from tests.support.share_groups import batch
from tests.support.waiting import wait_until

RESET = "share.auto.offset.reset"
DELETE_OFFSETS = deleting.DeleteShareGroupOffsetsRequest(
    group_id="g", topics=[deleting.DeleteShareGroupOffsetsRequestTopic(topic_name="jobs")]
)


def start_at_the_end(group):
    with group.consumer() as consumer:
        assert consumer.take(min_bytes=0) == []


@pytest.mark.parametrize("event", ["power cut", "leader move"])
def test_a_group_at_latest_keeps_its_start_before_its_first_acknowledgement(queue, event, tmp_path):
    options = {"brokers": 2} if event == "leader move" else {"data_dir": tmp_path}
    cluster, group = queue("old", settings={RESET: "latest"}, **options)
    start_at_the_end(group)
    cluster.produce("jobs", "a", "b")
    if event == "leader move":
        cluster.move_leader("jobs")
    else:
        cluster.broker(1).lose_unsynced_data()
        cluster.broker(1).start()
    assert group.positions() == {0: (-1, -1)}
    with group.consumer() as consumer:
        assert consumer.take(max_wait_ms=5000) == [(1, 2, 1)]
        assert consumer.acknowledge(acks(1, 2, ACCEPT)) == 0
    assert group.lag() == 0


@pytest.mark.parametrize(("setting", "first"), [("earliest", 0), ("by_duration:PT0S", 1)])
def test_until_then_another_setting_can_make_it_start_earlier_but_not_later(queue, setting, first):
    cluster, group = queue("old", settings={RESET: "latest"})
    start_at_the_end(group)
    cluster.produce("jobs", "new", timestamp=1000)
    group.configure({RESET: setting})
    cluster.broker(1).restart()
    with group.consumer() as consumer:
        assert consumer.take(max_wait_ms=5000) == [(first, 1, 1)]


def test_records_that_a_power_cut_takes_leave_no_acknowledgement_for_their_successors(queue, tmp_path):
    cluster, group = queue(data_dir=tmp_path)
    with RawClient(cluster.bootstrap_servers) as producer, group.consumer() as consumer:
        producer.request(partitions.produce_request("jobs", partitions.batch(b"a", b"b"), acks=1), partitions.BY_NAME)
        assert consumer.take() == [(0, 1, 1)]
        assert consumer.acknowledge(acks(0, 1, ACCEPT)) == 0
    cluster.broker(1).lose_unsynced_data()
    cluster.broker(1).start()
    (record,) = cluster.produce("jobs", "c")
    with group.consumer() as consumer:
        assert consumer.take(max_wait_ms=5000) == [(record.offset, record.offset, 1)]


@pytest.mark.parametrize("change", ["altered", "offsets deleted", "group deleted"])
def test_a_reset_counts_though_a_hung_worker_keeps_its_connection(queue, change):
    _cluster, group = queue("a", "b")
    with group.consumer() as hung:
        assert hung.take() == [(0, 1, 1)]
        assert hung.acknowledge(acks(0, 1, ACCEPT)) == 0
        if change == "altered":
            assert group.alter(0) == 0
        elif change == "offsets deleted":
            assert group.ask(DELETE_OFFSETS).responses[0].error_code == 0
        else:
            assert group.ask(DeleteGroupsRequest(groups_names=["g"]), lambda all_: all_.results[0]).error_code == 0
            group.configure({RESET: "earliest"})
        group.join()
        with group.consumer() as consumer:
            assert consumer.take(max_wait_ms=5000) == [(0, 1, 1)]
            assert consumer.acknowledge(acks(0, 1, ACCEPT)) == 0


def test_a_new_session_leaves_the_locks_of_others_alone(queue):
    _cluster, group = queue("a", "b")
    with group.consumer() as holder:
        assert holder.take() == [(0, 1, 1)]
        for offset in (0, 1):
            with group.consumer() as newcomer:
                assert newcomer.take(max_wait_ms=0) == []
            assert holder.acknowledge(acks(offset, offset, ACCEPT)) == 0


@pytest.mark.parametrize("state", [1, 9, -1])
def test_a_record_stored_in_a_state_that_no_leader_writes_is_delivered(queue, state):
    _, group = queue("a")
    assert group.write(batch(0, 0, state), start_offset=0) == 0
    with group.consumer() as consumer:
        assert consumer.take(max_wait_ms=5000) == [(0, 0, 2)]


def test_a_write_that_outlasts_its_share_partition_confirms_nothing(queue):
    """The share partition that takes its place may have read the state before, and would deliver the record again."""
    cluster, group = queue("a", brokers=2)
    state = cluster.partition(SHARE_STATE_TOPIC)
    follower = cluster.broker(next(each for each in state.replicas if each != state.leader))
    with group.consumer() as consumer:
        assert consumer.take() == [(0, 0, 1)]
        follower.stall(SHARE_STATE_TOPIC, 0)
        consumer.send_acknowledge(acks(0, 0, ACCEPT))
        assert not select.select([consumer.socket], [], [], 0.05)[0]
        switch_off = FeatureUpdateKey(feature="share.version", max_version_level=0, upgrade_type=2)
        assert group.ask(UpdateFeaturesRequest(feature_updates=[switch_off])).error_code == 0
        with group.consumer() as other:
            wait_until(lambda: other.fetch(max_wait_ms=0).error_code == ErrorCode.UNSUPPORTED_VERSION)
        follower.resume()
        response = consumer.receive()
    assert response.error_code or response.responses[0].partitions[0].error_code


def test_only_the_group_s_coordinator_may_wipe_out_its_state(queue):
    cluster, group = queue("a", brokers=2)
    deposed = cluster.coordinator(group="g")
    cluster.move_coordinator(group="g")
    assert group.alter(1) == 0
    delete = deletes.DeleteStateData(topic_id=group.topic_id, partitions=[deletes.PartitionData()])
    start = initializes.InitializeStateData(
        topic_id=group.topic_id, partitions=[initializes.PartitionData(state_epoch=1000, start_offset=7)]
    )
    holder = cluster.broker(cluster.partition(SHARE_STATE_TOPIC).leader)
    with RawClient(holder.address, client_id_of(deposed)) as late:
        for request in (
            deletes.DeleteShareGroupStateRequest(group_id="g", topics=[delete]),
            initializes.InitializeShareGroupStateRequest(group_id="g", topics=[start]),
        ):
            assert late.request(request).results[0].partitions[0].error_code == ErrorCode.COORDINATOR_NOT_AVAILABLE
    assert group.read().start_offset == 1


@pytest.fixture
def slow_deletion(queue):
    """A deletion of offsets that is being retried, since the one broker with the state is down."""
    config = {"share.coordinator.state.topic.replication.factor": 1}
    cluster, group = queue("a", "b", brokers=3, config=config)
    holder = cluster.broker(cluster.partition(SHARE_STATE_TOPIC).leader)
    holder.stop()
    coordinator = cluster.broker(cluster.coordinator(group="g"))
    group.address, before = coordinator.address, cluster.end_offsets(OFFSETS_TOPIC)
    with RawClient(coordinator.address) as admin:
        admin.send(DELETE_OFFSETS)
        wait_until(lambda: cluster.end_offsets(OFFSETS_TOPIC) != before)
        yield cluster, group, holder, admin


def test_a_deposed_coordinator_gives_up_its_deletion(slow_deletion):
    cluster, _, _, admin = slow_deletion
    cluster.move_coordinator(group="g")
    assert select.select([admin.socket], [], [], 15)[0]
    assert admin.receive().error_code == ErrorCode.NOT_COORDINATOR


def test_an_alteration_waits_for_the_deletion_before_it(slow_deletion):
    _cluster, group, holder, admin = slow_deletion
    partition = altering.AlterShareGroupOffsetsRequestPartition(partition_index=0, start_offset=1)
    topic = altering.AlterShareGroupOffsetsRequestTopic(topic_name="jobs", partitions=[partition])
    assert not select.select([admin.socket], [], [], 0.35)[0]  # its retries are now further apart than new ones
    with RawClient(group.address) as other:
        other.send(altering.AlterShareGroupOffsetsRequest(group_id="g", topics=[topic]))
        holder.start()
        assert admin.receive().responses[0].error_code == 0
        assert other.receive().responses[0].partitions[0].error_code == 0
    assert group.read().start_offset == 1
