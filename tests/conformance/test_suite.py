"""Odradek passes the suite, the suite covers what Odradek serves, and the manual says so truly."""

import re
from pathlib import Path

import pytest

from odradek.conformance.catalog import all_checks
from odradek.conformance.verdicts import Outcome
from odradek.wire.errors import ErrorCode
from tests.conformance import pages
from tests.conformance.running import report
from tests.conformance.unreached import BETWEEN_BROKERS

ROOT = Path(__file__).parents[2]
STALE = "run `make docs`"

# With these a check finds and makes things, and waits until they are ready. It does without those that a target lacks.
FOR_SETTING_UP = {"ApiVersions", "Metadata", "FindCoordinator", "CreateTopics", "ListOffsets", "OffsetFetch"}

# A handler names these only to translate them, or to tell what happened inside.
NOT_ANSWERED = {
    ("StreamsGroupHeartbeat", "TOPIC_ALREADY_EXISTS"),
    ("StreamsGroupHeartbeat", "THROTTLING_QUOTA_EXCEEDED"),
    ("Metadata", "TOPIC_ALREADY_EXISTS"),
    ("AlterReplicaLogDirs", "NOT_LEADER_OR_FOLLOWER"),
    ("OffsetCommit", "MESSAGE_TOO_LARGE"),
    ("TxnOffsetCommit", "MESSAGE_TOO_LARGE"),
}


def codes_in(path):
    return set(re.findall(r"ErrorCode\.([A-Z_]+)", path.read_text(encoding="utf-8"))) - {"NONE"}


def test_every_served_version_is_the_subject_of_a_check():
    covered = {(need.api, version) for check in all_checks() for need in check.subjects for version in need.versions}
    assert [
        (api, version) for api in pages.served_apis() for version in api.versions if (api, version) not in covered
    ] == []


def test_every_rule_is_a_sentence_of_its_own():
    rules = [check.rule for check in all_checks()]
    assert [rule for rule in rules if not rule.endswith(".") or "|" in rule] == []
    assert len({(check.rule, str(check.subjects)) for check in all_checks()}) == len(rules)


def test_the_api_table_is_current():
    assert pages.is_current("reference/apis.md", pages.api_table()), STALE


def test_the_list_of_checks_is_current():
    """Users keep ids in their files of known failures, so a change of one should show in a diff of the manual."""
    assert pages.is_current("reference/conformance-checks.md", pages.check_table()), STALE


@pytest.mark.toolchain
@pytest.mark.timeout(600)
def test_a_run_against_three_brokers():
    """One test, so that parallel workers do not each pay for the run."""
    runs = pages.reach_runs()
    for run in runs:
        assert run.is_success, report(run)
        assert run.left_behind == []
        for result in run.results:
            declares_what_it_sends(result)
    ran = {each.check.id for run in runs for each in run.results if each.outcome in (Outcome.PASS, Outcome.FAIL)}
    due = [check.id for check in all_checks() if "4.4" in check.releases and not check.is_long]
    assert [each for each in due if each not in ran] == []
    accounts_for_every_error(pages.provoked_pairs(*runs) | pages.unreached_pairs())
    assert pages.is_current("reference/conformance-reach.md", pages.reach_table(*runs)), STALE


def declares_what_it_sends(result):
    check = result.check
    declared = {need.api.name for need in (*check.subjects, *check.needs)}
    assert {api for api, _ in result.sent} - declared - FOR_SETTING_UP == set(), check.id
    claimed = {
        pair for attempt in result.attempts if attempt.outcome is Outcome.PASS for pair in attempt.versions.items()
    }
    assert not result.sent or claimed <= result.sent, check.id  # some send only bytes that are no request


def accounts_for_every_error(pairs):
    assert {code for _, code in pairs} <= set(ErrorCode.__members__)
    named = {
        (api.name, code)
        for api in pages.served_apis()
        for code in codes_in(ROOT / "broker/apis" / f"{api.request.__module__.rpartition('.')[2]}.py")
    }
    assert named - NOT_ANSWERED - pairs.keys() == set()
    folders = ("broker/apis", "broker/controller", "broker/coordination", "broker/metadata", "broker/requests")
    folders += ("broker/replication", "broker/sharing", "coordinator", "storage", "wire/records")
    assert all((ROOT / folder / "__init__.py").exists() for folder in folders)
    anywhere = {code for folder in folders for path in (ROOT / folder).rglob("*.py") for code in codes_in(path)}
    assert anywhere - {code for _, code in pairs} - set(BETWEEN_BROKERS.split()) == set()
