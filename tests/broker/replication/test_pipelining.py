"""Writes that wait for their replicas side by side, on one connection."""

import select
import socket

import pytest
from confluent_kafka import Producer

from odradek.wire.errors import ErrorCode
from odradek.wire.frames import read_response, request_frame
from odradek.wire.messages.delete_topics import DeleteTopicsRequest
from odradek.wire.messages.fetch import FetchResponse
from odradek.wire.messages.produce import ProduceResponse
from tests.support.partitions import BY_NAME, TopicDriver, at, batch, fetch_request, produce_request, values_in
from tests.support.waiting import wait_until


@pytest.fixture
def stalled(start_cluster):
    """Two partitions with one leader, whose one follower is in the ISR and copies nothing."""
    cluster = start_cluster(brokers=2, config={"replica.fetch.wait.max.ms": 50, "min.insync.replicas": 1})
    topic = TopicDriver(cluster, partitions=2, replicas=2)
    cluster.move_leader("t", 1, to=topic.state.leader)
    follower = cluster.broker(topic.followers[0])
    follower.stall()
    with topic.connect() as client:
        yield topic, follower, client


def send(client, *requests, first=0):
    frames = [request_frame(request, BY_NAME, number) for number, request in enumerate(requests, first)]
    client.socket.sendall(b"".join(frames))


def results(client, count):
    replies = [read_response(ProduceResponse, BY_NAME, client.receive_payload()) for _ in range(count)]
    found = [(number, reply.responses[0].partition_responses[0]) for number, reply in replies]
    return [(number, result.error_code, result.base_offset) for number, result in found]


def write(**options):
    return produce_request("t", batch(b"v"), **options)


def has_no_reply(client):
    return not select.select([client.socket], [], [], 0)[0]


def test_writes_in_flight_are_all_appended_and_none_is_acknowledged_early(stalled):
    topic, follower, client = stalled
    send(client, *[write()] * 5)
    wait_until(lambda: topic.bounds() == (0, 5))
    assert has_no_reply(client)
    follower.resume()
    assert results(client, 5) == [(number, 0, number) for number in range(5)]


def test_only_so_many_writes_wait_at_once(stalled):
    topic, follower, client = stalled
    send(client, *[write()] * 100)
    wait_until(lambda: topic.bounds()[1] >= 16)
    assert topic.bounds() == (0, 16)
    follower.resume()
    assert results(client, 100) == [(number, 0, number) for number in range(100)]


def test_replies_that_are_ready_sooner_keep_their_places(stalled):
    topic, follower, client = stalled
    send(client, write(acks=1), write(), write(acks=0), write(index=9), write(acks=1), write())
    assert results(client, 1) == [(0, 0, 0)]
    wait_until(lambda: topic.bounds() == (0, 3))
    assert has_no_reply(client)
    follower.resume()
    assert results(client, 4) == [(1, 0, 1), (3, ErrorCode.UNKNOWN_TOPIC_OR_PARTITION, -1), (4, 0, 3), (5, 0, 4)]


def test_a_fetch_behind_a_write_sees_it(stalled):
    topic, follower, client = stalled
    send(client, write(), fetch_request("t", at(0), max_wait_ms=0))
    wait_until(lambda: topic.bounds() == (0, 1))
    follower.resume()
    assert results(client, 1) == [(0, 0, 0)]
    _, response = read_response(FetchResponse, BY_NAME, client.receive_payload())
    assert values_in(response.responses[0].partitions[0].records) == [b"v"]


def test_each_write_has_its_own_timeout(stalled):
    _, follower, client = stalled
    send(client, write(timeout_ms=1), write())
    assert results(client, 1) == [(0, ErrorCode.REQUEST_TIMED_OUT, 0)]
    follower.resume()
    assert results(client, 1) == [(1, 0, 1)]


@pytest.mark.parametrize("ending", [b"", b"\xff\xff\xff\xff"])
def test_writes_before_the_end_of_a_connection_are_answered(stalled, ending):
    topic, follower, client = stalled
    send(client, write(), write())
    client.socket.sendall(ending)
    client.socket.shutdown(socket.SHUT_WR)
    wait_until(lambda: topic.bounds() == (0, 2))
    follower.resume()
    assert results(client, 2) == [(0, 0, 0), (1, 0, 1)]


def test_a_batch_does_not_overtake_a_lost_one_whose_answer_is_still_queued(stalled):
    """The log knows no such producer after the truncation, and would take any sequence."""
    topic, follower, client = stalled
    cluster, leader = topic.cluster, topic.state.leader

    def idempotent(sequence):
        return produce_request("t", batch(b"v", producer_id=7, producer_epoch=0, base_sequence=sequence), index=1)

    def log_end():
        return topic.list_offset(-1, on=leader, index=1, replica_id=-2).offset

    send(client, write(), idempotent(0))
    wait_until(lambda: log_end() == 1)
    cluster.move_leader("t", 1, to=follower.id)
    wait_until(lambda: log_end() == 0)
    cluster.move_leader("t", 1, to=leader)
    send(client, idempotent(1), first=2)
    assert log_end() == 0  # which takes the broker longer than to read that batch
    follower.resume()
    deposed = ErrorCode.NOT_LEADER_OR_FOLLOWER
    assert results(client, 3) == [(0, 0, 0), (1, deposed, 0), (2, deposed, -1)]  # only what was appended has an offset


def test_writes_that_wait_fail_when_their_topic_is_deleted(stalled):
    topic, follower, client = stalled
    send(client, write(), write())
    wait_until(lambda: topic.bounds() == (0, 2))
    topic.ask(DeleteTopicsRequest(topic_names=["t"], timeout_ms=20_000), 5)
    assert results(client, 2) == [(number, ErrorCode.UNKNOWN_TOPIC_OR_PARTITION, number) for number in range(2)]
    follower.resume()


@pytest.mark.parametrize("ending", ["stop", "kill"])
def test_a_leader_that_goes_acknowledges_none_of_the_writes_that_wait(stalled, ending):
    topic, follower, client = stalled
    leader = topic.cluster.broker(topic.state.leader)
    send(client, *[write()] * 20)
    wait_until(lambda: topic.bounds() == (0, 16))
    getattr(leader, ending)()
    codes = []
    with pytest.raises(ConnectionError):
        while True:
            codes.append(results(client, 1)[0][1])
    assert set(codes) <= {ErrorCode.NOT_LEADER_OR_FOLLOWER}
    follower.resume()
    leader.start()
    wait_until(lambda: len(topic.state.isr) == 2)
    topic.write(b"after")
    assert topic.values()[-1] == b"after"


def test_a_snapshot_of_writes_that_wait_restores_replicas_that_agree(stalled):
    topic, follower, client = stalled
    send(client, *[write()] * 5)
    wait_until(lambda: topic.bounds() == (0, 5))
    snapshot = topic.cluster.snapshot()
    follower.resume()
    assert results(client, 5) == [(number, 0, number) for number in range(5)]
    topic.cluster.restore(snapshot)
    topic.cluster.wait_for_isr("t")
    topic.write(b"after")
    assert topic.log_bytes(1) == topic.log_bytes(2)


@pytest.mark.parametrize("security", ["SSL", "SASL_SSL"])
def test_writes_wait_side_by_side_on_a_secured_connection(start_cluster, security):
    cluster = start_cluster(brokers=2, security=security)
    cluster.create_topic("t", 1, 2)
    leader, follower = (cluster.broker(broker) for broker in cluster.partition("t").replicas)
    producer, offsets = Producer(cluster.client_config() | {"batch.num.messages": 1, "linger.ms": 0}), []
    follower.stall()
    for _ in range(5):
        producer.produce("t", b"awaited", on_delivery=lambda error, sent: offsets.append(error or sent.offset()))
    log = leader.log_dir / "t-0" / f"{0:020}.log"
    wait_until(lambda: log.exists() and log.read_bytes().count(b"awaited") == 5)
    assert producer.poll(0) == 0
    follower.resume()
    producer.flush(30)
    assert offsets == list(range(5))
