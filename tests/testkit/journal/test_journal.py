import pytest

from odradek import ClusterError, ClusterTimeout
from odradek.testkit.journal.bodies import keep, show
from odradek.wire.messages.alter_user_scram_credentials import (
    AlterUserScramCredentialsRequest,
    ScramCredentialUpsertion,
)
from odradek.wire.messages.metadata import MetadataRequest, MetadataRequestTopic
from odradek.wire.messages.sasl_authenticate import SaslAuthenticateRequest, SaslAuthenticateResponse
from tests.support.controls import write
from tests.support.inside import inside
from tests.support.partitions import BY_NAME, at, batch, fetch_request, produce_request, set_topic_request
from tests.support.raw import RawClient


def test_an_entry_has_the_fields_of_its_version_and_only_a_summary_of_records(cluster, raw):
    cluster.create_topic("t")
    records = batch(b"private", b"too")
    raw.request(produce_request("t", records), 3)
    (entry,) = cluster.journal()
    assert (entry.api, entry.version, entry.client_id, entry.broker, entry.topics) == ("Produce", 3, "raw", 1, ["t"])
    data = {"index": 0, "records": {"count": 2, "bytes": len(records)}}
    assert entry.request["topic_data"] == [{"name": "t", "partition_data": [data]}]
    result = {"index": 0, "error_code": 0, "base_offset": 0, "log_append_time_ms": -1}
    assert entry.response["responses"][0]["partition_responses"] == [result]


def test_entries_are_selected_like_faults_and_by_their_errors(cluster, raw):
    cluster.create_topic("t", partitions=2)
    fault = cluster.fault("Produce", nth=2, error="NOT_ENOUGH_REPLICAS")
    for topic, index in [("t", 0), ("t", 1), ("missing", 0)]:
        write(raw, topic, index=index)
    raw.request(MetadataRequest())
    first, second, third = cluster.journal("Produce")
    assert (second.errors, second.faults, first.errors, first.faults) == (["NOT_ENOUGH_REPLICAS"], [fault.id], [], [])
    assert cluster.journal(topic="t", partition=1) == [second]
    assert cluster.journal(error="UNKNOWN_TOPIC_OR_PARTITION") == cluster.journal("Produce", limit=1) == [third]
    assert cluster.journal("Produce", since=first.id) == [second, third]
    assert cluster.wait_for_request("Produce", topic="t", count=2) == second
    with pytest.raises(ClusterTimeout, match=r"3 of Produce topic='t', but there were 2\. Clients sent 1 Metadata"):
        cluster.wait_for_request("Produce", topic="t", count=3, timeout=0)


def test_a_parked_request_counts_when_it_is_over_unless_pending_is_enough(cluster, raw):
    cluster.create_topic("t")
    raw.send(fetch_request("t", at(0), max_wait_ms=20_000), BY_NAME)
    assert cluster.wait_for_request("Fetch", pending=True).outcome == "pending"
    with pytest.raises(ClusterTimeout, match="there were 0, and 1 not answered yet"):
        cluster.wait_for_request("Fetch", timeout=0)
    cluster.produce("t", "x")
    assert cluster.wait_for_request("Fetch").response["responses"][0]["partitions"][0]["records"]["count"] == 1


def test_secrets_are_never_kept(cluster, raw):
    raw.request(set_topic_request("t", {"ssl.key.password": "hunter2", "sasl.jaas.config": "hunter2", "a.ms": "5"}))
    settings = cluster.journal()[0].request["resources"][0]["configs"]
    assert [setting["value"] for setting in settings] == ["[hidden]", "[hidden]", "5"]
    credential = ScramCredentialUpsertion(name="alice", salt=b"hunter2", salted_password=b"hunter2")
    for message in (
        SaslAuthenticateRequest(auth_bytes=b"\0alice\0hunter2"),
        SaslAuthenticateResponse(auth_bytes=b"hunter2"),
        AlterUserScramCredentialsRequest(upsertions=[credential]),
    ):
        assert b"hunter2" not in keep(message)
        assert "[hidden]" in str(show(keep(message), type(message), 0))


def test_it_is_bounded_in_entries_and_in_bytes_and_can_be_turned_off(cluster, raw):
    def ask(count, name):
        for _ in range(count):
            raw.request(MetadataRequest(topics=[MetadataRequestTopic(name=name)], allow_auto_topic_creation=False))
        return cluster.journal()

    cluster.limit_journal(max_entries=5)
    assert len(ask(8, "t")) == 5
    cluster.limit_journal(max_bytes=20_000)
    assert 3 <= len(ask(20, "x" * 1000)) <= 6
    assert (ask(1, "x" * 5000)[-1].request, "earlier entries are left out" in cluster.timeline()) == (None, True)
    cluster.limit_journal(0)
    with pytest.raises(ClusterError, match="the journal is off"):
        ask(1, "t")


async def test_a_host_keeps_nothing_by_default():
    async with inside() as running:
        assert (await running.produce(batch(b"x"))).error_code == 0
        assert not running.harness.journal.entries


def test_the_timeline_folds_repeats_counts_routine_and_escapes_names(cluster):
    cluster.create_topic("t")
    cluster.fault("Produce", error="NOT_ENOUGH_REPLICAS", times=3)
    cluster.fault("Heartbeat", delay=1)
    with RawClient(cluster.bootstrap_servers, "app\x1b[2J") as client:
        for _ in range(4):
            client.request(MetadataRequest())
            write(client, "t")
    assert [line.partition("s  ")[2] or line for line in cluster.timeline().splitlines()] == [
        "test: AddFault api='Produce' times=3 error='NOT_ENOUGH_REPLICAS'",
        "test: AddFault api='Heartbeat' delay_s=1.0",
        r"'app\x1b[2J' -> broker 1: Produce t[0] 1 record: NOT_ENOUGH_REPLICAS"
        "  [fault 1: NOT_ENOUGH_REPLICAS]  (3 times)",
        r"'app\x1b[2J' -> broker 1: Produce t[0] 1 record: ok",
        r"Routine requests of 'app\x1b[2J': 4 Metadata",
        "Fault 1 fired 3 times: NOT_ENOUGH_REPLICAS on Produce (times=3)",
        "Fault 2 never fired: delay 1 s on Heartbeat",
    ]
