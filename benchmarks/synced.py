"""acks=all where both sides sync before they answer: Odradek by default, Kafka with log.flush.interval.messages=1."""

from collections.abc import Callable, Mapping
from contextlib import AbstractContextManager, ExitStack
from dataclasses import replace
from functools import partial

from benchmarks.figures import KAFKA, ODRADEK, Figures, Measure
from benchmarks.one_broker import Load, throughput
from benchmarks.servers import Kafka, Odradek, Server, spread_odradek

_OURS = {"log.flush.acks.all": "true"}
_KAFKAS = {"log.flush.interval.messages": 1}

_LOADS = {
    "batches of 256 x 1 KiB": Load(256, 1024, acks_all=True),
    "single records of 1 KiB": Load(1, 1024, acks_all=True),
    "single records, one request at a time": Load(1, 1024, in_flight=1, acks_all=True),
}
_SPREAD = {"single records to 16 partitions in each request": Load(1, 1024, partitions=16, acks_all=True)}


def _compare(
    figures: Figures, brokers: int, odradek: Callable[[], AbstractContextManager[Server]], loads: Mapping[str, Load]
) -> None:
    effort, cluster = figures.effort, "one broker" if brokers == 1 else f"{brokers} brokers"
    runs = [
        partial(throughput, Measure(f"{cluster}, {name}", "requests/s" if load.records == 1 else "records/s"), load)
        for name, load in loads.items()
    ]
    with ExitStack() as stack:
        sides: dict[str, Server] = {ODRADEK: stack.enter_context(odradek())}
        if effort.with_kafka:
            sides[KAFKA] = stack.enter_context(Kafka(brokers, _KAFKAS))
            figures.warm_up(sides[KAFKA], [partial(run, effort.longer(3)) for run in runs])
        for run in runs:
            figures.alternate(sides, partial(run, effort), rounds=10)


def measure(figures: Figures) -> None:
    _compare(figures, 1, partial(Odradek, _OURS), _LOADS | _SPREAD)
    replicated = {name: replace(load, replicas=[1, 2, 3]) for name, load in _LOADS.items()}
    _compare(figures, 3, partial(spread_odradek, 3, _OURS), replicated)
