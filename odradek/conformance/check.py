"""Declares checks.

    @check("Fetch 7+", needs="Produce")
    async def unknown_session(t: Probe) -> None:
        "An unknown session id gets FETCH_SESSION_ID_NOT_FOUND."

In checks/fetch.py that is the check `fetch.unknown-session`, and its docstring is the rule. It runs once for each
version of Fetch from 7 on that the target advertises.
"""

from __future__ import annotations

from collections.abc import Awaitable, Callable
from dataclasses import dataclass

from odradek.conformance.needs import Need
from odradek.conformance.probe import Probe
from odradek.conformance.settings import Premise, premises_of

Body = Callable[[Probe], Awaitable[None]]

RELEASES = ("3.9", "4.4")


@dataclass(frozen=True)
class Check:
    """One rule of Kafka's, the function that tests it, and what that needs of the target."""

    id: str
    rule: str
    body: Body
    subjects: tuple[Need, ...]
    """What the rule is about. The body runs until every advertised version of each has had its turn."""
    needs: tuple[Need, ...]
    """What else the body sends, in the newest version that will do. Finding and creating things goes without saying."""
    releases: tuple[str, ...]
    brokers: int
    is_broker_wide: bool
    is_slow: bool
    """It waits for one of the broker's timers, so its versions run side by side."""
    is_long: bool
    """It sends so many requests that it can take minutes, and so runs only when that is asked for."""

    @property
    def conditions(self) -> list[str]:
        """What it takes besides APIs."""
        flags = ["--broker-wide"] * self.is_broker_wide + ["--long"] * self.is_long
        return [f"{self.brokers} brokers"] * (self.brokers > 1) + flags

    @property
    def premises(self) -> list[Premise]:
        return list(premises_of(self.id, *(need.api.name for need in (*self.subjects, *self.needs))))

    @property
    def area(self) -> str:
        return self.id.partition(".")[0]


DECLARED: dict[str, Check] = {}
"""By id, the checks of the modules that have been imported."""


def check(
    *subjects: str,
    needs: str = "",
    only: str = "",
    brokers: int = 1,
    broker_wide: bool = False,
    slow: bool = False,
    long: bool = False,
) -> Callable[[Body], Body]:
    """Declare a check. `needs` is a list with commas, and `only` the one Kafka release that has the rule.

    Unless the user names a release, a check runs wherever its needs are met. So if the other release would meet them
    and answer otherwise, the check takes `Probe.by_release` instead of `only`.
    """

    def declare(body: Body) -> Body:
        name = f"{body.__module__.rpartition('.')[2]}.{body.__name__}".replace("_", "-")
        assert name not in DECLARED, name
        DECLARED[name] = Check(
            id=name,
            rule=(body.__doc__ or "").partition("\n")[0],
            body=body,
            subjects=tuple(map(Need.parse, subjects)),
            needs=tuple(Need.parse(need) for need in needs.split(", ") if need),
            releases=(only,) if only else RELEASES,
            brokers=brokers,
            is_broker_wide=broker_wide,
            is_slow=slow,
            is_long=long,
        )
        return body

    return declare
