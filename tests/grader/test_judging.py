"""Verdicts on small histories, and what the search makes of runs."""

import pytest

from odradek.commands.plans import Event, Strike, Trace, parse_plan
from odradek.commands.records import StoredRecord
from odradek.grader.contract import Outgoing, Result, results_in
from odradek.grader.grades import broadest_first, grade
from odradek.grader.judging import Breach, judge_commits, judge_receiving, judge_sending
from odradek.grader.trial import Trial


def log_of(values):
    return [
        StoredRecord(partition=0, offset=offset, timestamp=0, key=None, value=value, headers=[])
        for offset, value in enumerate(values)
    ]


def broken(breaches):
    return sorted({breach.kind for breach in breaches if not breach.is_allowed})


@pytest.mark.parametrize(
    ("outcomes", "log", "promises", "verdicts"),
    [
        ([0, 1, 2], "abc", ["idempotent"], []),
        ([None, None, None], "abc", ["idempotent"], []),
        ([0, "failed", 1], "ac", ["idempotent"], []),
        ([0, "failed", 1], "acb", ["idempotent"], []),
        ([0, None, 1], "ac", [], ["lost"]),
        ([0, 1, 2], "ab", ["idempotent"], ["lost"]),
        ([0, 1, 1], "ac", [], ["lost"]),
        ([0, 2, 3], "abbc", ["idempotent"], ["repeated"]),
        ([0, "failed", 3], "abbc", ["idempotent"], ["repeated"]),
        ([0, 3, 4], "abcbc", ["ordered"], []),
        ([0, 2, 1], "acb", [], []),
        ([0, 2, 1], "acb", ["ordered"], ["reordered"]),
        ([None, None, None], "acb", ["idempotent"], ["reordered"]),
        ([0, 1, 7], "abc", [], ["wrong"]),
        ([0, 1, 2], "abcx", [], ["wrong"]),
    ],
)
def test_a_producer_is_held_to_its_promises(outcomes, log, promises, verdicts):
    results = [
        Result(value, error=outcome) if outcome == "failed" else Result(value, offset=outcome)
        for value, outcome in zip("abc", outcomes, strict=True)
    ]
    assert (
        broken(judge_sending([Outgoing(0, value) for value in "abc"], results, log_of(log), promises, None)) == verdicts
    )


@pytest.mark.parametrize(
    ("delivered", "stuck", "may_repeat", "verdicts"),
    [
        ("abc", None, False, []),
        ("ababc", None, True, []),
        ("ababc", None, False, ["repeated"]),
        ("ac", None, True, ["lost"]),
        ("ab", None, True, ["lost"]),
        ("ab", "c did not come", True, ["hang"]),
        ("acb", None, True, ["reordered"]),
        ("abcx", None, True, ["wrong"]),
    ],
)
def test_a_consumer_is_held_to_its_promises(delivered, stuck, may_repeat, verdicts):
    results = [Result(value, 0, "abcx".index(value)) for value in delivered]
    assert broken(judge_receiving(results, log_of("abc"), stuck, may_repeat=may_repeat)) == verdicts


def test_a_commit_may_reach_the_end_and_no_further():
    assert [broken(judge_commits({0: offset, 1: 0}, log_of("abc"))) for offset in (3, 4)] == [[], ["wrong"]]


@pytest.mark.parametrize("error", ['""', "true", "0", '{"code": 7}'])
def test_an_error_of_any_type_is_no_acknowledgement(error):
    results = list(results_in(f'{{"value": "a", "error": {error}}}'))
    assert (len(results), judge_sending([Outgoing(0, "a")], results, [], [], None)) == (1, [])


@pytest.mark.parametrize(
    ("internal_errors", "reason"),
    [(["KeyError"], "the broker had an internal error: KeyError"), ([], "no fault fired")],
)
def test_runs_that_show_nothing_are_no_pass(internal_errors, reason):
    def run(plan):
        event = Event(at_s=0, who="worker", api="Produce", faults=["lose-reply"], instance=1)
        trace = Trace(events=[event], internal_errors=internal_errors)
        return Trial(plan=plan, has_passed=True, seconds=0, trace=trace, breaches=[], gave_up=None)

    assert grade(run, 1).not_graded == reason


def test_results_are_found_among_logs():
    line = 'warning {x} {"level": 1} {"value": "r1", "offset": "3", "more": {}}{"value": "r2", "error": "{"} {'
    assert list(results_in(line)) == [Result("r1", offset=3), Result("r2", error="{")]
    assert list(results_in('{"a":' * 800)) == []


@pytest.mark.parametrize(
    ("kinds", "accused", "hung_once"),
    [
        ([None], [], 0),
        (["hang", None, None], [], 1),
        (["hang", None, "hang"], [("hang", 2, 3)], 0),
        (["lost", "lost"], [("lost", 2, 2)], 0),
        (["lost", None, None], [("lost", 1, 3)], 0),
    ],
)
def test_a_hang_must_come_again_and_a_loss_need_not(kinds, accused, hung_once):
    left = list(kinds)

    def run(plan):
        kind = left.pop(0) if plan else None
        event = Event(at_s=0, who="worker", api="Produce", faults=["lose-reply"], instance=1)
        trace = Trace(events=[event], strikes=[Strike(fault=0, event=0, entry=0)] * len(plan))
        breaches = [Breach(kind, "")] if kind else []
        return Trial(plan=plan, has_passed=not kind, seconds=0, trace=trace, breaches=breaches, gave_up=None)

    result = grade(run, 1)
    assert [(one.kind, one.failed, one.runs) for one in result.accusations] == accused
    assert (len(result.hung_once), len(result.tried), left) == (hung_once, 1, [])


def test_each_fault_meets_each_api_before_any_meets_it_again():
    singles = parse_plan("a@w:Fetch::1+a@w:Fetch::2+b@w:Fetch::1+kill-after@w:Metadata::1+a@w:Metadata::1")
    assert [singles.index(one) for one in broadest_first(singles)] == [0, 4, 2, 1, 3]
