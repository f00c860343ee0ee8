"""How a check is declared, and the ways in which one ends without passing.

    @check("Fetch 7+", needs="Produce")
    async def unknown_session(t: Probe) -> None:
        "An unknown session id gets FETCH_SESSION_ID_NOT_FOUND."

In checks/fetch.py that is the check `fetch.unknown-session`, and its docstring is the rule. It runs once for each
version of Fetch from 7 on that the target advertises.
"""

from __future__ import annotations

import pkgutil
import re
from collections.abc import Awaitable, Callable, Sequence
from dataclasses import dataclass
from fnmatch import fnmatchcase
from functools import cache
from importlib import import_module
from typing import TYPE_CHECKING

from odradek.conformance import checks
from odradek.conformance.retired import RETIRED
from odradek.wire.apis import APIS, Api

if TYPE_CHECKING:
    from odradek.conformance.probe import Probe

Body = Callable[["Probe"], Awaitable[None]]

RELEASES = ("3.9", "4.4")
API_BY_NAME = {api.name: api for api in APIS.values()}


class Failed(Exception):
    """The target broke the rule."""


class Hung(Failed):
    """The target did not answer in time."""


class Disconnected(Failed):
    """The target closed the connection instead of answering."""


class NotSupported(Exception):
    """The target does not claim to have what the check is about."""


class CouldNotRun(Exception):
    """The check did not get as far as its rule."""


class NoConnection(CouldNotRun):
    """A broker that the target lists let nobody in. That says nothing of the rule, but the run is no success."""


@dataclass(frozen=True)
class Need:
    """An API, and the versions of it that will do."""

    api: Api
    versions: range

    @classmethod
    def parse(cls, text: str) -> Need:
        """From "Fetch", "Fetch 7", "Fetch 7+" or "Fetch 7-12". A version that Kafka 4 dropped must be named."""
        found = re.fullmatch(r"(\w+)(?: (\d+)(?:(\+)|-(\d+))?)?", text)
        assert found, text
        name, first, is_open, last = found.groups()
        api = API_BY_NAME[name]
        if first is None:
            return cls(api, api.versions)
        if int(first) < api.min_version:
            api = RETIRED[name]
        return cls(api, range(int(first), (api.max_version if is_open else int(last or first)) + 1))

    def __str__(self) -> str:
        return f"{self.api.name} {span(self.versions)}"


@dataclass(frozen=True)
class Check:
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
    def area(self) -> str:
        return self.id.partition(".")[0]


_declared: dict[str, Check] = {}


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
        assert name not in _declared, name
        _declared[name] = Check(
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


@cache
def all_checks() -> tuple[Check, ...]:
    """By area, and within one in the order of its file."""
    for module in pkgutil.iter_modules(checks.__path__):
        import_module(f"{checks.__name__}.{module.name}")
    return tuple(sorted(_declared.values(), key=lambda each: each.area))


def matching(pattern: str) -> list[Check]:
    """The checks that an area, an id or a pattern with `*` names. Raises ValueError if there is none."""
    found = [each for each in all_checks() if each.area == pattern or fnmatchcase(each.id, pattern)]
    if not found:
        raise ValueError(f"no check or area matches {pattern!r}; --list shows them")
    return found


def select(only: Sequence[str] = (), skip: Sequence[str] = ()) -> list[Check]:
    wanted = {each.id for pattern in only or ["*"] for each in matching(pattern)}
    wanted -= {each.id for pattern in skip for each in matching(pattern)}
    if not wanted:
        raise ValueError("every check that is selected is also skipped")
    return [each for each in all_checks() if each.id in wanted]


def span(versions: Sequence[int]) -> str:
    return f"v{versions[0]}" if len(versions) == 1 else f"v{versions[0]}-{versions[-1]}"
