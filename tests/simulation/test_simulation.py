import os
import subprocess
import sys

import pytest

from tests.simulation.run import simulate
from tests.simulation.sabotage import BROKEN_RULES

# These need a rare meeting of faults, so finding a seed that shows them takes minutes.
RARELY_SHOWN = {
    "a_crashed_broker_is_trusted",
    "the_shortest_log_wins_after_all_died",
    "a_new_leader_reports_its_stale_end",
}


def assert_sound(result):
    assert result.violations == [], f"python -m tests.simulation --first {result.seed} --trace"


@pytest.mark.parametrize("seed", range(24))
def test_a_cluster_keeps_its_promises(seed):
    assert_sound(simulate(seed))


@pytest.mark.parametrize("seed", range(6))
def test_a_single_broker_keeps_its_promises(seed):
    assert_sound(simulate(seed, brokers=1))


def test_a_seed_replays_exactly_here_and_in_another_process():
    result = simulate(5)
    command = [sys.executable, "-m", "tests.simulation", "--first", "5", "--trace"]
    elsewhere = subprocess.run(command, capture_output=True, text=True, env=os.environ | {"PYTHONHASHSEED": "77"})
    assert simulate(5).digest == result.digest != simulate(6).digest
    assert f"has the digest {result.digest}" in elsewhere.stdout


@pytest.mark.timeout(1200)
@pytest.mark.parametrize(
    "rule", [pytest.param(rule, marks=[pytest.mark.soak] * (rule in RARELY_SHOWN)) for rule in BROKEN_RULES]
)
def test_a_broken_rule_is_caught(rule):
    """By a promise: a crash would show only that the sabotage no longer fits the code."""
    promises = (violation.promise for seed in range(400) for violation in simulate(seed, broken_rule=rule).violations)
    assert any(promise not in ("no_crash", "no_internal_error") for promise in promises)


@pytest.mark.soak
@pytest.mark.timeout(0)
@pytest.mark.parametrize("options", [["--seeds", "2000"], ["--seeds", "300", "--brokers", "1"]], ids=" ".join)
def test_thousands_of_seeds(options):
    assert subprocess.run([sys.executable, "-m", "tests.simulation", *options]).returncode == 0
