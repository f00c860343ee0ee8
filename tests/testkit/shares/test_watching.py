"""What the journal and the findings say of share consumers."""

import pytest
from confluent_kafka import AcknowledgeType

from tests.support.share_consumers import ACCEPT, REJECT, RELEASE, RENEW, Queue, acks
from tests.testkit.shares.queues import deliveries, raw_worker, settle, take


def test_the_timeline_tells_what_was_acquired_and_acknowledged(cluster, hire):
    worker = hire()
    settle(worker, take(worker), AcknowledgeType.ACCEPT, AcknowledgeType.RELEASE, AcknowledgeType.REJECT)
    settle(worker, take(worker))
    worker.close()
    timeline = cluster.timeline()
    for line in (
        "ShareGroupHeartbeat group=g: ok, assigned jobs[0]",
        "worker -> broker 1: ShareFetch group=g: ok, acquired jobs[0] at 0-2 (delivery 1)",
        "ShareAcknowledge group=g, accept jobs[0] at 0, release jobs[0] at 1, reject jobs[0] at 2: ok",
        "ok, acquired jobs[0] at 1 (delivery 2)",
        "closes its session: ok",
    ):
        assert line in timeline
    assert "acquired jobs[0] at 1 (delivery 2)" in cluster.timeline_html()
    assert cluster.findings() == []


def test_the_journal_counts_records_and_folds_empty_fetches(cluster):
    with raw_worker(cluster) as worker:
        worker.take()
        worker.fetch(acks(0, 2, ACCEPT), max_wait_ms=0)
        cluster.produce("jobs", "d")
        worker.fetch(topics=[])
        for _ in range(3):
            worker.fetch(max_wait_ms=0)
    entries = cluster.journal("ShareFetch", group="g", topic="jobs")
    [data] = entries[0].response["responses"][0]["partitions"]
    assert (len(entries), sorted(data["records"]), data["records"]["count"]) == (6, ["bytes", "count"], 3)
    timeline = cluster.timeline()
    assert "ShareFetch group=g, accept jobs[0] at 0-2: ok\n" in timeline
    assert "acquired jobs[0] at 3 (delivery 1)" in timeline
    assert "3 ShareFetch" in timeline


def test_a_lock_that_runs_out_is_found(cluster, hire):
    slow = hire("slow")
    messages = take(slow)
    cluster.clock.advance(31)
    assert settle(slow, messages) == ["INVALID_RECORD_STATE"]
    assert deliveries(take(slow)) == [(0, 2), (1, 2), (2, 2)]
    [finding] = cluster.findings()
    assert (finding.kind, finding.severity, finding.client_id) == ("expired-lock", "warning", "slow")
    assert "offsets 0 to 2 of jobs-0 within the 30000 ms" in finding.message


def test_the_first_lock_to_run_out_after_a_member_had_to_rejoin_is_a_note(cluster, hire):
    worker = hire()
    messages = take(worker)
    cluster.fault("ShareGroupHeartbeat", error="UNKNOWN_MEMBER_ID", times=1)
    cluster.wait_for_request("ShareGroupHeartbeat", error="UNKNOWN_MEMBER_ID")
    cluster.clock.advance(31)
    assert [(each.kind, each.severity) for each in cluster.findings()] == [("expired-lock", "note")]
    settle(worker, messages)


@pytest.mark.parametrize(
    ("api", "error"),
    [
        ("ShareAcknowledge", "COORDINATOR_NOT_AVAILABLE"),
        ("ShareFetch", "INVALID_RECORD_STATE"),
    ],
)
def test_a_lock_whose_acknowledgement_was_refused_is_a_note_until_the_records_come_again(cluster, api, error):
    with raw_worker(cluster) as worker:
        worker.take()
        with cluster.fault(api, error=error):
            (worker.fetch if api == "ShareFetch" else worker.acknowledge)(acks(0, 2, ACCEPT))
        cluster.clock.advance(31)
        assert [(each.kind, each.severity) for each in cluster.findings()] == [("expired-lock", "note")]
        assert worker.take() == [(0, 2, 2)]
        cluster.clock.advance(31)
    assert [each.kind for each in cluster.findings("warning")] == ["expired-lock"]


def test_a_renewed_lock_and_those_of_a_lost_leader_are_no_finding(cluster):
    with raw_worker(cluster) as worker:
        worker.take()
        cluster.clock.advance(20)
        assert worker.acknowledge(acks(0, 2, RENEW), is_renew_ack=True) == 0
        cluster.clock.advance(20)
        cluster.broker(1).restart()
        cluster.clock.advance(60)
    assert cluster.findings() == []


@pytest.mark.parametrize(
    ("last", "has_dead_letters", "expected"),
    [(RELEASE, False, ["warning"]), (RELEASE, True, ["note"]), (REJECT, False, []), (ACCEPT, False, [])],
)
def test_a_record_that_is_given_up_is_found(cluster, last, has_dead_letters, expected):
    cluster.create_topic("dlq.jobs", config={"errors.deadletterqueue.group.enable": "true"})
    settings = {"errors.deadletterqueue.topic.name": "dlq.jobs"} if has_dead_letters else {}
    with Queue(cluster, "jobs", {"share.delivery.count.limit": 2, **settings}).consumer() as worker:
        worker.take()
        worker.acknowledge(acks(0, 2, ACCEPT, RELEASE, ACCEPT))
        assert worker.take() == [(1, 1, 2)]
        worker.acknowledge(acks(1, 1, last))
    findings = cluster.findings()
    assert [(each.kind, each.severity) for each in findings] == [("delivery-limit-reached", each) for each in expected]
    assert all("offset 1 of jobs-0 at delivery 2" in each.message for each in findings)
