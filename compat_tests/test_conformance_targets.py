"""Two real targets, each graded in one command: franz-go's kfake, and the mock cluster of librdkafka."""

import json
import shlex
import sys
from pathlib import Path

import pytest

from compat_tests.clients.builds import go_program
from tests.conformance.test_command import run

HERE = Path(__file__).with_name("targets")
RERUNS = 5
TARGETS = {
    "kfake": lambda: [str(go_program(HERE / "kfake"))],
    "librdkafka": lambda: [sys.executable, str(HERE / "librdkafka.py")],
}


def conform(command, report, *flags):
    """The exit status, and the checks by id."""
    result = run("--target-command", shlex.join(command), "--json", report, *flags)
    print(result.output)
    return result.exit_code, {check["id"]: check for check in json.loads(report.read_text())["checks"]}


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
    command, report, baseline = TARGETS[name](), tmp_path / "report", tmp_path / "baseline"
    flags = ["--broker-wide", "--timeout", "5"]
    assert conform(command, report, *flags, "--write-baseline", baseline)[0] == 0
    for _ in range(RERUNS):
        assert conform(command, report, *flags, "--baseline", baseline)[0] == 0
    status, checks = conform([*command, "--faulty"], report, *flags, "--baseline", baseline)
    assert status == 1
    assert checks["offsets.last-commit-wins"]["lost_passes"]
