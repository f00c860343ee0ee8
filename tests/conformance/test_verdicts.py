"""Levels, retries, baselines, and verdicts under settings that are not Kafka's defaults."""

import json
from pathlib import Path

import pytest

import odradek
from odradek.conformance.baseline import Baseline
from odradek.conformance.catalog import all_checks
from odradek.conformance.levels.causes import STAKES
from odradek.conformance.levels.stakes import Level
from odradek.conformance.needs import Need
from odradek.conformance.reports.as_html import as_html
from odradek.conformance.reports.as_json import as_json
from odradek.conformance.reports.as_junit import as_junit
from odradek.conformance.verdicts import Outcome
from odradek.wire.errors import ErrorCode
from odradek.wire.messages.fetch import FetchRequest
from tests.conformance.running import grade, report, running_odradek
from tests.conformance.tampering import Fault, Tampering, parts_with
from tests.conformance.test_broken_targets import HOUR_S, Unanswering
from tests.conformance.test_command import FAILS_AS_3_9, PASSES, run
from tests.conformance.test_planted_faults import FAULTS, code, instead

DESCRIBE = "cluster.describe"


@pytest.fixture(scope="module")
def address():
    with odradek.Cluster() as cluster:
        yield cluster.bootstrap_servers


def with_fault(address, fault, *checks, **options):
    return grade(address, *checks, network=Tampering(fault), **{"quick": True} | options)


def at_times(api, times, **fields):
    """A fault that shows in the answers whose numbers these are."""
    seen = []

    def change(request, response, version):
        seen.append(version)
        for part in parts_with(response, *fields) if len(seen) in times else ():
            for name, value in fields.items():
                setattr(part, name, value)

    return Fault(api, response=change)


def test_every_sign_names_checks_an_api_and_a_value_that_exist():
    ids = {check.id for check in all_checks()}
    root = Path(odradek.__file__).parent
    folders = ("conformance/checks", "conformance/drivers")
    paths = [root / "conformance/verdicts.py", root / "conformance/probe.py"]
    paths += [path for folder in folders for path in (root / folder).glob("*.py")]
    source = "".join(path.read_text(encoding="utf-8") for path in paths)
    for cause, signs in STAKES.items():
        assert bool(cause.client and cause.source) == (cause.level is Level.CLIENT)
        for sign in signs:
            assert set(sign.checks.split()) <= ids
            assert Need.parse(sign.api).versions
            assert f'"{sign.about.removesuffix("2")}' in source or f"{sign.about}=" in source


@pytest.mark.parametrize(
    ("fault", "level"),
    [
        (Fault("Produce", base_offset=instead(-1, 0)), Level.DIFFERS),
        (code("Produce", "OUT_OF_ORDER_SEQUENCE_NUMBER", "INVALID_RECORD"), Level.DIFFERS),
        (code("Produce", "OUT_OF_ORDER_SEQUENCE_NUMBER", "NONE"), Level.DATA),
    ],
)
def test_the_level_is_that_of_the_failure_and_not_of_the_check(address, fault, level):
    (result,) = with_fault(address, fault, "idempotence.gap").results
    assert (result.outcome, result.deciding.cause.level) == (Outcome.FAIL, level)


def test_a_check_goes_on_after_a_refusal_with_another_code(address):
    fault = code("Produce", "CORRUPT_MESSAGE", "INVALID_RECORD")
    (result,) = with_fault(address, fault, "records.bad-crc").results
    assert ("ListOffsets", 11) in result.sent


def test_failures_are_grouped_by_cause_with_the_worst_first(address):
    fault = Fault("Produce", base_offset=instead(-1, 0), error_code=instead(ErrorCode.CORRUPT_MESSAGE, 0))
    graded = with_fault(address, fault, "idempotence.gap", "produce.invalid-acks", "records.bad-crc", PASSES)
    written = json.loads(as_json(graded))
    assert [(each["level"], each["checks"]) for each in written["causes"]] == [
        ("data", ["records.bad-crc"]),
        ("differs", ["idempotence.gap", "produce.invalid-acks"]),
    ]
    assert written["areas"]["produce"] == {"passed": 1, "graded": 2, "ungraded": 0, "differs": 1}
    assert "JoinGroup" in written["ungraded_apis"]
    assert "Produce" not in written["ungraded_apis"]
    for text in (report(graded), as_html(graded)):
        assert text.index("damaged on its way") < text.index("another filler than -1") < text.index("1/2")
        assert "model-labelled" in text
        assert "odradek conform --only records.bad-crc" in text


def test_versions_are_listed_together_only_if_their_reasons_are_the_same(address):
    def by_version(request, response, version):
        response.cluster_id = "old" if version == 0 else "new"

    text = report(with_fault(address, Fault("DescribeCluster", response=by_version), DESCRIBE, quick=False))
    assert "also at:  DescribeCluster v1\n" in text
    assert "and at:   DescribeCluster v0: cluster_id: expected" in text


def test_a_list_of_error_codes_has_names_on_both_sides(address):
    fault = code("Fetch", "UNKNOWN_TOPIC_ID", "NONE")
    (result,) = with_fault(address, fault, "corner-reads.order-of-the-unknown").results
    assert result.deciding.reason.endswith("received [NONE, NONE, UNKNOWN_TOPIC_OR_PARTITION]")


def test_an_error_while_the_scene_is_set_is_named_and_fails_the_run(address):
    graded = with_fault(address, Fault("InitProducerId", error_code=44), "idempotence.gap", DESCRIBE)
    assert [each.outcome for each in graded.results] == [Outcome.PASS, Outcome.COULD_NOT_RUN]
    assert not graded.is_success
    assert "  idempotence.gap: " in report(graded)
    assert 'failures="1"' in as_junit(graded)


@pytest.mark.parametrize(("times", "outcome"), [({1, 2}, Outcome.FLAKY), ({1, 2, 3}, Outcome.FAIL)])
def test_a_failure_that_comes_and_goes_is_flaky(address, times, outcome):
    graded = with_fault(address, at_times("DescribeCluster", times, cluster_id="other"), DESCRIBE, PASSES, retries=2)
    assert graded.results[0].outcome is outcome
    assert graded.is_success == (outcome is Outcome.FLAKY)
    assert (f"Flaky, as they failed and then passed: {DESCRIBE}" in report(graded)) == graded.is_success


def test_data_that_is_lost_only_at_times_fails_the_run(address):
    graded = with_fault(address, at_times("Produce", {1}, error_code=0), "records.bad-crc", DESCRIBE, retries=1)
    assert graded.results[1].outcome is Outcome.FLAKY
    assert not graded.is_success


def test_a_baseline_excuses_old_failures_and_demands_every_pass(address):
    checks = (DESCRIBE, "fetch.at-the-end", "fetch.no-preferred-replica")
    old_fault = FAULTS["fetch.no-preferred-replica"]
    baseline = with_fault(address, old_fault, *checks, quick=False).as_baseline()
    assert with_fault(address, old_fault, *checks, baseline=baseline).is_success
    assert "would keep: fetch.no-preferred-replica" in report(grade(address, *checks, baseline=baseline, quick=True))

    def drop_fetch_v4(request, response, version):
        next(each for each in response.api_keys if each.api_key == FetchRequest.api.key).min_version = 5

    for fault, outcome, lost in (
        (FAULTS["fetch.at-the-end"], Outcome.FAIL, [("Fetch", 18), ("Fetch", 4)]),
        (Fault("CreateTopics", error_code=44), Outcome.COULD_NOT_RUN, [("Fetch", 18), ("Fetch", 4)]),
        (Fault("ApiVersions", response=drop_fetch_v4), Outcome.PASS, [("Fetch", 4)]),
    ):
        graded = with_fault(address, fault, *checks[:2], baseline=baseline)
        assert (graded.results[1].outcome, sorted(graded.results[1].lost, reverse=True)) == (outcome, lost)
        assert not graded.is_success
        assert "lost:     Fetch v4" in report(graded)
        assert 'failures="1"' in as_junit(graded)


def test_a_baseline_from_the_command_line(address, tmp_path):
    path, flags = tmp_path / "baseline.json", ["--bootstrap-server", address, "--quick", "--only", PASSES]
    assert run(*flags, *FAILS_AS_3_9, "--write-baseline", path).exit_code == 0
    assert Baseline.read(path).outcomes[FAILS_AS_3_9[-1]] == {("Fetch", 4): "fail", ("Fetch", 9): "fail"}
    path.write_bytes(path.read_text().replace("\n", "\r\n").encode("utf-8-sig"))
    assert run(*flags, *FAILS_AS_3_9, "--baseline", path).exit_code == 0

    assert run(*flags[:3], *FAILS_AS_3_9[2:], "--write-baseline", path).exit_code == 0
    assert list(Baseline.read(path).outcomes) == [PASSES, FAILS_AS_3_9[-1]]
    kept = path.read_text()
    assert run(*flags, *FAILS_AS_3_9, "--baseline", path, "--write-baseline", path).exit_code == 1
    assert path.read_text() == kept


@pytest.mark.parametrize("text", ["", "[]", '{"checks": []}', '{"odradek_baseline": 1, "checks": {"a": {"b": 1}}}'])
def test_a_file_that_is_no_baseline_is_refused(address, tmp_path, text):
    (tmp_path / "file").write_text(text)
    result = run("--bootstrap-server", address, "--baseline", tmp_path / "file")
    assert result.exit_code == 2
    assert "not a file that --write-baseline wrote" in result.output


def edited_baseline(path, checks):
    path.write_text(json.dumps({"odradek_baseline": 1, "target_died": False, "checks": checks}))
    return path


def test_mistakes_in_an_edited_baseline_are_named(address, tmp_path):
    flags, path = ["--bootstrap-server", address, "--only", DESCRIBE, "--baseline"], tmp_path / "file"
    twice = run(*flags, edited_baseline(path, {DESCRIBE: {"DescribeCluster": {"pass": [0, 1], "fail": [1]}}}))
    assert twice.exit_code == 2
    assert "DescribeCluster v1 under both pass and fail" in twice.output
    assert "do not exist: cluster.descibe" in run(*flags, edited_baseline(path, {"cluster.descibe": {}})).output


def test_a_partial_run_drops_no_entry_of_a_baseline(address, tmp_path):
    old = edited_baseline(tmp_path / "old", {PASSES: {"Produce": {"pass": [3]}}})
    flags, new = ["--bootstrap-server", address, "--only", DESCRIBE], tmp_path / "new"
    assert run(*flags, "--baseline", old, "--write-baseline", new).exit_code == 0
    assert list(Baseline.read(new).outcomes) == [DESCRIBE, PASSES]

    new.write_text(broken := new.read_text() + ",")
    assert run(*flags, "--write-baseline", new).exit_code == 2
    assert new.read_text() == broken


def test_no_verdict_rests_on_a_default(start_cluster):
    config = {"num.partitions": 3, "log.cleaner.backoff.ms": 3_600_000, "compression.type": "gzip"}
    address = start_cluster(config=config).bootstrap_servers
    graded = grade(address, "configs.sources", "log.compaction", "records.lz4", "topics.defaults", quick=True)
    assert [each.outcome for each in graded.results] == ["pass", "could_not_run", "pass", "pass"]
    assert "log.cleaner.backoff.ms=3600000" in report(graded)
    assert graded.is_success

    (untold,) = with_fault(address, Fault("DescribeConfigs", configs=[]), "topics.defaults").results
    assert (untold.outcome, untold.is_new_failure) == (Outcome.COULD_NOT_RUN, False)
    stated = run("--bootstrap-server", address, "--only", "topics.defaults", "--target-setting", "num.partitions=2")
    assert "num_partitions: expected 2, received 3" in stated.output


def test_a_mechanism_is_tried_and_no_password_is_shown():
    with running_odradek(is_secured=True) as (address, security):
        options = {"security": security, "broker_wide": True}
        assert with_fault(
            address, Fault("SaslHandshake", mechanisms=[]), "scram.login-with-sha-256", **options
        ).is_success
        graded = with_fault(
            address, code("SaslAuthenticate", "ILLEGAL_SASL_STATE", "NONE"), "sasl.token-out-*", **options
        )
    assert "auth_bytes=[hidden]" in report(graded)


def test_a_lucky_pass_is_not_demanded_by_the_baseline(address):
    fault = at_times("DescribeCluster", {1, 2, 4}, cluster_id="other")
    outcomes = with_fault(address, fault, DESCRIBE, retries=1, doubts_passes=True).as_baseline().outcomes
    assert outcomes[DESCRIBE] == {("DescribeCluster", 2): Outcome.FAIL, ("DescribeCluster", 0): Outcome.FLAKY}


def test_a_pass_that_needs_other_checks_is_not_demanded_by_the_baseline(address):
    check_id, fault = "consumers.id-from-the-client", at_times("ConsumerGroupHeartbeat", {3}, error_code=0)
    outcomes = with_fault(address, fault, check_id, PASSES, retries=1, doubts_passes=True).as_baseline().outcomes
    assert outcomes[check_id] == {("ConsumerGroupHeartbeat", 1): Outcome.FLAKY}
    assert set(outcomes[PASSES].values()) == {Outcome.PASS}


def test_a_known_timeout_does_not_lose_the_passes_of_older_versions(address):
    fault = Fault("DescribeCluster", response=lambda _, response, version: version == 2 and response.brokers.clear())
    baseline = with_fault(address, fault, DESCRIBE, PASSES).as_baseline()
    network = Unanswering("DescribeCluster")
    network.fault.response = lambda _, __, version: setattr(network.fault, "frame", lambda sent: sent * (version < 2))
    options = {"clock": network.clock, "timeout_s": HOUR_S, "baseline": baseline, "jobs": 1, "quick": True}
    graded = grade(address, DESCRIBE, PASSES, network=network, **options)
    assert [each.reason for each in graded.results[0].attempts] == ["no answer to DescribeCluster within 3600 s", ""]
    assert graded.is_success


@pytest.mark.parametrize(("times", "outcome"), [({1, 2}, Outcome.FLAKY), ({1, 2, 4, 5}, Outcome.FAIL)])
def test_a_lost_pass_gets_a_last_try_alone(address, times, outcome):
    baseline = grade(address, DESCRIBE, PASSES, quick=True).as_baseline()
    fault = at_times("DescribeCluster", times, cluster_id="other")
    graded = with_fault(address, fault, DESCRIBE, PASSES, baseline=baseline, retries=1)
    assert (graded.results[0].outcome, graded.is_success) == (outcome, outcome is Outcome.FLAKY)


def test_a_check_that_passes_by_luck_at_every_version_is_not_demanded(address):
    fault = at_times("DescribeCluster", {3}, cluster_id="other")
    outcomes = with_fault(address, fault, DESCRIBE, retries=1, doubts_passes=True).as_baseline().outcomes
    assert set(outcomes[DESCRIBE].values()) == {Outcome.FLAKY}
