"""Two real targets, each graded in one command: franz-go's kfake, and the mock cluster of librdkafka."""

import json
import shlex
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

from compat_tests.clients.builds import go_program

HERE = Path(__file__).with_name("targets")
RERUNS = 5
# A run has a target of its own, and mostly waits for answers that never come.
RUNS_AT_ONCE, JOBS = 3, 32
TARGETS = {
    "kfake": lambda: [str(go_program(HERE / "kfake"))],
    "librdkafka": lambda: [sys.executable, str(HERE / "librdkafka.py")],
}


def conform(command, report, *flags):
    """The exit status, and the checks by id."""
    words = [sys.executable, "-m", "odradek", "conform", "--target-command", shlex.join(command), "--json", report]
    result = subprocess.run([*words, *flags], capture_output=True, text=True, check=False)
    print(result.stdout, result.stderr)
    return result.returncode, {check["id"]: check for check in json.loads(report.read_text())["checks"]}


def test_the_mock_cluster_of_librdkafka_gets_a_mixed_grade(tmp_path):
    """It has no CreateTopics, and stores batches without looking at them."""
    wanted = {
        "produce.acks-one": ("pass", None),
        "records.bad-crc": ("fail", "data"),
        "log.delete-records": ("not_supported", None),
    }
    status, checks = conform(TARGETS["librdkafka"](), tmp_path / "report", "--quick", "--only", ",".join(wanted))
    assert {name: (check["outcome"], check["level"]) for name, check in checks.items()} == wanted
    assert status == 1


@pytest.mark.toolchain
@pytest.mark.soak
@pytest.mark.timeout(3600)
@pytest.mark.parametrize("name", TARGETS)
def test_a_baseline_stays_green_until_a_fault_is_planted(name, tmp_path):
    command, baseline = TARGETS[name](), tmp_path / "baseline"
    flags = ["--broker-wide", "--timeout", "5", "--jobs", str(JOBS)]
    assert conform(command, tmp_path / "first", *flags, "--write-baseline", baseline)[0] == 0

    def rerun(number, words):
        return conform(words, tmp_path / f"rerun-{number}", *flags, "--baseline", baseline)

    with ThreadPoolExecutor(RUNS_AT_ONCE) as pool:
        (status, checks), *sound = pool.map(rerun, range(RERUNS + 1), [[*command, "--faulty"], *[command] * RERUNS])
    assert [each for each, _ in sound] == [0] * RERUNS
    assert status == 1
    assert checks["offsets.last-commit-wins"]["lost_passes"]
