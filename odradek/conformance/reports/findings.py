"""What the reports have in common: failures by cause, scores by area, and what went ungraded."""

from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass
from itertools import groupby

from odradek.conformance.catalog import all_checks
from odradek.conformance.display import plain
from odradek.conformance.levels.stakes import DEATH, Cause, Level
from odradek.conformance.needs import spans
from odradek.conformance.results import Attempt, Result, Run, versions_of
from odradek.conformance.verdicts import Outcome
from odradek.wire.apis import APIS

LABELS = "The levels are model-labelled."


@dataclass
class Finding:
    cause: Cause
    cases: list[tuple[Result, list[Attempt]]]

    @property
    def kind(self) -> str:
        return self.cause.level.words if self.cause.level else "keeps checks from running"

    @property
    def victim(self) -> str:
        """The client that it breaks, if it names one."""
        cause = self.cause
        return cause.client and f"Breaks {cause.client}" + (f" ({cause.source})." if cause.source else ".")


def findings(results: Iterable[Result]) -> list[Finding]:
    """The failures of these results by cause: the worst level first, and in it the cause with the most checks."""
    by_cause: dict[Cause, Finding] = {}
    for result in results:
        for cause, attempts in result.causes.items():
            by_cause.setdefault(cause, Finding(cause, [])).cases.append((result, attempts))
    return sorted(by_cause.values(), key=lambda each: (each.cause.rank, each.cause != DEATH, -len(each.cases)))


@dataclass
class Score:
    area: str
    passed: int
    failed: Counter[Level | None]
    """By each check's worst level. Under None are those that the target kept from running."""
    ungraded: int

    @property
    def graded(self) -> int:
        return self.passed + self.failed.total()

    @property
    def cells(self) -> list[str]:
        counts = [*(self.failed[level] for level in (*Level, None)), self.ungraded]
        return [f"{self.passed}/{self.graded}" if self.graded else "-", *(str(count or "") for count in counts)]


SCORE_COLUMNS = ("passed", "data", "client", "differs", "blocked", "ungraded")


def scores(run: Run) -> list[Score]:
    """A score for each area. Those with failures of the upper levels come first."""
    found = []
    for area, grouped in groupby(run.results, lambda result: result.check.area):
        results = list(grouped)
        passed = sum(result.outcome is Outcome.PASS for result in results)
        failed = Counter(min(each.causes, key=lambda cause: cause.rank).level for each in results if each.causes)
        found.append(Score(area, passed, failed, len(results) - passed - failed.total()))
    return sorted(found, key=lambda score: (-score.failed[Level.DATA], -score.failed[Level.CLIENT]))


def ungraded_apis(run: Run) -> list[str]:
    """What the target advertises and no check has passed or failed: whole APIs, and then versions of others."""
    graded = {
        version
        for result in run.results
        for version, attempt in result.by_version.items()
        if attempt.outcome in (Outcome.PASS, Outcome.FAIL, Outcome.FLAKY)
    }
    whole, partly = [], []
    for key, versions in sorted(run.target.advertised.items()):
        name = APIS[key].name if key in APIS else f"API key {key}"
        left = [(name, version) for version in versions if (name, version) not in graded]
        if len(left) == len(versions):
            whole.append(name)
        elif left:
            partly.append(spans(left))
    return whole + partly


def evidence(attempts: list[Attempt]) -> list[tuple[str, str]]:
    """The first attempt in full. Others are listed with it if their reason is the same, and else with their own."""
    by_reason: dict[str, list[Attempt]] = {}
    for attempt in attempts:
        by_reason.setdefault(attempt.reason, []).append(attempt)
    first, (alike, *others) = attempts[0], by_reason.values()
    lines = [
        ("at", first.label),
        ("because", first.reason),
        ("request", first.request),
        ("response", first.response),
        ("after", ", ".join(first.earlier)),
        *(("printed", line) for line in first.output),
        ("also at", versions_of(alike[1:])),
        *(("and at", f"{versions_of(each)}: {each[0].reason}") for each in others),
    ]
    return [(title, text) for title, text in lines if text]


def details(run: Run, result: Result, attempts: list[Attempt] | None = None) -> list[str]:
    """Why a check did not pass, line by line: at these attempts, or at all that did not."""
    if attempts is None:
        attempts = sorted((each for each in result.attempts if each.outcome is not Outcome.PASS), key=lambda a: a.rank)
    lines = [
        ("lost", spans(result.lost)),
        *(evidence(attempts) if attempts else ()),
        ("flaky", versions_of([each for each in attempts if each.outcome is Outcome.FLAKY])),
        ("known", result.known_failure or ""),
        ("rerun", run.command_for(result.check) if result.causes or result.lost else ""),
    ]
    return [f"{title + ':':<10}{text}" for title, text in lines if text]


def notes(run: Run) -> list[str]:
    """What concerns the run as a whole."""
    lines = []
    for death in run.unexplained_deaths:
        lines.append(f"The target died{', which fails the run' * run.has_a_new_death}: {death.symptom}")
        how = "None of them killed it alone" if run.options.target_command else "--jobs 1 tells which one killed it"
        lines.append(f"  These checks were running: {', '.join(death.suspects)}. {how}")
        lines += [f"  printed: {line}" for line in death.output]
    if run.lost_a_broker:
        lines.append("A broker that the target lists could not be reached, which fails the run")
    if run.unreachable:
        lines.append(f"The run could not go on: {run.unreachable}")
    if flaky := [each.check.id for each in run.results if any(a.outcome is Outcome.FLAKY for a in each.attempts)]:
        lines.append(f"Flaky, as they failed and then passed: {', '.join(flaky)}")
    if (baseline := run.options.baseline) is not None:
        lines += _against_the_baseline(run)
        if strangers := sorted(baseline.outcomes.keys() - {check.id for check in all_checks()}):
            lines.append(plain(f"The baseline has checks that do not exist: {', '.join(strangers)}"))
    return lines


def _against_the_baseline(run: Run) -> list[str]:
    lines = [f"Against the baseline, {sum(bool(each.lost) for each in run.results)} checks lost a pass"]
    if gained := [each.check.id for each in run.results if each.gained]:
        lines.append(f"New passes, which --write-baseline would keep: {', '.join(gained)}")
    unknown = [
        result.check.id
        for result in run.results
        if any(each.cause and version not in (result.before or {}) for version, each in result.by_version.items())
    ]
    return lines + [f"Failures at versions that the baseline does not have: {', '.join(unknown)}"] * bool(unknown)
