"""The controller at work, as clients see it. Timeouts are an hour, so that nothing here can pass by waiting one out."""

import pytest

from odradek.wire.errors import ErrorCode as Code
from odradek.wire.messages.describe_cluster import DescribeClusterRequest
from odradek.wire.messages.list_partition_reassignments import ListPartitionReassignmentsRequest
from tests.broker.metadata.requests import ask, create, delete, describe, elect, metadata, quorum, reassign, topic
from tests.support.partitions import TopicDriver
from tests.support.waiting import wait_until

HOUR_MS = 3_600_000
NO_TIMERS = {
    "broker.session.timeout.ms": HOUR_MS,
    "broker.heartbeat.interval.ms": HOUR_MS // 4,
    "unclean.recovery.timeout.ms": HOUR_MS,
}


@pytest.fixture
def cluster(start_cluster):
    return start_cluster(brokers=3, config=NO_TIMERS)


def live_ids(broker):
    return [each.node_id for each in ask(broker, metadata()).brokers]


def others(cluster, broker_id):
    return [broker for broker in cluster.brokers if broker.id != broker_id]


def test_any_broker_takes_admin_requests_and_shows_their_result_at_once(cluster):
    for broker in cluster.brokers:
        assert ask(broker, create(topic(f"t{broker.id}", 3, 2))).topics[0].error_code == 0
        partitions = ask(broker, metadata(f"t{broker.id}")).topics[0].partitions
        assert sorted(each.replica_nodes for each in partitions) == [[1, 2], [2, 3], [3, 1]]
        assert ask(others(cluster, broker.id)[0], delete(f"t{broker.id}")).responses[0].error_code == 0


@pytest.mark.parametrize("ending", ["kill", "stop"])
@pytest.mark.parametrize("is_controller", [True, False])
def test_a_broker_that_goes_is_fenced_without_waiting_for_a_timeout(cluster, ending, is_controller):
    cluster.create_topic("t", 3, 3)
    controller = cluster.controller()
    victim = cluster.broker(controller) if is_controller else others(cluster, controller)[0]
    witness, second = others(cluster, victim.id)
    before = ask(witness, quorum()).topics[0].partitions[0]
    getattr(victim, ending)()
    wait_until(lambda: live_ids(witness) == [witness.id, second.id])

    for partition in ask(witness, metadata("t")).topics[0].partitions:
        assert partition.leader_id in partition.isr_nodes
        assert (sorted(partition.isr_nodes), partition.offline_replicas) == ([witness.id, second.id], [victim.id])
    old = ask(witness, metadata("t"), 0).topics[0].partitions[0]
    assert (old.error_code, sorted(old.replica_nodes)) == (Code.REPLICA_NOT_AVAILABLE, [witness.id, second.id])
    described = ask(witness, DescribeClusterRequest(include_fenced_brokers=True))
    assert [each.broker_id for each in described.brokers if each.is_fenced] == [victim.id]
    assert described.controller_id != victim.id
    after = ask(witness, quorum()).topics[0].partitions[0]
    assert (after.leader_epoch > before.leader_epoch) == is_controller
    assert after.high_watermark > before.high_watermark
    assert [voter.replica_id for voter in after.current_voters] == [after.leader_id] == [cluster.controller()]

    victim.start()
    for index in range(3):
        cluster.wait_for_isr("t", index)


def test_a_silent_broker_is_fenced_when_its_session_ends_and_returns_by_itself(start_cluster):
    cluster = start_cluster(brokers=3, config={"broker.session.timeout.ms": 400, "broker.heartbeat.interval.ms": 50})
    cluster.broker(3).isolate()
    wait_until(lambda: live_ids(cluster.broker(1)) == [1, 2])
    cluster.heal()
    wait_until(lambda: live_ids(cluster.broker(1)) == [1, 2, 3])


def test_a_partition_without_a_leader_says_so_and_shows_who_is_eligible(cluster):
    cluster.create_topic("t", 1, 2, {"min.insync.replicas": 2})
    cluster.broker(2).stop()
    cluster.broker(1).stop()
    partition = ask(cluster.broker(3), metadata("t")).topics[0].partitions[0]
    assert (partition.error_code, partition.leader_id) == (Code.LEADER_NOT_AVAILABLE, -1)
    assert ask(cluster.broker(3), describe("t")).topics[0].partitions[0].eligible_leader_replicas == [1, 2]
    cluster.broker(2).start()
    assert cluster.partition("t").leader == 2


def test_leadership_returns_to_the_preferred_replica_on_request(cluster):
    cluster.create_topic("t", 1, 3)
    cluster.broker(1).restart()
    assert cluster.wait_for_isr("t").leader == 2
    [result] = ask(cluster.broker(3), elect(None)).replica_election_results
    assert [(each.partition_id, each.error_code) for each in result.partition_result] == [(0, 0)]
    assert cluster.partition("t").leader == 1


def test_leadership_returns_to_the_preferred_replica_by_itself(start_cluster):
    cluster = start_cluster(brokers=2, config={"leader.imbalance.check.interval.seconds": 1})
    cluster.create_topic("t", 1, 2)
    cluster.move_leader("t", to=2)
    wait_until(lambda: (state := cluster.partition("t")).leader == 1 and state.leader_epoch == 2)


def test_a_reassignment_is_listed_until_the_new_replica_has_the_records(cluster):
    driver = TopicDriver(cluster)
    driver.write(b"a", b"b")
    cluster.broker(3).stall()
    assert ask(cluster.broker(2), reassign("t", (0, [3]))).responses[0].partitions[0].error_code == 0
    [moving] = ask(cluster.broker(1), ListPartitionReassignmentsRequest()).topics[0].partitions
    assert (moving.replicas, moving.adding_replicas, moving.removing_replicas) == ([3, 1], [3], [1])
    cluster.broker(3).resume()
    assert cluster.wait_for_isr("t", isr=[3]).leader == 3
    assert ask(cluster.broker(1), ListPartitionReassignmentsRequest()).topics == []
    assert driver.values() == [b"a", b"b"]


@pytest.mark.parametrize("survivor", [1, 2, 3])
def test_after_every_broker_died_the_one_that_kept_its_records_leads(cluster, survivor):
    driver = TopicDriver(cluster, replicas=3)
    driver.write(b"a", b"b")
    for broker in cluster.brokers:
        broker.kill()
    for broker in others(cluster, survivor):
        broker.lose_unsynced_data()
        broker.start()
    assert driver.state.leader in (None, -1)
    cluster.broker(survivor).start()
    assert cluster.wait_for_isr("t").leader == survivor
    wait_until(lambda: driver.values() == [b"a", b"b"])


def test_a_replica_that_never_returns_does_not_keep_a_partition_offline(start_cluster):
    cluster = start_cluster(brokers=2, config={"unclean.recovery.timeout.ms": 50})
    cluster.create_topic("t", 1, 2)
    cluster.broker(2).stop()
    cluster.broker(1).kill()
    cluster.broker(1).start()
    assert cluster.wait_for_isr("t", isr=[1]).leader == 1


def test_internal_topics_gain_replicas_as_brokers_are_added(start_cluster):
    cluster = start_cluster(config={"offsets.topic.num.partitions": 3, "transaction.state.log.num.partitions": 2})
    names = ("__consumer_offsets", "__transaction_state")

    def isr_sizes():
        reply = ask(cluster.broker(1), metadata(*names, create=True))
        return [len(partition.isr_nodes) for each in reply.topics for partition in each.partitions]

    assert isr_sizes() == [1] * 5
    cluster.add_broker()
    cluster.add_broker()
    wait_until(lambda: isr_sizes() == [3] * 5)


def test_a_data_folder_keeps_ids_and_epochs_across_a_restart(start_cluster, tmp_path):
    cluster = start_cluster(brokers=3, data_dir=tmp_path, config=NO_TIMERS)
    cluster.create_topic("t", 3, 3)
    before = ask(cluster.broker(1), metadata("t"))
    cluster.stop()
    cluster = start_cluster(data_dir=tmp_path, config=NO_TIMERS)
    after = ask(cluster.broker(1), metadata("t"))
    assert (after.cluster_id, after.topics[0].topic_id) == (before.cluster_id, before.topics[0].topic_id)
    assert all(partition.leader_id > 0 and partition.leader_epoch > 0 for partition in after.topics[0].partitions)


def test_a_restarted_cluster_spreads_its_leaders_before_it_is_ready(start_cluster, tmp_path):
    cluster = start_cluster(brokers=3, data_dir=tmp_path, config=NO_TIMERS)
    TopicDriver(cluster, partitions=6, replicas=3).write(b"a")
    cluster.stop()
    for broker in start_cluster(data_dir=tmp_path, config=NO_TIMERS).brokers:
        partitions = ask(broker, metadata("t")).topics[0].partitions
        assert [each.leader_id for each in partitions] == [each.replica_nodes[0] for each in partitions]
