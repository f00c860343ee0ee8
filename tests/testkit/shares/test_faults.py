"""Faults on the requests of a share consumer."""

import pytest

from odradek.wire.errors import ErrorCode
from odradek.wire.messages.api_versions import ApiVersionsRequest
from odradek.wire.messages.share_fetch import FetchPartition, FetchTopic, ShareFetchRequest
from tests.support.raw import RawClient
from tests.support.share_consumers import ACCEPT, acks, acquired_in
from tests.support.share_groups import ShareGroup
from tests.testkit.shares.queues import QUICK, SEED, deliveries, raw_worker, settle, take


@pytest.mark.parametrize(
    ("error", "after", "fails_fetch", "fails_acknowledgement", "start"),
    [
        ("NOT_LEADER_OR_FOLLOWER", False, True, True, 0),
        ("NOT_LEADER_OR_FOLLOWER", True, True, True, 3),
        ("KAFKA_STORAGE_ERROR", False, True, False, 3),
        ("INVALID_RECORD_STATE", False, False, True, 0),
        ("COORDINATOR_NOT_AVAILABLE", False, False, True, 0),
    ],
)
def test_an_error_fails_the_fetch_or_its_acknowledgements(
    cluster, error, after, fails_fetch, fails_acknowledgement, start
):
    with raw_worker(cluster) as worker:
        worker.take()
        cluster.produce("jobs", "d")
        with cluster.fault("ShareFetch", group="g", error=error, after=after):
            response = worker.fetch(acks(0, 2, ACCEPT))
        [answer], code = response.responses[0].partitions, ErrorCode[error]
        codes = (response.error_code, answer.error_code, answer.acknowledge_error_code)
        assert codes == (0, code * fails_fetch, code * fails_acknowledgement)
        assert cluster.offsets("g") == {"jobs": {0: start}}
        assert cluster.journal("ShareFetch")[-1].errors == [error]
        if fails_fetch:
            assert (acquired_in(response), bytes(answer.records), answer.current_leader.leader_id) == ([], b"", -1)
            response = worker.fetch()  # in the same session
        assert acquired_in(response) == [(3, 3, 1)]


def test_a_partition_is_selected_in_a_session_that_no_longer_names_it(cluster):
    cluster.create_topic("wide", partitions=2)
    cluster.set_offsets("g", {"wide": "earliest"})
    wide = ShareGroup(cluster.bootstrap_servers, "wide").topic_id
    both = [FetchTopic(topic_id=wide, partitions=[FetchPartition(partition_index=index) for index in (0, 1)])]
    with raw_worker(cluster) as worker:
        worker.fetch(topics=both, max_wait_ms=100)
        for index in (0, 1):
            cluster.produce("wide", "x", partition=index)
        cluster.fault("ShareFetch", topic="wide", partition=1, error="KAFKA_STORAGE_ERROR")
        answers = worker.fetch(topics=[]).responses[0].partitions
    got = {each.partition_index: (each.error_code, len(each.acquired_records)) for each in answers}
    assert got == {0: (0, 1), 1: (ErrorCode.KAFKA_STORAGE_ERROR, 0)}


def test_an_error_of_acknowledging_spares_the_partitions_that_are_only_fetched(cluster):
    """Java's consumer throws at that error in a fetch, so the explorer would accuse a sound worker."""
    cluster.create_topic("other")
    cluster.set_offsets("g", {"other": "earliest"})
    other = FetchTopic(topic_id=ShareGroup(cluster.bootstrap_servers, "other").topic_id, partitions=[FetchPartition()])
    with raw_worker(cluster) as worker:
        worker.take()
        cluster.produce("other", "x")
        assert worker.take(topics=[other]) == [(0, 0, 1)]
        cluster.produce("other", "y")
        cluster.fault("ShareFetch", error="COORDINATOR_NOT_AVAILABLE")
        response = worker.fetch(acks(0, 2, ACCEPT))
    codes = {(each.error_code, each.acknowledge_error_code) for one in response.responses for each in one.partitions}
    assert (codes, acquired_in(response)) == ({(0, ErrorCode.COORDINATOR_NOT_AVAILABLE), (0, 0)}, [(1, 1, 1)])


def test_a_fetch_that_was_waiting_meets_a_new_fault_and_keeps_its_acknowledgements(cluster):
    with raw_worker(cluster) as worker:
        worker.take()
        worker.send_fetch(acks(0, 2, ACCEPT))
        cluster.wait_for_commit("g", "jobs", 3)
        cluster.fault("ShareFetch", error="NOT_LEADER_OR_FOLLOWER", times=1)
        cluster.produce("jobs", "d")
        [answer] = worker.receive().responses[0].partitions
        assert (answer.error_code, answer.acknowledge_error_code) == (ErrorCode.NOT_LEADER_OR_FOLLOWER, 0)
        assert worker.take() == [(3, 3, 1)]


def test_a_refused_acknowledgement_leaves_the_session_and_the_locks(cluster):
    with raw_worker(cluster) as worker:
        fault = cluster.fault(["ShareFetch", "ShareAcknowledge"], error="INVALID_RECORD_STATE", times=1)
        assert (worker.take(), fault.hits) == ([(0, 2, 1)], 0)
        assert worker.acknowledge(acks(0, 2, ACCEPT)) == ErrorCode.INVALID_RECORD_STATE
        assert cluster.lag("g") == 3
        assert worker.acknowledge(acks(0, 2, ACCEPT)) == 0
        assert cluster.lag("g") == 0


@pytest.mark.parametrize("action", [{"error": "SHARE_SESSION_NOT_FOUND"}, {"disconnect": "before"}])
def test_a_real_client_gets_its_records_again_after_losing_its_session(cluster, hire, action):
    worker = hire()
    messages = take(worker)
    cluster.fault("ShareAcknowledge", client_id="worker", times=1, **action)
    assert settle(worker, messages)
    messages = take(worker)
    assert deliveries(messages) == [(0, 2), (1, 2), (2, 2)]
    assert settle(worker, messages) == []
    assert cluster.findings("warning") == []


def test_a_real_client_gets_over_errors_a_delay_and_a_throttle(cluster, hire):
    faults = [
        cluster.fault("ShareGroupHeartbeat", group="g", error="COORDINATOR_LOAD_IN_PROGRESS", times=1),
        cluster.fault("ShareFetch", topic="jobs", error="NOT_LEADER_OR_FOLLOWER", times=2),
        cluster.fault("ShareAcknowledge", broker=1, delay=0.01, throttle=0.03),
    ]
    worker = hire()
    messages = take(worker)
    assert (deliveries(messages), settle(worker, messages)) == ([(0, 1), (1, 1), (2, 1)], [])
    assert [fault.hits for fault in faults] == [1, 2, 1]
    assert cluster.findings("warning") == []


def test_a_held_acknowledgement_comes_after_its_lock(cluster):
    with raw_worker(cluster) as worker:
        worker.take()
        with cluster.fault("ShareAcknowledge", hold=True) as fault:
            worker.send_acknowledge(acks(0, 2, ACCEPT))
            fault.wait()
            cluster.clock.advance(31)
        assert worker.receive().responses[0].partitions[0].error_code == ErrorCode.INVALID_RECORD_STATE


def test_a_batch_is_spoiled_for_one_group(cluster):
    with raw_worker(cluster) as worker:
        with cluster.fault("ShareFetch", group="g", corrupt=True):
            spoiled = bytes(worker.fetch().responses[0].partitions[0].records)
        cluster.clock.advance(31)
        sound = bytes(worker.fetch().responses[0].partitions[0].records)
    assert [at for at, pair in enumerate(zip(spoiled, sound, strict=True)) if len(set(pair)) > 1] == [20]


def test_each_release_has_its_share_fetch(cluster):
    for release, expected in {"4.0": [], "4.1": [1], "4.2": [2]}.items():
        cluster.cap_versions(release)
        with RawClient(cluster.bootstrap_servers) as client:
            served = client.request(ApiVersionsRequest(), 0).api_keys
        assert [each.max_version for each in served if each.api_key == ShareFetchRequest.api.key] == expected


@pytest.mark.toolchain
def test_acknowledgements_follow_the_share_coordinator(start_cluster):
    cluster = start_cluster(brokers=3, config=QUICK, seed=SEED)
    with raw_worker(cluster, cluster.broker(cluster.partition("jobs").leader).address) as worker:
        worker.take()
        before = cluster.coordinator(group="g", share_partition=("jobs", 0))
        assert cluster.move_coordinator(group="g", share_partition=("jobs", 0)) != before
        assert worker.acknowledge(acks(0, 1, ACCEPT)) == 0
    assert cluster.offsets("g") == {"jobs": {0: 2}}
