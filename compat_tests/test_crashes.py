"""SIGKILL in the middle of idempotent writes and offset commits loses nothing that was acknowledged."""

import itertools
import random
import time
from contextlib import closing

import pytest
from confluent_kafka import Consumer, Producer, TopicPartition

from compat_tests.observer import PATIENCE_S, unique
from compat_tests.workload import assert_each_once, assert_in_order, by_partition, number_of, numbered, sizes


class Writer:
    """One idempotent producer that lives through every crash."""

    def __init__(self, observer, topic):
        self.topic = topic
        self.sent = []
        self.acknowledged = {}  # (partition, offset) by record number
        self.failures = []
        # Small batches keep several requests in flight, so that a kill falls between an append and its reply.
        settings = {"enable.idempotence": True, "acks": "all", "linger.ms": 0, "batch.num.messages": 10}
        self.producer = Producer(observer.config | settings)
        self.producer.list_topics(topic)

    def keep_busy(self):
        if len(self.producer) < 1000:
            for key, value in numbered(200, first=len(self.sent)):
                self.sent.append((key, value))
                self.producer.produce(self.topic, value, key, on_delivery=self._delivered)
        self.producer.poll(0.002)

    def _delivered(self, error, message):
        if error:
            self.failures.append(error)
        else:
            self.acknowledged[int(message.value().split()[0])] = (message.partition(), message.offset())


class Committer:
    """Commits 1, 2, 3... for a group of its own, one at a time.

    It takes the partitions in turn. If all went to one, the commit that is retried after the crash would hide the loss
    of the one before it.
    """

    def __init__(self, observer, topic):
        self.topic = topic
        self.group = unique("committer")
        self.acknowledged = {}  # offset by partition
        self.attempted = {}
        self._offsets = itertools.count(1)
        self._is_waiting = False
        settings = {"group.id": self.group, "enable.auto.commit": False, "on_commit": self._answered}
        self.consumer = Consumer(observer.config | settings)

    def keep_busy(self):
        if not self._is_waiting:
            offset = next(self._offsets)
            self.attempted[offset % 6] = offset
            self._is_waiting = True
            self.consumer.commit(offsets=[TopicPartition(self.topic, offset % 6, offset)])
        self.consumer.poll(0)

    def _answered(self, error, places):
        self._is_waiting = False
        if error is None:
            self.acknowledged |= {place.partition: place.offset for place in places if place.error is None}


def run_load(writer, committer, records):
    """Return, with requests still in flight, once that many more records and a commit to each partition are safe."""
    goal = len(writer.acknowledged) + records
    deadline = time.monotonic() + PATIENCE_S
    while len(writer.acknowledged) < goal or len(committer.acknowledged) < 6:
        assert time.monotonic() < deadline, f"stuck: {writer.failures[:3]}, commits {committer.acknowledged}"
        writer.keep_busy()
        committer.keep_busy()


@sizes("rounds", 2, 20)
def test_every_acknowledged_record_and_commit_survives(own_server, observer, rounds):
    topic = observer.create_topic("crashing")
    writer = Writer(observer, topic)
    committers = []
    chance = random.Random(rounds)

    for _ in range(rounds):
        committers.append(committer := Committer(observer, topic))
        with closing(committer.consumer):
            run_load(writer, committer, records=chance.randrange(1000, 5000))
            own_server.kill()
            own_server.start()

    assert writer.producer.flush(PATIENCE_S) == 0
    assert not writer.failures[:3]
    records = observer.read(topic)
    assert_each_once(records, writer.sent)
    assert_in_order(by_partition(records).values())
    assert not [each for each in records if writer.acknowledged[number_of(each)] != (each.partition, each.offset)][:3]
    for committer in committers:
        stored = observer.committed(committer.group, topic)
        for partition, acknowledged in committer.acknowledged.items():
            assert acknowledged <= stored[partition] <= committer.attempted[partition]


@pytest.mark.soak
def test_clients_with_default_settings_outlive_a_stop_and_a_kill(own_server, observer):
    """The other tests keep librdkafka from bootstrapping again, which by default it does once all brokers are down."""
    topic = observer.create_topic("restarting", partitions=1)
    defaults = {"bootstrap.servers": observer.config["bootstrap.servers"]}
    group = unique("readers")
    producer = Producer(defaults)
    with closing(Consumer(defaults | {"group.id": group, "auto.offset.reset": "earliest"})) as consumer:
        consumer.subscribe([topic])
        for offset, end in enumerate([own_server.stop, own_server.kill, None]):
            producer.produce(topic, b"%d" % offset)
            assert producer.flush(PATIENCE_S) == 0
            message = consumer.poll(PATIENCE_S)
            assert (message.offset(), message.value()) == (offset, b"%d" % offset)
            consumer.commit(message, asynchronous=False)
            if end is not None:
                end()
                own_server.start()
    assert observer.committed(group, topic) == {0: 3}
