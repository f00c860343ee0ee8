"""Streams groups through sockets, and as the rest of the product sees them."""

import pytest

from odradek.broker.security.access import Operation, ResourceType
from odradek.wire.errors import ErrorCode
from odradek.wire.messages.offset_commit import (
    OffsetCommitRequest,
    OffsetCommitRequestPartition,
    OffsetCommitRequestTopic,
)
from odradek.wire.messages.streams_group_heartbeat import KeyValue
from tests.support.command_line import CommandLine
from tests.support.configs import feature_update
from tests.support.group_requests import consumer_heartbeat
from tests.support.logins import acl, set_acls, set_quota
from tests.support.raw import RawClient
from tests.support.streams import Coordinator, Thread, counting, tasks
from tests.support.waiting import wait_until
from tests.testkit.services.test_members import TELLS_ADDRESS, address_of

EAGER = {
    "group.streams.initial.rebalance.delay.ms": 0,
    "group.streams.assignment.interval.ms": 0,
    "group.streams.num.standby.replicas": 1,
    "offsets.topic.num.partitions": 1,
}


@pytest.fixture
def cluster(start_cluster):
    cluster = start_cluster(config=EAGER)
    cluster.create_topic("orders", partitions=2)
    return cluster


@pytest.fixture
def coordinator(cluster):
    with Coordinator(cluster.bootstrap_servers, "g", "app") as coordinator:
        yield coordinator


def two_threads(coordinator):
    first, second = (coordinator.thread(name, counting()) for name in "ab")
    first.join()
    coordinator.settle(first)
    second.join()
    coordinator.settle(first, second)
    return first, second


def commit(coordinator, thread, index, offset):
    partition = OffsetCommitRequestPartition(partition_index=index, committed_offset=offset)
    topics = [OffsetCommitRequestTopic(name="orders", partitions=[partition])]
    who = {"member_id": thread.id, "generation_id_or_member_epoch": thread.epoch}
    assert (
        not coordinator.request(OffsetCommitRequest(group_id="g", topics=topics, **who), 9)
        .topics[0]
        .partitions[0]
        .error_code
    )


def test_the_group_its_tools_and_the_timeline_show_tasks(cluster, coordinator):
    first, _ = two_threads(coordinator)
    group = cluster.wait_for_group("g", 2)
    assert (group.protocol, group.rebalance_reason) == ("streams", "b joined")
    assert [(each.assignment, each.active_tasks, each.standby_tasks) for each in group.members] == [
        ({"orders": [0]}, ("0_0",), ("0_1",)),
        ({"orders": [1]}, ("0_1",), ("0_0",)),
    ]

    cluster.produce("orders", "a", partition=0)
    commit(coordinator, first, 0, 1)
    cluster.wait_for_zero_lag("g")
    (described,) = CommandLine(cluster.bootstrap_servers)("groups describe --group g --json").json
    assert (described["type"], described["state"], described["assignor"]) == ("streams", "Stable", "sticky")
    assert [(each["partition"], each["member"]) for each in described["offsets"]] == [(0, "a"), (1, "b")]
    assert [each["standby_tasks"] for each in described["members"]] == [["0_1"], ["0_0"]]

    beats = [
        line.rpartition(": ")[2] for line in cluster.timeline().splitlines() if " StreamsGroupHeartbeat group=g" in line
    ]
    assert beats[:2] == ["ok, MISSING_INTERNAL_TOPICS, assigned nothing", "ok, assigned active 0_[0-1]"]
    assert beats[-1] == "ok, assigned active 0_[1] and standby 0_[0]"


def test_findings_know_which_partitions_a_thread_owns(cluster, coordinator):
    first, second = two_threads(coordinator)
    commit(coordinator, first, 0, 0)
    assert cluster.findings() == []
    commit(coordinator, first, 1, 0)
    second.beat(member_epoch=-1)
    coordinator.close()
    wait_until(lambda: len(cluster.findings()) == 2)
    assert {finding.kind for finding in cluster.findings()} == {"unowned-commit", "vanished-consumer"}


def test_faults_and_forced_rebalances_reach_the_group(cluster, coordinator):
    first, second = two_threads(coordinator)
    with cluster.fault("StreamsGroupHeartbeat", group="g", error="NOT_COORDINATOR", times=1):
        assert first.beat().error_code == ErrorCode.NOT_COORDINATOR
    epoch = first.epoch
    cluster.force_rebalance("g")
    coordinator.settle(first, second)
    assert (first.epoch, first.active) == (epoch + 1, tasks(0))


def test_members_keep_their_tasks_through_a_restore_and_a_new_coordinator(start_cluster):
    cluster = start_cluster(brokers=2, config=EAGER)
    cluster.create_topic("orders", partitions=2)

    def send(request):
        with Coordinator(cluster.bootstrap_servers, "g") as coordinator:
            return coordinator.request(request)

    thread = Thread(send, "a", counting())
    thread.join()
    wait_until(lambda: thread.acknowledge() and thread.active)
    before, snapshot = cluster.wait_for_group("g").members, cluster.snapshot()
    cluster.move_coordinator(group="g")
    assert (thread.acknowledge().error_code, cluster.group("g").members) == (0, before)
    Thread(send, "b", counting()).join()
    cluster.restore(snapshot)
    assert (thread.acknowledge().error_code, cluster.wait_for_group("g").members) == (0, before)


def test_killing_an_instance_ends_the_sessions_of_its_threads(cluster, coordinator):
    with cluster.service(TELLS_ADDRESS) as service, Coordinator(address_of(service), "g") as own:
        own.thread("a", counting()).join()
        coordinator.thread("b", counting()).join()
        service.kill(restart=False)
        assert [member.id for member in cluster.group("g").members] == ["b"]


def test_a_member_hears_why_its_internal_topics_are_not_created(start_cluster):
    authorizer = {"authorizer.class.name": "org.apache.kafka.metadata.authorizer.StandardAuthorizer"}
    cluster = start_cluster(config=EAGER | authorizer | {"allow.everyone.if.no.acl.found": True})
    cluster.create_topic("orders")
    topology = counting()
    topology.subtopologies[0].state_changelog_topics[0].topic_configs = [KeyValue(key="cleanup.policy", value="x")]
    with Coordinator(cluster.bootstrap_servers, "g") as coordinator:
        thread = coordinator.thread("a", topology)
        (status,) = thread.join().status
        assert "missing: changelog; Creation failed: changelog (Invalid value x" in status.status_detail
        set_acls(
            coordinator,
            *(
                acl("ANONYMOUS", each, "kafka-cluster", ResourceType.CLUSTER)
                for each in (Operation.ALTER, Operation.DESCRIBE)
            ),
            acl("ANONYMOUS", Operation.DESCRIBE, "changelog"),
        )
        (status,) = thread.beat().status
        assert status.status_detail.endswith("missing: changelog; Unauthorized to CREATE on topics changelog.")


def test_streams_version_0_switches_the_protocol_off(coordinator):
    assert not coordinator.request(feature_update({"streams.version": 0}, upgrade_type=2)).error_code
    assert coordinator.thread("a", counting()).join().error_code == ErrorCode.UNSUPPORTED_VERSION
    assert coordinator.describe().error_code == ErrorCode.UNSUPPORTED_VERSION


@pytest.mark.parametrize("protocol", ["consumer", "streams"])
def test_a_protocol_that_the_setting_leaves_out_is_off(start_cluster, protocol):
    cluster = start_cluster(config=EAGER | {"group.coordinator.rebalance.protocols": f"classic,{protocol}"})
    with RawClient(cluster.bootstrap_servers) as client:
        codes = {
            "consumer": client.request(consumer_heartbeat("a", 0, None)).error_code,
            "streams": Thread(client.request, "a", counting()).join().error_code,
        }
    assert {name for name, code in codes.items() if code != ErrorCode.UNSUPPORTED_VERSION} == {protocol}


def test_internal_topics_count_towards_the_members_quota(cluster, coordinator):
    set_quota(coordinator, {"client-id": "app"}, controller_mutation_rate=0.001)
    (created,) = coordinator.thread("a", counting()).join().status
    (refused,) = Thread(coordinator.request, "a", counting(changelog="other"), "h").join().status
    assert created.status_detail == "Internal topics are missing: changelog"
    assert refused.status_detail.endswith("Creation failed: other (The throttling quota has been exceeded.).")
