"""What a run found."""

from collections import Counter
from dataclasses import dataclass, field
from enum import StrEnum

from odradek.conformance.check import Check
from odradek.conformance.target import Target


class Outcome(StrEnum):
    PASS = "pass"
    FAIL = "fail"
    NOT_SUPPORTED = "not_supported"
    COULD_NOT_RUN = "could_not_run"

    @property
    def words(self) -> str:
        return self.value.replace("_", " ")


@dataclass
class Attempt:
    """One run of a check. Its texts are single lines without control characters."""

    versions: dict[str, int]
    outcome: Outcome
    reason: str = ""
    request: str = ""
    response: str = ""
    earlier: list[str] = field(default_factory=list)
    """The APIs of the requests that led up to it."""

    @property
    def label(self) -> str:
        return ", ".join(f"{api} v{version}" for api, version in self.versions.items())


@dataclass
class Result:
    check: Check
    attempts: list[Attempt] = field(default_factory=list)
    seconds: float = 0
    provoked: set[tuple[str, str]] = field(default_factory=set)
    sent: set[tuple[str, int]] = field(default_factory=set)
    """The APIs and versions of its requests."""
    known_failure: str | None = None
    """The reason that the file of known failures gives for this check."""
    had_no_connection: bool = False

    @property
    def deciding(self) -> Attempt:
        """The attempt that decides the outcome. A check passes only if no version failed or could not run."""
        order = (Outcome.FAIL, Outcome.COULD_NOT_RUN, Outcome.PASS, Outcome.NOT_SUPPORTED)
        return min(self.attempts, key=lambda attempt: order.index(attempt.outcome))

    @property
    def outcome(self) -> Outcome:
        return self.deciding.outcome

    @property
    def is_new_failure(self) -> bool:
        return self.outcome is Outcome.FAIL and self.known_failure is None

    def details(self) -> list[str]:
        """Why it did not pass, line by line."""
        attempt = self.deciding
        alike = [each.label for each in self.attempts if each.outcome is attempt.outcome and each is not attempt]
        lines = {
            "at": attempt.label,
            "because": attempt.reason,
            "request": attempt.request,
            "response": attempt.response,
            "after": ", ".join(attempt.earlier),
            "also at": "; ".join(alike),
            "known": self.known_failure,
        }
        return [f"{title + ':':<10}{text}" for title, text in lines.items() if text]


@dataclass
class Run:
    target: Target
    release: str | None
    results: list[Result] = field(default_factory=list)
    seconds: float = 0
    left_behind: list[str] = field(default_factory=list)
    unreachable: str | None = None
    """Why no check could start."""
    was_interrupted: bool = False

    @property
    def address(self) -> str:
        return ",".join(f"{host}:{port}" for host, port in self.target.bootstrap)

    @property
    def counts(self) -> dict[Outcome, int]:
        counted = Counter(result.outcome for result in self.results)
        return {outcome: counted[outcome] for outcome in Outcome}

    @property
    def lost_a_broker(self) -> bool:
        """Whether a broker stopped accepting connections. That fails the run even if no check has a new failure."""
        return any(result.had_no_connection for result in self.results)

    @property
    def is_success(self) -> bool:
        has_new_failure = any(result.is_new_failure for result in self.results)
        return self.counts[Outcome.PASS] > 0 and not (has_new_failure or self.lost_a_broker or self.was_interrupted)

    @property
    def summary(self) -> str:
        parts = {outcome: f"{count} {outcome.words}" for outcome, count in self.counts.items()}
        if known := sum(each.outcome is Outcome.FAIL and not each.is_new_failure for each in self.results):
            parts[Outcome.FAIL] += f" ({known} known)"
        return f"{', '.join(parts.values())} in {self.seconds:.1f} s"
