"""Findings of a running cluster: each can be provoked, and real clients that behave cause none."""

import pytest

import odradek
from odradek.commands.findings import FINDING_KINDS
from odradek.testkit.findings import kinds
from tests.support.raw import RawClient
from tests.testkit.findings.mistakes import MISTAKES, add_a_byte, just_go
from tests.testkit.findings.well_behaved import WELL_BEHAVED
from tests.testkit.findings.workers import KINDS_ABOUT_LOCKS, KINDS_ABOUT_WORK


def make(mistake, cluster):
    with RawClient(cluster.bootstrap_servers, client_id="culprit") as raw:
        mistake(raw)


def test_every_kind_has_a_client_that_provokes_it():
    known = {f"{kind.severity} {kind.name}" for kind in vars(kinds).values() if isinstance(kind, kinds.Kind)}
    assert known <= MISTAKES.keys() | {f"warning {kind}" for kind in (*KINDS_ABOUT_WORK, *KINDS_ABOUT_LOCKS)}
    assert {name.split()[1] for name in known} == set(FINDING_KINDS)


@pytest.mark.parametrize("expected", MISTAKES)
def test_a_mistake_is_found_and_nothing_else(start_cluster, expected):
    cluster = start_cluster(topics=["t"])
    make(MISTAKES[expected], cluster)
    (finding,) = cluster.findings()
    assert (f"{finding.severity} {finding.kind}", finding.client_id) == (expected, "culprit")


def test_findings_are_counted_selected_and_cleared(cluster):
    for mistake in (just_go, add_a_byte, add_a_byte):
        make(mistake, cluster)
    assert [(found.kind, found.count) for found in cluster.findings()] == [
        ("trailing-bytes", 2),
        ("vanished-consumer", 1),
    ]
    assert len(cluster.findings("error")) == 1
    assert cluster.findings(client_id="another") == []
    cluster.clear_findings()
    assert cluster.findings() == []


def test_findings_can_fail_a_test():
    with (
        pytest.raises(AssertionError, match="vanished-consumer"),
        odradek.Cluster(fail_on_findings="warning") as cluster,
    ):
        make(just_go, cluster)
    with odradek.Cluster(fail_on_findings="error") as cluster:
        make(just_go, cluster)


def test_a_kind_can_be_ignored():
    with odradek.Cluster(fail_on_findings="warning", ignore_findings="vanished-consumer") as cluster:
        make(just_go, cluster)
        with pytest.raises(AssertionError, match="vanished-consumer"):
            cluster.assert_no_findings(ignore=["duplicate-write"])
    with pytest.raises(ValueError, match="'vanished' is no kind of finding"):
        odradek.Cluster(ignore_findings=["vanished"])


def test_watching_can_be_switched_off(cluster):
    cluster.watch_clients(False)
    make(add_a_byte, cluster)
    with pytest.raises(odradek.ClusterError, match="not being watched"):
        cluster.findings()
    cluster.watch_clients()
    assert cluster.findings() == []


def disturb(cluster):
    """What makes a good client retry, reconnect and join again."""
    cluster.fault(api="Produce", error="NOT_LEADER_OR_FOLLOWER", times=2)
    cluster.fault(api="Produce", disconnect="after", times=1)
    cluster.fault(api="SyncGroup", error="REBALANCE_IN_PROGRESS", times=1)


@pytest.mark.parametrize("client", WELL_BEHAVED)
def test_clients_that_behave_cause_at_most_notes_even_under_faults(start_cluster, client):
    cluster = start_cluster(brokers=3, topics={"t": 3})
    disturb(cluster)
    WELL_BEHAVED[client](cluster.bootstrap_servers)
    cluster.assert_no_findings()
