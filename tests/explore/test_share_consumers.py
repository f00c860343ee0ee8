"""The explorer on a share consumer with a flaw, and on its sound twin."""

import re
from pathlib import Path

import pytest

from odradek.commands.plans import Span, parse_plan
from odradek.explore.story import story
from tests.entry_points.programs import run
from tests.explore.test_entry_points import PYTEST
from tests.explore.test_search import event, run_of
from tests.testkit.shares.queues import QUICK

SUITE = f"""
import os
import sys
import pytest

@pytest.mark.kafka_cluster(topics=["jobs"], config={QUICK})
def test_each_job_is_charged_once(kafka_cluster, tmp_path):
    kafka_cluster.set_offsets("billing", {{"jobs": "earliest"}}, share=True)
    program = {str(Path(__file__).with_name("share_service.py"))!r}
    with kafka_cluster.service([sys.executable, program, *os.environ["TWIN"].split(), tmp_path], name="billing"):
        kafka_cluster.produce("jobs", "a", "b")
        kafka_cluster.wait_for_zero_lag("billing", timeout=15)
    assert sorted(path.stem for path in tmp_path.iterdir()) == ["a", "b"]
    kafka_cluster.assert_no_findings()
"""


@pytest.fixture
def explore(tmp_path, monkeypatch):
    def run_on(twin, *options):
        monkeypatch.setenv("TWIN", twin)
        (tmp_path / "test_it.py").write_text(SUITE)
        output = run(*PYTEST, *options, cwd=tmp_path, timeout=900).stdout
        print(output)
        return output

    return run_on


@pytest.mark.toolchain
def test_work_that_is_not_safe_to_repeat_is_found(explore):
    output = explore("flawed explicit", "--kafka-explore")
    assert "1 failed" in output
    assert "@billing:ShareAcknowledge:billing:1" in output
    assert "The share group delivered jobs[0] at 0-1 again" in " ".join(output.split())


@pytest.mark.toolchain
def test_its_twin_survives_the_fault_that_shows_the_flaw(explore):
    assert "1 passed in" in explore("sound explicit", "--kafka-replay=kill-before@billing:ShareAcknowledge:billing:1")


@pytest.mark.soak
@pytest.mark.timeout(300)
@pytest.mark.parametrize("mode", ["explicit", "implicit"])
def test_its_twin_is_not_accused(explore, mode):
    output = explore(f"sound {mode}", "--kafka-explore", "--kafka-explore-seconds=130")
    assert re.search(r"1 passed in", output)
    assert re.search(r"[1-9]\d* of \d+ faults", output)


@pytest.mark.soak
def test_locks_expire_at_acknowledgements_that_come_with_a_fetch(explore):
    output = explore("flawed implicit", "--kafka-replay=expire-locks@billing:ShareAcknowledge:billing:1")
    assert "1 failed" in output
    assert "accept jobs[0] at 0-1: INVALID_RECORD_STATE, acquired jobs[0] at 0-1 (delivery 2)" in output


def step(api, first, last, **fields):
    return event(api, spans=[Span("jobs", 0, first, last)], **fields)


def test_the_story_tells_of_records_that_came_again():
    events = [step("ShareFetch", 0, 4), step("ShareAcknowledge", 0, 4, errors=["INVALID_RECORD_STATE"])]
    plan = parse_plan("expire-locks@billing.py:ShareAcknowledge:billing:1")
    assert story(run_of(plan, [*events, step("ShareFetch", 0, 7)])) == [
        "the locks of billing.py run out at its 1st ShareAcknowledge (jobs[0] at 0-4).",
        "The share group delivered jobs[0] at 0-4 again. Is the work safe to repeat?",
        "Its ShareAcknowledge was refused with INVALID_RECORD_STATE.",
    ]


def test_the_story_tells_of_records_that_did_not():
    events = [step("ShareFetch", 0, 4), step("ShareAcknowledge", 0, 4)]
    killed = story(run_of(parse_plan("kill-after@billing.py:ShareAcknowledge:billing:1"), events))
    assert killed[1] == "It had acknowledged jobs[0] at 0-4, which did not come again. Was the work on that done?"
    lost = story(run_of(parse_plan("lose-reply@billing.py:ShareFetch:billing:1"), events[:1]))
    assert "share.auto.offset.reset" in lost[1]
