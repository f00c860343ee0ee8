"""The three levels, and what it takes for a failure to reach one of the upper two."""

from dataclasses import dataclass
from enum import StrEnum

from odradek.conformance.needs import Need
from odradek.conformance.verdicts import Difference


class Level(StrEnum):
    DATA = "data"
    CLIENT = "client"
    DIFFERS = "differs"

    @property
    def words(self) -> str:
        return {"data": "loses or corrupts data", "client": "breaks a client", "differs": "only differs"}[self]


@dataclass(frozen=True)
class Cause:
    """What failures have in common, so that one fix may mend them all."""

    level: Level | None
    """None for a failure at a step that only sets the scene."""
    text: str
    client: str = ""
    source: str = ""
    """Where the client's code shows it."""

    @property
    def rank(self) -> int:
        return len(Level) if self.level is None else list(Level).index(self.level)


DEATH = Cause(Level.CLIENT, "The target dies.", "every client that is connected")


@dataclass(frozen=True)
class Sign:
    """A difference in a check that shows a cause. Any other difference in that check only differs."""

    checks: str
    """Their ids, with spaces between."""
    api: str
    """As a check names it, so "Produce 3-11" leaves out the other versions."""
    about: str
    received: str | None = None
    """If it takes this very value, as reports show it."""
    expected: str | None = None

    def is_in(self, difference: Difference, versions: dict[str, int]) -> bool:
        need = Need.parse(self.api)
        return (
            (difference.api, difference.about) == (need.api.name, self.about)
            and versions.get(need.api.name, need.versions[0]) in need.versions
            and self.received in (None, difference.received)
            and self.expected in (None, difference.expected)
        )


Stakes = dict[Cause, list[Sign]]
