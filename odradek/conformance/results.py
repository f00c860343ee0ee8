"""What a run found."""

import shlex
from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass, field

from odradek.client.addresses import address_text
from odradek.conformance.baseline import Baseline, Version
from odradek.conformance.check import Check
from odradek.conformance.display import plain
from odradek.conformance.levels.stakes import DEATH, Cause, Level
from odradek.conformance.needs import spans
from odradek.conformance.options import Options
from odradek.conformance.target import Target
from odradek.conformance.verdicts import Outcome

_WORST_FIRST = (Outcome.FAIL, Outcome.COULD_NOT_RUN, Outcome.FLAKY, Outcome.PASS, Outcome.NOT_SUPPORTED)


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
    cause: Cause | None = None
    """What the target did wrong. If the check could not run, that was at a step which sets the scene."""
    output: list[str] = field(default_factory=list)
    """The last lines of a target that died."""

    @property
    def label(self) -> str:
        return ", ".join(f"{api} v{version}" for api, version in self.versions.items())

    @property
    def rank(self) -> tuple[int, int]:
        return _WORST_FIRST.index(self.outcome), self.cause.rank if self.cause else len(Level) + 1

    @property
    def is_held_against_the_target(self) -> bool:
        """A failure that a retry did not repeat is excused, unless it lost data."""
        return self.cause is not None and (self.outcome is not Outcome.FLAKY or self.cause.level is Level.DATA)


@dataclass
class Result:
    check: Check
    attempts: list[Attempt] = field(default_factory=list)
    seconds: float = 0
    provoked: set[tuple[str, str]] = field(default_factory=set)
    sent: set[Version] = field(default_factory=set)
    """The APIs and versions of its requests."""
    known_failure: str | None = None
    """The reason that the file of known failures gives for this check."""
    before: Mapping[Version, Outcome] | None = None
    """What the baseline has for this check, if there is one."""
    may_kill: bool = False
    """Whether the baseline knows that this check kills the target."""
    passed_over: set[Version] = field(default_factory=set)
    """The advertised versions that --quick leaves out."""
    had_no_connection: bool = False

    @property
    def deciding(self) -> Attempt:
        """The attempt that decides the outcome. A check passes only if no version failed or could not run."""
        return min(self.attempts, key=lambda attempt: attempt.rank)

    @property
    def outcome(self) -> Outcome:
        return self.deciding.outcome

    @property
    def by_version(self) -> dict[Version, Attempt]:
        """The worst attempt at each version."""
        worst_last = sorted(self.attempts, key=lambda attempt: attempt.rank, reverse=True)
        return {version: attempt for attempt in worst_last for version in attempt.versions.items()}

    @property
    def lost(self) -> list[Version]:
        """The versions that passed in the baseline and do not pass now, for whatever reason."""
        kept = self.passed_over | {
            version
            for version, attempt in self.by_version.items()
            if attempt.outcome in (Outcome.PASS, Outcome.FLAKY) and not attempt.is_held_against_the_target
        }
        return [each for each, outcome in (self.before or {}).items() if outcome is Outcome.PASS and each not in kept]

    @property
    def gained(self) -> list[Version]:
        passed = [version for version, attempt in self.by_version.items() if attempt.outcome is Outcome.PASS]
        return [] if self.before is None else [each for each in passed if self.before.get(each) is not Outcome.PASS]

    @property
    def is_new_failure(self) -> bool:
        """Whether it fails the run."""
        if self.known_failure is not None:
            return False
        if self.before is not None:
            return bool(self.lost) or (DEATH in self.causes and not self.may_kill)
        return any(attempt.is_held_against_the_target for attempt in self.attempts)

    @property
    def causes(self) -> dict[Cause, list[Attempt]]:
        """The attempts that show each fault of the target's, worst first."""
        found: dict[Cause, list[Attempt]] = {}
        for attempt in sorted(self.attempts, key=lambda attempt: attempt.rank):
            if attempt.cause is not None:
                found.setdefault(attempt.cause, []).append(attempt)
        return found


@dataclass
class Death:
    """One that no check repeats when it runs alone, or after which the target could not be started again."""

    symptom: str
    suspects: list[str]
    """The checks that were running."""
    output: list[str] = field(default_factory=list)


@dataclass
class Run:
    target: Target
    options: Options
    results: list[Result] = field(default_factory=list)
    seconds: float = 0
    left_behind: list[str] = field(default_factory=list)
    unreachable: str | None = None
    """Why no check could start, or no further one."""
    unexplained_deaths: list[Death] = field(default_factory=list)
    was_interrupted: bool = False

    @property
    def address(self) -> str:
        return ",".join(map(address_text, self.target.bootstrap))

    @property
    def counts(self) -> dict[Outcome, int]:
        counted = Counter(result.outcome for result in self.results)
        return {outcome: counted[outcome] for outcome in Outcome}

    @property
    def lost_a_broker(self) -> bool:
        """Whether a listed broker took no connections. That fails the run even if no check has a new failure."""
        return any(result.had_no_connection for result in self.results)

    @property
    def is_complete(self) -> bool:
        """Whether the outcomes say what the target does, so that they can serve as a baseline."""
        return self.counts[Outcome.PASS] > 0 and not (self.unreachable or self.lost_a_broker or self.was_interrupted)

    @property
    def has_a_new_death(self) -> bool:
        """Whether the target died with no check to blame, and the baseline does not know it as one that dies."""
        return bool(self.unexplained_deaths) and not (self.options.baseline and self.options.baseline.target_died)

    @property
    def is_success(self) -> bool:
        return self.is_complete and not (self.has_a_new_death or any(each.is_new_failure for each in self.results))

    @property
    def summary(self) -> str:
        counts = self.counts
        parts = {each: f"{counts[each]} {each.words}" for each in Outcome if counts[each] or each is not Outcome.FLAKY}
        if known := sum(each.outcome is Outcome.FAIL and not each.is_new_failure for each in self.results):
            parts[Outcome.FAIL] += f" ({known} known)"
        return f"{', '.join(parts.values())} in {self.seconds:.1f} s"

    def as_baseline(self, earlier: Baseline | None = None) -> Baseline:
        """The outcomes. What this run has left out by choice stays as `earlier` has it."""
        outcomes = dict(earlier.outcomes if earlier else {})
        for result in self.results:
            kept = {each: old for each, old in outcomes.get(result.check.id, {}).items() if each in result.passed_over}
            found = {each: attempt.outcome for each, attempt in result.by_version.items()}
            if any(attempt.outcome is Outcome.FLAKY for attempt in result.attempts):  # its passes may be luck too
                found |= {each: Outcome.FLAKY for each, outcome in found.items() if outcome is Outcome.PASS}
            outcomes[result.check.id] = kept | found
        died_elsewhere = earlier is not None and earlier.target_died and len(self.results) < len(outcomes)
        killers = frozenset(result.check.id for result in self.results if DEATH in result.causes)
        killers |= earlier.killers - {result.check.id for result in self.results} if earlier else set()
        return Baseline(outcomes, bool(self.unexplained_deaths or killers) or died_elsewhere, killers)

    def command_for(self, check: Check) -> str:
        """The command line that runs this check alone."""
        flags = [each for each in check.conditions if each.startswith("--")]
        return plain(shlex.join([*self.options.invocation, *flags, "--only", check.id]))


def versions_of(attempts: list[Attempt]) -> str:
    return spans(version for attempt in attempts for version in attempt.versions.items())
