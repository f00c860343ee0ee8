"""The suite can fail. Most of these faults are ones that other implementations of Kafka have shipped."""

import pytest

import odradek
from odradek.conformance.drivers.batches import altered
from odradek.conformance.verdicts import Outcome
from odradek.wire.errors import ErrorCode
from odradek.wire.frames import SIZE
from odradek.wire.records.batch import iter_batches, read_header
from odradek.wire.uuids import ZERO_UUID
from tests.conformance.running import grade, report, running_odradek
from tests.conformance.tampering import Fault, Tampering, parts_with


def instead(old, new):
    return lambda value: new if value == old else value


def code(api, old, new):
    return Fault(api, error_code=instead(ErrorCode[old], ErrorCode[new]))


def ignoring(api, name, value):
    """The broker acts as if the request had this value."""

    def change(request, version):
        for part in parts_with(request, name):
            setattr(part, name, value(getattr(part, name)) if callable(value) else value)

    return Fault(api, request=change)


def each_batch(change):
    return lambda records: b"".join(change(bytes(batch)) for _, batch in iter_batches(records))


def list_produce_from_3(request, response, version):
    response.api_keys[0].min_version = 3


def skip_the_batch_that_holds_the_offset(request, response, version):
    for part in parts_with(response, "records"):
        offset = request.topics[0].partitions[0].fetch_offset
        part.records = each_batch(lambda batch, at=offset: batch * (read_header(batch).base_offset >= at))(part.records)


def cut_to_the_limit(request, response, version):
    for part in parts_with(response, "records"):
        part.records = part.records[: request.topics[0].partitions[0].partition_max_bytes]


def drop_partitions_without_commits(request, response, version):
    for topic in parts_with(response, "partitions"):
        topic.partitions = [each for each in topic.partitions if each.committed_offset != -1]


def assign_everything_at_once(request, response, version):
    if response.assignment and request.member_epoch == 0 and not response.assignment.topic_partitions:
        response.assignment.topic_partitions = list(assign_everything_at_once.seen)
    elif response.assignment and response.assignment.topic_partitions:
        assign_everything_at_once.seen = response.assignment.topic_partitions


assign_everything_at_once.seen = []

FAULTS = {
    "framing.correlation-id": Fault("ApiVersions", frame=lambda frame: frame[:4] + b"\0" + frame[5:]),
    "cluster.describe": Fault("DescribeCluster", frame=lambda frame: SIZE.pack(len(frame) - 3) + frame[4:] + b"\0"),
    "versions.produce-listed-from-zero": Fault("ApiVersions", response=list_produce_from_3),
    "metadata.empty-list-is-none": ignoring("Metadata", "topics", instead([], None)),
    "metadata.unknown-topic": ignoring("Metadata", "allow_auto_topic_creation", True),
    "metadata.controller-is-listed": Fault("Metadata", controller_id=-1),
    "metadata.topic-id": Fault("Metadata", topic_id=ZERO_UUID),
    "metadata.pages": Fault("DescribeTopicPartitions", next_cursor=None),
    "produce.acks-zero": ignoring("Produce", "acks", instead(0, 1)),
    "produce.invalid-acks": ignoring("Produce", "acks", instead(2, -1)),
    "produce.offsets-are-consecutive": Fault("Produce", base_offset=0),
    "produce.size-limit": code("Produce", "MESSAGE_TOO_LARGE", "NONE"),
    "records.bad-crc": ignoring("Produce", "records", lambda records: altered(bytes(records))),
    "records.max-timestamp-is-set": Fault("Fetch", records=each_batch(lambda batch: altered(batch, max_timestamp=-1))),
    "records.leader-epoch-is-set": Fault("Fetch", records=each_batch(lambda batch: altered(batch, leader_epoch=-1))),
    "idempotence.duplicate": ignoring(
        "Produce",
        "records",
        lambda records: altered(bytes(records), producer_id=-1, producer_epoch=-1, base_sequence=-1),
    ),
    "idempotence.fresh-id": Fault("InitProducerId", producer_id=1000),
    "idempotence.old-epoch": code("Produce", "INVALID_PRODUCER_EPOCH", "PRODUCER_FENCED"),
    "fetch.at-the-end": Fault("Fetch", records=instead(b"", None)),
    "fetch.inside-a-batch": Fault("Fetch", response=skip_the_batch_that_holds_the_offset),
    "fetch.first-batch-beats-partition-limit": Fault("Fetch", response=cut_to_the_limit),
    "fetch.no-preferred-replica": Fault("Fetch", preferred_read_replica=0),
    "fetch.past-the-end": code("Fetch", "OFFSET_OUT_OF_RANGE", "NONE"),
    "fetch.woken-by-a-write": ignoring("Fetch", "max_wait_ms", 0),
    "fetch.waits-for-min-bytes": ignoring("Fetch", "min_bytes", 1),
    "fetch.watermarks": Fault("Fetch", last_stable_offset=-1),
    "sessions.forgotten-partition": ignoring("Fetch", "forgotten_topics_data", []),
    "log.later-than-all": Fault("ListOffsets", offset=instead(-1, 2)),
    "log.by-time": ignoring("ListOffsets", "timestamp", lambda timestamp: timestamp + (timestamp > 0)),
    "log.epoch-from-the-future": ignoring("Fetch", "current_leader_epoch", -1),
    "log.end-of-current-epoch": Fault("OffsetForLeaderEpoch", end_offset=-1),
    "topics.validate-only": ignoring("CreateTopics", "validate_only", False),
    "topics.settings-in-the-answer": Fault("CreateTopics", config_source=instead(5, 0)),
    "configs.sources": Fault("DescribeConfigs", config_source=instead(5, 0)),
    "configs.named-keys": ignoring("DescribeConfigs", "configuration_keys", None),
    "coordinators.batch-of-keys": Fault("FindCoordinator", key=""),
    "groups.protocol-vote": Fault("JoinGroup", protocol_name=instead("b", "a")),
    "groups.opaque-bytes": ignoring("SyncGroup", "assignment", b""),
    "groups.wrong-generation": code("Heartbeat", "ILLEGAL_GENERATION", "NONE"),
    "static-members.joins-at-once": ignoring("JoinGroup", "group_instance_id", None),
    "group-admin.state-filter": ignoring("ListGroups", "states_filter", []),
    "offsets.commit-and-fetch": ignoring("OffsetCommit", "committed_metadata", ""),
    "offsets.null-metadata": Fault("OffsetFetch", metadata=instead("", None)),
    "offsets.nothing-committed": Fault("OffsetFetch", response=drop_partitions_without_commits),
    "offsets.commit-while-joins-are-collected": code("OffsetCommit", "NONE", "REBALANCE_IN_PROGRESS"),
    "consumers.revoke-before-assign": Fault("ConsumerGroupHeartbeat", response=assign_everything_at_once),
    "transactions.zombie-is-fenced": code("EndTxn", "INVALID_PRODUCER_EPOCH", "PRODUCER_FENCED"),
    "transactions.repeated-end": ignoring("EndTxn", "committed", True),
    "isolation.stops-at-open-transaction": ignoring("Fetch", "isolation_level", 0),
    "isolation.aborted-list-is-complete": Fault("Fetch", aborted_transactions=lambda listed: listed and listed[::-1]),
    "isolation.uncommitted-has-no-list": Fault("Fetch", aborted_transactions=instead(None, [])),
    "isolation.end-by-isolation": ignoring("ListOffsets", "isolation_level", 0),
    "exactly-once.require-stable": ignoring("OffsetFetch", "require_stable", False),
}

LOSES_DATA = """
    produce.offsets-are-consecutive records.bad-crc idempotence.duplicate fetch.inside-a-batch
    exactly-once.require-stable consumers.revoke-before-assign isolation.stops-at-open-transaction
    isolation.end-by-isolation
"""
BREAKS_A_CLIENT = """
    fetch.at-the-end fetch.first-batch-beats-partition-limit fetch.no-preferred-replica fetch.past-the-end
    offsets.nothing-committed
"""
LEVELS = dict.fromkeys(LOSES_DATA.split(), "data") | dict.fromkeys(BREAKS_A_CLIENT.split(), "client")


@pytest.fixture(scope="module")
def address():
    with odradek.Cluster() as cluster:
        yield cluster.bootstrap_servers


@pytest.mark.parametrize("check_id", FAULTS)
def test_the_fault_is_caught_by_its_check(address, check_id):
    run = grade(address, check_id, network=Tampering(FAULTS[check_id]), quick=True)
    (result,) = run.results
    assert result.outcome is Outcome.FAIL, report(run)
    assert any(words in result.deciding.reason for words in ("expected", "bytes after its last field")), report(run)
    assert not run.is_success
    assert result.deciding.cause.level == LEVELS.get(check_id, "differs")


@pytest.mark.toolchain
def test_the_same_checks_pass_when_nothing_is_changed(address):
    run = grade(address, *FAULTS, network=Tampering(Fault("Nothing")), quick=True)
    assert run.counts[Outcome.PASS] == len(FAULTS), report(run)


def test_faults_of_a_secured_broker_are_caught():
    faults = {
        "rights.offsets-of-a-group": code("OffsetCommit", "GROUP_AUTHORIZATION_FAILED", "NONE"),
        "rights.page-of-a-topic": code(
            "DescribeTopicPartitions", "TOPIC_AUTHORIZATION_FAILED", "UNKNOWN_TOPIC_OR_PARTITION"
        ),
        "cluster-rights.credentials": code("AlterUserScramCredentials", "CLUSTER_AUTHORIZATION_FAILED", "NONE"),
        "scram.nonce-must-be-the-brokers": code("SaslAuthenticate", "SASL_AUTHENTICATION_FAILED", "NONE"),
    }
    with running_odradek(is_secured=True) as (address, security):
        for check_id, fault in faults.items():
            run = grade(address, check_id, network=Tampering(fault), security=security, broker_wide=True, quick=True)
            assert "error_code: expected" in run.results[0].deciding.reason, report(run)
            assert run.results[0].outcome is Outcome.FAIL
