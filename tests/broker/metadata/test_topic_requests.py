"""One broker's answers about topics. The codes and their order are those that Kafka 4.4 gives."""

import pytest

from odradek.wire.errors import ErrorCode as Code
from odradek.wire.messages.delete_topics import DeleteTopicsRequest, DeleteTopicState
from odradek.wire.messages.describe_cluster import DescribeClusterRequest
from odradek.wire.messages.metadata import MetadataRequest
from tests.broker.metadata.requests import (
    all_topics,
    ask,
    create,
    delete,
    describe,
    elect,
    grow,
    metadata,
    outcomes,
    quorum,
    reassign,
    topic,
)

UNKNOWN_ID = b"\x07" * 16


def sizes(raw):
    return {each.name: len(each.partitions) for each in raw.request(all_topics()).topics}


def test_a_created_topic_is_described_at_once_in_every_version(cluster, raw):
    [made] = raw.request(create(topic("t", 2, configs={"retention.ms": "5"}))).topics
    assert (made.error_code, made.error_message, made.num_partitions, made.replication_factor) == (0, None, 2, 1)
    configs = {config.name: (config.value, config.config_source) for config in made.configs}
    assert (configs["retention.ms"], configs["cleanup.policy"]) == (("5", 1), ("delete", 5))
    for version in MetadataRequest.api.versions:
        reply = raw.request(metadata("t"), version)
        assert [f"{broker.host}:{broker.port}" for broker in reply.brokers] == [cluster.bootstrap_servers]
        assert [(each.leader_id, each.isr_nodes) for each in reply.topics[0].partitions] == [(1, [1])] * 2
    assert (reply.topics[0].topic_id, reply.controller_id, reply.cluster_id) == (made.topic_id, 1, cluster.cluster_id)


def test_bad_topics_are_refused_and_leave_nothing_behind(raw):
    raw.request(create(topic("a.b")))
    bad_names = ["", ".", "..", "a b", "é", "a/b", "a\n", "x" * 250, "x" * 32767, "a_b"]
    bad_placements = [[(1, [1])], [(0, [1]), (0, [1])], [(0, [])], [(0, [1, 1])], [(0, [9])], [(-1, [1])]]
    null_first = topic("t", configs={"retention.ms": None})
    null_first.configs += topic("t", configs={"retention.ms": "1"}).configs
    for bad, code in [
        *[(topic(name), Code.INVALID_TOPIC_EXCEPTION) for name in bad_names],
        *[(topic("t", -1, -1, each), Code.INVALID_REPLICA_ASSIGNMENT) for each in bad_placements],
        (topic("a.b", configs={"no.such": "1"}), Code.TOPIC_ALREADY_EXISTS),
        (topic("t", 0, configs={"no.such": "1"}), Code.INVALID_CONFIG),
        (topic("t", configs={"retention.ms": None}), Code.INVALID_CONFIG),
        (null_first, Code.INVALID_CONFIG),
        (topic("t", 0), Code.INVALID_PARTITIONS),
        (topic("t", -2), Code.INVALID_PARTITIONS),
        (topic("t", 0, 0), Code.INVALID_REPLICATION_FACTOR),
        (topic("t", 1, 2), Code.INVALID_REPLICATION_FACTOR),
        (topic("t", 1, -1, [(0, [1])]), Code.INVALID_REQUEST),
        (topic("t", 2**31 - 1), Code.POLICY_VIOLATION),
    ]:
        [result] = raw.request(create(bad)).topics
        assert (result.error_code, bool(result.error_message), result.num_partitions) == (code, True, -1), bad
    assert sizes(raw) == {"a.b": 1}


def test_duplicates_are_answered_once_and_last(raw):
    reply = raw.request(create(topic("twice"), topic("__cluster_metadata"), topic("t", -1, -1), topic("twice")))
    assert outcomes(reply.topics) == [("t", 0), ("twice", 42), ("__cluster_metadata", 42)]


def test_the_limit_on_partitions_counts_the_whole_request(raw):
    reply = raw.request(create(topic("a", 6000), topic("b", 4001)))
    assert outcomes(reply.topics) == [("a", Code.POLICY_VIOLATION), ("b", Code.POLICY_VIOLATION)]


def test_validate_only_changes_nothing(raw):
    raw.request(create(topic("t"), timeout_ms=0))
    assert outcomes(raw.request(create(topic("u", 3), validate_only=True)).topics) == [("u", 0)]
    assert outcomes(raw.request(grow(("t", 3, None), validate_only=True)).results) == [("t", 0)]
    assert sizes(raw) == {"t": 1}


def test_partitions_can_only_be_added(raw):
    raw.request(create(topic("t", 2), topic("u")))
    for more, code in [
        (("t", 2, None), Code.INVALID_PARTITIONS),
        (("t", -1, None), Code.INVALID_PARTITIONS),
        (("t", 3, []), Code.INVALID_REPLICA_ASSIGNMENT),
        (("t", 3, [[9]]), Code.INVALID_REPLICA_ASSIGNMENT),
        (("t", 10_003, None), Code.POLICY_VIOLATION),
        (("none", 2, None), Code.UNKNOWN_TOPIC_OR_PARTITION),
    ]:
        assert outcomes(raw.request(grow(more)).results) == [(more[0], code)]
    reply = raw.request(grow(("t", 3, [[1]]), ("u", 2, None), ("u", 3, None)))
    assert outcomes(reply.results) == [("u", Code.INVALID_REQUEST), ("t", 0)]
    assert sizes(raw) == {"t": 3, "u": 1}


def test_a_recreated_topic_has_a_new_id_and_none_of_the_old_configs(raw):
    [old, other] = raw.request(create(topic("a.b", configs={"retention.ms": "5"}), topic("other"))).topics
    assert outcomes(raw.request(delete("a.b", other.topic_id)).responses) == [("a.b", 0), ("other", 0)]
    assert outcomes(raw.request(create(topic("a_b"))).topics) == [("a_b", 0)]
    assert outcomes(raw.request(DeleteTopicsRequest(topic_names=["a_b"]), 0).responses) == [("a_b", 0)]
    [new] = raw.request(create(topic("a.b"))).topics
    reply = raw.request(metadata(new.topic_id, old.topic_id))
    assert [(each.name, each.topic_id, each.error_code) for each in reply.topics] == [
        (None, old.topic_id, Code.UNKNOWN_TOPIC_ID),
        ("a.b", new.topic_id, 0),
    ]
    assert all(config.config_source != 1 for config in new.configs)


def test_an_ambiguous_deletion_deletes_nothing(raw):
    [made] = raw.request(create(topic("t"))).topics
    both = DeleteTopicsRequest(topics=[DeleteTopicState(name="t", topic_id=made.topic_id)])
    for request, code in [
        (delete("t", "t"), Code.INVALID_REQUEST),
        (delete(made.topic_id, made.topic_id), Code.INVALID_REQUEST),
        (delete("t", made.topic_id), Code.INVALID_REQUEST),
        (both, Code.INVALID_REQUEST),
        (delete(bytes(16)), Code.INVALID_REQUEST),
        (delete(UNKNOWN_ID), Code.UNKNOWN_TOPIC_ID),
        (delete("none"), Code.UNKNOWN_TOPIC_OR_PARTITION),
    ]:
        assert [result.error_code for result in raw.request(request).responses] == [code]
    assert sizes(raw) == {"t": 1}


def test_deletion_and_auto_creation_can_be_switched_off(start_cluster):
    cluster = start_cluster(config={"delete.topic.enable": False, "auto.create.topics.enable": False})
    cluster.create_topic("t")
    broker = cluster.broker(1)
    assert outcomes(ask(broker, delete("t")).responses) == [("t", Code.TOPIC_DELETION_DISABLED)]
    assert outcomes(ask(broker, DeleteTopicsRequest(topic_names=["t"]), 2).responses) == [("t", Code.INVALID_REQUEST)]
    assert outcomes(ask(broker, metadata("u", create=True)).topics) == [("u", Code.UNKNOWN_TOPIC_OR_PARTITION)]


def test_metadata_creates_a_topic_only_if_the_request_allows_it(raw):
    assert outcomes(raw.request(metadata("look")).topics) == [("look", Code.UNKNOWN_TOPIC_OR_PARTITION)]
    assert outcomes(raw.request(metadata("old"), 3).topics) == [("old", 0)]
    reply = raw.request(metadata("a b", "new", "new", "__consumer_offsets", create=True))
    assert outcomes(reply.topics) == [("new", 0), ("__consumer_offsets", 0), ("a b", Code.INVALID_TOPIC_EXCEPTION)]
    assert [each.is_internal for each in reply.topics] == [False, True, False]
    assert sizes(raw) == {"old": 1, "new": 1, "__consumer_offsets": 50}


def test_an_empty_list_means_all_topics_only_in_version_0(raw):
    raw.request(create(topic("t")))
    assert [len(raw.request(metadata(), version).topics) for version in (0, 1)] == [1, 0]


def test_metadata_by_id_needs_version_12(raw):
    assert outcomes(raw.request(metadata(UNKNOWN_ID), 11).topics) == [("", Code.INVALID_REQUEST)]


def test_authorized_operations_are_given_on_request(raw):
    request = metadata("t", include_topic_authorized_operations=True, include_cluster_authorized_operations=True)
    reply = raw.request(request, 10)
    assert (reply.topics[0].topic_authorized_operations, reply.cluster_authorized_operations) == (3576, 8096)


@pytest.mark.parametrize("limit", [-1, 1, 2, 3, 7])
def test_pages_of_partitions_add_up_to_the_whole(raw, limit):
    raw.request(create(topic("c", 1), topic("a", 2), topic("b", 3)))
    seen, cursor = [], None
    while True:
        reply = raw.request(describe(limit=limit, cursor=cursor))
        page = [(each.name, partition.partition_index) for each in reply.topics for partition in each.partitions]
        assert 1 <= len(page) <= max(1, limit)
        seen += page
        if reply.next_cursor is None:
            break
        cursor = reply.next_cursor.topic_name, reply.next_cursor.partition_index
    assert seen == [("a", 0), ("a", 1), ("b", 0), ("b", 1), ("b", 2), ("c", 0)]


def test_describing_partitions_refuses_bad_names_and_cursors(raw):
    assert outcomes(raw.request(describe("none", "a b")).topics) == [("a b", 17), ("none", 3)]
    for cursor in [("other", 0), ("t", -1)]:
        assert outcomes(raw.request(describe("t", cursor=cursor)).topics) == [("t", Code.INVALID_REQUEST)]


def test_each_partition_of_an_election_or_a_reassignment_fails_alone(raw):
    raw.request(create(topic("t")))
    [elected] = raw.request(elect("t", 0, 9)).replica_election_results
    assert [each.error_code for each in elected.partition_result] == [Code.ELECTION_NOT_NEEDED, 3]
    assert raw.request(elect("t", 0, election_type=5)).error_code == Code.INVALID_REQUEST
    [moved] = raw.request(reassign("t", (0, [1]), (0, None), (9, [1]), (0, []), (0, [9]), (0, [1, 1]))).responses
    assert [each.error_code for each in moved.partitions] == [0, Code.NO_REASSIGNMENT_IN_PROGRESS, 3, 39, 39, 39]


def test_only_broker_endpoints_and_the_metadata_quorum_can_be_described(raw):
    assert [raw.request(DescribeClusterRequest(endpoint_type=kind)).error_code for kind in (1, 2, 7)] == [0, 114, 115]
    assert raw.request(quorum("other")).topics[0].partitions[0].error_code == Code.UNKNOWN_TOPIC_OR_PARTITION
