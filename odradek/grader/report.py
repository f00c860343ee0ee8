"""A grade as lines of text."""

from collections import Counter
from collections.abc import Callable, Iterator

from odradek.grader.contract import Verb
from odradek.grader.grades import Accusation, Grade

_PLANS_SHOWN = 3


def grade_lines(verb: Verb, grade: Grade, replay: Callable[[str], str]) -> Iterator[str]:
    """The accusations, what else is worth knowing, and the verdict. `replay` gives the command for a plan."""
    if grade.not_graded:
        reason, *output = grade.not_graded.splitlines()
        yield f"{verb}: not graded: {reason}"
        yield from (f"  | {line}" for line in output)
        return
    for accusation in grade.accusations:
        yield from accusation_lines(verb, accusation)
        yield f"  Replay: {replay(accusation.plan)}"
        yield ""
    counts = Counter(accusation.kind for accusation in grade.accusations)
    verdict = "FAILED: " + ", ".join(f"{kind} under {count}" for kind, count in counts.items()) if counts else "passed"
    yield f"{verb}: {verdict}. Tried {len(grade.tried)} of {grade.faults} faults."
    for kind, plans in grade.allowed.items():
        yield f"  Records were {kind}, as its promises allow, under {_some(plans)}"
    if grade.gave_up:
        yield f"  It reported an error or exited under {_some(list(grade.gave_up))}"
    if grade.hung_once:
        yield f"  It hung once, and in no repeat, under {_some(grade.hung_once)}"
    if grade.missed:
        yield f"  These did not fire, or the broker had an error: {_some(grade.missed)}"


def accusation_lines(verb: Verb, accusation: Accusation) -> Iterator[str]:
    yield f"{verb}: {accusation.kind.upper()} in {accusation.failed} of {accusation.runs} runs when {accusation.when}"
    yield from (f"  {detail}" for detail in accusation.details)
    if accusation.known_fault:
        yield f"  A known fault: {accusation.known_fault}"
    yield from (f"  | {line}" for line in accusation.output)


def _some(plans: list[str]) -> str:
    more = f" and {len(plans) - _PLANS_SHOWN} more" * (len(plans) > _PLANS_SHOWN)
    return ", ".join(plan or "no fault" for plan in plans[:_PLANS_SHOWN]) + more
