"""Under `strict`, clients wait and retry wherever they do on Kafka 4.4, whose answers these are."""

import time

import pytest
import trio

from odradek import Cluster
from odradek.broker.coordination.deferred_matching import DeferredMatching
from odradek.broker.settings.values import Settings
from odradek.wire.errors import ErrorCode
from odradek.wire.messages.create_partitions import CreatePartitionsRequest, CreatePartitionsTopic
from odradek.wire.messages.create_topics import CreatableTopic, CreateTopicsRequest
from odradek.wire.messages.delete_topics import DeleteTopicsRequest, DeleteTopicState
from odradek.wire.messages.find_coordinator import FindCoordinatorRequest
from odradek.wire.messages.incremental_alter_configs import (
    AlterableConfig,
    AlterConfigsResource,
    IncrementalAlterConfigsRequest,
)
from odradek.wire.messages.metadata import MetadataRequest, MetadataRequestTopic
from tests.support.command_line import CommandLine
from tests.support.group_requests import assigned, consumer_heartbeat
from tests.support.raw import RawClient
from tests.support.raw_transactions import OLDER, RawTransactions
from tests.support.waiting import wait_until

SESSION_S = 0.6
QUICK_SESSIONS = {"broker.session.timeout.ms": int(SESSION_S * 1000), "broker.heartbeat.interval.ms": 100}


@pytest.fixture
def cluster(start_cluster):
    return start_cluster(strict=True, topics=["orders"])


def test_the_defaults_are_kafkas_and_a_given_value_wins():
    names = ("group.initial.rebalance.delay.ms", "max.overlapping.produce.requests", "zookeeper.session.timeout.ms")
    assert [Settings({"strict": "true"})[name] for name in names] == [3000, 1, 18_000]
    assert [Settings({"strict": "false"})[name] for name in names] == [0, 16, 6000]
    assert Settings({"strict": "TRUE", names[0]: "5"})[names[0]] == 5


def test_a_topic_or_coordinator_that_is_being_created_shows_only_on_a_retry(raw):
    metadata = MetadataRequest(topics=[MetadataRequestTopic(name="new")], allow_auto_topic_creation=True)
    raw.send(metadata)
    raw.send(metadata)  # as librdkafka's list_topics does
    assert [raw.receive().topics[0].error_code for _ in range(2)] == [ErrorCode.UNKNOWN_TOPIC_OR_PARTITION] * 2
    wait_until(lambda: raw.request(metadata).topics[0].partitions)
    find = FindCoordinatorRequest(coordinator_keys=["g"])
    assert [raw.request(find).coordinators[0].error_code for _ in range(2)] == [ErrorCode.COORDINATOR_NOT_AVAILABLE, 0]


@pytest.mark.parametrize("timeout_ms", [0, -1])
def test_an_admin_request_with_no_time_is_not_carried_out(cluster, raw, timeout_ms):
    new = CreatableTopic(name="new", num_partitions=1, replication_factor=1)
    more = CreatePartitionsTopic(name="orders", count=2, assignments=None)
    results = [
        *raw.request(CreateTopicsRequest(topics=[new], timeout_ms=timeout_ms)).topics,
        *raw.request(CreatePartitionsRequest(topics=[more], timeout_ms=timeout_ms)).results,
        *raw.request(DeleteTopicsRequest(topics=[DeleteTopicState(name="orders")], timeout_ms=timeout_ms)).responses,
    ]
    assert [(result.error_code, result.error_message) for result in results] == [(7, None)] * 3
    assert {name: topic.partitions for name, topic in cluster.topics().items()} == {"orders": 1}


def test_the_topics_of_a_pattern_come_with_a_later_heartbeat(cluster, raw):
    cluster.set_offsets("g", {"orders": 0})
    refused = raw.request(consumer_heartbeat("a", 0, subscribed_topic_names=[], subscribed_topic_regex="("))
    assert refused.error_code == ErrorCode.INVALID_REGULAR_EXPRESSION
    first = raw.request(consumer_heartbeat("a", 0, subscribed_topic_names=[], subscribed_topic_regex="ord.*"))
    assert assigned(first) == set()
    epoch = first.member_epoch
    wait_until(lambda: assigned(raw.request(consumer_heartbeat("a", epoch))))


async def test_a_pattern_is_matched_again_at_most_every_ten_seconds(autojump_clock):
    matching, ready = DeferredMatching(), []
    for _ in range(8):
        ready.append(matching.is_ready("g", "ord.*"))
        await trio.sleep(3)
    assert ready == [False, True, False, False, False, True, False, False]


def test_a_transaction_that_timed_out_waits_for_the_sweep(start_cluster):
    sweep = {"transaction.abort.timed.out.transaction.cleanup.interval.ms": 2_000_000_000}
    cluster = start_cluster(strict=True, topics=["orders"], config=sweep)
    producer = RawTransactions(cluster.bootstrap_servers, protocol=OLDER)
    cluster.coordinator(transactional_id="tx")
    producer.init(timeout_ms=1000)
    producer.write("orders", b"one teapot")
    cluster.clock.advance(2)
    assert cluster.end_offsets("orders") == {0: 1}
    cluster.clock.advance(2_000_000)
    assert cluster.end_offsets("orders") == {0: 2}


def test_a_killed_broker_is_fenced_and_taken_back_only_after_its_session():
    with Cluster(2, QUICK_SESSIONS, strict=True, topics={"t": {"replication_factor": 2}}) as cluster:
        controller = cluster.controller()
        other = cluster.broker(3 - controller)
        for wait in (lambda: cluster.wait_for_isr("t", isr=[controller]), other.start):
            other.start()
            cluster.wait_for_isr("t")
            killed_at = time.monotonic()
            other.kill()
            wait()
            assert time.monotonic() - killed_at > SESSION_S / 3


def test_a_lone_broker_waits_for_its_session_after_a_kill():
    with Cluster(1, QUICK_SESSIONS, strict=True) as cluster:
        cluster.broker(1).kill()
        killed_at = time.monotonic()
        cluster.broker(1).start()
        assert time.monotonic() - killed_at >= SESSION_S


def test_all_brokers_come_back_from_a_crash_of_all():
    with Cluster(2, QUICK_SESSIONS, strict=True, topics=["orders"]) as cluster:
        cluster.restore(cluster.snapshot())
        assert [broker.is_running() for broker in cluster.brokers] == [True, True]


def test_a_clean_restart_and_a_reset_wait_for_no_session():
    with Cluster(1, {"broker.session.timeout.ms": 600_000}, strict=True, topics=["orders"]) as cluster:
        cluster.broker(1).restart()
        cluster.reset()
        assert cluster.produce("orders", "one teapot")[0].offset == 0


@pytest.mark.parametrize(("interval_ms", "elects"), [(600_000, False), (50, True)])
def test_an_unclean_election_waits_for_its_interval(interval_ms, elects):
    config = {"unclean.leader.election.interval.ms": interval_ms}
    with Cluster(2, config, strict=True, topics={"t": {"replication_factor": 2}}) as cluster:
        cluster.broker(1).stop()
        cluster.produce("t", "only on broker 2")
        cluster.broker(2).stop()
        cluster.broker(1).start()
        change = AlterableConfig(name="unclean.leader.election.enable", value="true", config_operation=0)
        resource = AlterConfigsResource(resource_type=2, resource_name="t", configs=[change])
        with RawClient(cluster.broker(1).address) as raw:
            assert raw.request(IncrementalAlterConfigsRequest(resources=[resource])).responses[0].error_code == 0
        wait_until(lambda: cluster.partition("t").leader == (1 if elects else None))


def test_the_tools_and_the_controls_retry(cluster):
    odradek = CommandLine(cluster.bootstrap_servers)
    odradek("produce new", feed=b"one teapot\n")
    cluster.set_offsets("billing", {"new": "latest"})
    assert (cluster.lag("billing"), len(cluster.records("new"))) == (0, 1)


def test_the_next_transaction_is_refused_at_once_while_markers_are_written():
    config = {"add.partitions.to.txn.retry.backoff.max.ms": 600_000}
    with Cluster(2, config, strict=True, topics={"t": {"replication_factor": 2}}) as cluster:
        cluster.coordinator(transactional_id="tx")
        producer = RawTransactions(cluster.broker(1).address, protocol=OLDER)
        producer.init()
        producer.write("t", b"one teapot")
        cluster.broker(3 - cluster.partition("t").leader).stall("t")
        assert producer.end(commit=True) == ErrorCode.NONE
        assert producer.add("t") == [ErrorCode.CONCURRENT_TRANSACTIONS]


def test_a_restart_of_all_brokers_elects_no_preferred_leaders(tmp_path):
    with Cluster(2, data_dir=tmp_path, topics={"t": {"partitions": 2, "replication_factor": 2}}) as cluster:
        cluster.broker(1).stop()
    with Cluster(data_dir=tmp_path, strict=True) as cluster:
        assert [cluster.partition("t", index).leader for index in range(2)] == [2, 2]
