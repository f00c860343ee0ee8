"""`odradek conform` as a user runs it, and the reports that it writes."""

import json
import re
import signal
import subprocess
import sys
from functools import partial
from xml.etree import ElementTree

import pytest
import trio
from click.testing import CliRunner

from odradek.cli.conform import conform
from odradek.client.addresses import parse_addresses
from odradek.conformance.catalog import all_checks, select
from odradek.conformance.known_failures import read_known_failures
from odradek.conformance.options import Options
from odradek.conformance.reports.as_html import as_html
from odradek.conformance.reports.as_json import as_json
from odradek.conformance.reports.as_junit import as_junit
from odradek.conformance.runner import run_checks
from odradek.conformance.target import Target
from odradek.conformance.verdicts import Outcome
from odradek.wire.messages.create_topics import CreatableTopic, CreateTopicsRequest
from odradek.wire.messages.list_groups import ListGroupsRequest
from odradek.wire.messages.metadata import MetadataRequest
from tests.conformance.running import grade, report, running_odradek
from tests.conformance.tampering import Fault, Tampering
from tests.support.raw import RawClient
from tests.support.waiting import wait_until

PASSES = "produce.acks-one"
FAILS_AS_3_9 = ("--release", "3.9", "--only", "records.zstd-topic-and-old-fetch")


def run(*arguments):
    return CliRunner().invoke(conform, [str(argument) for argument in arguments], catch_exceptions=False)


def run_on(cluster, *arguments):
    return run("--bootstrap-server", cluster.bootstrap_servers, "--quick", *arguments)


def topics(raw):
    return [topic.name for topic in raw.request(MetadataRequest(topics=None)).topics if not topic.is_internal]


def hiding(*keys):
    def hide(request, response, version):
        response.api_keys = [entry for entry in response.api_keys if entry.api_key not in keys]

    return Tampering(Fault("ApiVersions", response=hide))


def test_all_four_outcomes_reach_every_report(cluster, tmp_path):
    others = f"{PASSES},produce.unknown-topic-id,replication.reassignment"
    files = [part for kind in ("json", "junit", "html") for part in (f"--{kind}", tmp_path / "new" / kind)]
    result = run_on(cluster, *FAILS_AS_3_9, "--only", others, *files)
    assert result.exit_code == 1
    assert "error_code: expected UNSUPPORTED_COMPRESSION_TYPE, received NONE" in result.output
    assert "request:  Fetch v9 {" in result.output
    assert "1 pass, 1 fail, 1 not supported, 1 could not run" in result.output
    checks = json.loads((tmp_path / "new/json").read_text())["checks"]
    assert {check["id"]: check["outcome"] for check in checks} == {
        PASSES: "pass",
        "produce.unknown-topic-id": "not_supported",
        "records.zstd-topic-and-old-fetch": "fail",
        "replication.reassignment": "could_not_run",
    }
    junit = ElementTree.parse(tmp_path / "new/junit").getroot()
    assert [junit.get(name) for name in ("tests", "failures", "skipped")] == ["4", "1", "2"]
    page = (tmp_path / "new/html").read_text(encoding="utf-8")
    assert re.search(r'Fetch</th>(<td></td>){4}<td class="fail"[^>]*><a href="#records.zstd[^>]*>0/1<', page)
    assert not re.search(r'src=|href="[^#]|<script|<link|url\(', page)


def test_either_release_passes_unless_one_is_named(cluster):
    assert run_on(cluster, *FAILS_AS_3_9[2:]).exit_code == 0
    assert run_on(cluster, *FAILS_AS_3_9[2:], "--release", "4.4").exit_code == 0


def test_versions_that_are_listed_and_refused_are_graded_by_release(cluster, tmp_path):
    result = run_on(cluster, "--only", "old-formats", "--html", tmp_path / "page")
    assert "1 pass, 0 fail" in result.output
    assert "not supported: the target lists Produce v0-2 and refuses them" in result.output
    assert 'Produce</th><td class="pass">1/1<' in (tmp_path / "page").read_text(encoding="utf-8")
    assert (
        "expected 'stored', received 'refused'" in run_on(cluster, "--only", "old-formats", "--release", "3.9").output
    )


def test_a_run_without_a_pass_fails(cluster):
    result = run_on(cluster, "--only", "replication,configs.cluster-default,transactions.epochs-run-out")
    assert result.exit_code == 1
    assert "it takes 2 brokers" in result.output
    assert "takes --broker-wide" in result.output
    assert "takes --long" in result.output


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_known_failures_do_not_fail_the_run(cluster, tmp_path, encoding):
    known = tmp_path / "known"
    known.write_bytes(f"# ours\r\n\r\n  records.zstd-topic-*   we follow 4.4 \r\n{PASSES}\r\n".encode(encoding))
    assert read_known_failures(known)["records.zstd-topic-and-old-fetch"] == "we follow 4.4"
    result = run_on(cluster, *FAILS_AS_3_9, "--only", PASSES, "--known-failures", known)
    assert result.exit_code == 0
    assert "1 pass, 1 fail (1 known)" in result.output
    assert f"{PASSES} passes, and can leave the file" in result.output


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ([], "--bootstrap-server HOST:PORT"),
        (["--bootstrap-server", "9092"], "such as localhost:9092"),
        (["--bootstrap-server", "127.0.0.1:70000"], "expected HOST:PORT"),
        (["--only", "prodcue"], "no check or area matches 'prodcue'"),
        (["--only", "fetch,", "--skip", "fetch.*"], "also skipped"),
        (["--prefix", "a/b"], "a topic's name"),
        (["--timeout", "nan"], "more than 0"),
        (["--json", "."], "cannot write '.'"),
    ],
)
def test_a_mistake_is_named_before_anything_runs(arguments, message):
    result = run(*arguments)
    assert result.exit_code == 2
    assert message in result.output


def test_a_mistake_in_the_known_failures_has_a_line_number(cluster, tmp_path):
    (tmp_path / "known").write_text("\nfetch.no-such-rule because\n")
    result = run_on(cluster, "--known-failures", tmp_path / "known")
    assert result.exit_code == 2
    assert "line 2: no check or area matches 'fetch.no-such-rule'" in result.output


def test_undecodable_bytes_in_the_known_failures_matter_only_outside_comment_lines(tmp_path):
    (tmp_path / "known").write_bytes(f"# thé\n{PASSES} thé\n".encode("latin-1"))
    with pytest.raises(ValueError, match="line 2 is not UTF-8"):
        read_known_failures(tmp_path / "known")


def test_a_run_that_never_starts_leaves_no_empty_report(tmp_path):
    assert run("--json", tmp_path / "report.json").exit_code == 2
    assert list(tmp_path.iterdir()) == []


def test_the_list_needs_no_broker():
    listed = run("--list", "--only", "sessions", "--skip", "sessions.closing").output
    wanted = [check.id for check in all_checks() if check.area == "sessions" and check.id != "sessions.closing"]
    assert re.findall(r"(?m)^\S+", listed) == wanted
    assert "Fetch v7-18; Kafka 3.9 and 4.4" in listed
    assert run("--list", "--only", "transactions.epochs-run-out").output.endswith("; --long\n")


def test_text_from_the_target_stays_text(cluster):
    text = "\x1b[2J\0</pre><script>alert(1)</script>]]>\u202e\n"
    run = grade(cluster.bootstrap_servers, "cluster.describe", network=Tampering(Fault("Metadata", cluster_id=text)))
    assert run.results[0].outcome is Outcome.FAIL
    for written in (report(run), as_html(run), as_junit(run), as_json(run)):
        assert "alert(1)" in written
        assert not re.search("[\0\x1b\u202e]", written)
    assert "<script" not in as_html(run)
    assert "<script>" in ElementTree.fromstring(as_junit(run)).find(".//failure").get("message")


def test_without_create_topics_it_relies_on_auto_creation(cluster, raw):
    network = hiding(CreateTopicsRequest.api.key)
    run = grade(cluster.bootstrap_servers, PASSES, "produce.size-limit", "topics.creation", network=network)
    assert [result.outcome for result in run.results] == [Outcome.PASS, Outcome.NOT_SUPPORTED, Outcome.NOT_SUPPORTED]
    assert topics(raw) == []


@pytest.mark.parametrize("stop", [signal.SIGINT, signal.SIGTERM])
def test_a_signal_removes_what_was_made_and_nothing_else(start_cluster, stop):
    cluster = start_cluster(config={"group.min.session.timeout.ms": 60_000})  # so that the run cannot end by itself
    with RawClient(cluster.bootstrap_servers) as raw:
        interrupt_a_run(cluster, raw, stop)


def interrupt_a_run(cluster, raw, stop):
    def states():
        return [group.group_state for group in raw.request(ListGroupsRequest()).groups]

    raw.request(CreateTopicsRequest(topics=[CreatableTopic(name="mine-1", num_partitions=1, replication_factor=1)]))
    command = [sys.executable, "-m", "odradek", "conform", "--bootstrap-server", cluster.bootstrap_servers]
    command += ["--prefix", "mine", "--quick", "--only", "groups.heartbeats-keep-alive,log.compaction"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as process:
        wait_until(lambda: len(topics(raw)) > 1 and states() == ["Stable"] * 2)  # nothing is still being made
        assert all(name.startswith("mine-") for name in topics(raw))
        process.send_signal(stop)
        assert "could not run: the run was interrupted" in process.stdout.read()
    assert process.returncode == 1
    assert (topics(raw), states()) == (["mine-1"], [])


def test_an_interrupted_run_lists_what_it_could_not_remove(cluster):
    stop, made = trio.CancelScope(), []

    def interrupt(request, response, version):
        made.append(request.topics[0].name)
        stop.cancel()

    target = Target(Tampering(Fault("CreateTopics", response=interrupt)), parse_addresses(cluster.bootstrap_servers))
    cluster.fault(api="DeleteTopics", error="REQUEST_TIMED_OUT")
    graded = trio.run(partial(run_checks, target, select([PASSES]), Options(), stop=stop))
    assert not graded.is_success
    assert f"Could not remove topic {made[0]}" in report(graded)


def test_without_broker_wide_no_rule_user_or_quota_is_touched():
    areas = ("acls", "cluster-rights", "quotas", "rights", "sasl", "scram")
    with running_odradek(is_secured=True) as (address, security):
        graded = grade(address, *areas, security=security, quick=True)
    assert graded.is_success
    sent = {api for result in graded.results for api, _ in result.sent}
    assert not sent & {"CreateAcls", "DeleteAcls", "AlterClientQuotas", "AlterUserScramCredentials"}
