"""A target that dies is noticed, its killer is named, and one that the run has started ends with the run."""

import json
import shlex
import signal
import socket
import subprocess
import sys
from pathlib import Path

import psutil
import pytest

from odradek.conformance.baseline import Baseline
from odradek.conformance.target_process import addresses_in
from odradek.conformance.verdicts import Outcome
from tests.conformance.test_command import run
from tests.support.waiting import wait_until

INNOCENT = "metadata.cluster-id,metadata.controller-is-listed,versions.lists-each-api-once,framing.null-client-id"


def fragile(folder, *arguments):
    return [sys.executable, "-IS", str(Path(__file__).with_name("fragile_broker.py")), str(folder), *arguments]


def survivors(folder):
    def is_alive(pid):
        try:
            return psutil.Process(pid).status() != psutil.STATUS_ZOMBIE
        except psutil.NoSuchProcess:
            return False

    return [path.name for path in folder.glob("[0-9]*") if is_alive(int(path.name))]


@pytest.fixture
def unmanaged(tmp_path):
    with subprocess.Popen(fragile(tmp_path), stdout=subprocess.PIPE, stderr=subprocess.DEVNULL, text=True) as process:
        yield process.stdout.readline().strip()
        for pid in survivors(tmp_path):
            psutil.Process(int(pid)).kill()


def test_killers_are_named_and_the_rest_is_graded(tmp_path):
    killers = ["framing.unknown-api-key", "versions.too-new"]
    command, report = shlex.join(fragile(tmp_path)), tmp_path / "report.json"
    result = run("--target-command", command, "--only", ",".join([INNOCENT, *killers]), "--json", report)
    assert result.exit_code == 1
    assert "4 pass, 2 fail" in result.output
    assert "the target died: its process exited with status 2" in result.output
    assert "printed:  panic: key 18, version 32512 \\x1b[2J" in result.output
    assert "the bytes 0x0000002900127f00" in result.output
    written = json.loads(report.read_text())
    assert [(each["text"], each["checks"]) for each in written["causes"]] == [("The target dies.", killers)]
    assert written["unexplained_deaths"] == []
    assert survivors(tmp_path) == []
    again = shlex.split(written["checks"][1]["rerun"])
    assert again == ["odradek", "conform", "--target-command", command, "--only", killers[0]]


def test_the_killers_in_a_baseline_run_last_and_need_no_search(tmp_path):
    path = tmp_path / "baseline.json"
    flags = ["--target-command", shlex.join(fragile(tmp_path)), "--only"]
    assert run(*flags, "versions.too-new,metadata.cluster-id", "--write-baseline", path).exit_code == 0
    assert run(*flags, INNOCENT, "--write-baseline", path).exit_code == 0
    assert Baseline.read(path).killers == {"versions.too-new"}
    result = run(*flags, f"{INNOCENT},versions.too-new", "--baseline", path, "--verbose")
    assert result.exit_code == 0
    assert result.output.splitlines()[4] == "known failure versions.too-new"


def test_a_known_failure_that_begins_to_kill_the_target_fails_the_run(tmp_path):
    (path := tmp_path / "baseline.json").write_text(
        Baseline({"versions.too-new": {("ApiVersions", 0): Outcome.FAIL}}).as_text()
    )
    command = shlex.join(fragile(tmp_path))
    result = run("--target-command", command, "--only", "versions.too-new,metadata.cluster-id", "--baseline", path)
    assert result.exit_code == 1
    assert "the target died: its process exited with status 2" in result.output


def test_a_check_that_does_not_exist_leaves_the_baseline(tmp_path):
    gone = Baseline({"no.more": {("Fetch", 4): Outcome.FAIL}}, True, frozenset(["no.more"]))
    (path := tmp_path / "baseline.json").write_text(gone.as_text())
    command = shlex.join(fragile(tmp_path))
    assert run("--target-command", command, "--only", "metadata.cluster-id", "--write-baseline", path).exit_code == 0
    written = Baseline.read(path)
    assert (list(written.outcomes), written.target_died, written.killers) == (["metadata.cluster-id"], False, set())


def test_a_target_that_cannot_be_restarted_is_graded_before_the_risky_checks(unmanaged):
    result = run(
        "--bootstrap-server", unmanaged, "--only", f"{INNOCENT},framing.unknown-api-key,framing.unknown-version"
    )
    assert result.exit_code == 1
    assert "framing.unknown-api-key: An unknown API key closes the connection." in result.output
    assert "4 pass, 1 fail, 0 not supported, 1 could not run" in result.output
    assert "the target had died" in result.output


def test_a_death_among_several_checks_blames_none_of_them(unmanaged):
    result = run("--bootstrap-server", unmanaged, "--only", f"{INNOCENT},versions.too-new")
    assert result.exit_code == 1
    assert " 0 fail" in result.output
    assert "versions.too-new" in result.output.partition("These checks were running:")[2]


def test_a_given_address_is_used_and_must_be_free(tmp_path):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        port = str(taken.getsockname()[1])
        flags = ["--target-command", shlex.join(fragile(tmp_path, port)), "--bootstrap-server", f"127.0.0.1:{port}"]
        assert f"something listens on 127.0.0.1:{port}" in run(*flags, "--only", INNOCENT).output
    assert run(*flags, "--only", INNOCENT).exit_code == 0
    assert survivors(tmp_path) == []


@pytest.mark.parametrize(
    ("command", "message"),
    [
        (["./no-such-broker"], "cannot run './no-such-broker'"),
        ([sys.executable, "-IS", "-c", "raise SystemExit('no disk')"], "exited with status 1: it printed no HOST:PORT"),
    ],
)
def test_a_command_that_does_not_start_is_explained(command, message):
    result = run("--target-command", shlex.join(command), "--only", INNOCENT)
    assert result.exit_code == 1
    assert message in result.output


@pytest.mark.toolchain
@pytest.mark.parametrize("ending", [signal.SIGTERM, signal.SIGKILL])
def test_the_target_ends_however_the_run_does(tmp_path, ending):
    command = [sys.executable, "-m", "odradek", "conform", "--target-command", shlex.join(fragile(tmp_path))]
    command += ["--only", "framing.size-above-limit", "--timeout", "600"]  # the target waits for the frame's body
    with subprocess.Popen(command, stdout=subprocess.DEVNULL) as process:
        wait_until(lambda: len(survivors(tmp_path)) == 2)
        process.send_signal(ending)
    wait_until(lambda: survivors(tmp_path) == [])


@pytest.mark.parametrize(
    ("line", "as_the_first", "later"),
    [
        ("127.0.0.1:1, [::1]:2", [("127.0.0.1", 1), ("::1", 2)], [("127.0.0.1", 1), ("::1", 2)]),
        ("PLAINTEXT://broker:9092", [("broker", 9092)], [("broker", 9092)]),
        ("06:03:27 http://127.0.0.1:80 and Kafka on localhost:9092.", [("localhost", 9092)], []),
        ("Odradek is ready at localhost:1", [("localhost", 1)], [("localhost", 1)]),
        ("listening on http://localhost:80", [], []),
        ("06:03", [], []),
        ("localhost:70000", [], []),
        ("started", [], []),
    ],
)
def test_the_address_in_a_line(line, as_the_first, later):
    assert (addresses_in(line, is_first=True), addresses_in(line, is_first=False)) == (as_the_first, later)
