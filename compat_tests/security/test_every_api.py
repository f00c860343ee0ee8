"""Walks the registry of handlers, so that a new API cannot be served without a login or without its ACL."""

import pytest

from compat_tests.security.samples import NEED_NO_ACL, VERSIONS, samples
from compat_tests.security.secured import PASSWORD
from odradek.broker.requests.routes import routes
from odradek.broker.security.access import Operation, ResourceType
from odradek.wire.errors import ErrorCode
from odradek.wire.messages.create_topics import CreatableTopic, CreateTopicsRequest
from odradek.wire.messages.metadata import MetadataRequest, MetadataRequestTopic
from tests.support.logins import acl, greeted, logged_in, set_acls
from tests.support.raw import RawClient
from tests.support.waiting import wait_until

FOR_CLIENTS = [route.api for route in routes().values() if not route.between_brokers]
GUARDED = [api for api in FOR_CLIENTS if api.name not in NEED_NO_ACL]
VERDICTS = ("error_code", "authorized_operations")


@pytest.fixture(scope="session")
def requests(secured):
    """The topic, the group and the transactional id exist, so that there is something to hide."""
    with RawClient(secured.address("PLAINTEXT")) as admin:
        topic = CreatableTopic(name="seen", num_partitions=1, replication_factor=1)
        found = samples(admin.request(CreateTopicsRequest(topics=[topic], timeout_ms=30_000)).topics[0].topic_id)
        for request in found["FindCoordinator"]:
            wait_until(lambda request=request: admin.request(request).coordinators[0].error_code == 0)
        wait_until(
            lambda: any(not t.partitions[0].error_code for t in admin.request(found["OffsetCommit"][0], 9).topics)
        )
        wait_until(lambda: admin.request(found["OffsetFetch"][0], 7).error_code == 0)
        wait_until(lambda: admin.request(found["InitProducerId"][0]).error_code == 0)
    return found


def walk(transcript, client, requests, apis, only=None):
    for api in apis:
        for version in sorted({*VERSIONS.get(api.name, (api.min_version,)), api.max_version}):
            for request in requests[api.name]:
                assert transcript.ask(f"{api.name} v{version}", client, request, version, only)
    transcript.check()


@pytest.mark.parametrize("has_shaken_hands", [False, True])
def test_every_api_is_refused_before_login(secured, has_shaken_hands):
    allowed = ("SaslAuthenticate",) if has_shaken_hands else ("ApiVersions", "SaslHandshake")
    address = secured.address("SASL")
    for api in (route.api for route in routes().values() if route.api.name not in allowed):
        with greeted(address, "PLAIN") if has_shaken_hands else RawClient(address) as client:
            try:
                response = client.request(api.request())
            except ConnectionError:
                continue
            # Once the handshake is done, Kafka may say why before it hangs up.
            assert has_shaken_hands, api.name
            assert getattr(response, "error_code", 0) in (0, ErrorCode.ILLEGAL_SASL_STATE), api.name
            with pytest.raises(ConnectionError):
                client.request(MetadataRequest())


def test_no_rights(secured, admin, requests, transcript):
    set_acls(admin)
    with logged_in(secured.address("SASL"), "nobody", PASSWORD) as client:
        by_id = MetadataRequestTopic(name=None, topic_id=requests["Fetch"][0].topics[0].topic_id)
        transcript.ask("Metadata by id", client, MetadataRequest(topics=[by_id]))
        transcript.ask("Metadata of all", client, MetadataRequest(topics=None))
        walk(transcript, client, requests, GUARDED)


def test_only_the_right_to_describe(secured, admin, requests, transcript):
    kinds = {ResourceType.TOPIC: "seen", ResourceType.GROUP: "g", ResourceType.TRANSACTIONAL_ID: "x"}
    kinds[ResourceType.CLUSTER] = "kafka-cluster"
    set_acls(
        admin,
        acl("viewer", Operation.DESCRIBE, "absent"),
        *(acl("viewer", Operation.DESCRIBE, name, kind) for kind, name in kinds.items()),
    )
    with logged_in(secured.address("SASL"), "viewer", PASSWORD) as client:
        walk(transcript, client, requests, GUARDED, VERDICTS)


def test_rights_to_all_but_the_topics(secured, admin, requests, transcript):
    set_acls(
        admin,
        acl("member", Operation.ALL, "g", ResourceType.GROUP),
        acl("member", Operation.ALL, "x", ResourceType.TRANSACTIONAL_ID),
    )
    about_both = (
        "StreamsGroupHeartbeat",
        "OffsetCommit",
        "OffsetFetch",
        "OffsetDelete",
        "TxnOffsetCommit",
        "AddPartitionsToTxn",
        "ShareGroupHeartbeat",
        "DescribeShareGroupOffsets",
    )
    apis = [api for api in GUARDED if api.name in (*about_both, "ConsumerGroupHeartbeat", "DescribeGroups")]
    with logged_in(secured.address("SASL"), "member", PASSWORD) as client:
        walk(transcript, client, requests, apis, VERDICTS)


def test_the_requests_between_brokers_need_cluster_action(secured, admin, pytestconfig):
    if pytestconfig.getoption("reference_kafka"):
        pytest.skip("Kafka serves these only on its controller's listener")
    set_acls(
        admin,
        acl("member", Operation.ALL, "kafka-cluster", ResourceType.CLUSTER),
        acl("member", Operation.CLUSTER_ACTION, "kafka-cluster", ResourceType.CLUSTER, deny=True),
    )
    with logged_in(secured.address("SASL"), "member", PASSWORD) as client:
        for api in (route.api for route in routes().values() if route.between_brokers):
            assert client.request(api.request()).error_code == ErrorCode.CLUSTER_AUTHORIZATION_FAILED, api.name
