import pytest
from kafka.protocol.broker_version_data import BROKER_API_VERSIONS, infer_broker_version_from_api_versions

from odradek import ClusterError
from odradek.broker.requests.served import SERVED
from odradek.testkit.faults.releases import releases
from odradek.wire.errors import ErrorCode
from odradek.wire.frames import read_response
from odradek.wire.messages.api_versions import ApiVersionsRequest, ApiVersionsResponse
from odradek.wire.messages.consumer_group_heartbeat import ConsumerGroupHeartbeatRequest
from odradek.wire.messages.metadata import MetadataRequest
from tests.support.raw import RawClient

HELLO = ApiVersionsRequest(client_software_name="test", client_software_version="1")


def served(cluster, version=0):
    with RawClient(cluster.bootstrap_servers) as client:
        response = client.request(HELLO, version)
    ranges = {entry.api_key: (entry.min_version, entry.max_version) for entry in response.api_keys}
    return ranges, [feature.name for feature in response.finalized_features]


@pytest.mark.parametrize("release", ["1.0", "2.1", "2.4", "2.8.2", "3.0", "3.7", "3.9", "4.0"])
def test_a_client_takes_the_cluster_for_that_release(cluster, release):
    cluster.cap_versions(release)
    guess = infer_broker_version_from_api_versions(served(cluster)[0])
    assert guess[:2] == tuple(map(int, release.split(".")[:2]))


def test_each_release_has_the_versions_that_kafka_python_has_recorded_from_it():
    """Its brokers had no exporter of telemetry, and before 4.0 they ran on ZooKeeper."""
    telemetry = {"GetTelemetrySubscriptions", "PushTelemetry"}
    kraft = {"DescribeQuorum", "UnregisterBroker", "ListConfigResources", "DescribeTopicPartitions"}
    names = {key: row.name for key, row in SERVED.items() if not row.between_brokers}
    for release, ours in list(releases().items())[:-1]:
        number = tuple(map(int, release.split(".")))
        recorded = {names[key]: highest for key, (_, highest) in BROKER_API_VERSIONS[number].items() if key in names}
        lacking = telemetry | kraft if number < (4, 0) else telemetry
        assert {name: highest for name, highest in ours.items() if name not in lacking} == recorded, release


def test_a_cap_is_enforced_hides_newer_features_and_can_be_lifted(cluster, raw):
    uncapped = served(cluster, 3)
    raw.request(HELLO)
    cluster.cap_versions("3.9", {"Metadata": 4, "ConsumerGroupHeartbeat": None})
    with pytest.raises(ConnectionError):
        raw.request(HELLO, 0)
    ranges, features = served(cluster, 3)
    assert (ranges[MetadataRequest.api.key], features) == ((0, 4), ["metadata.version"])
    assert ConsumerGroupHeartbeatRequest.api.key not in ranges
    with RawClient(cluster.bootstrap_servers) as client:
        client.send(HELLO, 5)
        _, refusal = read_response(ApiVersionsResponse, 0, client.receive_payload())
        assert (refusal.error_code, refusal.api_keys[0].max_version) == (ErrorCode.UNSUPPORTED_VERSION, 4)
    with RawClient(cluster.bootstrap_servers) as client, pytest.raises(ConnectionError):
        client.request(MetadataRequest(), 5)
    cluster.cap_versions()
    assert served(cluster, 3) == uncapped


def test_a_cap_that_cannot_work_is_refused(cluster):
    for cap, field in [(("0.10",), "release"), ((None, {"Produce": 2}), "apis"), ((None, {"Prod": 3}), "apis")]:
        with pytest.raises(ClusterError, match=f"^{field}: "):
            cluster.cap_versions(*cap)


def test_a_release_has_the_feature_levels_of_its_time(cluster):
    cluster.cap_versions("4.0")
    with RawClient(cluster.bootstrap_servers) as client:
        finalized = {each.name: each.max_version_level for each in client.request(HELLO, 4).finalized_features}
    assert finalized == {"metadata.version": 25, "group.version": 1, "transaction.version": 2}


def test_share_groups_are_a_preview_in_4_1(cluster):
    for release, expected in {"4.0": ([], []), "4.1": ([1], []), "4.2": ([1], [1])}.items():
        cluster.cap_versions(release)
        with RawClient(cluster.bootstrap_servers) as client:
            answer = client.request(HELLO, 4)
        supported = [each.max_version for each in answer.supported_features if each.name == "share.version"]
        finalized = [each.max_version_level for each in answer.finalized_features if each.name == "share.version"]
        assert (supported, finalized) == expected
