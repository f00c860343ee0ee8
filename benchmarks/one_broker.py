"""One broker, one partition and acks=1, under frames built beforehand."""

from contextlib import ExitStack
from dataclasses import dataclass
from functools import partial

from benchmarks import raw_load
from benchmarks.figures import KAFKA, KAFKA_AGAIN, ODRADEK, PURE, Effort, Figures, Measure, Readings
from benchmarks.machine import memory_mb
from benchmarks.servers import Kafka, Odradek, Server
from benchmarks.topics import fresh_topic

_MOST_BYTES_IN_A_RUN = 400_000_000
_BATCHES_TO_FETCH = 400

TWO_PARTITIONS = Measure("the same, to two partitions in each request", "requests/s")
MEDIAN_WAIT = Measure("produce, one at a time, median wait", "µs", 0.85, lower_is_better=True)
SLOW_WAIT = Measure("produce, one at a time, 99th percentile", "µs", 1, lower_is_better=True)
FETCH = Measure("fetch, 1 MiB at a time", "MB/s", 1)
MEMORY = Measure("memory under load", "MB", 0.1, lower_is_better=True)


@dataclass(frozen=True)
class Load:
    records: int
    value_bytes: int
    in_flight: int = 5
    replicas: list[int] | None = None
    """With these, writes wait for all of them."""
    partitions: int = 1
    """In each request."""
    acks_all: bool = False
    """Also without `replicas`."""

    def run(self, effort: Effort, server: Server) -> raw_load.Produced:
        batch = raw_load.make_batch(self.records, self.value_bytes)
        with fresh_topic(server, self.replicas, self.partitions) as topic:
            produce = partial(
                raw_load.produce,
                topic.address,
                topic.name,
                batch,
                seconds=effort.run_s,
                acks=-1 if self.acks_all or self.replicas else 1,
                partitions=self.partitions,
            )
            produce(in_flight=1, max_batches=1)  # creates the files, and waits until the followers know the topic
            produced = produce(in_flight=self.in_flight, max_batches=_MOST_BYTES_IN_A_RUN // len(batch))
            for index in range(self.partitions):
                raw_load.read_back(topic.address, topic.name, batch, 1 + produced.batches, index)
        return produced


def throughput(measure: Measure, load: Load, effort: Effort, server: Server) -> Readings:
    produced = load.run(effort, server)
    return {measure: produced.batches * load.records / produced.seconds}


def _latency(effort: Effort, server: Server) -> Readings:
    produced = Load(1, 100, in_flight=1).run(effort, server)
    return {MEDIAN_WAIT: produced.wait_us(50), SLOW_WAIT: produced.wait_us(99)}


def _fetch(effort: Effort, server: Server) -> Readings:
    batch, count = raw_load.make_batch(250, 1024), effort.scaled(_BATCHES_TO_FETCH)  # four fit in a fetch
    with fresh_topic(server) as topic:
        raw_load.produce(topic.address, topic.name, batch, in_flight=5, seconds=60, max_batches=count)
        offsets = raw_load.read_back(topic.address, topic.name, batch, count)
        received, seconds = raw_load.fetch(topic.address, topic.name, offsets, effort.run_s)
    return {FETCH: received / seconds / 1e6}


def measure(figures: Figures) -> None:
    effort = figures.effort
    runs = [
        partial(throughput, Measure("produce, batches of 256 x 1 KiB", "records/s", 1.3), Load(256, 1024), effort),
        partial(throughput, Measure("produce, batches of 150 x 100 B", "records/s", 1.2), Load(150, 100), effort),
        partial(throughput, Measure("produce, single records, 5 in flight", "requests/s", 2), Load(1, 100), effort),
        partial(throughput, TWO_PARTITIONS, Load(1, 100, partitions=2), effort),
        partial(_latency, effort),
        partial(_fetch, effort),
    ]
    with ExitStack() as stack:
        sides: dict[str, Server] = {ODRADEK: stack.enter_context(Odradek())}
        if effort.with_kafka:
            sides[KAFKA] = stack.enter_context(Kafka())
            # The JVM compiles by the number of calls, so it gets small requests for longer.
            figures.warm_up(sides[KAFKA], [*runs, partial(_latency, effort.longer(6))])
        sides[PURE] = stack.enter_context(Odradek(pure_python=True))
        if effort.with_kafka:
            sides[KAFKA_AGAIN] = sides[KAFKA]  # how far this is from 1 shows what a ratio is worth
        for run in runs:
            figures.alternate(sides, run)
        for name, server in sides.items():
            if name != KAFKA_AGAIN:
                figures.add(name, {MEMORY: memory_mb(server.pids, peak=True)})
