"""`python -m compat_tests.librdkafka_mock REPORT.json` grades the mock cluster that librdkafka brings along.

Some requests fail an assertion in the mock and end its process, so `odradek conform` alone would grade only the checks
before the first of them. Here each mock serves one check at a time, and one that has died is replaced.
"""

import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from pathlib import Path

from odradek.conformance.catalog import all_checks
from odradek.conformance.reports.as_json import as_json
from tests.conformance.running import grade

_MOCKS = 16
_PROGRAM = """
import sys, confluent_kafka
owner = confluent_kafka.Producer({"test.mock.num.brokers": 3, "log_level": 0})
print(",".join(f"{each.host}:{each.port}" for each in owner.list_topics(timeout=60).brokers.values()), flush=True)
sys.stdin.read()
"""


@contextmanager
def mock_cluster():
    """The address of three brokers."""
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "stderr": subprocess.DEVNULL}
    with subprocess.Popen([sys.executable, "-c", _PROGRAM], text=True, **pipes) as process:
        try:
            yield process.stdout.readline().strip()
        finally:
            process.kill()


def _grade_in_turn(checks):
    runs = []
    while len(runs) < len(checks):
        with mock_cluster() as address:
            for check in checks[len(runs) :]:
                runs.append(grade(address, checks=[check], broker_wide=True, timeout_s=8))
                if grade(address, "versions.produce-listed-from-zero").unreachable:
                    print(f"{check.id} ended the mock's process")
                    break
    return runs


def main(report):
    started, checks = time.monotonic(), all_checks()
    with ThreadPoolExecutor(_MOCKS) as pool:
        runs = [run for runs in pool.map(_grade_in_turn, [checks[at::_MOCKS] for at in range(_MOCKS)]) for run in runs]
    whole = runs[0]
    whole.results = sorted((run.results[0] for run in runs), key=lambda result: checks.index(result.check))
    whole.seconds = time.monotonic() - started
    Path(report).write_text(as_json(whole), encoding="utf-8")
    print(whole.summary)


if __name__ == "__main__":
    main(*sys.argv[1:])
