"""`odradek grade` as a process. Each verdict is shown a worker that deserves it."""

import json
import re
import shlex
import subprocess
import sys
from pathlib import Path

import pytest

WORKER = [sys.executable, str(Path(__file__).with_name("flawed_worker.py"))]
REFUSED, LOST_REPLY = "NOT_ENOUGH_REPLICAS@worker:Produce:graded:3", "lose-reply@worker:Produce:graded:3"
KILLED, LATE = "kill-after@worker:OffsetCommit:graders:1", "late-reply@worker:OffsetCommit:graders:1"
LATE_IN_THE_LAST_ROUND = "late-reply@worker:OffsetCommit:graders:4"


def grade(*words):
    return subprocess.run([sys.executable, "-m", "odradek", "grade", *words], capture_output=True, text=True)


def case(*values, tier="soak"):
    return pytest.param(*values, marks=getattr(pytest.mark, tier))


@pytest.mark.parametrize(
    ("verb", "flaw", "promise", "plan", "verdicts"),
    [
        case("send", "ignores-errors", None, REFUSED, ["LOST"], tier="toolchain"),
        case("send", "none", "idempotent", LOST_REPLY, ["REPEATED"]),
        case("send", "none", "ordered", LOST_REPLY, []),
        case("send", "retries-last", "ordered", REFUSED, ["REORDERED"]),
        case("send", "retries-last", None, REFUSED, []),
        case("send", "counts-offsets", None, LOST_REPLY, ["WRONG"]),
        case("send", "waits-for-ever", None, REFUSED, ["HANG"]),
        case("send", "gives-up", "idempotent", REFUSED, []),
        case("send", "logs-records", "idempotent", REFUSED, []),
        case("receive", "commits-too-far", None, "", ["WRONG"]),
        case("receive", "commits-first", None, KILLED, ["LOST"], tier="toolchain"),
        case("receive", "none", "keeps-position", KILLED.replace("after", "before"), []),
        case("receive", "repeats", "keeps-position", LATE, ["REPEATED"]),
        case("receive", "repeats", None, LATE, []),
        case("receive", "reverses", None, LATE, ["REORDERED"]),
        case("receive", "miscounts", None, LATE, ["WRONG"]),
        case("receive", "stops", None, LATE, ["HANG"]),
        case("receive", "stops", None, LATE_IN_THE_LAST_ROUND, ["HANG"]),
    ],
)
def test_a_flaw_gets_its_verdict_if_it_breaks_a_promise(verb, flaw, promise, plan, verdicts):
    flags = [f"--promise={promise}"] * bool(promise) + ["--patience=15"] * (verdicts == ["HANG"])
    done = grade(f"--only={verb}", *flags, "--replay", plan, "--", *WORKER, flaw)
    assert "never fired" not in done.stdout
    assert re.findall(rf"^{verb}: (\w+) in 1 of 1", done.stdout, re.MULTILINE) == verdicts, done.stdout + done.stderr
    assert done.returncode == bool(verdicts)


@pytest.mark.soak
def test_the_search_finds_a_flaw_and_prints_a_command_that_shows_it_again(tmp_path):
    file = tmp_path / "grades.json"
    done = grade("--only=send", "--faults=3", "--promise=idempotent", "--json", file, "--", *WORKER, "none")
    assert done.returncode == 1, done.stdout + done.stderr
    accusation = json.loads(file.read_text())["send"]["accusations"][0]
    assert (accusation["kind"], accusation["failed"], accusation["runs"]) == ("repeated", 2, 2)
    again = grade(*shlex.split(re.search(r"Replay: odradek grade (.*)", done.stdout)[1]))
    assert (again.returncode, again.stdout.splitlines()[-1]) == (1, "send: FAILED")


@pytest.mark.parametrize(
    ("words", "status", "said"),
    [
        case(["--", sys.executable, "-c", "exit('no\\x1b')"], 3, "exited with status 1\n  | no\\x1b"),
        case(["--only=send", "--", sys.executable, "-c", ""], 3, "it sent no request"),
        case(["--only=send", "--replay=", "--", sys.executable, "-c", "exit(1)"], 3, "not graded: it sent no request"),
        case(["--only=send", f"--replay={REFUSED}00", "--", *WORKER, "none"], 3, "not graded: a fault of the plan"),
        case(
            ["--only=receive", "--", *WORKER, "prints-nothing"], 3, "not graded: it fetched records, and printed none"
        ),
        case(["--only=receive", "--", *WORKER, "never-commits"], 3, "not graded: it committed no offset"),
        case(["--only=receive", "--replay=", "--", *WORKER, "never-commits"], 3, "not graded: it committed no offset"),
        case(["--", "no-such-worker"], 1, "cannot run 'no-such-worker'", tier="toolchain"),
        case(["--only=send", "--replay=odd@worker:Produce:graded:1", "--", "x"], 2, "there is no fault 'odd'"),
    ],
)
def test_what_cannot_be_graded_says_why(words, status, said):
    done = grade(*words)
    assert (done.returncode, "Traceback" in done.stderr) == (status, False), done.stderr
    assert said in done.stdout + done.stderr
