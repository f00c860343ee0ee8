"""The report in a terminal."""

from collections import Counter
from collections.abc import Iterator

from odradek.conformance.check import Check
from odradek.conformance.levels.causes import level_of, stakes_of
from odradek.conformance.levels.stakes import Level
from odradek.conformance.reports.findings import (
    LABELS,
    SCORE_COLUMNS,
    Finding,
    details,
    findings,
    notes,
    scores,
    ungraded_apis,
)
from odradek.conformance.results import Result, Run, versions_of
from odradek.conformance.verdicts import Outcome

_LEFT_BEHIND_SHOWN = 20
_MINOR_FAILURES_IN_FULL = 10


def level_in_words(check: Check) -> str:
    level = level_of(check.id)
    clients = dict.fromkeys(cause.client for cause, _ in stakes_of(check.id))
    return f"breaks {', '.join(clients)}" if level is Level.CLIENT else level.words


def describe_check(check: Check) -> str:
    needs = ", ".join(map(str, (*check.subjects, *check.needs)))
    facts = "; ".join([needs, f"Kafka {' and '.join(check.releases)}", *check.conditions])
    return f"{check.id}\n    {check.rule}\n    At worst a failure {level_in_words(check)}.\n    {facts}"


def result_line(result: Result) -> str:
    is_known = result.outcome is Outcome.FAIL and not result.is_new_failure
    return f"{'known failure' if is_known else result.outcome.words:<14}{result.check.id}"


def closing_lines(run: Run) -> Iterator[str]:
    yield from _failures(run)
    yield ""
    yield from _score_table(run)
    for outcome in (Outcome.NOT_SUPPORTED, Outcome.COULD_NOT_RUN):
        reasons = Counter(result.deciding.reason for result in run.results if result.outcome is outcome)
        for reason, count in reasons.most_common():
            yield f"{count:>4} {outcome.words}: {reason}"
    if ungraded := ungraded_apis(run):
        yield f"Advertised and not graded: {', '.join(ungraded)}"
    for result in run.results:
        if result.known_failure is not None and result.outcome is Outcome.PASS:
            yield f"{result.check.id} passes, and can leave the file of known failures"
    shown = 0 if run.options.target_command else _LEFT_BEHIND_SHOWN
    yield from (f"Could not remove {thing}" for thing in run.left_behind[:shown])
    if (more := len(run.left_behind) - shown) > 0:
        yield f"Could not remove {more} {'more' if shown else 'things'}, which --json lists"
    yield from notes(run)
    yield run.summary


def _failures(run: Run) -> Iterator[str]:
    """Those that fail the run, and the flaky ones."""
    shown = [each for each in run.results if each.is_new_failure or each.outcome is Outcome.FLAKY]
    found = findings(shown)
    minor = sum(len(each.cases) for each in found if each.cause.level in (Level.DIFFERS, None))
    if found:
        yield f"\nFailures by cause, worst first. {LABELS}"
    for finding in found:
        is_major = finding.cause.level in (Level.DATA, Level.CLIENT)
        yield from _finding(run, finding, in_full=is_major or minor <= _MINOR_FAILURES_IN_FULL)
    for result in shown:
        if not result.causes:
            yield f"\nLOST {result.check.id}\n  {result.check.rule}"
            yield from (f"    {line}" for line in details(run, result))


def _finding(run: Run, finding: Finding, *, in_full: bool) -> Iterator[str]:
    yield f"\n{finding.kind.upper()}: {finding.cause.text} {finding.victim}".rstrip()
    for result, attempts in finding.cases:
        if in_full:
            yield f"  {result.check.id}: {result.check.rule}"
            yield from (f"    {line}" for line in details(run, result, attempts))
        else:
            alike = [each for each in attempts if each.reason == attempts[0].reason]
            yield f"  {result.check.id} at {versions_of(alike)}: {attempts[0].reason}"
            yield f"    {run.command_for(result.check)}"


def _score_table(run: Run) -> Iterator[str]:
    rows = [["area", *SCORE_COLUMNS], *([score.area, *score.cells] for score in scores(run))]
    width = max(len(row[0]) for row in rows)
    for area, *cells in rows:
        yield (area.ljust(width) + "".join(cell.rjust(10) for cell in cells)).rstrip()
    yield ""
