"""Selectors, triggers and actions, seen by a client that sends exactly what the test says."""

import time

import pytest

from odradek import ClusterError, ClusterTimeout
from odradek.wire.errors import ErrorCode
from odradek.wire.messages.api_versions import ApiVersionsRequest
from odradek.wire.messages.describe_groups import DescribeGroupsRequest
from odradek.wire.messages.metadata import MetadataRequest, MetadataRequestTopic
from odradek.wire.records.batch import has_valid_crc
from tests.support.controls import member_of, values, write
from tests.support.partitions import BY_NAME, at, batch, fetch_request, produce_request, values_in
from tests.support.raw import RawClient
from tests.support.raw_transactions import RawTransactions

OK, REFUSED = ErrorCode.NONE, ErrorCode.NOT_ENOUGH_REPLICAS

pytestmark = pytest.mark.kafka_cluster(topics={"orders": 2, "refunds": 1})


@pytest.fixture
def cluster(kafka_cluster):
    return kafka_cluster


@pytest.mark.parametrize(
    ("trigger", "fired"),
    [({}, "11111"), ({"times": 2}, "11000"), ({"nth": 3}, "00100"), ({"nth": 2, "times": 3}, "01110")],
)
def test_a_trigger_chooses_among_the_matches(cluster, raw, trigger, fired):
    with cluster.fault("Produce", topic="orders", error=REFUSED, **trigger) as fault:
        assert write(raw, "refunds") == OK
        assert "".join(str(int(write(raw, "orders") == REFUSED)) for _ in fired) == fired
    assert fault.hits == fired.count("1")
    assert len(cluster.records("orders")) == fired.count("0")
    assert write(raw, "orders") == OK


def test_a_probability_fires_alike_for_the_same_seed(cluster, raw):
    def luck(seed):
        with cluster.fault("Produce", error=REFUSED, probability=0.3, seed=seed) as fault:
            fired = [write(raw, "orders") == REFUSED for _ in range(60)]
        assert (fault.matches, fault.hits) == (60, sum(fired))
        return fired

    first = luck(1)
    assert 8 < sum(first) < 30
    assert luck(1) == first != luck(2)


def test_rules_on_different_parts_of_a_request_both_act_and_the_rest_is_done(cluster, raw):
    cluster.fault("Produce", topic="orders", partition=1, error=REFUSED)
    cluster.fault("Produce", topic="refunds", error="CORRUPT_MESSAGE", message="said the test", after=True)
    request = produce_request("orders", batch(b"kept"))
    request.topic_data[0].partition_data += produce_request("orders", batch(b"no"), 1).topic_data[0].partition_data
    request.topic_data += produce_request("refunds", batch(b"written anyway")).topic_data
    results = {
        (topic.name, result.index): (result.error_code, result.error_message, result.base_offset)
        for topic in raw.request(request, BY_NAME).responses
        for result in topic.partition_responses
    }
    assert results == {
        ("orders", 0): (OK, None, 0),
        ("orders", 1): (REFUSED, None, -1),
        ("refunds", 0): (ErrorCode.CORRUPT_MESSAGE, "said the test", -1),
    }
    assert (values(cluster, "orders"), values(cluster, "refunds")) == ([b"kept"], [b"written anyway"])


def test_a_second_rule_on_the_same_thing_waits_its_turn(cluster, raw):
    cluster.fault("Produce", error=REFUSED, times=1)
    cluster.fault("Produce", error="REQUEST_TIMED_OUT", times=1)
    assert [write(raw, "orders") for _ in range(3)] == [REFUSED, ErrorCode.REQUEST_TIMED_OUT, OK]


def test_a_client_that_calls_itself_a_broker_is_still_a_client(cluster):
    cluster.fault("Produce", error=REFUSED)
    with RawClient(cluster.bootstrap_servers, "broker-1") as client:
        assert write(client, "orders") == REFUSED


def test_rules_select_by_client_group_and_transactional_id(cluster, raw):
    cluster.fault("Produce", client_id="other", error=REFUSED)
    with RawClient(cluster.bootstrap_servers, "other") as other:
        assert (write(raw, "orders"), write(other, "orders")) == (OK, REFUSED)
    cluster.coordinator(group="a")
    cluster.fault("DescribeGroups", group="b", error="NOT_COORDINATOR")
    described = raw.request(DescribeGroupsRequest(groups=["a", "b"]), 5).groups
    assert {group.group_id: group.error_code for group in described} == {"a": OK, "b": ErrorCode.NOT_COORDINATOR}
    with cluster.fault("InitProducerId", transactional_id="b", delay=0.001) as fault:
        for name in "aba":
            RawTransactions(cluster.bootstrap_servers, name).init()
    assert fault.hits == 1


@pytest.mark.kafka_cluster(brokers=2, topics={"orders": {"replication_factor": 2}})
def test_a_rule_selects_a_broker_outlives_its_restart_and_spares_replication(cluster):
    leader, follower = cluster.partition("orders").replicas
    cluster.fault(broker=leader, disconnect="before")
    cluster.broker(follower).restart()
    cluster.wait_for_isr("orders")
    cluster.produce("orders", "copied by a follower")
    cluster.broker(leader).restart()
    with RawClient(cluster.broker(follower).address) as client:
        assert client.request(ApiVersionsRequest(), 0).error_code == OK
    with RawClient(cluster.broker(leader).address) as client, pytest.raises(ConnectionError):
        client.request(ApiVersionsRequest(), 0)


@pytest.mark.parametrize(("when", "stored"), [("before", []), ("after", [b"x"])])
def test_a_disconnect_comes_before_or_after_the_work(cluster, raw, when, stored):
    with cluster.fault("Produce", disconnect=when), pytest.raises(ConnectionError):
        write(raw, "orders")
    assert values(cluster, "orders") == stored


def test_an_error_for_a_write_without_acks_closes_the_connection(cluster, raw):
    cluster.fault("Produce", error=REFUSED)
    with pytest.raises(ConnectionError):
        raw.request(produce_request("orders", batch(b"x"), acks=0), BY_NAME)


@pytest.mark.parametrize(("after", "stored"), [(False, []), (True, [b"x"])])
def test_a_held_request_waits_for_its_release(cluster, raw, after, stored):
    with cluster.fault("Produce", hold=True, after=after) as fault:
        raw.send(produce_request("orders", batch(b"x")), BY_NAME)
        fault.wait()
        assert (fault.held, values(cluster, "orders")) == (1, stored)
        fault.release()
        assert raw.receive().responses[0].partition_responses[0].base_offset == 0
        raw.send(produce_request("orders", batch(b"y")), BY_NAME)
        fault.wait(2)
    assert raw.receive().responses[0].partition_responses[0].base_offset == 1


def test_a_throttle_is_announced_and_then_enforced(cluster, raw):
    cluster.fault("Produce", throttle=0.05, times=1)
    began = time.monotonic()
    assert raw.request(produce_request("orders", batch(b"x")), BY_NAME).throttle_time_ms == 50
    assert raw.request(produce_request("orders", batch(b"y")), BY_NAME).throttle_time_ms == 0
    assert time.monotonic() - began >= 0.05


def test_corruption_waits_for_a_batch_and_spares_the_log(cluster, raw):
    def fetched():
        return raw.request(fetch_request("orders", at(0), max_wait_ms=0), BY_NAME).responses[0].partitions[0].records

    fault = cluster.fault(topic="orders", corrupt=True, times=1)
    assert (bytes(fetched()), fault.hits) == (b"", 0)
    cluster.produce("orders", b"x" * 100_000)
    assert [has_valid_crc(fetched()), has_valid_crc(fetched()), fault.hits] == [False, True, 1]


def test_a_fetch_that_was_already_waiting_slips_no_records_past_a_new_rule(cluster, raw):
    raw.send(fetch_request("orders", at(0), max_wait_ms=20_000), BY_NAME)
    cluster.wait_for_request("Fetch", pending=True)
    cluster.fault("Fetch", topic="orders", error="KAFKA_STORAGE_ERROR")
    cluster.produce("orders", "x")
    (data,) = raw.receive().responses[0].partitions
    assert (data.error_code, bytes(data.records)) == (ErrorCode.KAFKA_STORAGE_ERROR, b"")


def test_a_rule_finds_the_partitions_that_only_a_fetch_session_names(cluster, raw):
    opened = raw.request(fetch_request("orders", at(0), at(1), max_wait_ms=0, session_epoch=0), BY_NAME)
    cluster.produce("orders", "x", partition=1)
    cluster.fault("Fetch", topic="orders", partition=1, error="NOT_LEADER_FOR_PARTITION", times=1)
    answers = []
    for epoch in (1, 2):
        request = fetch_request("orders", at(0), max_wait_ms=0, session_id=opened.session_id, session_epoch=epoch)
        request.topics = []
        (data,) = raw.request(request, BY_NAME).responses[0].partitions
        answers.append((data.partition_index, data.error_code, values_in(data.records)))
    assert answers == [(1, ErrorCode.NOT_LEADER_OR_FOLLOWER, []), (1, OK, [b"x"])]


def test_a_metadata_error_skips_requests_for_brokers_and_creates_and_spoils_nothing(cluster, raw):
    with cluster.fault("Metadata", error="LEADER_NOT_AVAILABLE") as fault:
        assert raw.request(MetadataRequest(topics=[])).error_code == fault.hits == 0
        response = raw.request(MetadataRequest(topics=[MetadataRequestTopic(name="new")]))
        assert (len(response.brokers), response.topics[0].error_code) == (1, ErrorCode.LEADER_NOT_AVAILABLE)
    with cluster.fault("Metadata", topic="orders", partition=1, error="LEADER_NOT_AVAILABLE"):
        assert [one.leader_id for one in raw.request(MetadataRequest(topics=None)).topics[0].partitions] == [1, -1]
    assert [one.leader_id for one in raw.request(MetadataRequest(topics=None)).topics[0].partitions] == [1, 1]
    assert list(cluster.topics()) == ["orders", "refunds"]


def test_a_refused_first_batch_is_not_overtaken_by_the_second(cluster, raw):
    def send(sequence):
        records = batch(str(sequence).encode(), producer_id=7, producer_epoch=0, base_sequence=sequence)
        return raw.request(produce_request("orders", records), BY_NAME).responses[0].partition_responses[0].error_code

    cluster.fault("Produce", error=REFUSED, times=1)
    assert [send(0), send(1), send(0), send(1)] == [REFUSED, REFUSED, OK, OK]
    cluster.fault("Produce", error=REFUSED, times=1)
    assert [send(2), send(3), send(2), send(3)] == [REFUSED, REFUSED, OK, OK]


def test_a_silenced_client_is_heard_again_afterwards(cluster, raw):
    with member_of(cluster, "g") as member:
        with cluster.silence("member") as silence:
            member.client.send(member.heartbeat_request())
            silence.wait()
            assert write(raw, "orders") == OK
            assert cluster.journal("Heartbeat")[0].outcome == "pending"
        assert member.client.receive().error_code == OK


def test_a_forced_rebalance_reaches_the_next_heartbeat(cluster):
    with pytest.raises(ClusterError, match="there is no group 'g'"):
        cluster.force_rebalance("g")
    with member_of(cluster, "g") as member:
        cluster.force_rebalance("g")
        assert member.heartbeat() == ErrorCode.REBALANCE_IN_PROGRESS


@pytest.mark.parametrize(
    ("rule", "complaint"),
    [
        ({"api": "Prodcue", "delay": 1}, "api: 'Prodcue' is not an API that is served. Did you mean Produce"),
        ({"api": "BrokerHeartbeat", "delay": 1}, "api: "),
        ({"api": [], "delay": 1}, "api: "),
        ({"error": "NOT_COORDINATOR"}, "api: an error needs one"),
        ({"api": "Produce", "error": "NOT_COORDNATOR"}, "error: .* Did you mean NOT_COORDINATOR"),
        ({"api": "Produce", "error": 9999}, "error: 9999"),
        ({"api": "Produce", "error": 0}, "error: NONE"),
        ({"api": "Produce"}, "needs an action"),
        ({"api": "Produce", "group": "g", "delay": 1}, "group: Produce cannot be selected by group"),
        ({"api": "Heartbeat", "topic": "orders", "delay": 1}, "topic: Heartbeat cannot"),
        ({"api": "CreateTopics", "partition": 0, "delay": 1}, "partition: CreateTopics cannot"),
        ({"topic": "orders", "partition": 2, "delay": 1}, "partition: topic 'orders' has partitions 0 to 1"),
        ({"topic": "a b", "delay": 1}, "topic: 'a b' contains"),
        ({"broker": 2, "delay": 1}, "broker: there is no broker 2"),
        ({"client_id": "__odradek_broker_1", "delay": 1}, "client_id: "),
        ({"api": "Produce", "corrupt": True}, "corrupt: only"),
        ({"group": "g", "corrupt": True}, "group: Fetch cannot"),
        ({"api": "WriteTxnMarkers", "throttle": 1}, "throttle_s: "),
        ({"api": "ApiVersions", "error": "UNSUPPORTED_VERSION"}, "cap the versions"),
        ({"api": "Produce", "error": 7, "disconnect": "after"}, "disconnect: it cannot be combined with error"),
        ({"disconnect": "during"}, r"\$.disconnect"),
        ({"disconnect": "before", "after": True}, "after: "),
        ({"delay": 1, "message": "m"}, "message: "),
        ({"delay": 1, "nth": 2, "probability": 0.5}, "probability: "),
        ({"delay": 1, "seed": 1}, "seed: "),
        ({"delay": 1, "times": 0}, r"\$.times"),
        ({"delay": 1, "probability": 30}, r"\$.probability"),
        ({"delay": -1}, r"\$.delay_s"),
        ({"delay": float("inf"), "hold": True}, "finite"),
    ],
)
def test_a_rule_that_cannot_apply_is_refused(shared, rule, complaint):
    with pytest.raises(ClusterError, match=complaint):
        shared.fault(**rule)


@pytest.fixture(scope="module")
def shared(kafka_cluster_factory):
    with kafka_cluster_factory(topics={"orders": 2}) as cluster:
        yield cluster


def test_a_wait_for_a_fault_says_what_came_instead(cluster, raw):
    fault = cluster.fault("Produce", topic="refunds", delay=1, times=1)
    write(raw, "orders")
    with pytest.raises(ClusterTimeout, match=r"fired on 0 of 0 matching requests. Clients sent 1 Produce"):
        fault.wait(timeout=0)
    cluster.clear_faults()
    with pytest.raises(ClusterError, match="will never reach"):
        fault.wait()
    cluster.stop()
    fault.remove()
