"""One run of a test, as the search sees it. It knows neither pytest nor the command line."""

from dataclasses import dataclass, field
from typing import Protocol

from odradek.commands.plans import Event, Plan, PlannedFault, Trace

TIMELINE_LINES = 30


@dataclass(kw_only=True)
class Run:
    plan: Plan
    has_passed: bool
    seconds: float
    trace: Trace | None = None
    """None if the cluster was not there to be asked."""
    timeline: list[str] = field(default_factory=list)
    """Around the first fault."""
    picture: str = ""
    """The timeline of a failed run as HTML, if that was asked for."""
    failure: str = ""
    """What the test said."""
    was_ended: bool = False
    """Whether it hung."""
    has_timed_out: bool = False
    """Whether the test failed with a timeout of its own."""
    exception: str | None = None
    """The name of the exception that ended the test, if it was no assertion."""

    @property
    def struck(self) -> list[tuple[PlannedFault, int]]:
        """The faults that fired, in that order, each with the index of its event."""
        return [(self.plan[strike.fault], strike.event) for strike in self.trace.strikes] if self.trace else []

    @property
    def events(self) -> list[Event]:
        return self.trace.events if self.trace else []


class Runner(Protocol):
    def __call__(self, plan: Plan, limit_s: float | None) -> Run:
        """Run the test afresh with this plan, and end it after `limit_s`.

        With no limit it is the test's ordinary run, which is only traced: no wait of its own is made longer.
        """
