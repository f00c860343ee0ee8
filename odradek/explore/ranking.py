"""Orders plans, likeliest to show a bug first.

A service's own code decides what happens between reading a record, acting on it and committing it. So faults around
writes and commits come first, and those that a client library handles unseen come last. Many faults look the same to a
service, and one of each kind is tried at all likely points before a second. The weights are judgement.
"""

from collections import Counter
from collections.abc import Iterator, Sequence
from typing import Protocol

from odradek.commands.heartbeat_apis import HEARTBEAT_APIS
from odradek.commands.plans import AFTER, KILL_LATER, LASTING, STOP, Plan, PlannedFault
from odradek.commands.registry_apis import REGISTRY_APIS
from odradek.explore.points import Names, Place, Point, points_in
from odradek.explore.runs import Run

_BY_API = {
    "Produce": 1.0,
    "OffsetCommit": 1.0,
    "ShareAcknowledge": 1.0,
    "EndTxn": 0.95,
    STOP: 0.9,
    "Fetch": 0.85,
    "ShareFetch": 0.85,
    **dict.fromkeys(REGISTRY_APIS, 0.8),  # their errors reach the service's code, from a serializer
    "TxnOffsetCommit": 0.75,
    "AddOffsetsToTxn": 0.55,
    "AddPartitionsToTxn": 0.5,
    "ListOffsets": 0.4,
    "OffsetFetch": 0.4,
    "InitProducerId": 0.35,
    "JoinGroup": 0.3,
    "SyncGroup": 0.3,
    **dict.fromkeys(HEARTBEAT_APIS, 0.25),
    "Heartbeat": 0.25,
    "FindCoordinator": 0.25,
    "Metadata": 0.2,
    "LeaveGroup": 0.1,
}
_OTHER_API = 0.5

_FAILS_THOUGH_DONE, _FAILS, _OUTAGE, _SLOW = "fails though done", "fails", "outage", "slow"

# What a service sees of each fault, and its weight.
_BY_FAULT = {
    "kill-before": ("dies before", 1.0),
    "kill-after": ("dies after", 0.95),
    "lose-reply": (_FAILS_THOUGH_DONE, 0.85),
    "transaction-timeout": ("is fenced", 0.85),
    "expire-locks": ("loses its locks", 0.9),
    "evict": ("is evicted", 0.8),
    "zombie": ("has a zombie", 0.8),
    "add-instance": ("shares its partitions", 0.7),
    "rebalance": ("rebalances", 0.7),
    "no-leader": (_OUTAGE, 0.7),
    "no-coordinator": (_OUTAGE, 0.6),
    "restart-broker": ("loses all connections", 0.5),
    "move-coordinator": (_FAILS, 0.75),
    "move-leader": (_FAILS, 0.75),
    "lose-request": (_FAILS, 0.65),
    "late-reply": (_SLOW, 0.55),
    "late-request": (_SLOW, 0.5),
    "unknown-topic": ("misses a topic", 2.5),  # it strikes only at Metadata, where little else matters
}
_KILL_AT_WORK = ("dies at work", 0.9)
_ERROR, _ERROR_AFTER, _LASTING_ERROR = (_FAILS, 0.7), (_FAILS_THOUGH_DONE, 0.7), (_OUTAGE, 0.65)

# These requests change nothing when they are repeated.
_SAFE_TO_REPEAT = {
    ("Fetch", "dies after"): 0.8,
    ("Fetch", _FAILS): 0.5,
    ("Fetch", _FAILS_THOUGH_DONE): 0.5,
    ("OffsetCommit", _FAILS_THOUGH_DONE): 0.6,
    ("ShareAcknowledge", _FAILS_THOUGH_DONE): 0.6,
    ("ShareFetch", "dies after"): 0.8,
    ("ShareFetch", _FAILS): 0.5,
    ("ShareFetch", _FAILS_THOUGH_DONE): 0.5,
}
_INSIDE_A_TRANSACTION = 0.6  # it is aborted wherever the service dies, and a write in it is idempotent

_BY_PLACE: dict[Place, float] = {
    "first with work behind it": 1.0,
    "first": 0.75,
    "first in another sequence": 0.7,
    "second": 0.6,
    "last": 0.55,
}
_BESIDE_A_SERVICE = 0.4  # other clients are then mostly the test's own
_SAME_KIND_AT_A_POINT = 0.55
_SAME_KIND_ELSEWHERE = 0.94


class Strategy(Protocol):
    """Proposes plans, and hears how each has gone."""

    singles: Sequence[PlannedFault]
    """All single faults that there are to try."""

    def plans(self) -> Iterator[Plan]: ...

    def note_pass(self, run: Run) -> None: ...


class LikeliestFirst:
    """Each fault alone, and then pairs whose second fault strikes while the clients get over the first."""

    def __init__(self, first: Run, second: Run) -> None:
        self._names = Names(first.events, second.events)
        points = {(one.step, one.nth): one for run in (first, second) for one in points_in(run.events, self._names)}
        self._has_service = any(point.is_of_a_service for point in points.values())
        self._weights = self._weigh(list(points.values()))
        self._passed: list[Run] = []
        self.singles: Sequence[PlannedFault] = list(self._weights)

    def plans(self) -> Iterator[Plan]:
        yield from ((planned,) for planned in self.singles)
        pairs: dict[Plan, float] = {}
        for run in self._passed:
            ((first, index),) = run.struck
            for second, weight in self._weigh(points_in(run.events, self._names, index + 1)).items():
                pairs[first, second] = self._weights[first] * weight
        yield from sorted(pairs, key=pairs.__getitem__, reverse=True)

    def note_pass(self, run: Run) -> None:
        if len(run.plan) == 1:
            self._passed.append(run)

    def _weigh(self, points: list[Point]) -> dict[PlannedFault, float]:
        """The faults at these points, heaviest first."""
        weights: dict[PlannedFault, float] = {}
        kinds: dict[PlannedFault, str] = {}
        for point in points:
            share = _BY_API.get(point.step.api, _OTHER_API) * _BY_PLACE[point.place]
            if self._has_service and not point.is_of_a_service:
                share *= _BESIDE_A_SERVICE
            for planned in point.planned():
                kinds[planned], weight = _kind_and_weight(planned.fault)
                weights[planned] = share * weight * _discount(point, kinds[planned])
        here: Counter[object] = Counter()
        anywhere: Counter[str] = Counter()
        for planned in sorted(weights, key=weights.__getitem__, reverse=True):
            kind = kinds[planned]
            at_point = (planned.step, planned.nth, kind)
            weights[planned] *= _SAME_KIND_AT_A_POINT ** here[at_point] * _SAME_KIND_ELSEWHERE ** anywhere[kind]
            anywhere[kind] += not here[at_point]
            here[at_point] += 1
        return dict(sorted(weights.items(), key=lambda item: item[1], reverse=True))


def _kind_and_weight(fault: str) -> tuple[str, float]:
    if fault in _BY_FAULT:
        return _BY_FAULT[fault]
    if KILL_LATER.fullmatch(fault):
        return _KILL_AT_WORK
    return _LASTING_ERROR if fault.endswith(LASTING) else _ERROR_AFTER if fault.endswith(AFTER) else _ERROR


def _discount(point: Point, kind: str) -> float:
    api = point.step.api
    if point.is_transactional and api != "EndTxn" and kind in ("dies before", _FAILS_THOUGH_DONE, _FAILS):
        return _INSIDE_A_TRANSACTION
    return _SAFE_TO_REPEAT.get((api, kind), 1)
