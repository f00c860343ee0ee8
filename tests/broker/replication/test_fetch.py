"""A fetch that should not wait is given a wait longer than the client's patience, so waiting fails the test."""

import select

import confluent_kafka
import pytest

from odradek.broker.security.access import Operation
from odradek.wire.errors import ErrorCode
from odradek.wire.messages.delete_topics import DeleteTopicsRequest
from odradek.wire.messages.fetch import ForgottenTopic
from tests.support.logins import acl, logged_in, set_acls
from tests.support.partitions import BY_NAME, TopicDriver, at, batch, fetch_request, values_in
from tests.support.waiting import wait_until

FOR_EVER = 600_000


@pytest.fixture
def topic(cluster):
    topic = TopicDriver(cluster, partitions=3)
    topic.produce(batch(b"a", b"b"))
    topic.produce(batch(b"c"))
    topic.produce(batch(b"x"), index=1)
    return topic


def contents(response):
    return [(data.partition_index, values_in(data.records)) for each in response.responses for data in each.partitions]


def assert_parked(client, topic):
    """The broker has answered a later request from another connection, and not this one."""
    topic.bounds()
    assert select.select([client.socket], [], [], 0)[0] == []


def test_every_version_reads_the_whole_batch_that_holds_the_offset(topic):
    for version in range(4, BY_NAME + 1):
        data = topic.fetch(1, version=version)
        assert values_in(data.records) == [b"a", b"b", b"c"]
        assert (data.high_watermark, data.last_stable_offset, data.preferred_read_replica) == (3, 3, -1)


def test_the_end_is_empty_and_beyond_it_is_out_of_range(topic):
    assert (topic.fetch(3).error_code, topic.fetch(3).records) == (0, b"")
    for offset in (4, -1):
        data = topic.fetch(offset, max_wait_ms=FOR_EVER)
        assert (data.error_code, data.high_watermark, data.records) == (ErrorCode.OFFSET_OUT_OF_RANGE, -1, b"")


def test_only_read_committed_gets_a_list_of_aborted_transactions(topic):
    assert [topic.fetch(isolation_level=level).aborted_transactions for level in (0, 1)] == [None, []]


def test_only_the_first_batch_may_exceed_the_limits(topic):
    by_partition = fetch_request("t", at(2), at(0, max_bytes=1), at(1, max_bytes=1))
    by_response = fetch_request("t", at(2), at(0), at(1), max_bytes=1)
    for request in (by_partition, by_response):
        assert contents(topic.ask(request, BY_NAME)) == [(2, []), (0, [b"a", b"b"]), (1, [])]


def test_a_long_poll_ends_with_an_append_to_its_own_partition(topic, raw):
    raw.send(fetch_request("t", at(9), at(2), max_wait_ms=FOR_EVER), BY_NAME)
    topic.write(b"elsewhere")
    assert_parked(raw, topic)
    topic.write(b"here", index=2)
    assert contents(raw.receive()) == [(2, [b"here"]), (9, [])]


def test_a_long_poll_waits_for_min_bytes(topic, raw):
    raw.send(fetch_request("t", at(1), at(2), min_bytes=1000, max_wait_ms=FOR_EVER), BY_NAME)
    topic.write(b"y" * 400, index=1)
    assert_parked(raw, topic)
    topic.write(b"z" * 400, index=2)
    assert contents(raw.receive()) == [(1, [b"x", b"y" * 400]), (2, [b"z" * 400])]


def test_a_long_poll_returns_what_there_is_when_its_time_is_up(topic):
    assert values_in(topic.fetch(min_bytes=10_000, max_wait_ms=20).records) == [b"a", b"b", b"c"]


def test_there_is_no_wait_for_nothing_or_for_what_does_not_exist(topic):
    assert topic.fetch(3, min_bytes=0, max_wait_ms=FOR_EVER).error_code == 0
    assert topic.ask(fetch_request("t", max_wait_ms=FOR_EVER), BY_NAME).responses == []
    for version, code in [(BY_NAME, ErrorCode.UNKNOWN_TOPIC_OR_PARTITION), (13, ErrorCode.UNKNOWN_TOPIC_ID)]:
        response = topic.ask(fetch_request("nowhere", at(0), max_wait_ms=FOR_EVER), version)
        assert response.responses[0].partitions[0].error_code == code


def test_deleting_the_topic_ends_a_long_poll(topic, raw):
    raw.send(fetch_request("t", at(2), max_wait_ms=FOR_EVER), BY_NAME)
    assert_parked(raw, topic)
    topic.ask(DeleteTopicsRequest(topic_names=["t"], timeout_ms=10_000), 5)
    assert raw.receive().responses[0].partitions[0].error_code == ErrorCode.UNKNOWN_TOPIC_OR_PARTITION


class Session:
    def __init__(self, client, *positions):
        self.client = client
        self.epoch = 0
        self.id = client.request(fetch_request("t", *positions, session_epoch=0), BY_NAME).session_id

    def send(self, *positions, version=BY_NAME, **options):
        self.epoch += 1
        request = fetch_request("t", *positions, session_id=self.id, session_epoch=self.epoch, **options)
        self.client.send(request, version)

    def fetch(self, *positions, **options):
        self.send(*positions, **options)
        return self.client.receive()


def test_a_session_reports_only_partitions_with_news(topic, raw):
    session = Session(raw, at(0), at(1), at(2))
    assert contents(session.fetch(at(0, 3))) == [(1, [b"x"])]  # asked for again, since its offset did not move
    assert contents(session.fetch(at(1, 1))) == []
    topic.delete_before(2)
    (data,) = session.fetch().responses[0].partitions
    assert (data.partition_index, data.log_start_offset, data.records) == (0, 2, b"")


def errors(response):
    return [data.error_code for each in response.responses for data in each.partitions]


def test_an_idle_partition_is_refused_once_its_session_falls_back_to_a_version_that_needs_the_leader(start_cluster):
    topic = TopicDriver(start_cluster(brokers=2), replicas=2)
    with topic.connect(topic.followers[0]) as follower:
        wait_until(lambda: not topic.fetch(on=topic.followers[0]).error_code)
        session = Session(follower, at(0))
        assert errors(session.fetch()) == []
        assert errors(session.fetch(version=10)) == [ErrorCode.NOT_LEADER_OR_FOLLOWER]


def test_an_idle_partition_is_refused_once_its_reader_loses_the_right(start_cluster):
    cluster = start_cluster(security="SASL_PLAINTEXT", users={"admin": "a", "eve": "e"})
    cluster.create_topic("t")
    address = cluster.bootstrap_servers
    with logged_in(address, "admin", "a") as admin, logged_in(address, "eve", "e") as eve:
        session = Session(eve, at(0))
        assert errors(session.fetch()) == []
        set_acls(admin, acl("eve", Operation.READ, "t", deny=True))
        assert errors(session.fetch()) == [ErrorCode.TOPIC_AUTHORIZATION_FAILED]


def test_a_session_gets_an_open_transaction_once_it_reads_uncommitted(cluster, raw):
    cluster.create_topic("t")
    producer = confluent_kafka.Producer(cluster.client_config() | {"transactional.id": "x"})
    producer.init_transactions()
    session = Session(raw, at(0))
    producer.begin_transaction()
    producer.produce("t", b"open", partition=0)
    producer.flush()
    assert contents(session.fetch(isolation_level=1)) == [(0, [])]
    assert contents(session.fetch(isolation_level=0)) == [(0, [b"open"])]


def test_an_empty_incremental_fetch_waits_on_the_whole_session(topic, raw):
    session = Session(raw, at(0, 3), at(2))
    topic.write(b"between requests")
    assert contents(session.fetch(max_wait_ms=FOR_EVER)) == [(0, [b"between requests"])]
    session.fetch(at(0, 4))
    session.send(max_wait_ms=FOR_EVER)
    assert_parked(raw, topic)
    topic.write(b"during one", index=2)
    assert contents(raw.receive()) == [(2, [b"during one"])]


def test_a_session_serves_its_partitions_in_turn(topic, raw):
    session = Session(raw, at(0), at(1))
    served = [contents(session.fetch(max_bytes=1))[0][0] for _ in range(4)]
    assert served == [0, 1, 0, 1]


def test_a_session_ends_when_its_last_partition_is_forgotten(topic, raw):
    session = Session(raw, at(0), at(1))
    assert contents(session.fetch(forgotten_topics_data=[ForgottenTopic(topic="t", partitions=[0])])) == [(1, [b"x"])]
    assert session.fetch(forgotten_topics_data=[ForgottenTopic(topic="t", partitions=[1])]).session_id == 0
    assert session.fetch().error_code == ErrorCode.FETCH_SESSION_ID_NOT_FOUND


def test_a_session_insists_on_its_epoch_and_its_way_of_naming_topics(topic, raw):
    session_id = Session(raw, at(0)).id
    for epoch, version, code in [
        (2, BY_NAME, ErrorCode.INVALID_FETCH_SESSION_EPOCH),
        (1, 13, ErrorCode.FETCH_SESSION_TOPIC_ID_ERROR),
        (-1, BY_NAME, ErrorCode.NONE),
        (1, BY_NAME, ErrorCode.FETCH_SESSION_ID_NOT_FOUND),
    ]:
        assert raw.request(fetch_request("t", session_id=session_id, session_epoch=epoch), version).error_code == code


def test_with_no_slot_left_a_consumer_is_served_without_a_session(start_cluster):
    topic = TopicDriver(start_cluster(config={"max.incremental.fetch.session.cache.slots": 1}))
    topic.write(b"a")
    first, second = (topic.ask(fetch_request("t", at(0), session_epoch=0), BY_NAME) for _ in range(2))
    assert (bool(first.session_id), second.session_id, contents(second)) == (True, 0, [(0, [b"a"])])


def test_a_session_cannot_grow_far_beyond_the_partitions_that_exist(topic, raw):
    session = Session(raw, *map(at, range(900)))
    assert session.fetch(*map(at, range(900, 1100))).error_code == ErrorCode.FETCH_SESSION_ID_NOT_FOUND
    assert Session(raw, *map(at, range(1100))).id == 0
