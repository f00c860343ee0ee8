"""The report in a terminal."""

from collections import Counter
from collections.abc import Iterator

from odradek.conformance.check import Check
from odradek.conformance.results import Outcome, Result, Run

_LEFT_BEHIND_SHOWN = 20


def describe_check(check: Check) -> str:
    needs = ", ".join(map(str, (*check.subjects, *check.needs)))
    notes = "; ".join([needs, f"Kafka {' and '.join(check.releases)}", *check.conditions])
    return f"{check.id}\n    {check.rule}\n    {notes}"


def result_line(result: Result) -> str:
    is_known = result.outcome is Outcome.FAIL and not result.is_new_failure
    return f"{'known failure' if is_known else result.outcome.words:<14}{result.check.id}"


def closing_lines(run: Run) -> Iterator[str]:
    for result in run.results:
        if result.is_new_failure:
            yield f"\nFAIL {result.check.id}\n  {result.check.rule}"
            yield from (f"    {line}" for line in result.details())
    yield ""
    for outcome in (Outcome.NOT_SUPPORTED, Outcome.COULD_NOT_RUN):
        reasons = Counter(result.deciding.reason for result in run.results if result.outcome is outcome)
        for reason, count in reasons.most_common():
            yield f"{count:>4} {outcome.words}: {reason}"
    for result in run.results:
        if result.known_failure is not None and result.outcome is Outcome.PASS:
            yield f"{result.check.id} passes, and can leave the file of known failures"
    yield from (f"Could not remove {thing}" for thing in run.left_behind[:_LEFT_BEHIND_SHOWN])
    if (more := len(run.left_behind) - _LEFT_BEHIND_SHOWN) > 0:
        yield f"Could not remove {more} more, which --json lists"
    if run.lost_a_broker:
        yield "A broker that the target lists could not be reached, which fails the run"
    yield run.summary
