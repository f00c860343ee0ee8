"""The tests' own view of a cluster: it sets the scene and checks what the client under test left behind."""

import time
import uuid
from typing import NamedTuple

from confluent_kafka import (
    OFFSET_BEGINNING,
    Consumer,
    ConsumerGroupState,
    ConsumerGroupTopicPartitions,
    KafkaError,
    KafkaException,
    Producer,
    TopicPartition,
)
from confluent_kafka.admin import AdminClient, ConfigResource, NewPartitions, NewTopic, OffsetSpec

from odradek.wire.messages.find_coordinator import FindCoordinatorRequest
from odradek.wire.messages.offset_fetch import OffsetFetchRequest
from tests.support.raw import RawClient
from tests.support.waiting import wait_until

PATIENCE_S = 60
QUICK_RECONNECT = {"reconnect.backoff.ms": 20, "reconnect.backoff.max.ms": 200}
# Once all brokers have been down, librdkafka 2.16 by default bootstraps again. From then on its admin calls to a group
# coordinator, and its transactional offset commits, time out. Its admin client does so with Kafka too.
OUTLIVE_RESTARTS = {**QUICK_RECONNECT, "metadata.recovery.strategy": "none", "log_level": 2}


class Record(NamedTuple):
    topic: str
    partition: int
    offset: int
    key: str
    value: str


def unique(stem):
    """A topic, group or transactional id that no other test, and no earlier run on this broker, has used."""
    return f"{stem}-{uuid.uuid4().hex[:8]}"


class Observer:
    def __init__(self, bootstrap_servers):
        self.config = {"bootstrap.servers": bootstrap_servers, **OUTLIVE_RESTARTS}
        self.admin = AdminClient(self.config)
        self.broker_ids = sorted(self.admin.list_topics(timeout=PATIENCE_S).brokers)
        self.replicas = min(3, len(self.broker_ids))

    def create_topic(self, stem, partitions=6, config=None, assignment=None):
        """Make a topic with a name of its own, and return the name once every partition has a working leader."""
        topic = unique(stem)
        config = {"min.insync.replicas": str(min(2, self.replicas)), **(config or {})}
        placement = {"replica_assignment": assignment} if assignment else {"replication_factor": self.replicas}
        self.admin.create_topics([NewTopic(topic, partitions, config=config, **placement)])[topic].result()
        self.wait_for_partitions(topic, partitions)
        return topic

    def grow(self, topic, partitions):
        self.admin.create_partitions([NewPartitions(topic, partitions)])[topic].result()
        self.wait_for_partitions(topic, partitions)

    def wait_for_partitions(self, topic, count):
        wait_until(lambda: len(self.partitions(topic)) == count, PATIENCE_S, f"{count} partitions of {topic}")
        self.end_offsets(topic)

    def topics(self):
        return set(self.admin.list_topics(timeout=PATIENCE_S).topics)

    def partitions(self, topic):
        """Leader, replicas and ISR by partition. All topics are asked for, since naming one can create it."""
        found = self.admin.list_topics(timeout=PATIENCE_S).topics.get(topic)
        return found.partitions if found else {}

    def topic_setting(self, topic, name):
        resource = ConfigResource("topic", topic)
        return _retried(lambda: self.admin.describe_configs([resource])[resource].result())[name].value

    def start_offsets(self, topic):
        return self._offsets(topic, OffsetSpec.earliest())

    def end_offsets(self, topic):
        return self._offsets(topic, OffsetSpec.latest())

    def _offsets(self, topic, which):
        def ask():
            asked = {TopicPartition(topic, index): which for index in self.partitions(topic)}
            answers = self.admin.list_offsets(asked, request_timeout=5) if asked else {}
            return {place.partition: answer.result().offset for place, answer in answers.items()}

        return _retried(ask)

    def groups(self):
        return {group.group_id for group in self.admin.list_consumer_groups().result().valid}

    def committed(self, group, topic):
        """Asked over fresh connections: librdkafka's admin client can crash when a coordinator has just restarted."""

        def ask():
            with RawClient(self.config["bootstrap.servers"]) as anyone:
                found = anyone.request(FindCoordinatorRequest(key=group), version=3)
            _check(found.error_code)
            with RawClient(f"{found.host}:{found.port}") as coordinator:
                answer = coordinator.request(OffsetFetchRequest(group_id=group, topics=None), version=7)
            _check(answer.error_code)
            return [each for stored in answer.topics if stored.name == topic for each in stored.partitions]

        return {each.partition_index: each.committed_offset for each in _retried(ask) if each.committed_offset >= 0}

    def commit(self, group, topic, offsets):
        places = [TopicPartition(topic, index, offset) for index, offset in offsets.items()]
        request = [ConsumerGroupTopicPartitions(group, places)]
        wait_until(
            lambda: (
                _retried(lambda: self.admin.alter_consumer_group_offsets(request)[group].result())
                and offsets.items() <= self.committed(group, topic).items()
            ),
            PATIENCE_S,
        )

    def has_caught_up(self, group, topic):
        """Whether the group has committed the end of every partition that holds anything."""
        committed = self.committed(group, topic)
        return all(committed.get(index, 0) == end for index, end in self.end_offsets(topic).items())

    def describe_group(self, group):
        return _retried(lambda: self.admin.describe_consumer_groups([group], request_timeout=5)[group].result())

    def assignments(self, group):
        """The (topic, partition) pairs of each member by client id, or nothing while the group is not stable."""
        description = self.describe_group(group)
        if description.state != ConsumerGroupState.STABLE:
            return {}
        return {
            member.client_id: {(each.topic, each.partition) for each in member.assignment.topic_partitions}
            for member in description.members
        }

    def write(self, topic, records, **options):
        """Append (key, value) pairs, and return once all are acknowledged."""
        errors = []
        producer = Producer({**self.config, "enable.idempotence": True, "queue.buffering.max.messages": 0})
        # Knowing the topic before the first record spares a wait for librdkafka's once-a-second scan.
        producer.list_topics(topic, timeout=PATIENCE_S)
        for key, value in records:
            producer.produce(topic, value, key, on_delivery=lambda error, _: error and errors.append(error), **options)
        assert producer.flush(PATIENCE_S) == 0
        assert not errors

    def read(self, topic, isolation="read_committed"):
        """All that the topic shows at this isolation level, each partition in order."""
        unfinished = set(self.partitions(topic))
        settings = {"group.id": "observer", "enable.auto.commit": False, "isolation.level": isolation}
        settings |= {"enable.partition.eof": True, "fetch.wait.max.ms": 20, "fetch.queue.backoff.ms": 20}
        consumer = Consumer({**self.config, **settings, "auto.offset.reset": "earliest", "check.crcs": True})
        records = []
        deadline = time.monotonic() + PATIENCE_S
        try:
            consumer.assign([TopicPartition(topic, index, OFFSET_BEGINNING) for index in unfinished])
            while unfinished:
                assert time.monotonic() < deadline, f"never reached the end of {topic}, partitions {unfinished}"
                for message in consumer.consume(10_000, 0.02):
                    if message.error() is None:
                        key, value = (message.key() or b"").decode(), message.value().decode()
                        records.append(Record(topic, message.partition(), message.offset(), key, value))
                    elif message.error().code() == KafkaError._PARTITION_EOF:
                        unfinished.discard(message.partition())
                    else:
                        raise KafkaException(message.error())
        finally:
            consumer.close()
        return records


def _check(error_code):
    if error_code:
        raise KafkaException(KafkaError(error_code))


def _retried(call):
    """The admin client hands on errors that only mean "not yet": a leader or a coordinator that is still starting."""
    deadline = time.monotonic() + PATIENCE_S
    while True:
        try:
            return call()
        except KafkaException:
            if time.monotonic() > deadline:
                raise
            time.sleep(0.05)
