import os
import subprocess
import sys

import pytest

from tests.simulation.run import simulate
from tests.simulation.sabotage import BROKEN_RULES

# These show under one fault above all, which few seeds have unless it is favoured.
SHOWN_BY = {
    "writes_are_acknowledged_before_they_are_copied": "fail_over_twice",
    "coordinators_answer_before_replication": "fail_over_twice",
    "followers_never_truncate": "fail_over_twice",
    "writes_are_acknowledged_before_they_are_synced": "lose_all_power",
    "followers_report_what_they_have_not_synced": "lose_all_power_and_a_disk",
    "a_crashed_broker_is_trusted": "replace_disk",
    "the_shortest_log_wins_after_all_died": "lose_all_power_and_a_disk",
    "a_new_leader_reports_its_stale_end": "move_leader",
    "records_are_read_without_the_check": "flip_bits",
    "damaged_replicas_are_not_repaired": "flip_bits",
    "an_end_txn_is_taken_from_any_connection": "hold_back_an_end_txn",
}
# These need a rare meeting of faults even so.
RARELY_SHOWN = {
    "any_living_replica_may_lead",
    "a_crashed_broker_is_trusted",
    "a_new_leader_reports_its_stale_end",
    "records_are_read_without_the_check",
    "an_end_txn_is_taken_from_any_connection",
    "share_updates_are_not_loaded",
    "share_state_is_pruned_while_in_use",
}
# The quick tier has time for only one of the rules of share groups.
IN_THE_SOAK = RARELY_SHOWN | {
    "share_locks_end_early",
    "share_deliveries_have_a_higher_limit",
    "share_groups_get_aborted_records",
    "share_releases_count_as_acceptance",
}


def assert_sound(result):
    assert result.violations == [], f"python -m tests.simulation --first {result.seed} --trace"


@pytest.mark.parametrize("seed", range(24))
def test_a_cluster_keeps_its_promises(seed):
    assert_sound(simulate(seed))


@pytest.mark.parametrize("seed", range(6))
def test_a_single_broker_keeps_its_promises(seed):
    assert_sound(simulate(seed, brokers=1))


@pytest.mark.toolchain
def test_a_seed_replays_exactly_here_and_in_another_process():
    result = simulate(5)
    command = [sys.executable, "-m", "tests.simulation", "--first", "5", "--trace"]
    elsewhere = subprocess.run(command, capture_output=True, text=True, env=os.environ | {"PYTHONHASHSEED": "77"})
    assert simulate(5).digest == result.digest != simulate(6).digest
    assert f"has the digest {result.digest}" in elsewhere.stdout


@pytest.mark.parametrize(
    "rule",
    [
        pytest.param(rule, marks=pytest.mark.soak if rule in IN_THE_SOAK else pytest.mark.timeout(1200))
        for rule in BROKEN_RULES
    ],
)
def test_a_broken_rule_is_caught(rule):
    """By a promise: a crash would show only that the sabotage no longer fits the code."""
    options = {"broken_rule": rule, "favoured": [SHOWN_BY.get(rule)], "shares": rule.startswith("share_")}
    results = (simulate(seed, **options) for seed in range(400))
    promises = (violation.promise for result in results for violation in result.violations)
    assert any(promise not in ("no_crash", "no_internal_error") for promise in promises)


@pytest.mark.soak
@pytest.mark.timeout(0)
@pytest.mark.parametrize("options", [["--seeds", "2000"], ["--seeds", "300", "--brokers", "1"]], ids=" ".join)
def test_thousands_of_seeds(options):
    assert subprocess.run([sys.executable, "-m", "tests.simulation", *options]).returncode == 0
