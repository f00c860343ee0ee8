"""The textbook cases of replication, as a client sees them."""

import threading

import pytest
from confluent_kafka import Consumer, Producer, TopicPartition

from odradek.wire.errors import ErrorCode
from odradek.wire.messages.alter_partition_reassignments import (
    AlterPartitionReassignmentsRequest,
    ReassignablePartition,
    ReassignableTopic,
)
from odradek.wire.messages.metadata import MetadataRequest, MetadataRequestTopic
from tests.support.partitions import BY_NAME, TopicDriver, at, batch, fetch_request, produce_request, values_in
from tests.support.waiting import wait_until

QUICK_TO_DROP = {"replica.lag.time.max.ms": 300, "replica.fetch.wait.max.ms": 50}
ENDLESS_POLLS = {"replica.lag.time.max.ms": 600_000, "replica.fetch.wait.max.ms": 600_000}
RACK_AWARE = {"replica.selector.class": "org.apache.kafka.common.replica.RackAwareReplicaSelector"}


@pytest.fixture
def replicated(start_cluster):
    """Followers stay in the ISR for 30 s unless the test says otherwise, and soon learn the high watermark."""

    def start(config=None, topic_config=None, replicas=3, **options):
        cluster = start_cluster(brokers=3, config={"replica.fetch.wait.max.ms": 50, **(config or {})}, **options)
        return cluster, TopicDriver(cluster, replicas=replicas, config=topic_config)

    return start


def new_leader(topic, old):
    wait_until(lambda: topic.state.leader not in (None, old))
    wait_until(lambda: topic.list_offset(-1).error_code == 0)
    return topic.state.leader


def assert_replicas_equal(topic):
    state = topic.cluster.wait_for_isr(topic.name)
    wait_until(lambda: len({topic.bounds(broker) for broker in state.replicas}) == 1)
    assert len({topic.log_bytes(broker) for broker in state.replicas}) == 1


def reassign(topic, replicas):
    target = ReassignableTopic(name=topic.name, partitions=[ReassignablePartition(replicas=replicas)])
    response = topic.ask(AlterPartitionReassignmentsRequest(topics=[target], timeout_ms=20_000))
    assert response.responses[0].partitions[0].error_code == 0
    wait_until(lambda: list(topic.state.replicas) == replicas and set(topic.state.isr) == set(replicas))


def test_acks_all_means_that_every_replica_has_it(replicated):
    _, topic = replicated(ENDLESS_POLLS)
    topic.write(b"a", b"b")
    assert [topic.bounds(broker) for broker in (1, 2, 3)] == [(0, 2)] * 3


def test_a_new_topic_does_not_wait_for_the_followers_long_polls(replicated):
    cluster, first = replicated(ENDLESS_POLLS)
    first.write(b"a")
    for name in "uvw":  # one of these has the same leader
        TopicDriver(cluster, name, replicas=3).write(b"b")


def test_no_consumer_reads_past_the_high_watermark(replicated):
    cluster, topic = replicated()
    topic.write(b"committed")
    slow = cluster.broker(topic.followers[0])
    slow.stall()
    topic.write(b"on two of three", acks=1)
    timed_out = topic.produce(batch(b"unknown"), timeout_ms=20)
    assert (timed_out.error_code, timed_out.base_offset) == (ErrorCode.REQUEST_TIMED_OUT, 2)
    assert (topic.values(), topic.list_offset(-1).offset, topic.bounds()) == ([b"committed"], 1, (0, 3))
    with topic.connect() as consumer:
        consumer.send(fetch_request("t", at(0, 1), max_wait_ms=600_000), BY_NAME)
        slow.resume()
        assert values_in(consumer.receive().responses[0].partitions[0].records)[0] == b"on two of three"


def test_acks_1_loses_the_tail_on_failover_and_the_old_leader_drops_it_too(replicated):
    cluster, topic = replicated()
    topic.write(b"safe")
    old, followers = topic.state.leader, topic.followers
    for broker in followers:
        cluster.broker(broker).stall()
    topic.write(b"acknowledged, then lost", b"this too", acks=1)
    cluster.broker(old).kill()
    for broker in followers:
        cluster.broker(broker).resume()
    new_leader(topic, old)
    topic.write(b"in its place")
    cluster.broker(old).start()
    assert_replicas_equal(topic)
    assert topic.values() == [b"safe", b"in its place"]


def test_too_few_replicas_refuse_acks_all_and_freeze_the_high_watermark(replicated):
    cluster, topic = replicated(QUICK_TO_DROP, {"min.insync.replicas": 2})
    leader, followers = topic.state.leader, topic.followers
    cluster.broker(followers[0]).stall()
    topic.write(b"waits for the ISR to shrink")
    assert followers[0] not in topic.state.isr
    cluster.broker(followers[1]).stall()
    topic.write(b"acks=1 still goes in", acks=1)
    cluster.wait_for_isr("t", isr=[leader])
    assert topic.produce(batch(b"refused")).error_code == ErrorCode.NOT_ENOUGH_REPLICAS
    assert (topic.list_offset(-1).offset, topic.bounds()) == (1, (0, 2))
    topic.configure({"min.insync.replicas": 1})
    assert topic.list_offset(-1).offset == 2
    for broker in followers:
        cluster.broker(broker).resume()
    assert_replicas_equal(topic)


def test_a_waiting_produce_fails_when_leadership_moves_and_is_told_where_to(replicated):
    cluster, topic = replicated()
    heir, slow = topic.followers
    topic.write(b"a")
    cluster.broker(slow).stall()
    with topic.connect() as producer:
        producer.send(produce_request("t", batch(b"b")), BY_NAME)
        wait_until(lambda: topic.bounds(heir) == (0, 2))
        cluster.move_leader("t", to=heir)
        response = producer.receive()
    result = response.responses[0].partition_responses[0]
    assert (result.error_code, result.base_offset) == (ErrorCode.NOT_LEADER_OR_FOLLOWER, 1)
    assert (result.current_leader.leader_id, result.current_leader.leader_epoch) == (heir, topic.state.leader_epoch)
    assert [(each.node_id, f"{each.host}:{each.port}") for each in response.node_endpoints] == [
        (heir, cluster.broker(heir).address)
    ]
    # The new leader cannot tell yet whether the old one had shown offset 1 to anyone.
    assert topic.list_offset(-1).error_code == ErrorCode.OFFSET_NOT_AVAILABLE
    assert topic.list_offset(-1, version=4).error_code == ErrorCode.LEADER_NOT_AVAILABLE
    cluster.broker(slow).resume()
    wait_until(lambda: topic.list_offset(-1).offset == 2)


def test_a_fetch_from_an_earlier_epoch_is_fenced_and_told_the_leader(replicated):
    cluster, topic = replicated()
    old = topic.state.leader
    heir = cluster.move_leader("t")
    request = fetch_request("t", at(0, current_leader_epoch=0))
    request.topics[0].topic_id = topic.ask(MetadataRequest(topics=[MetadataRequestTopic(name="t")])).topics[0].topic_id
    response = topic.ask(request, on=old)
    data = response.responses[0].partitions[0]
    assert (data.error_code, data.current_leader.leader_id) == (ErrorCode.FENCED_LEADER_EPOCH, heir)
    assert [each.node_id for each in response.node_endpoints] == [heir]
    assert topic.fetch(on=old, version=10).error_code == ErrorCode.NOT_LEADER_OR_FOLLOWER


def test_a_repeated_batch_waits_for_replicas_and_is_known_to_the_next_leader(replicated):
    cluster, topic = replicated()
    records = batch(b"once", producer_id=7, producer_epoch=0, base_sequence=0)
    heir, slow = topic.followers
    cluster.broker(slow).stall()
    assert [topic.produce(records, timeout_ms=10).error_code for _ in range(2)] == [ErrorCode.REQUEST_TIMED_OUT] * 2
    cluster.broker(slow).resume()
    assert topic.produce(records).base_offset == 0
    cluster.move_leader("t", to=heir)
    assert (topic.produce(records).base_offset, topic.values()) == (0, [b"once"])


@pytest.mark.parametrize("first", [0, 1], ids=["new producer", "known producer"])
def test_batches_behind_one_that_came_too_early_get_the_same_answer(replicated, first):
    """Told that one is out of order, librdkafka would raise its epoch and write its other batches twice."""
    cluster, topic = replicated()
    if first:
        topic.produce(batch(b"0", producer_id=7, producer_epoch=0, base_sequence=0))
    heir = topic.followers[0]
    with topic.connect(heir) as producer:

        def send(sequence):
            records = batch(b"%d" % sequence, producer_id=7, producer_epoch=0, base_sequence=sequence)
            return (
                producer.request(produce_request("t", records), BY_NAME).responses[0].partition_responses[0].error_code
            )

        assert send(first) == ErrorCode.NOT_LEADER_OR_FOLLOWER
        cluster.move_leader("t", to=heir)
        behind = [send(first + place) for place in range(1, 6)]
        assert behind == [ErrorCode.NOT_LEADER_OR_FOLLOWER] * 4 + [ErrorCode.OUT_OF_ORDER_SEQUENCE_NUMBER]
        assert [send(first), send(first + 1), send(first + 3)] == [0, 0, ErrorCode.OUT_OF_ORDER_SEQUENCE_NUMBER]
    assert topic.values() == [b"%d" % sequence for sequence in range(first + 2)]


def test_logs_agree_after_leaders_that_each_wrote_alone(replicated):
    """Each of the two has an epoch that the other never saw, so one question about epochs is not enough."""
    cluster, topic = replicated(replicas=2)
    first, second = topic.state.replicas
    topic.write(b"common")
    for broker in (first, second):
        cluster.broker(broker).stall()
    for turn, heir in enumerate([second, first, second, first]):
        topic.write(*[b"turn %d" % turn] * (turn + 1), acks=1)
        cluster.move_leader("t", to=heir)
    cluster.broker(second).resume()
    topic.write(b"last")
    assert_replicas_equal(topic)
    assert topic.values() == [b"common", b"turn 0", b"turn 2", b"turn 2", b"turn 2", b"last"]


def test_an_unclean_election_truncates_and_the_consumer_detects_it(replicated):
    cluster, topic = replicated(QUICK_TO_DROP, {"unclean.leader.election.enable": True}, replicas=2)
    old, behind = topic.state.replicas
    topic.write(b"kept")
    wait_until(lambda: topic.bounds(behind) == (0, 1))
    cluster.broker(behind).stall()
    topic.write(b"committed, then lost", b"this too")
    settings = {"group.id": "g", "auto.offset.reset": "error", "enable.auto.commit": False, "log_level": 0}
    quick = {"fetch.wait.max.ms": 20, "fetch.error.backoff.ms": 20, "topic.metadata.refresh.interval.ms": 100}
    consumer = Consumer({"bootstrap.servers": cluster.bootstrap_servers, **settings, **quick})
    try:
        consumer.assign([TopicPartition("t", 0, 0)])
        assert [wait_until(lambda: consumer.consume(1, 0.1))[0].offset() for _ in range(3)] == [0, 1, 2]
        cluster.broker(old).kill()
        assert new_leader(topic, old) == behind
        topic.write(b"x", b"y", b"z")
        complaint = wait_until(lambda: consumer.consume(1, 0.1))[0].error()
    finally:
        consumer.close()
    assert "truncation detected at offset 3" in complaint.str().lower()
    cluster.broker(old).start()
    assert_replicas_equal(topic)
    assert topic.values() == [b"kept", b"x", b"y", b"z"]


def test_a_replica_that_lost_its_unsynced_data_copies_it_back(replicated):
    cluster, topic = replicated(topic_config={"min.insync.replicas": 2})
    topic.write(b"a", b"b")
    old = topic.state.leader
    cluster.broker(old).lose_unsynced_data()
    assert topic.log_bytes(old) == b""
    cluster.broker(old).start()
    assert new_leader(topic, old) != old
    assert_replicas_equal(topic)
    assert topic.values() == [b"a", b"b"]


def test_with_flush_messages_1_a_power_cut_of_all_brokers_loses_nothing(replicated):
    cluster, topic = replicated(topic_config={"flush.messages": 1, "min.insync.replicas": 2})
    topic.write(b"a", b"b", b"c")
    written = topic.log_bytes(topic.state.leader)
    for broker in cluster.brokers:
        broker.lose_unsynced_data()
    assert [topic.log_bytes(broker) for broker in (1, 2, 3)] == [written] * 3


def test_a_leader_that_is_cut_off_acknowledges_nothing_alone(replicated):
    cluster, topic = replicated(
        {**QUICK_TO_DROP, "broker.session.timeout.ms": 1000, "broker.heartbeat.interval.ms": 100}
    )
    if topic.state.leader == cluster.controller():
        cluster.move_leader("t")
    topic.write(b"before")
    old = topic.state.leader
    cluster.broker(old).isolate()
    assert topic.produce(batch(b"alone"), on=old).error_code == ErrorCode.NOT_LEADER_OR_FOLLOWER
    new_leader(topic, old)
    topic.write(b"after")
    cluster.heal()
    assert_replicas_equal(topic)
    assert topic.values() == [b"before", b"after"]


def test_delete_records_waits_for_every_live_replica(replicated):
    cluster, topic = replicated()
    topic.produce(batch(b"a", b"b", b"c"))
    slow = cluster.broker(topic.followers[0])
    slow.stall()
    timed_out = topic.delete_before(1, timeout_ms=20)
    assert (timed_out.error_code, timed_out.low_watermark) == (ErrorCode.REQUEST_TIMED_OUT, 0)
    slow.resume()
    assert topic.delete_before(2).low_watermark == 2
    assert [topic.bounds(broker) for broker in (1, 2, 3)] == [(2, 3)] * 3


def test_a_replica_that_fell_behind_the_leaders_start_begins_again_there(replicated):
    cluster, topic = replicated()
    topic.write(b"a")
    away = cluster.broker(topic.followers[0])
    away.stop()
    topic.write(b"b")
    topic.produce(batch(b"c", b"d", b"e"))
    assert topic.delete_before(3).error_code == 0  # in the middle of a batch
    away.start()
    cluster.wait_for_isr("t")
    cluster.move_leader("t", to=away.id)
    wait_until(lambda: topic.values() == [b"d", b"e"])


def test_a_consumer_is_sent_to_the_replica_in_its_rack(replicated):
    racks = {broker: {"broker.rack": f"rack{broker}"} for broker in (1, 2, 3)}
    cluster, topic = replicated({**RACK_AWARE, **ENDLESS_POLLS}, broker_config=racks)
    topic.write(b"a")
    near = topic.followers[0]
    sent_on = topic.fetch(rack_id=f"rack{near}", max_wait_ms=600_000)
    assert (sent_on.preferred_read_replica, sent_on.records) == (near, b"")
    assert values_in(topic.fetch(on=near, max_wait_ms=600_000).records) == [b"a"]
    for rack in (f"rack{topic.state.leader}", "elsewhere"):
        assert values_in(topic.fetch(rack_id=rack).records) == [b"a"]
    cluster.broker(near).stop()
    assert topic.fetch(rack_id=f"rack{near}").preferred_read_replica == -1


def test_the_replication_factor_changes_under_load_while_retention_deletes(replicated):
    often = {"log.retention.check.interval.ms": 20, "log.initial.task.delay.ms": 0}
    cluster, topic = replicated(often, {"internal.segment.bytes": 4096, "retention.bytes": 8192}, replicas=1)
    quick = {"linger.ms": 0, "retry.backoff.ms": 10, "log_level": 0}
    producer = Producer({"bootstrap.servers": cluster.bootstrap_servers, "enable.idempotence": True, **quick})
    acknowledged, stop = [], threading.Event()

    def load():
        while not stop.is_set():
            value = b"%200d" % len(acknowledged)
            producer.produce("t", value, on_delivery=lambda error, sent: acknowledged.append(error or sent.offset()))
            producer.flush(30)

    writer = threading.Thread(target=load)
    writer.start()
    try:
        only = topic.state.leader
        others = [broker for broker in (1, 2, 3) if broker != only]
        for replicas in ([only, *others], others, [only]):
            start = topic.bounds()[0]
            wait_until(lambda: topic.bounds()[0] > start)  # noqa: B023
            reassign(topic, replicas)
    finally:
        stop.set()
        writer.join()
    assert acknowledged == list(range(len(acknowledged)))
    topic.configure({"retention.bytes": -1})
    records = topic.records()
    assert [int(record.value) for record in records] == acknowledged[records[0].offset :]
    wait_until(lambda: not any(topic.log_bytes(broker) for broker in others))
