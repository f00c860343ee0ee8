"""What the conformance checks cannot provoke: the clock, crashes, failovers, damage and the settings of a broker."""

import select
import time

import pytest

from odradek.wire.errors import ErrorCode
from odradek.wire.messages.metadata import MetadataRequest
from odradek.wire.messages.share_fetch import FetchPartition, FetchTopic
from odradek.wire.messages.update_features import FeatureUpdateKey, UpdateFeaturesRequest
from tests.support.logins import set_quota
from tests.support.partitions import values_in
from tests.support.proxy import RunningProxy
from tests.support.raw import RawClient
from tests.support.share_consumers import ACCEPT, GAP, REJECT, RELEASE, RENEW, Queue, ShareConsumer, acks, acquired_in
from tests.support.share_groups import AT_ONCE
from tests.support.waiting import wait_until

DEAD_LETTERS = {"errors.deadletterqueue.topic.name": "dlq.jobs", "errors.deadletterqueue.copy.record.enable": True}
AUTO_CREATE = {"errors.deadletterqueue.auto.create.topics.enable": True}


def test_advancing_the_clock_expires_the_locks_that_were_not_renewed(queue):
    cluster, group = queue("a", "b", "c")
    with group.consumer() as slow, group.consumer() as other:
        assert slow.take() == [(0, 2, 1)]
        cluster.clock.advance(20)
        assert slow.acknowledge(acks(1, 1, RENEW), is_renew_ack=True) == 0
        assert other.take(max_wait_ms=0) == []
        cluster.clock.advance(20)
        assert other.take(max_wait_ms=0) == [(0, 0, 2), (2, 2, 2)]
        assert slow.acknowledge(acks(0, 0, ACCEPT)) == ErrorCode.INVALID_RECORD_STATE
        slow.send_fetch()
        cluster.clock.advance(11)
        assert acquired_in(slow.receive()) == [(1, 1, 2)]


def test_a_session_does_not_open_with_a_partition_named_twice(queue):
    _, group = queue("a")
    with group.consumer() as consumer:
        twice = [FetchTopic(topic_id=group.topic_id, partitions=[FetchPartition()] * 2)]
        assert consumer.fetch(topics=twice).error_code == ErrorCode.UNKNOWN_SERVER_ERROR
        assert consumer.fetch().error_code == ErrorCode.SHARE_SESSION_NOT_FOUND


@pytest.mark.parametrize("is_strict", [False, True])
def test_a_release_ends_a_wait_unless_the_broker_is_strict(queue, is_strict):
    _, group = queue("a", config={"strict": is_strict})
    with group.consumer() as holder, group.consumer() as other:
        assert holder.take() == [(0, 0, 1)]
        began = time.monotonic()
        other.send_fetch(max_wait_ms=700 if is_strict else 600_000)
        assert not select.select([other.socket], [], [], 0.1)[0] or is_strict
        assert holder.acknowledge(acks(0, 0, RELEASE)) == 0
        assert (acquired_in(other.receive()) or other.take()) == [(0, 0, 2)]
        assert time.monotonic() - began >= 0.7 * is_strict


def test_what_was_confirmed_outlives_a_kill_and_a_lock_does_not(queue):
    cluster, group = queue(*"abcdef")
    with group.consumer() as consumer:
        assert consumer.take() == [(0, 5, 1)]
        assert consumer.acknowledge(acks(1, 3, ACCEPT, RELEASE, REJECT)) == 0
        assert group.lag() == 4
        cluster.brokers[0].kill()
    cluster.brokers[0].start()
    with group.consumer() as consumer:
        assert consumer.take() == [(0, 0, 1), (2, 2, 2), (4, 5, 1)]
        assert consumer.acknowledge(acks(0, 0, ACCEPT), acks(2, 2, ACCEPT), acks(4, 5, ACCEPT)) == 0
    assert group.lag() == 0


def test_confirmation_waits_for_the_replicas_and_a_new_leader_goes_on_from_it(queue):
    cluster, group = queue("a", "b", brokers=3)
    state = cluster.partition("__share_group_state")
    follower = cluster.broker(next(each for each in state.replicas if each != state.leader))
    with group.consumer() as consumer:
        assert consumer.take() == [(0, 1, 1)]
        follower.stall("__share_group_state", 0)
        end = cluster.end_offsets("__share_group_state")
        consumer.send_acknowledge(acks(0, 0, ACCEPT))
        assert not select.select([consumer.socket], [], [], 0.1)[0]
        assert cluster.end_offsets("__share_group_state") == end
        follower.resume()
        assert consumer.receive().responses[0].partitions[0].error_code == 0

        consumer.send_fetch()
        leader = cluster.move_leader("jobs")
        response = consumer.receive()
        (answer,) = response.responses[0].partitions
        assert (answer.error_code, answer.current_leader.leader_id) == (ErrorCode.NOT_LEADER_OR_FOLLOWER, leader)
        assert [f"{each.host}:{each.port}" for each in response.node_endpoints] == [cluster.broker(leader).address]
        assert consumer.acknowledge(acks(1, 1, ACCEPT)) == ErrorCode.UNKNOWN_TOPIC_OR_PARTITION
    with group.consumer() as consumer:
        assert consumer.take() == [(1, 1, 1)]


def test_compacted_records_leave_the_flight(queue):
    cluster, group = queue(topic_config={"cleanup.policy": "compact"})
    for key in "abcabc":
        cluster.produce("jobs", "value", key=key)
    with group.consumer() as consumer:
        assert consumer.take(max_records=2) == [(0, 1, 1)]
        assert consumer.acknowledge(acks(0, 1, RELEASE)) == 0
        cluster.run_cleaner()
        assert consumer.take() == [(3, 5, 1)]
        assert consumer.acknowledge(acks(3, 5, ACCEPT)) == 0
    assert group.lag() == 0


def test_altered_offsets_count_once_the_consumers_have_gone(queue):
    _, group = queue("a", "b")
    with group.consumer() as consumer:
        assert consumer.take() == [(0, 1, 1)]
        assert consumer.acknowledge(acks(0, 1, ACCEPT)) == 0
    assert group.alter(1) == 0
    with group.consumer() as consumer:
        assert consumer.take() == [(1, 1, 1)]


def test_dead_letters_get_a_topic_and_fit_its_batches(queue):
    config = AUTO_CREATE | {"message.max.bytes": 2000}
    cluster, group = queue(settings=DEAD_LETTERS | {"share.delivery.count.limit": 2}, config=config)
    values = [b"a" * 900, b"b" * 900, b"c" * 1900, b"gap", b"expires"]
    for value in values:
        cluster.produce("jobs", value)
    with group.consumer() as consumer:
        assert consumer.take() == [(0, 4, 1)]
        assert consumer.acknowledge(acks(0, 4, REJECT, REJECT, REJECT, GAP, RELEASE)) == 0
        assert consumer.take() == [(4, 4, 2)]
        cluster.clock.advance(31)
    letters = cluster.records("dlq.jobs")
    assert [each.value for each in letters] == [*values[:2], None, b"expires"]
    assert [dict(each.headers)["__dlq.errors.offset"] for each in letters] == [b"0", b"1", b"2", b"4"]
    assert group.lag() == 0


@pytest.mark.toolchain
def test_a_dead_letter_waits_for_its_topic_across_a_failover(queue):
    cluster, group = queue("a", settings=DEAD_LETTERS, brokers=3)
    cluster.create_topic("dlq.jobs", 1, 1, {"errors.deadletterqueue.group.enable": True})
    holder = cluster.broker(cluster.partition("dlq.jobs").leader)
    group.address = next(each.address for each in cluster.brokers if each.id != holder.id)
    holder.stop()
    with group.consumer() as consumer:
        assert consumer.take() == [(0, 0, 1)]
        assert consumer.acknowledge(acks(0, 0, REJECT)) == 0
    cluster.move_leader("jobs")
    assert group.lag() == 1
    holder.start()
    with group.consumer() as consumer:
        consumer.send_fetch()
        wait_until(lambda: group.lag() == 0)
    assert {each.value for each in cluster.records("dlq.jobs")} == {b"a"}


def test_no_dead_letter_goes_to_a_topic_that_has_not_opted_in_or_lacks_the_prefix(queue):
    cluster, group = queue("a", "b", "c")
    cluster.create_topic("dlq.closed")
    cluster.create_topic("open", config={"errors.deadletterqueue.group.enable": True})
    with group.consumer() as consumer:
        assert consumer.take() == [(0, 2, 1)]
        for offset, name in enumerate(("dlq.closed", "open", "dlq.absent")):
            group.configure({"errors.deadletterqueue.topic.name": name})
            assert consumer.acknowledge(acks(offset, offset, REJECT)) == 0
            wait_until(lambda offset=offset: group.lag() == 2 - offset)
    assert (cluster.records("dlq.closed"), cluster.records("open"), "dlq.absent" in cluster.topics()) == ([], [], False)


def test_sessions_are_limited_and_a_closed_connection_frees_its_place(queue):
    _, group = queue("a", config={"group.share.max.share.sessions": 1, "group.share.max.size": 1})

    def error_of_a_new_session():
        with group.consumer() as newcomer:
            return newcomer.fetch(max_wait_ms=0).error_code

    with group.consumer() as first:
        assert first.take() == [(0, 0, 1)]
        assert error_of_a_new_session() == ErrorCode.SHARE_SESSION_LIMIT_REACHED
    wait_until(lambda: error_of_a_new_session() == 0)


def test_the_consumer_quota_throttles_and_takes_no_acquired_record_away(queue):
    cluster, group = queue(bytes(5000), config={"quota.window.num": 1})
    with RawClient(cluster.bootstrap_servers, "admin") as admin, group.consumer() as consumer:
        set_quota(admin, {"client-id": "raw"}, consumer_byte_rate=1000.0)
        response = consumer.fetch()
    assert (acquired_in(response), response.throttle_time_ms // 1000) == ([(0, 0, 1)], 5)


def test_the_feature_level_switches_off_dead_letters_and_then_share_groups(queue):
    cluster, group = queue("a", settings=DEAD_LETTERS, config=AUTO_CREATE)

    def lower_to(level):
        update = FeatureUpdateKey(feature="share.version", max_version_level=level, upgrade_type=2)
        assert group.ask(UpdateFeaturesRequest(feature_updates=[update])).error_code == 0

    with group.consumer() as consumer:
        assert consumer.take() == [(0, 0, 1)]
        lower_to(1)
        assert consumer.acknowledge(acks(0, 0, REJECT)) == 0
        assert (group.lag(), "dlq.jobs" in cluster.topics()) == (0, False)
        lower_to(0)
        assert consumer.fetch().error_code == ErrorCode.UNSUPPORTED_VERSION


def test_a_fetch_stops_at_a_segment_s_end_and_at_its_byte_limit(queue):
    cluster, group = queue(topic_config={"internal.segment.bytes": 2500})
    values = [bytes([number]) * 700 for number in range(7)]
    for value in values:
        cluster.produce("jobs", value)
    got = []
    with group.consumer() as consumer:
        for max_bytes, expected in ((1600, (0, 1, 1)), (10**6, (2, 2, 1)), (10**6, (3, 5, 1)), (1, (6, 6, 1))):
            response = consumer.fetch(max_bytes=max_bytes)
            assert acquired_in(response) == [expected]
            got += values_in(response.responses[0].partitions[0].records)
    assert got == values


def test_the_records_before_damage_are_delivered_and_none_of_it_is_acquired(queue):
    cluster, group = queue()
    for value in (b"first", b"second", b"third"):
        cluster.produce("jobs", value)
    (segment,) = (cluster.brokers[0].log_dir / "jobs-0").glob("*.log")
    with segment.open("r+b") as file:
        file.seek(segment.read_bytes().index(b"second"))
        file.write(b"S")
    with group.consumer() as consumer:
        assert consumer.take() == [(0, 0, 1)]
        response = consumer.fetch()
        assert (response.responses[0].partitions[0].error_code, acquired_in(response)) == (
            ErrorCode.CORRUPT_MESSAGE,
            [],
        )


@pytest.mark.toolchain
def test_the_proxy_puts_its_own_address_into_a_leader_hint(queue, tmp_path):
    cluster, group = queue(brokers=2)
    leader = cluster.partition("jobs").leader
    with RunningProxy(tmp_path, cluster.bootstrap_servers) as proxy, RawClient(proxy.address) as client:
        doors = {each.node_id: each.port for each in client.request(MetadataRequest(topics=[])).brokers}
        (other,) = (port for broker, port in doors.items() if broker != leader)
        with ShareConsumer(f"127.0.0.1:{other}", group.id, group.topic_id) as consumer:
            assert [each.port for each in consumer.fetch().node_endpoints] == [doors[leader]]


@pytest.mark.parametrize("commits", [False, True])
def test_partitions_with_a_backlog_take_turns(start_cluster, commits):
    """Whether or not every other epoch of the session goes to a ShareAcknowledge."""
    cluster = start_cluster(config=AT_ONCE)
    cluster.create_topic("jobs", 2)
    group = Queue(cluster, "jobs")
    both = [FetchTopic(topic_id=group.topic_id, partitions=[FetchPartition(partition_index=each) for each in (0, 1)])]
    with group.consumer() as consumer:
        for index in (0, 1):  # so that both are loaded
            cluster.produce("jobs", "first", partition=index)
            assert consumer.take(topics=both) == [(0, 0, 1)]
        for index in (0, 1):
            cluster.produce("jobs", *"abcd", partition=index)
        served = []
        for _ in range(4):
            (topic,) = consumer.fetch(topics=[], max_records=1, share_acquire_mode=1).responses
            served += [each.partition_index for each in topic.partitions if each.acquired_records]
            if commits:
                consumer.send_acknowledge()
                consumer.receive()
    assert served == [0, 1, 0, 1]
