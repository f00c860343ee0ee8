"""An injected error reaches the client in every version of every API, beside the names that it asked about."""

import pytest

from odradek import Cluster
from odradek.broker.requests.routes import routes
from odradek.wire.errors import ErrorCode
from odradek.wire.fields import ArrayOf, declared_fields
from odradek.wire.messages.metadata import MetadataRequest
from tests.support.raw import RawClient

SERVED = {route.api.name: route.api for route in routes().values() if not route.between_brokers}
OF_ONE_ITEM = (
    ErrorCode.DELEGATION_TOKEN_EXPIRED
)  # no handler gives it without a login, so wherever it shows, a fault put it
TOPICS = ("orders", "refunds")
TOPIC_FIELDS = ("name", "topic", "topic_name", "topic_names", "resource_name")
PARTITION_FIELDS = ("index", "partition", "partition_index", "partition_id", "partitions", "partition_indexes")
FIXED = {"acks": 1, "resource_type": 2, "replica_id": -1, "session_epoch": -1, "validate_only": True, "timeout_ms": 0}
FIXED |= dict.fromkeys(("resource_type_filter", "operation", "permission_type"), 2)


@pytest.fixture(scope="module")
def cluster():
    with Cluster(topics=dict.fromkeys(TOPICS, 2), config={"delete.topic.enable": False}) as cluster:
        cluster.coordinator(group="g")
        yield cluster


@pytest.fixture(scope="module")
def topic_ids(cluster):
    with RawClient(cluster.bootstrap_servers) as client:
        return {topic.name: topic.topic_id for topic in client.request(MetadataRequest(topics=None)).topics}


def asking_about_all(shape, version, topic_ids, which=0):
    """Every array has two elements: both topics, both partitions."""
    fields = {field.name: field for field in declared_fields(shape) if field.exists_in(version)}

    def value(name, kind, which):
        if isinstance(kind, ArrayOf):
            return [value(name, kind.element, each) for each in (0, 1)]
        if isinstance(kind, type):
            return asking_about_all(kind, version, topic_ids, which)
        if name == "topic_id":
            return bytes(16) if "name" in fields else topic_ids[TOPICS[which]]
        if kind == "string":
            return TOPICS[which] if name in TOPIC_FIELDS else f"id{which}"
        if name in (*PARTITION_FIELDS, "producer_id") or isinstance(fields[name].type, ArrayOf):
            return which
        return FIXED.get(name, fields[name].default or 0) if kind != "bytes" else b""

    left_out = ("forgotten_topics_data", "cursor", "replica_state", "cluster_id", "records")
    return shape(**{name: value(name, field.type, which) for name, field in fields.items() if name not in left_out})


def places_of(code, node, version, topic_ids, path="", topic=None, partition=None):
    """Where a response has this code: the path of fields, and the topic and partition named on the way."""
    fields = {
        field.name: getattr(node, field.name) for field in declared_fields(type(node)) if field.exists_in(version)
    }
    by_id = {topic_id: name for name, topic_id in topic_ids.items()}
    topic = next((fields[name] for name in TOPIC_FIELDS if name in fields), by_id.get(fields.get("topic_id"), topic))
    partition = next((fields[name] for name in PARTITION_FIELDS if isinstance(fields.get(name), int)), partition)
    found = [(path, topic, partition) for name, value in fields.items() if "error_code" in name and value == code]
    for name, value in fields.items():
        for element in value if isinstance(value, list) else ():
            if hasattr(element, "__struct_fields__"):
                found += places_of(code, element, version, topic_ids, f"{path}/{name}", topic, partition)
    return found


def ask(cluster, topic_ids, api, version, code):
    with RawClient(cluster.bootstrap_servers) as client:
        response = client.request(asking_about_all(api.request, version, topic_ids), version)
    return places_of(code, response, version, topic_ids)


@pytest.mark.parametrize("name", SERVED)
def test_every_version_reports_the_error_for_all_that_was_asked(cluster, topic_ids, name):
    api = SERVED[name]
    for code, after in [(OF_ONE_ITEM, False), (OF_ONE_ITEM, True), (ErrorCode.NOT_COORDINATOR, False)]:
        with cluster.fault(name, error=code.name, after=after) as fault:
            for version in api.versions:
                places = ask(cluster, topic_ids, api, version, code)
                assert len({path for path, _, _ in places}) == 1, (version, code, places)
                assert {topic for _, topic, _ in places} in ({None}, set(TOPICS)), (version, code, places)
                assert {index for _, _, index in places} in ({None}, {0, 1}), (version, code, places)
        assert fault.hits == len(api.versions)


BY_PARTITION = [
    *("Produce", "Fetch", "ListOffsets", "Metadata", "OffsetCommit", "OffsetFetch", "DeleteRecords", "OffsetDelete"),
    *("OffsetForLeaderEpoch", "AddPartitionsToTxn", "TxnOffsetCommit", "WriteTxnMarkers", "DescribeProducers"),
    *("ElectLeaders", "AlterPartitionReassignments", "AlterReplicaLogDirs", "DescribeTopicPartitions"),
]
BY_TOPIC = ["Metadata", "CreateTopics", "DeleteTopics", "CreatePartitions", "DescribeConfigs", "AlterConfigs"]


@pytest.mark.parametrize(("name", "index"), [*((name, 1) for name in BY_PARTITION), *((n, None) for n in BY_TOPIC)])
def test_only_what_is_selected_fails(cluster, topic_ids, name, index):
    with cluster.fault(name, topic="refunds", partition=index, error=OF_ONE_ITEM):
        for version in SERVED[name].versions:
            places = ask(cluster, topic_ids, SERVED[name], version, OF_ONE_ITEM)
            assert {place[1:] for place in places} == {("refunds", index)}, version


@pytest.mark.parametrize(
    ("name", "version", "error", "path"),
    [
        ("Fetch", 12, "OFFSET_OUT_OF_RANGE", "/responses/partitions"),
        ("Fetch", 12, "FETCH_SESSION_ID_NOT_FOUND", ""),
        ("Metadata", 13, "LEADER_NOT_AVAILABLE", "/topics"),
        ("Metadata", 13, "REBOOTSTRAP_REQUIRED", ""),
        ("OffsetFetch", 1, "NOT_COORDINATOR", "/topics/partitions"),
        ("OffsetFetch", 7, "NOT_COORDINATOR", ""),
        ("OffsetFetch", 8, "NOT_COORDINATOR", "/groups"),
        ("OffsetFetch", 8, "UNSTABLE_OFFSET_COMMIT", "/groups/topics/partitions"),
        ("FindCoordinator", 3, "COORDINATOR_NOT_AVAILABLE", ""),
        ("FindCoordinator", 4, "COORDINATOR_NOT_AVAILABLE", "/coordinators"),
        ("LeaveGroup", 4, "NOT_COORDINATOR", ""),
        ("LeaveGroup", 4, "FENCED_INSTANCE_ID", "/members"),
        ("OffsetDelete", 0, "GROUP_ID_NOT_FOUND", ""),
        ("OffsetDelete", 0, "GROUP_SUBSCRIBED_TO_TOPIC", "/topics/partitions"),
    ],
)
def test_of_several_places_an_error_takes_the_one_that_kafka_uses(cluster, topic_ids, name, version, error, path):
    with cluster.fault(name, error=error):
        assert {place[0] for place in ask(cluster, topic_ids, SERVED[name], version, ErrorCode[error])} == {path}
