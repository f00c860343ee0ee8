"""What the proxy makes of traffic: batches, subscriptions, and the findings about a service's work."""

import json
import re
from types import SimpleNamespace

import confluent_kafka
import pytest

from odradek.testkit.findings.traffic import ClientConnection, Exchange
from odradek.testkit.proxy.checker import ProxyChecker
from odradek.testkit.proxy.facts import TrafficFacts
from odradek.testkit.proxy.showing import Showing
from odradek.wire.errors import ErrorCode
from odradek.wire.frames import RequestHeader, request_frame
from odradek.wire.messages.describe_groups import DescribeGroupsRequest
from odradek.wire.messages.fetch import FetchableTopicResponse, FetchResponse, PartitionData
from odradek.wire.messages.find_coordinator import FindCoordinatorRequest
from odradek.wire.messages.heartbeat import HeartbeatRequest
from odradek.wire.messages.join_group import JoinGroupRequest, JoinGroupRequestProtocol
from odradek.wire.messages.leave_group import LeaveGroupRequest
from odradek.wire.messages.metadata import (
    MetadataRequest,
    MetadataResponse,
    MetadataResponsePartition,
    MetadataResponseTopic,
)
from odradek.wire.messages.produce import PartitionProduceResponse, ProduceResponse, TopicProduceResponse
from tests.support.group_requests import assignment, join_request, subscription, sync_request
from tests.support.partitions import BY_NAME, at, batch, fetch_request, produce_request
from tests.support.proxy import RunningProxy
from tests.support.raw import RawClient
from tests.support.share_consumers import Queue, ShareConsumer
from tests.support.waiting import wait_until
from tests.testkit.findings.test_duplicates import with_confluent
from tests.testkit.findings.workers import KINDS_ABOUT_WORK, QUICK_GROUPS, WORKERS, Confluent


@pytest.fixture
def cluster(start_cluster):
    cluster = start_cluster(config=QUICK_GROUPS, topics={"t": 1, "other": 1})
    cluster.produce("t", *"abcde")
    return cluster


@pytest.fixture
def proxy(cluster, tmp_path):
    with RunningProxy(tmp_path, cluster.bootstrap_servers, "--json") as proxy:
        proxy.bootstrap_servers = proxy.address
        yield proxy


def found_by(proxy):
    lines = [json.loads(line) for line in proxy.stop()[0].splitlines()]
    found = [one for one in lines if one["type"] == "finding" and one["kind"] in KINDS_ABOUT_WORK]
    return [(one["kind"], one["severity"], one["message"]) for one in found]


def found_by_the_broker(cluster):
    found = sorted(cluster.findings(), key=lambda one: one.first_timestamp)
    return [(one.kind, one.severity, one.message) for one in found if one.kind in KINDS_ABOUT_WORK]


def shown(request, version, showing=None):
    header = RequestHeader(request.api.key, version, 1, "c")
    exchange, showing = Exchange(ClientConnection(1), header, b"", 0, request.api, request), showing or Showing()
    showing.note(exchange)
    return showing.fields(request, exchange)


def test_a_member_that_leaves_right_behind_a_heartbeat_has_not_vanished(cluster, tmp_path):
    with RunningProxy(tmp_path, cluster.bootstrap_servers) as proxy:
        with RawClient(proxy.address) as raw:
            wait_until(lambda: not raw.request(FindCoordinatorRequest(key="g"), 2).error_code)
            protocols = [JoinGroupRequestProtocol(name="p")]
            join = JoinGroupRequest(group_id="g", session_timeout_ms=30_000, protocol_type="t", protocols=protocols)
            joined = wait_until(lambda: not (reply := raw.request(join, 0)).error_code and reply)
            member = {"group_id": "g", "member_id": joined.member_id}
            beat = request_frame(HeartbeatRequest(generation_id=joined.generation_id, **member), 0, 1)
            raw.socket.sendall(beat + request_frame(LeaveGroupRequest(**member), 0, 2))
            assert [bytes(raw.receive_payload())[4:] for _ in range(2)] == [b"\0\0"] * 2
        proxy.wait_for("ended by the client")
        _, err = proxy.stop()
    assert "vanished-consumer" not in err


@pytest.mark.toolchain
def test_it_shows_the_batches_and_assignments_of_a_real_client(cluster, tmp_path):
    with RunningProxy(tmp_path, cluster.bootstrap_servers) as proxy:
        through = SimpleNamespace(bootstrap_servers=proxy.address)
        with_confluent(through, [b"secret" * 99] * 2, idempotent=True, **{"compression.type": "gzip"})
        with Confluent(through) as worker:
            worker.read(7)
            worker.commit({0: 7})
        out, err = proxy.stop()
    assert re.search(r"> Produce .* batches=\[\{count=1 producer_id=\d+ epoch=0 sequence=1 codec='gzip'\}\]", out)
    assert re.search(r"< Fetch .*\{offset=6 count=1 producer_id=\d+ epoch=0 sequence=1 codec='gzip'\}", out)
    assert re.search(r"> JoinGroup .* metadata=\{version=3 topics=\['t'\]", out)
    assert re.search(r"< SyncGroup .* assignment=\{version=0 assigned_partitions=\[\{topic='t' partitions=\[0\]", out)
    assert "secret" not in out
    assert "warning" not in err


@pytest.mark.parametrize(
    ("requests", "said"),
    [pytest.param(0, "No client sent", marks=pytest.mark.soak), (2, "No findings about clients in 2 requests.")],
)
def test_a_run_without_findings_says_how_much_was_checked(proxy, requests, said):
    with RawClient(proxy.address) as raw:
        for _ in range(requests):
            raw.request(MetadataRequest())
    assert proxy.stop()[1].splitlines()[-1].startswith(said)


@pytest.mark.toolchain
def test_a_request_that_cannot_be_decoded_is_not_called_clean(proxy):
    with RawClient(proxy.address) as raw:
        raw.socket.sendall(bytes.fromhex("0000000a 7fff 0000 00000001 0000"))
        proxy.wait_for("ended by the broker")
    said = proxy.stop()[1]
    assert "1 request could not be decoded, and went unchecked." in said
    assert "No " not in said


def test_it_decodes_described_members_and_the_batches_of_a_share_fetch(cluster, proxy):
    queue = Queue(cluster, "t")
    with ShareConsumer(proxy.address, queue.id, queue.topic_id) as consumer:
        consumer.fetch()
    with RawClient(proxy.address) as raw:
        for name, protocol_type in [("readers", "consumer"), ("tasks", "connect")]:
            join = join_request(protocols={"range": subscription("t")}, group_id=name, protocol_type=protocol_type)
            joined = raw.request(join, 3)
            shares = {joined.member_id: assignment(0, topic="t")}
            raw.request(sync_request(joined.member_id, joined.generation_id, shares, group_id=name), 3)
        raw.request(DescribeGroupsRequest(groups=["readers", "tasks"]))
    lines = map(json.loads, proxy.stop()[0].splitlines())
    bodies = {line["api"]: line["body"] for line in lines if line["type"] == "response"}
    batches = bodies["ShareFetch"]["responses"][0]["partitions"][0]["records"]["batches"]
    assert batches == [{"offset": 0, "count": 5, "producer_id": -1, "epoch": -1, "sequence": -1, "codec": "none"}]
    (reader,), (task,) = (group["members"] for group in bodies["DescribeGroups"]["groups"])
    assert reader["member_metadata_decoded"]["topics"] == ["t"]
    assert reader["member_assignment_decoded"]["assigned_partitions"] == [{"topic": "t", "partitions": [0]}]
    assert task["member_assignment"] == reader["member_assignment"]
    assert not [name for name in task if name.endswith("_decoded")]


def test_only_the_bytes_of_consumers_are_decoded():
    showing, sync = Showing(), sync_request("m", 1, {"m": assignment(2)})
    assert "assignment_decoded" not in shown(sync, 3, showing)["assignments"][0]
    join = shown(join_request(protocols={"range": subscription("t"), "odd": b"\0\0\xff"}), 5, showing)
    assert [one.get("metadata_decoded", {}).get("topics") for one in join["protocols"]] == [["t"], None]
    (decoded,) = shown(sync, 3, showing)["assignments"][0]["assignment_decoded"]["assigned_partitions"]
    assert decoded == {"topic": "orders", "partitions": [2]}
    join = shown(join_request(protocols={"range": subscription("t")}, protocol_type="connect"), 5, showing)
    assert "metadata_decoded" not in join["protocols"][0]


def test_batches_that_are_damaged_or_many_are_shown_in_part():
    def records(data):
        return shown(produce_request("t", data), BY_NAME)["topic_data"][0]["partition_data"][0]["records"]

    sound = bytes(batch(b"v"))
    assert len(records(sound * 101)["batches"]) == 100
    assert records(sound * 101)["has_more_batches"]
    assert "message format 0" in records(sound + bytes(99))["unreadable"]
    assert records(sound[:22] + b"\7" + sound[23:])["batches"][0]["codec"] == 7


@pytest.mark.parametrize("client", ["KIP-848", pytest.param("kafka-python", marks=pytest.mark.soak)])
def test_it_finds_the_bad_commits_that_the_broker_finds(cluster, proxy, client):
    with WORKERS[client](proxy) as worker:
        worker.read(5)
        for offset in (3, 3, 5, 4, 6):
            worker.commit({0: offset})
    found = found_by(proxy)
    assert [kind for kind, *_ in found] == ["backward-commit", "commit-past-end"]
    assert found == found_by_the_broker(cluster)


@pytest.mark.toolchain
def test_it_finds_a_commit_for_a_partition_that_is_not_assigned(cluster, proxy):
    with Confluent(proxy) as worker:
        worker.read(5)
        worker.consumer.list_topics("other", timeout=30)
        worker.consumer.commit(offsets=[confluent_kafka.TopicPartition("other", 0, 0)], asynchronous=False)
    found = found_by(proxy)
    assert [kind for kind, *_ in found] == ["unowned-commit"]
    assert found == found_by_the_broker(cluster)


@pytest.mark.toolchain
def test_what_goes_round_the_proxy_causes_no_finding(cluster, proxy):
    with Confluent(proxy) as worker:
        worker.read(5)
        worker.commit({0: 5})
    cluster.set_offsets("g", {"t": {0: 1}})
    with Confluent(proxy) as worker:
        worker.read(4)
        worker.commit({0: 2})
        cluster.fault("Fetch", hold=True).wait()
        cluster.produce("t", "f", "g")
        worker.commit({0: 5})
        cluster.clear_faults()
        worker.read(2)
        worker.commit({0: 7})
    assert found_by(proxy) == []


@pytest.mark.soak
def test_only_the_offsets_of_a_committed_transaction_count(cluster, proxy):
    producer = confluent_kafka.Producer({"bootstrap.servers": proxy.address, "transactional.id": "x"})
    producer.list_topics(timeout=30)
    producer.init_transactions(30)
    with Confluent(proxy) as worker:
        worker.read(5)
        for offset, is_committed in [(5, False), (3, True), (2, True)]:
            producer.begin_transaction()
            offsets = [confluent_kafka.TopicPartition("t", 0, offset)]
            producer.send_offsets_to_transaction(offsets, worker.consumer.consumer_group_metadata(), 30)
            (producer.commit_transaction if is_committed else producer.abort_transaction)(30)
    assert found_by(proxy) == [
        ("backward-commit", "warning", "committed offset 2 of group 'g' for t-0, which was at 3")
    ]


@pytest.mark.soak
def test_it_finds_a_consumer_that_does_not_poll(cluster, proxy):
    with Confluent(proxy, max_poll_interval_ms=2000, session_timeout_ms=2000) as worker:
        worker.read(1)
        worker.commit({0: 1})
        wait_until(lambda: any(one.kind == "max-poll-exceeded" for one in cluster.findings()))
    assert "warning max-poll-exceeded" in proxy.stop()[1]


def test_a_retry_is_a_duplicate_only_if_traffic_shows_two_copies(cluster, proxy):
    def send(data, **fault):
        if fault:
            cluster.fault("Produce", times=1, **fault)
        with RawClient(proxy.address) as raw:
            raw.send(produce_request("t", data), BY_NAME)
            try:
                raw.receive()
            except ConnectionError:
                assert "disconnect" in fault

    refused, meant_twice, written = batch(b"refused"), batch(b"meant twice"), batch(b"written")
    for data, fault in [
        (refused, {"disconnect": "before"}),
        (refused, {"error": "REQUEST_TIMED_OUT"}),
        (meant_twice, {}),
        (written, {"disconnect": "after"}),
    ]:
        send(data, **fault)
        send(data)
    with RawClient(proxy.address) as raw:
        raw.request(fetch_request("t", at(0)), BY_NAME)
    ((kind, _, message),) = found_by(proxy)
    assert kind == "duplicate-write"
    assert message.endswith("t-0 has the same record at offsets 9 and 10")


@pytest.mark.parametrize(("appended_at", "retried_on", "count"), [(4, "a", 1), (-1, "a", 0), (4, "b", 0)])
def test_a_timeout_that_names_an_offset_is_a_copy_while_the_leader_stays(appended_at, retried_on, count):
    checker, request = ProxyChecker(lambda: 0, lambda: 0), produce_request("t", batch(b"v"))
    for broker, error, offset in [("a", ErrorCode.REQUEST_TIMED_OUT, appended_at), (retried_on, 0, 5)]:
        exchange = checker.begin(ClientConnection(broker), RequestHeader(request.api.key, BY_NAME, 1, "c"), b"")
        checker.decoded(exchange, request, 0)
        results = [PartitionProduceResponse(error_code=error, base_offset=offset)]
        checker.answered(
            exchange, ProduceResponse(responses=[TopicProduceResponse(name="t", partition_responses=results)])
        )
    assert [one.kind for one in checker.findings()] == ["duplicate-write"] * count


@pytest.mark.parametrize(("first_is_closed", "count"), [(False, 0), (True, 1)])
def test_equal_batches_of_two_open_connections_are_no_retry(first_is_closed, count):
    checker, request = ProxyChecker(lambda: 0, lambda: 0), produce_request("t", batch(b"v"))
    exchanges = []
    for connection in ClientConnection("a", closed_by="client" if first_is_closed else None), ClientConnection("a"):
        exchanges.append(checker.begin(connection, RequestHeader(request.api.key, BY_NAME, 1, "c"), b""))
        checker.decoded(exchanges[-1], request, 0)
    for offset, exchange in enumerate(exchanges):
        topic = TopicProduceResponse(name="t", partition_responses=[PartitionProduceResponse(base_offset=offset)])
        checker.answered(exchange, ProduceResponse(responses=[topic]))
    assert len(checker.findings()) == count


def test_the_end_of_a_log_falls_only_with_a_truncation():
    facts, connection = TrafficFacts(), ClientConnection("a", "c")

    def end_after(response):
        facts.learn(Exchange(connection, RequestHeader(0, 0, 1, "c"), b"", 0, None, response=response), 0)
        return facts.end_offset(facts.topic("a", "t", b""), 0, "c")

    def fetched(**fields):
        return FetchResponse(responses=[FetchableTopicResponse(topic="t", partitions=[PartitionData(**fields)])])

    end_after(MetadataResponse(topics=[MetadataResponseTopic(name="t", partitions=[MetadataResponsePartition()])]))
    told = [{"high_watermark": 9}, {"high_watermark": 7}, {"error_code": ErrorCode.OFFSET_OUT_OF_RANGE}]
    assert [end_after(fetched(**fields)) for fields in [*told, told[1]]] == [9, 9, None, 7]
