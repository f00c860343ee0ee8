"""What makes a group rebalance, and where a consumer starts when it has no usable offset."""

from contextlib import ExitStack, closing

import pytest
from confluent_kafka import Consumer, KafkaError, TopicPartition
from kafka import KafkaConsumer
from kafka.errors import NoOffsetForPartitionError, OffsetOutOfRangeError

from compat_tests.observer import unique
from tests.support.waiting import wait_until


class Pair:
    """Two members of one group, both polled by the test's own thread."""

    def __init__(self, observer, cleanup):
        settings = {"group.id": unique("pair"), "heartbeat.interval.ms": 100, "topic.metadata.refresh.interval.ms": 100}
        self.members = [cleanup.enter_context(closing(Consumer(observer.config | settings))) for _ in range(2)]

    def subscribe(self, *topics):
        for member in self.members:
            member.subscribe(list(topics))

    def until_shared(self, partition_counts):
        """Wait until both hold something, and between them each partition once. Returns the topics of each."""
        expected = sorted((topic, index) for topic, count in partition_counts.items() for index in range(count))

        def shared():
            for member in self.members:
                member.poll(0.01)
            shares = [[(each.topic, each.partition) for each in member.assignment()] for member in self.members]
            return all(shares) and sorted(shares[0] + shares[1]) == expected and shares

        return [{topic for topic, _ in share} for share in wait_until(shared, what=f"shares of {partition_counts}")]


@pytest.fixture
def pair(observer):
    with ExitStack() as cleanup:
        yield Pair(observer, cleanup)


def test_added_partitions_are_shared_out(observer, pair):
    topic = observer.create_topic("growing", 2)
    pair.subscribe(topic)
    pair.until_shared({topic: 2})

    observer.grow(topic, 5)

    assert pair.until_shared({topic: 5}) == [{topic}, {topic}]


def test_one_members_changed_subscription_moves_the_others_partitions(observer, pair):
    old, new = observer.create_topic("old", 2), observer.create_topic("new", 2)
    pair.subscribe(old)
    pair.until_shared({old: 2})

    pair.members[1].subscribe([new])

    assert pair.until_shared({old: 2, new: 2}) == [{old}, {new}]


def test_a_new_topic_that_matches_the_pattern_is_shared_out(observer, pair):
    prefix = unique("pattern")
    first = observer.create_topic(prefix, 2)
    pair.subscribe(f"^{prefix}-.*")
    pair.until_shared({first: 2})

    observer.create_topic("unmatched", 1)
    second = observer.create_topic(prefix, 2)

    # Each member matches the pattern on its own metadata, so for one generation only one may have seen the topic.
    both = [{first, second}, {first, second}]
    wait_until(lambda: pair.until_shared({first: 2, second: 2}) == both, what="each member to read both topics")


@pytest.fixture
def trimmed(observer):
    """A partition that holds offsets 3 to 9."""
    topic = observer.create_topic("trimmed", 1)
    observer.write(topic, [("key", str(offset)) for offset in range(10)])
    for deletion in observer.admin.delete_records([TopicPartition(topic, 0, 3)]).values():
        deletion.result()
    return topic


def group_that_committed(observer, topic, offset):
    group = unique("reset")
    if offset is not None:
        observer.commit(group, topic, {0: offset})
    return group


def kafka_python(server, topic, group, policy):
    settings = {"group_id": group, "auto_offset_reset": policy, "enable_auto_commit": False, "fetch_max_wait_ms": 20}
    consumer = KafkaConsumer(topic, bootstrap_servers=server.bootstrap_servers.split(","), **settings)
    consumer.partitions_for_topic(topic)  # see join() in clients/python/kafka_python.py
    return closing(consumer)


def first_offset_read(consumer):
    [batch] = consumer.poll(30_000).values()
    return batch[0].offset


UNUSABLE = pytest.mark.parametrize("committed", [None, 1, 99], ids=["no-commit", "below-the-log", "beyond-the-log"])


@UNUSABLE
def test_earliest_starts_at_the_start_of_the_log(server, observer, trimmed, committed):
    with kafka_python(server, trimmed, group_that_committed(observer, trimmed, committed), "earliest") as consumer:
        assert first_offset_read(consumer) == 3


@UNUSABLE
def test_latest_reads_only_what_comes_later(server, observer, trimmed, committed):
    with kafka_python(server, trimmed, group_that_committed(observer, trimmed, committed), "latest") as consumer:

        def is_at_the_end():
            assert not consumer.poll(50)
            return [consumer.position(place) for place in consumer.assignment()] == [10]

        wait_until(is_at_the_end)
        observer.write(trimmed, [("key", "later")])
        assert first_offset_read(consumer) == 10


@UNUSABLE
def test_none_raises(server, observer, trimmed, committed):
    with (
        kafka_python(server, trimmed, group_that_committed(observer, trimmed, committed), "none") as consumer,
        pytest.raises(NoOffsetForPartitionError if committed is None else OffsetOutOfRangeError),
    ):
        first_offset_read(consumer)


def test_a_usable_commit_beats_the_policy(server, observer, trimmed):
    with kafka_python(server, trimmed, group_that_committed(observer, trimmed, 7), "none") as consumer:
        assert first_offset_read(consumer) == 7


def test_librdkafka_reports_that_it_may_not_reset(observer, trimmed):
    settings = {"group.id": group_that_committed(observer, trimmed, 99), "auto.offset.reset": "error"}
    with closing(Consumer(observer.config | settings)) as consumer:
        consumer.subscribe([trimmed])
        assert consumer.poll(30).error().code() == KafkaError._AUTO_OFFSET_RESET
