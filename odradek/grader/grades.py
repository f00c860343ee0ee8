"""Grades one verb of a worker: two calm runs, a run for each fault, and repeats of those that break a promise."""

from collections import Counter
from collections.abc import Callable, Sequence

import msgspec

from odradek.commands.plans import Plan, PlannedFault, plan_text
from odradek.explore.client_faults import client_fault_behind
from odradek.explore.ranking import LikeliestFirst
from odradek.explore.story import story
from odradek.grader.judging import Kind
from odradek.grader.trial import Trial

_REPEATS = 2
_DETAILS_KEPT = 3
_MID_ROUND = 3  # the first Produce after the two of the first round
_TURNS = {"Produce": 6, "Fetch": 4, "OffsetCommit": 3}  # for each turn of another API


class Accusation(msgspec.Struct, kw_only=True):
    """A promise that was broken under one plan."""

    kind: Kind
    plan: str
    when: str
    details: list[str]
    failed: int
    runs: int
    known_fault: str | None
    """The explorer's description of the library's fault, if it knows this one."""
    output: list[str]
    timeline: list[str]


class Grade(msgspec.Struct, kw_only=True):
    not_graded: str | None = None
    """The reason."""
    software: str = ""
    """The library and its version, if it told the broker."""
    faults: int = 0
    """How many there are to try."""
    tried: list[str] = []
    """The plans that fired."""
    missed: list[str] = []
    """The plans whose step did not come, or in whose run the broker had an internal error."""
    accusations: list[Accusation] = []
    allowed: dict[Kind, list[str]] = {}
    """The plans under which it did what it had not promised to avoid."""
    gave_up: dict[str, str] = {}
    """By plan, the error that it reported, or how it exited."""
    hung_once: list[str] = []
    """The plans under which it hung, and in no repeat. A busy machine can do that, so it is no accusation."""


def grade(run: Callable[[Plan], Trial], most_faults: int | None) -> Grade:
    """Run a worker under each single fault, or under the first `most_faults` of them."""
    calm = []
    for _ in range(2):
        calm.append(trial := run(()))
        if reason := reason_not_to_grade(trial):
            return Grade(not_graded="\n".join(filter(None, [reason, trial.failure])))
    singles = broadest_first(_with_writes_in_mid_round(LikeliestFirst(*calm).singles))
    result = Grade(faults=len(singles), software=next((one.software for one in calm[0].events if one.software), ""))
    for trial in calm:
        if not result.accusations:
            _note(trial, run, result)
    for planned in () if result.accusations else singles[:most_faults]:  # no fault is to blame for a calm failure
        trial = run((planned,))
        is_sound = trial.trace is not None and not trial.trace.internal_errors
        (result.tried if trial.struck and is_sound else result.missed).append(str(planned))
        if is_sound:
            _note(trial, run, result)
    if result.missed and not (result.tried or result.accusations):
        result.not_graded = "no fault fired"
    return result


def broadest_first(singles: Sequence[PlannedFault]) -> list[PlannedFault]:
    """Order faults so that the APIs take turns, and each fault meets each API once before any meets it again.

    The explorer puts last what a library handles unseen by a service, which is what is graded here.
    """
    seen: Counter[tuple[str, str]] = Counter()
    taken: Counter[tuple[str, int]] = Counter()
    places = {}
    for planned in sorted(singles, key=lambda one: one.step.api == "Produce" and one.nth != _MID_ROUND):
        api = planned.step.api
        # Most kills only begin a calm run again. One at a commit shows whether that came before the work.
        visit = seen[api, planned.fault] + (planned.fault.startswith("kill-") and api != "OffsetCommit")
        places[planned] = (visit, taken[api, visit] / _TURNS.get(api, 1))
        seen[api, planned.fault] += 1
        taken[api, visit] += 1
    return sorted(singles, key=places.__getitem__)


def _with_writes_in_mid_round(singles: Sequence[PlannedFault]) -> list[PlannedFault]:
    """Add the faults of a Produce that has others behind it to overtake it. The first two and the last have none."""
    added = [PlannedFault(one.fault, one.step, _MID_ROUND) for one in singles if one.step.api == "Produce"]
    return list(dict.fromkeys([*added, *singles]))


def reason_not_to_grade(calm: Trial) -> str | None:
    if calm.gave_up:
        return f"it fails on a calm cluster: {calm.gave_up}"
    if reason := reason_not_to_judge(calm):
        return reason
    apis = {event.api for event in calm.events}
    if "Fetch" in apis and "OffsetCommit" not in apis and calm.has_passed:
        return "it committed no offset"
    return None


def reason_not_to_judge(trial: Trial) -> str | None:
    """Why a run shows neither that the worker keeps its promises nor that it breaks one."""
    if trial.trace and trial.trace.internal_errors:
        return f"the broker had an internal error: {trial.trace.internal_errors[0]}"
    if not trial.events:
        return "it sent no request to the brokers in KAFKA_BOOTSTRAP_SERVERS"
    if trial.is_silent and not trial.struck and any(event.api == "Fetch" for event in trial.events):
        return "it fetched records, and printed none with its partition, offset and value. Is standard output flushed?"
    return None


def _note(trial: Trial, run: Callable[[Plan], Trial], result: Grade) -> None:
    """Add a trial to the grade. A lost, repeated, reordered or wrong record is proof by itself, and a hang is not."""
    plan = plan_text(trial.plan)
    if trial.gave_up:
        result.gave_up[plan] = trial.gave_up
    for kind in dict.fromkeys(breach.kind for breach in trial.breaches if breach.is_allowed):
        result.allowed.setdefault(kind, []).append(plan)
    trials = [trial]
    while len(trials) <= _REPEATS and any(_count(kind, trials) == 1 for kind in _broken(trial)):
        trials.append(run(trial.plan))
    for kind in dict.fromkeys(kind for one in trials for kind in _broken(one)):
        if kind == "hang" and _count(kind, trials) == 1:
            result.hung_once.append(plan)
        else:
            result.accusations.append(accusation(kind, trials))


def accusations_in(trial: Trial) -> list[Accusation]:
    return [accusation(kind, [trial]) for kind in _broken(trial)]


def accusation(kind: Kind, trials: Sequence[Trial]) -> Accusation:
    trial = next(one for one in trials if kind in _broken(one))
    known = client_fault_behind(trial) if kind == "hang" else None
    return Accusation(
        kind=kind,
        plan=plan_text(trial.plan),
        when=story(trial)[0].removesuffix(".") if trial.struck else "no fault strikes",
        details=[breach.detail for breach in trial.breaches if breach.kind == kind][:_DETAILS_KEPT],
        failed=_count(kind, trials),
        runs=len(trials),
        known_fault=known.what if known else None,
        output=trial.failure.splitlines(),
        timeline=trial.timeline,
    )


def _broken(trial: Trial) -> list[Kind]:
    if trial.trace is None or trial.trace.internal_errors:
        return []
    return list(dict.fromkeys(breach.kind for breach in trial.breaches if not breach.is_allowed))


def _count(kind: Kind, trials: Sequence[Trial]) -> int:
    return sum(kind in _broken(one) for one in trials)
