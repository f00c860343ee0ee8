"""Plans, which name faults by the step at which they strike, and the trace of a run that follows one.

A plan is text that survives a shell, such as `kill-before@billing.py:OffsetCommit:billing:2`: the fault, then who sends
the request, its API, its topic or group, and which occurrence it is. `+` joins several.
"""

import re
from collections.abc import Iterable
from typing import Self
from urllib.parse import quote, unquote

import msgspec

from odradek.commands.base import Command
from odradek.commands.fields import Result

STOP = "Stop"
"""In place of an API: the test stops a service."""

FETCHES = ("Fetch", "ShareFetch")

AFTER = "-after"
"""Ends the name of an error that comes although the work was done."""

LASTING = "-lasting"
"""Ends the name of an error that retries get too, for a while."""

HTTP = "HTTP-"
"""Begins the name of an error of the schema registry."""

KILL_LATER = re.compile(r"kill-([0-9]{1,4})ms-later")
"""The fault that kills a service some time after it got records. A trace offers it as `KILL_AT_WORK`."""
KILL_AT_WORK = "kill-0ms-later"

_PLANNED = re.compile(r"([\w-]+)@([^:@]*):(\w+):([^:@]*):([1-9][0-9]{0,8})", re.ASCII)
_ANY_ENDING = "..."  # a shell would expand a star
_MOST_FAULTS = 20


class BadPlan(ValueError):
    """The text is not a plan."""


class Step(msgspec.Struct, frozen=True, order=True):
    """A kind of request, named by what is the same in every run. A name that ends in "..." takes any ending."""

    who: str
    api: str
    subject: str

    def takes(self, event: "Event") -> bool:
        return (
            self.api == event.api
            and _fits(self.who, event.who)
            and any(_fits(self.subject, subject) for subject in event.subjects or [""])
        )


def with_any_ending(beginning: str) -> str:
    return beginning + _ANY_ENDING


def _fits(pattern: str, name: str) -> bool:
    return name.startswith(pattern.removesuffix(_ANY_ENDING)) if pattern.endswith(_ANY_ENDING) else name == pattern


class PlannedFault(msgspec.Struct, frozen=True):
    fault: str
    step: Step
    nth: int

    def __str__(self) -> str:
        who, subject = (quote(name, safe="") for name in (self.step.who, self.step.subject))
        return f"{self.fault}@{who}:{self.step.api}:{subject}:{self.nth}"

    @classmethod
    def parse(cls, text: str) -> Self:
        if not (found := _PLANNED.fullmatch(text.strip())):
            raise BadPlan(
                f"{text[:200]!r} is not FAULT@WHO:API:SUBJECT:N, such as kill-before@billing.py:OffsetCommit:billing:2"
            )
        fault, who, api, subject, nth = found.groups()
        return cls(fault, Step(unquote(who), api, unquote(subject)), int(nth))


Plan = tuple[PlannedFault, ...]


def parse_plan(text: str) -> Plan:
    """Read a plan. Blank text is the plan without faults. Raises BadPlan."""
    if text.count("+") >= _MOST_FAULTS:
        raise BadPlan(f"a plan has at most {_MOST_FAULTS} faults")
    return tuple(map(PlannedFault.parse, text.split("+"))) if text.strip() else ()


def plan_text(plan: Iterable[PlannedFault]) -> str:
    return "+".join(map(str, plan))


class Span(msgspec.Struct, frozen=True):
    """Offsets of one partition, from `first` to `last`. For a commit, both are the committed offset."""

    topic: str
    partition: int
    first: int
    last: int
    is_stored: bool = True
    """False for produced records that the broker did not store, or did not say where. They count from 0."""


class Event(msgspec.Struct, kw_only=True):
    """One occurrence of a step. A Fetch or a ShareFetch is one only if it got records.

    The acknowledgements in a ShareFetch are a step of their own, a ShareAcknowledge, as timing decides which API a
    client sends them in.
    """

    at_s: float
    who: str
    """A service's name, or else the client's id."""
    api: str
    subjects: list[str] = []
    faults: list[str] = []
    """Those that can strike here."""
    instance: int | None = None
    """The number of the service's instance. Null for any other client."""
    start: int = 1
    """2 after that instance's first restart, and so on."""
    software: str = ""
    """The client library and its version, if it told them."""
    spans: list[Span] = []
    """What was fetched, written, committed or acknowledged."""
    errors: list[str] = []
    is_answered: bool = False
    is_idempotent: bool = False
    is_transactional: bool = False
    is_unused: bool = False
    """Whether a SyncGroup gave partitions, and no Fetch has followed."""


class Strike(Result, frozen=True, kw_only=True):
    """A planned fault that fired, by its index in the plan and that of its event in the trace."""

    fault: int
    event: int
    entry: int
    """The id of its line in the journal."""


class Trace(Result, frozen=True, kw_only=True):
    events: list[Event] = []
    strikes: list[Strike] = []
    duration_s: float = 0
    is_cut_short: bool = False
    """Whether there were more events than are kept."""
    own_faults: list[str] = []
    """The commands with which the test itself made trouble."""
    timed_out_wait: str | None = None
    """The name of the last of the test's waits that ran out."""
    internal_errors: list[str] = []
    """What went wrong in the broker while it served a request. The run then says nothing about the service."""
    left_open: list[str] = []
    """The transactional ids whose transaction was left open by an instance that has died."""
    exits: list[tuple[str, int]] = []
    """The instances that ended unasked, each with its status."""


class FollowPlan(Command[None], kw_only=True):
    """Trace clients' steps from here on, and inject the faults of a plan that the explorer printed.

    With `patient`, waits for records and the stop of a service also wait until the clients have got over each fault.
    """

    plan: str = ""
    patient: bool = True


class ReadTrace(Command[Trace], kw_only=True):
    """The steps that clients took since `FollowPlan`, and which of its faults fired."""

    test_control = False
