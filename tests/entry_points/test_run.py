"""`odradek run`."""

import json
import os
import re
import signal
import subprocess
import sys
from pathlib import Path

import psutil
import pytest

from tests.entry_points.programs import ODRADEK, output_of, run
from tests.support.waiting import wait_until
from tests.support.web import Web

ROOT = Path(__file__).parents[2]
posix = pytest.mark.skipif(sys.platform == "win32", reason="needs Unix signals and terminals")

# Stays until a signal comes, and then shows how many came, and that the cluster is still there for its clean-up.
TIDY = """\
import os, signal, sys, urllib.request

wanted = {signal.SIGINT, signal.SIGTERM}
signal.pthread_sigmask(signal.SIG_BLOCK, wanted)
print("waiting", flush=True)
first = signal.sigwait(wanted)
direct = urllib.request.build_opener(urllib.request.ProxyHandler({}))
for _ in range(3):  # by when `odradek run` has dealt with its own signal
    status = direct.open(os.environ["ODRADEK_URL"] + "/health").status
print(first.name, status, len(signal.sigpending()), flush=True)
sys.exit(7)
"""
WITHOUT_THE_EXTRA = (sys.executable, "-P", "-c", "import sys; sys.modules['hypercorn'] = None; import odradek.__main__")


def test_the_command_gets_the_cluster_the_streams_and_the_last_word(tmp_path):
    script = (
        "import json, os, sys; print(json.dumps([sys.argv[1:], dict(os.environ)]), flush=True); sys.exit(int(input()))"
    )
    flags = ["--brokers", "2", "--topic", "orders:3", "--env", "BROKERS"]
    command = [*ODRADEK, "run", *flags, "--", sys.executable, "-c", script, "--help", "--", "--port"]
    pipes = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE)
    with subprocess.Popen(
        command, cwd=tmp_path, env=os.environ | {"ODRADEK_TOKEN": "old"}, text=True, **pipes
    ) as process:
        arguments, variables = json.loads(process.stdout.readline())
        web = Web(variables["ODRADEK_URL"])
        cluster = web.do("describe-cluster")
        assert web.do("describe-partition", topic="orders", index=2)["leader"]
        assert process.communicate("5\n") == ("", "")
    assert process.returncode == 5
    assert arguments == ["--help", "--", "--port"]
    assert variables["KAFKA_BOOTSTRAP_SERVERS"] == variables["BROKERS"] == cluster["bootstrap_servers"]
    assert len(cluster["brokers"]) == 2 and "ODRADEK_TOKEN" not in variables
    assert not Path(cluster["data_dir"]).exists() and not list(tmp_path.iterdir())


@posix
def test_the_folder_goes_even_after_sigkill(tmp_path):
    command = [*ODRADEK, "run", "--", "sh", "-c", "echo running; read line"]
    pipes = dict.fromkeys(("stdin", "stdout"), subprocess.PIPE)
    with subprocess.Popen(command, env=os.environ | {"TMPDIR": str(tmp_path)}, **pipes) as process:
        assert process.stdout.readline() == b"running\n"
        (folder,) = tmp_path.glob("odradek-*")
        process.kill()
        wait_until(lambda: not folder.exists())


@posix
@pytest.mark.toolchain
def test_what_the_command_leaves_behind_is_ended():
    left = int(output_of(*WITHOUT_THE_EXTRA, "run", "--", "sh", "-c", "sleep 600 & echo $!"))
    assert not psutil.pid_exists(left) or psutil.Process(left).status() == psutil.STATUS_ZOMBIE


def test_a_secured_cluster_comes_with_a_token():
    script = """\
import os
from tests.support.web import Web

url = os.environ["ODRADEK_URL"]
assert Web(url).post("list-topics").status == 401
assert Web(url, os.environ["ODRADEK_TOKEN"]).post("list-topics").status == 200
"""
    done = run(*ODRADEK, "run", "--security", "SASL_PLAINTEXT", "--", sys.executable, "-c", script, cwd=ROOT)
    assert (done.returncode, done.stderr) == (0, "")


@pytest.mark.parametrize(("ignored", "status"), [("stale-epoch", 1), ("stale-epoch,sequence-gap", 0)])
def test_a_finding_can_fail_a_command_that_passed(ignored, status):
    script = """\
import os
from tests.testkit.findings.mistakes import MISTAKES
from tests.support.raw import RawClient

with RawClient(os.environ["KAFKA_BOOTSTRAP_SERVERS"]) as raw:
    MISTAKES["error sequence-gap"](raw)
print("passed")
"""
    flags = ["--topic", "t", "--fail-on-findings", "error", "--ignore-findings", ignored]
    done = run(*ODRADEK, "run", *flags, "--", sys.executable, "-c", script, cwd=ROOT)
    assert (done.returncode, done.stdout) == (status, "passed\n")
    assert "error sequence-gap" in done.stderr


@pytest.mark.toolchain
def test_the_shell_example_of_the_manual_runs():
    script = re.findall(r"```sh\n(.*?)```", (ROOT / "docs/http.md").read_text(encoding="utf-8"), re.DOTALL)[1]
    printed = output_of(*ODRADEK, "run", "--topic", "orders:3", "--", "sh", "-ec", script)
    assert [json.loads(line) for line in printed.splitlines()][1][0]["value"] == "one teapot"


@posix
def test_a_signal_goes_to_the_command_and_the_brokers_stay_for_its_clean_up():
    command = [*ODRADEK, "run", "--", sys.executable, "-c", TIDY]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as process:
        assert process.stdout.readline() == "waiting\n"
        process.terminate()
        assert process.communicate()[0] == "SIGTERM 200 0\n"
    assert process.returncode == 7


@posix
@pytest.mark.toolchain
def test_ctrl_c_reaches_the_command_once():
    ours, theirs = os.openpty()
    on_a_terminal = (
        f"import os, signal, sys; os.login_tty({theirs}); signal.signal(signal.SIGINT, signal.SIG_DFL);"
        "os.execv(sys.argv[1], sys.argv[1:])"
    )
    command = [sys.executable, "-c", on_a_terminal, *ODRADEK, "run", "--", sys.executable, "-c", TIDY]
    with os.fdopen(ours, "r+b", buffering=0) as terminal, subprocess.Popen(command, pass_fds=[theirs]) as process:
        os.close(theirs)
        assert terminal.readline().strip() == b"waiting"
        terminal.write(b"\x03")
        assert b"SIGINT 200 0" in terminal.readline()
    assert process.returncode == 7


@posix
def test_without_the_extra_there_is_no_url_and_death_by_signal_is_reported_as_by_a_shell():
    script = 'echo "$KAFKA_BOOTSTRAP_SERVERS;$ODRADEK_URL"; kill -KILL $$'
    done = run(*WITHOUT_THE_EXTRA, "run", "--", "sh", "-c", script, env=os.environ | {"ODRADEK_URL": "outer"})
    assert done.returncode == 128 + signal.SIGKILL
    assert done.stdout.startswith("localhost:") and done.stdout.endswith(";\n")


def test_a_missing_extra_says_what_to_install(tmp_path):
    done = run(*WITHOUT_THE_EXTRA, "serve", "--port", 0, "--http-port", 0, cwd=tmp_path)
    assert done.returncode == 1 and "pip install '.[http]'" in done.stderr
    assert not list(tmp_path.iterdir())


def test_a_missing_program_is_one_line_and_status_127():
    done = run(*WITHOUT_THE_EXTRA, "run", "--", "no-such-program")
    assert done.returncode == 127
    assert done.stderr.startswith("Error: cannot run 'no-such-program'") and done.stderr.count("\n") == 1


def test_the_dashes_are_asked_for():
    done = run(*ODRADEK, "run", "pytest", "-x")
    assert done.returncode == 2 and "odradek run -- " in done.stderr
