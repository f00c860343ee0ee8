"""Consumers of the three Python clients behind one interface, for the tests of findings about a service's work."""

import asyncio
import time
from contextlib import suppress
from functools import partial

import aiokafka
import confluent_kafka
import kafka

from tests.support.waiting import wait_until

KINDS_ABOUT_WORK = ("backward-commit", "commit-past-end", "unowned-commit", "duplicate-write", "max-poll-exceeded")
KINDS_ABOUT_LOCKS = ("expired-lock", "delivery-limit-reached")  # tests/testkit/shares provokes them

_LONGEST_STOP_S = 10

QUICK_GROUPS = {
    "group.min.session.timeout.ms": 100,
    "group.consumer.min.heartbeat.interval.ms": 100,
    "group.consumer.heartbeat.interval.ms": 100,
}


def found(cluster, **selection):
    return [
        (one.kind, one.client_id) for one in cluster.findings("warning", **selection) if one.kind in KINDS_ABOUT_WORK
    ]


class Worker:
    """Reads the topic "t". `settings` are under Kafka's names."""

    def __init__(self, cluster, name="worker", group="g", **settings):
        self.settings = {
            "bootstrap.servers": cluster.bootstrap_servers,
            "client.id": name,
            "group.id": group,
            "auto.offset.reset": "earliest",
            "enable.auto.commit": False,
            "heartbeat.interval.ms": 100,
            "retry.backoff.ms": 20,
        } | {key.replace("_", "."): value for key, value in settings.items()}
        self.open()
        self.subscribe()

    def read(self, count):
        read = []
        wait_until(lambda: read.extend(self.poll()) or len(read) >= count)
        return read

    def poll_for(self, seconds):
        end = time.monotonic() + seconds
        while time.monotonic() < end:
            self.poll()

    def pause(self, seconds):
        time.sleep(seconds)

    def subscribe(self):
        self.consumer.subscribe(["t"])

    def unsubscribe(self):
        self.consumer.unsubscribe()

    def close(self):
        self.consumer.close()

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.close()

    @property
    def python_settings(self):
        return {key.replace(".", "_"): value for key, value in self.settings.items()} | {"fetch_max_wait_ms": 50}


class Confluent(Worker):
    def open(self):
        settings = self.settings | {"fetch.wait.max.ms": 50, "log_level": 0, "metadata.recovery.strategy": "none"}
        if settings.get("group.protocol") == "consumer":
            del settings["heartbeat.interval.ms"]
            settings.pop("session.timeout.ms", None)
        self.consumer = confluent_kafka.Consumer(settings)

    def poll(self):
        message = self.consumer.poll(0.05)
        return [] if message is None or message.error() else [(message.partition(), message.offset())]

    def commit(self, offsets):
        partitions = [confluent_kafka.TopicPartition("t", index, offset) for index, offset in offsets.items()]
        self.consumer.commit(offsets=partitions, asynchronous=False)


class KafkaPython(Worker):
    def open(self):
        self.consumer = kafka.KafkaConsumer(**self.python_settings, max_poll_records=1)

    def subscribe(self):
        """Without metadata from after the subscription it joins twice, and can lose the second assignment."""

        def has_metadata():
            with suppress(kafka.errors.KafkaError):  # it may ask a broker that is restarting
                return self.consumer.topics()

        super().subscribe()
        wait_until(has_metadata)

    def poll(self):
        return [(record.partition, record.offset) for some in self.consumer.poll(50).values() for record in some]

    def commit(self, offsets):
        self.consumer.commit(
            {kafka.TopicPartition("t", index): kafka.OffsetAndMetadata(at, "", -1) for index, at in offsets.items()}
        )


class Aiokafka(Worker):
    """Its tasks run only while the test is inside one of its methods."""

    def open(self):
        async def start():
            self.consumer = aiokafka.AIOKafkaConsumer(**self.python_settings)
            await self.consumer.start()

        self.runner = asyncio.Runner()
        self.runner.run(start())

    def subscribe(self):
        self._on_the_loop(partial(self.consumer.subscribe, ["t"]))

    def unsubscribe(self):
        self._on_the_loop(self.consumer.unsubscribe)

    def poll(self):
        fetched = self.runner.run(self.consumer.getmany(timeout_ms=50, max_records=1))
        return [(record.partition, record.offset) for some in fetched.values() for record in some]

    def commit(self, offsets):
        self.runner.run(
            self.consumer.commit({aiokafka.TopicPartition("t", index): at for index, at in offsets.items()})
        )

    def pause(self, seconds):
        self.runner.run(asyncio.sleep(seconds))

    def close(self):
        """If its last automatic commit loses the coordinator, it tries for ever and never looks for the new one."""
        with self.runner:
            try:
                self.runner.run(asyncio.wait_for(self.consumer.stop(), _LONGEST_STOP_S))
            except TimeoutError:
                self.runner.run(self.consumer._client.close())

    def _on_the_loop(self, function):
        async def call():
            function()

        self.runner.run(call())


WORKERS = {
    "confluent-kafka": Confluent,
    "KIP-848": partial(Confluent, group_protocol="consumer"),
    "cooperative": partial(Confluent, partition_assignment_strategy="cooperative-sticky"),
    "kafka-python": KafkaPython,
    "aiokafka": Aiokafka,
}
