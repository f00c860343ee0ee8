"""Real clients at their default settings. They are the bottleneck, so the figure is the broker's CPU time."""

import os
import time
from collections.abc import Callable
from contextlib import ExitStack
from functools import partial

from confluent_kafka import OFFSET_BEGINNING, Consumer, Producer, TopicPartition

from benchmarks.figures import KAFKA, ODRADEK, PURE, Figures, Measure, Readings
from benchmarks.machine import cpu_seconds
from benchmarks.raw_load import WrongAnswer
from benchmarks.servers import Kafka, Odradek, Server
from benchmarks.topics import fresh_topic
from compat_tests.reference import run_tool

_VALUE = os.urandom(1024)
_run_at_full_speed = partial(run_tool, quick_start=False)

Step = Callable[[str, str, int], None]


def _confluent_produce(servers: str, topic: str, count: int) -> None:
    producer = Producer({"bootstrap.servers": servers})
    producer.list_topics(topic, timeout=30)
    for sent in range(count):
        producer.produce(topic, _VALUE)
        if sent % 1000 == 0:
            while len(producer) > 50_000:
                producer.poll(0.01)
    if producer.flush(60):
        raise WrongAnswer("not all records were delivered")


def _confluent_consume(servers: str, topic: str, count: int) -> None:
    # By default it pauses for a second whenever its queue is full, which only makes the run longer.
    consumer = Consumer({"bootstrap.servers": servers, "group.id": topic, "fetch.queue.backoff.ms": 10})
    consumer.assign([TopicPartition(topic, 0, OFFSET_BEGINNING)])
    deadline = time.monotonic() + 60
    while count and time.monotonic() < deadline:
        count -= sum(message.value() == _VALUE for message in consumer.consume(min(count, 1000), 1))
    consumer.close()
    if count:
        raise WrongAnswer(f"{count} records did not come back")


def _java_produce(servers: str, topic: str, count: int) -> None:
    load = ("--num-records", count, "--record-size", len(_VALUE), "--throughput", -1)
    printed = _run_at_full_speed("producer-perf-test", "--bootstrap-server", servers, "--topic", topic, *load)
    if not printed.splitlines()[-1].startswith(f"{count} records sent"):
        raise WrongAnswer(printed)


def _java_consume(servers: str, topic: str, count: int) -> None:
    load = ("--num-records", count)
    printed = _run_at_full_speed("consumer-perf-test", "--bootstrap-server", servers, "--topic", topic, *load)
    headings, values = (line.split(", ") for line in printed.splitlines()[-2:])
    if values[headings.index("data.consumed.in.nMsg")] != str(count):
        raise WrongAnswer(printed)


def _round_trip(steps: dict[str, Step], count: int, server: Server) -> Readings:
    readings = {}
    with fresh_topic(server) as topic:
        for name, step in steps.items():
            before = cpu_seconds(server.pids)
            step(server.bootstrap_servers, topic.name, count)
            measure = Measure(f"{name}, 1 KiB records", "µs of broker CPU a record", lower_is_better=True)
            readings[measure] = (cpu_seconds(server.pids) - before) / count * 1e6
    return readings


def measure(figures: Figures) -> None:
    effort = figures.effort
    clients: list[dict[str, Step]] = [
        {"confluent-kafka producer": _confluent_produce, "confluent-kafka consumer": _confluent_consume}
    ]
    with ExitStack() as stack:
        sides: dict[str, Server] = {ODRADEK: stack.enter_context(Odradek())}
        sides[PURE] = stack.enter_context(Odradek(pure_python=True))
        if effort.with_kafka:
            clients.append({"producer-perf-test": _java_produce, "consumer-perf-test": _java_consume})
            sides[KAFKA] = stack.enter_context(Kafka())
        runs = [partial(_round_trip, steps, effort.scaled(150_000)) for steps in clients]
        if effort.with_kafka:
            figures.warm_up(sides[KAFKA], runs, rounds=4)
        for run in runs:
            figures.alternate(sides, run, rounds=3)
