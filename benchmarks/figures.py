"""What a section measures, and how the sides take turns."""

import sys
from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import TypeVar

import msgspec

from benchmarks.machine import wait_until_quiet

ODRADEK, KAFKA = "Odradek", "Kafka"
PURE = "Odradek without C"
ONE_PROCESS = "Odradek in one process"
KAFKA_AGAIN = "Kafka again"
HELD_UP = "ms for another client"  # the unit of the longest wait that some work imposes

Side = TypeVar("Side")


@dataclass(frozen=True)
class Effort:
    rounds: int = 20
    """Each of five sides then has every place equally often."""
    warm_up_rounds: int = 5
    run_s: float = 0.75
    size: float = 1.0
    """Scales all that is counted rather than timed."""
    patience_s: float = 1.5
    """How long a run waits for a quiet machine."""
    with_kafka: bool = True

    def longer(self, times: int) -> "Effort":
        return replace(self, run_s=times * self.run_s)

    def scaled(self, count: int, at_least: int = 1) -> int:
        return max(at_least, round(count * self.size))


class Measure(msgspec.Struct, frozen=True, omit_defaults=True):
    name: str
    unit: str
    target: float | None = None
    """The ratio to the rival that Odradek aims for."""
    lower_is_better: bool = False


class Figure(msgspec.Struct):
    measure: Measure
    samples: dict[str, list[float]]
    """By side, one for each round."""


Readings = Mapping[Measure, float]


class Figures:
    def __init__(self, effort: Effort) -> None:
        self.effort = effort
        self.runs = self.disturbed_runs = 0
        self._samples: dict[Measure, dict[str, list[float]]] = defaultdict(lambda: defaultdict(list))

    def add(self, side: str, readings: Readings) -> None:
        for measure, value in readings.items():
            self._samples[measure][side].append(float(f"{value:.4g}"))
            print(f"  {measure.name}, {side}: {value:,.2f} {measure.unit}", file=sys.stderr)

    def settle(self) -> None:
        self.runs += 1
        self.disturbed_runs += not wait_until_quiet(self.effort.patience_s)

    def alternate(self, sides: Mapping[str, Side], run: Callable[[Side], Readings], rounds: int | None = None) -> None:
        """Each order is followed by its reverse, and then begins with another side, so that no place is anyone's."""
        order = list(sides)
        for number in range(min(self.effort.rounds, rounds or self.effort.rounds)):
            for name in reversed(order) if number % 2 else order:
                self.settle()
                self.add(name, run(sides[name]))
            if number % 2:
                order.append(order.pop(0))

    def warm_up(self, side: Side, runs: Sequence[Callable[[Side], Readings]], rounds: int | None = None) -> None:
        for _ in range(min(self.effort.warm_up_rounds, rounds or self.effort.warm_up_rounds)):
            for run in runs:
                run(side)

    def all(self) -> list[Figure]:
        return [Figure(measure, dict(samples)) for measure, samples in self._samples.items()]
