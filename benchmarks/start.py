"""From the command to the first answer, on an empty data folder."""

import time
from collections.abc import Callable
from functools import partial

from benchmarks.figures import KAFKA, ODRADEK, PURE, Figures, Measure, Readings
from benchmarks.servers import Kafka, Odradek

START = Measure("from the command to the first answer", "s", 0.1, lower_is_better=True)


def _start(make: Callable[[], Odradek | Kafka]) -> Readings:
    with make() as server:
        return {START: time.perf_counter() - server.launched_at}


def measure(figures: Figures) -> None:
    sides: dict[str, Callable[[], Odradek | Kafka]] = {ODRADEK: Odradek, PURE: partial(Odradek, pure_python=True)}
    if figures.effort.with_kafka:
        sides[KAFKA] = Kafka
    figures.warm_up(Odradek, [_start], rounds=1)  # leaves the bytecode that an installation has
    figures.alternate(sides, _start, rounds=12)
