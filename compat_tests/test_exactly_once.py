"""Consume, transform, produce: a read_committed reader sees each result once, whoever is killed on the way."""

import random
from collections import defaultdict
from contextlib import closing

import pytest
from confluent_kafka import KafkaError, KafkaException, Producer
from kafka import KafkaProducer
from kafka.errors import ProducerFencedError

from compat_tests.clients.catalog import (
    AIOKAFKA,
    CONFLUENT,
    FRANZ_GO,
    JAVA,
    KAFKA_PYTHON,
    KAFKAJS,
    OLD_JAVA,
    SARAMA,
    case,
    records_of,
)
from compat_tests.observer import OUTLIVE_RESTARTS, PATIENCE_S, QUICK_RECONNECT, unique
from compat_tests.workload import assert_each_once, assert_in_order, numbered, sizes
from tests.support.waiting import wait_until


class Pipeline:
    """A source topic, a sink topic, and a worker process that copies one to the other in transactions."""

    def __init__(self, observer, launcher, client, **settings):
        self.source, self.sink = observer.create_topic("source"), observer.create_topic("sink")
        self.group = unique("worker")
        self.sent = []
        self._observer, self._launcher, self._client, self._settings = observer, launcher, client, settings
        self.start_worker()

    def start_worker(self):
        job = {"source": self.source, "sink": self.sink, "group": self.group, "transactional_id": self.group}
        self.worker = self._launcher.start(self._client, "transform", **job, **self._settings)

    def feed(self, count):
        records = numbered(count, first=len(self.sent))
        self._observer.write(self.source, records)
        self.sent += records

    def progress(self):
        return sum(self._observer.committed(self.group, self.source).values())

    def results(self):
        return [(key, value.upper()) for key, value in self.sent]

    def visible_results(self):
        """The offsets can be committed a moment before the markers reach the sink, so wait for those."""

        def complete():
            records = self._observer.read(self.sink)
            return records if len(records) >= len(self.sent) else None

        return wait_until(complete, PATIENCE_S, "as many results as inputs")


def assert_exactly_once(records, results):
    assert_each_once(records, results)
    by_key = defaultdict(list)
    for record in records:
        by_key[record.key].append(record)
    assert_in_order(by_key.values())


@pytest.mark.parametrize("client", [case(client) for client in (AIOKAFKA, JAVA, OLD_JAVA, FRANZ_GO, SARAMA, KAFKAJS)])
def test_aborted_transactions_stay_hidden_from_the_client_that_wrote_them(observer, launcher, client):
    pipeline = Pipeline(observer, launcher, client)
    pipeline.feed(2000)

    pipeline.worker.until(lambda: pipeline.progress() == 2000, "it had committed every offset")

    assert_exactly_once(pipeline.visible_results(), pipeline.results())
    assert len(observer.read(pipeline.sink, "read_uncommitted")) > 2000
    reader = launcher.run(client, "consume", topics=[pipeline.sink], group=unique("reader"), count=2000)
    assert_exactly_once(records_of(reader), pipeline.results())


@sizes("victims", ["worker", "broker"], ["worker", "broker", "worker", "both"] * 5)
@pytest.mark.parametrize("client", [case(CONFLUENT), case(KAFKA_PYTHON)])
def test_each_result_is_seen_once_while_worker_and_broker_are_killed(own_server, observer, launcher, client, victims):
    per_round = 5000 if len(victims) > 2 else 2000
    config = OUTLIVE_RESTARTS if client is CONFLUENT else QUICK_RECONNECT
    # A static member's successor takes over at once, with no wait for the session to time out.
    pipeline = Pipeline(observer, launcher, client, config=config, consumer_config={"group.instance.id": "only"})
    # A reader that looks while transactions are open is fooled by faults that a later reader would not see.
    live_reader = launcher.start(CONFLUENT, "follow", topic=pipeline.sink, config=OUTLIVE_RESTARTS)
    chance = random.Random(len(victims))

    def work_until(goal):
        def is_reached():
            if not pipeline.worker.is_running:  # it gives up on any error, as a supervised worker should
                print(pipeline.worker.log.read_text()[-500:])
                pipeline.start_worker()
            return pipeline.progress() >= goal

        wait_until(is_reached, PATIENCE_S, f"{goal} committed offsets")

    for victim in victims:
        pipeline.feed(per_round)
        work_until(len(pipeline.sent) - chance.randrange(per_round // 2, per_round))
        if victim != "broker":
            pipeline.worker.kill()
        if victim != "worker":
            own_server.kill()
            own_server.start()
    work_until(len(pipeline.sent))

    assert_exactly_once(pipeline.visible_results(), pipeline.results())
    live_reader.until(lambda: live_reader.output.read_bytes().count(b"\n") >= len(pipeline.sent), "it had read all")
    assert_exactly_once(records_of(live_reader), pipeline.results())


def test_a_confluent_kafka_zombie_is_fenced(observer):
    topic = observer.create_topic("fenced", 1)
    settings = observer.config | {"transactional.id": unique("haunted")}

    def open_transaction(value):
        producer = Producer(settings)
        producer.list_topics(topic)
        producer.init_transactions(PATIENCE_S)
        producer.begin_transaction()
        producer.produce(topic, value)
        assert producer.flush(PATIENCE_S) == 0
        return producer

    zombie = open_transaction("zombie")
    successor = open_transaction("successor")

    with pytest.raises(KafkaException) as refusal:
        zombie.commit_transaction(PATIENCE_S)
    assert refusal.value.args[0].code() == KafkaError._FENCED
    successor.commit_transaction(PATIENCE_S)
    assert_only_the_successor_shows(observer, topic)


def test_a_kafka_python_zombie_is_fenced(server, observer):
    topic = observer.create_topic("fenced", 1)
    settings = {"bootstrap_servers": server.bootstrap_servers.split(","), "transactional_id": unique("haunted")}

    with closing(KafkaProducer(**settings)) as zombie, closing(KafkaProducer(**settings)) as successor:
        for producer, value in ((zombie, b"zombie"), (successor, b"successor")):
            producer.init_transactions()
            producer.begin_transaction()
            producer.send(topic, value).get(PATIENCE_S)

        with pytest.raises(ProducerFencedError):
            zombie.commit_transaction()
        successor.commit_transaction()

    assert_only_the_successor_shows(observer, topic)


def assert_only_the_successor_shows(observer, topic):
    assert [record.value for record in wait_until(lambda: observer.read(topic))] == ["successor"]
    assert [record.value for record in observer.read(topic, "read_uncommitted")] == ["zombie", "successor"]
