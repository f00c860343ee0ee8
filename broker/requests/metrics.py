"""Counting the requests of one process's brokers. It outlives their restarts.

Nothing that a client chooses is a key here, only brokers, APIs and error codes, so its size has a bound.
"""

from __future__ import annotations

from bisect import bisect_left
from collections import Counter, defaultdict
from collections.abc import Sequence, Sized
from typing import TYPE_CHECKING, NamedTuple

import trio

from odradek.broker.network.peer_names import is_a_broker
from odradek.wire.declaration import Response
from odradek.wire.error_codes import error_codes

if TYPE_CHECKING:
    from odradek.broker.requests.context import RequestContext
    from odradek.broker.requests.routes import Arrival, Route

DURATION_BOUNDS_S = (0.0001, 0.00025, 0.0005, 0.001, 0.0025, 0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1, 2.5, 5, 30)


class Source(NamedTuple):
    broker: int
    api: str
    is_from_broker: bool


class Tally:
    __slots__ = ("bytes_in", "bytes_out", "durations", "errors", "total_s")

    def __init__(self) -> None:
        self.bytes_in = self.bytes_out = 0
        self.total_s = 0.0
        self.durations = [0] * (len(DURATION_BOUNDS_S) + 1)
        """How many requests took up to each bound and more than the one before. The last is for all slower ones."""
        self.errors: Counter[int] = Counter()

    @property
    def requests(self) -> int:
        return sum(self.durations)


class RequestMetrics:
    def __init__(self) -> None:
        self.is_on = False
        """While it is off, a request costs one look at this."""
        self._tallies: defaultdict[tuple[int, str, bool], Tally] = defaultdict(Tally)

    def count(
        self,
        route: Route,
        context: RequestContext,
        arrival: Arrival,
        response: Response | None,
        frame: Sequence[Sized] | None,
    ) -> None:
        is_from_broker = route.between_brokers or is_a_broker(context.client_id)
        tally = self._tallies[context.broker.id, route.api.name, is_from_broker]
        duration_s = trio.current_time() - arrival.at
        tally.durations[bisect_left(DURATION_BOUNDS_S, duration_s)] += 1
        tally.total_s += duration_s
        tally.bytes_in += arrival.size
        tally.bytes_out += sum(map(len, frame or ()))
        if response is not None:
            for code in error_codes(response, context.version):
                tally.errors[code] += 1

    def tallies(self) -> dict[Source, Tally]:
        return {Source(*key): self._tallies[key] for key in sorted(self._tallies)}
