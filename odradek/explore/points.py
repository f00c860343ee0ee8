"""Finds the points at which something can go wrong, in the traces of calm runs."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from itertools import pairwise
from os.path import commonprefix
from typing import Literal, NamedTuple

from odradek.commands.heartbeat_apis import HEARTBEAT_APIS
from odradek.commands.plans import FETCHES, KILL_AT_WORK, STOP, Event, PlannedFault, Step, with_any_ending
from odradek.commands.registry_apis import REGISTRY_APIS

Place = Literal["first with work behind it", "first", "first in another sequence", "second", "last"]

# Timers send these, so only the first is at the same place in every run.
PERIODIC = (*HEARTBEAT_APIS, "FindCoordinator", "Heartbeat", "Metadata")
_RESULTS = ("Produce", "OffsetCommit", "TxnOffsetCommit", "ShareAcknowledge", "EndTxn", STOP)
_SHORTEST_WORK_MS, _LONGEST_WORK_MS = 10, 1500


class Point(NamedTuple):
    step: Step
    nth: int
    place: Place
    faults: list[str]
    is_of_a_service: bool
    is_transactional: bool

    def planned(self) -> list[PlannedFault]:
        return [PlannedFault(fault, self.step, self.nth) for fault in self.faults]


class Names:
    """Gives each name the form that it has in all runs. Of one with a counter or a UUID, that is its beginning."""

    def __init__(self, one_run: Sequence[Event], another: Sequence[Event]) -> None:
        self._beginnings: set[str] = set()
        self._lasting: set[str] = set()
        for ones, others in zip(_names_in(one_run), _names_in(another), strict=True):
            self._lasting |= ones & others
            for name in ones - others:
                shared = [commonprefix([name, other]) for other in others - ones]  # noqa: RUF071 - these are no paths
                if shared:  # else only one run got round to it
                    self._beginnings.add(re.sub(r"[^\W_]+$", "", max(shared, key=len)))

    def __getitem__(self, name: str) -> str:
        fitting = [beginning for beginning in self._beginnings if name.startswith(beginning)]
        return with_any_ending(max(fitting, key=len)) if fitting and name and name not in self._lasting else name

    def steps_of(self, event: Event) -> list[Step]:
        subjects = dict.fromkeys(self[subject] for subject in event.subjects or [""])
        return [Step(self[event.who], event.api, subject) for subject in subjects]


def _names_in(events: Sequence[Event]) -> tuple[set[str], set[str]]:
    return {event.who for event in events}, {subject for event in events for subject in event.subjects}


def occurrences(events: Sequence[Event], names: Names) -> Iterator[tuple[int, Step, int]]:
    """Each event's index with each step that it is, and which occurrence of that step, counted as a plan counts."""
    by_api: defaultdict[str, dict[Step, None]] = defaultdict(dict)
    for event in events:
        by_api[event.api].update(dict.fromkeys(names.steps_of(event)))
    counts: Counter[Step] = Counter()
    for index, event in enumerate(events):
        counts.update(step for step in by_api[event.api] if step.takes(event))
        for step in names.steps_of(event):
            yield index, step, counts[step]


def points_in(events: Sequence[Event], names: Names, start: int = 0) -> list[Point]:
    """The points from the event `start` on. Repeats of a step are alike, so a few stand for all."""
    repeats: defaultdict[Step, list[tuple[int, int]]] = defaultdict(list)
    for index, step, nth in occurrences(events, names):
        if index >= start:
            repeats[step].append((index, nth))
    before = _steps_before(events)
    points = []
    for step, each in repeats.items():
        places: dict[tuple[int, int], Place] = {each[0]: "first"}
        # In mid-batch, a fault can also reorder or skip the records that follow.
        in_a_batch = (one for one, following in pairwise(each) if before[following[0]] == step.api)
        places[next(in_a_batch, each[0])] = "first with work behind it"
        if step.api not in PERIODIC:
            seen = set()
            for index, nth in each:
                if before[index] not in seen:
                    seen.add(before[index])
                    places.setdefault((index, nth), "first in another sequence")
            places.setdefault(each[min(1, len(each) - 1)], "second")
            places.setdefault(each[-1], "last")
        for (index, nth), place in places.items():
            if faults := faults_at(events, index):
                event = events[index]
                points.append(Point(step, nth, place, faults, _may_be_a_services(event), event.is_transactional))
    return points


def _may_be_a_services(event: Event) -> bool:
    return event.instance is not None or event.api in REGISTRY_APIS  # the registry cannot tell


def _steps_before(events: Sequence[Event]) -> list[str | None]:
    """For each event, the API of the last result that its sender had produced or committed, or Fetch."""
    latest: dict[str, str] = {}
    before = []
    for event in events:
        before.append(latest.get(event.who))
        if event.api in (*_RESULTS, *FETCHES):
            latest[event.who] = event.api
    return before


def faults_at(events: Sequence[Event], index: int) -> list[str]:
    """The faults that an event offers. A kill at work is timed for the middle of the work on the fetched records."""
    event = events[index]
    faults = [fault for fault in event.faults if fault != KILL_AT_WORK]
    if KILL_AT_WORK in event.faults:
        later = (events[other] for other in range(index + 1, len(events)))
        result = next((other for other in later if other.who == event.who and other.api in _RESULTS), event)
        work_ms = min(round((result.at_s - event.at_s) * 1000), _LONGEST_WORK_MS)
        if work_ms >= _SHORTEST_WORK_MS:
            faults.append(f"kill-{work_ms // 2}ms-later")
    return faults
