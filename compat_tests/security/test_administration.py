"""The APIs that manage ACLs, SCRAM credentials and quotas, and what ACLs then decide."""

from msgspec.structs import replace

from compat_tests.security.secured import PASSWORD
from odradek.broker.security.access import Operation, ResourceType
from odradek.broker.security.acls import PatternType
from odradek.wire.messages.alter_client_quotas import AlterClientQuotasRequest
from odradek.wire.messages.alter_user_scram_credentials import AlterUserScramCredentialsRequest, ScramCredentialDeletion
from odradek.wire.messages.create_acls import CreateAclsRequest
from odradek.wire.messages.create_topics import CreatableTopic, CreateTopicsRequest
from odradek.wire.messages.delete_acls import DeleteAclsFilter, DeleteAclsRequest
from odradek.wire.messages.describe_client_quotas import ComponentData, DescribeClientQuotasRequest
from odradek.wire.messages.describe_user_scram_credentials import DescribeUserScramCredentialsRequest, UserName
from odradek.wire.messages.init_producer_id import InitProducerIdRequest
from odradek.wire.messages.metadata import MetadataRequest, MetadataRequestTopic
from tests.support.logins import (
    acl,
    acl_filter,
    logged_in,
    quota_entry,
    scram_upsertion,
    set_acls,
    set_quota,
    wait_for_acls,
    wait_for_scram_users,
)
from tests.support.raw import RawClient
from tests.support.waiting import wait_until

READ, WRITE, ALL = Operation.READ, Operation.WRITE, Operation.ALL


def test_creating_acls(secured, admin, transcript):
    set_acls(admin)
    sound = acl("eve", READ, "orders")
    for change in (
        {},
        {},
        {"resource_name": ""},
        {"resource_type": ResourceType.CLUSTER},
        {"resource_type": ResourceType.USER},
        {"principal": "eve"},
        {"principal": "Group:staff"},
        {"host": ""},
        {"host": "10.0.0.0/8"},
        {"host": "10.0.0.0/33"},
        {"resource_name": "*", "resource_pattern_type": PatternType.PREFIXED},
        {"resource_pattern_type": PatternType.MATCH},
        *(
            {field: number}
            for field in ("resource_type", "resource_pattern_type", "operation", "permission_type")
            for number in (0, 1, 99)
        ),
    ):
        with RawClient(secured.address("PLAINTEXT")) as client:
            label = {name: getattr(value, "value", value) for name, value in change.items()}
            only = "error_code" if "/" in change.get("host", "") else None  # the words are those of a Java library
            transcript.ask(label, client, CreateAclsRequest(creations=[replace(sound, **change), sound]), only=only)
    transcript.ask("none", admin, CreateAclsRequest())
    transcript.check()


def test_finding_acls(secured, admin, transcript):
    set_acls(
        admin,
        acl("eve", READ, "orders"),
        acl("eve", WRITE, "orders", deny=True, host="10.0.0.1"),
        acl("*", READ, "ord", prefixed=True),
        acl("bob", ALL, "*"),
        acl("bob", READ, "orders", ResourceType.GROUP),
    )
    for fields in (
        {},
        {"resource_name_filter": "orders"},
        {"resource_name_filter": "orders", "pattern_type_filter": 2, "resource_type_filter": 2},
        {"resource_name_filter": "*", "pattern_type_filter": 3},
        {"resource_name_filter": ""},
        {"pattern_type_filter": 4},
        {"principal_filter": "User:eve"},
        {"principal_filter": "User:*"},
        {"host_filter": "10.0.0.1"},
        {"operation": 3},
        {"permission_type": 2},
        {"operation": 0},
        {"operation": 99},
    ):
        with RawClient(secured.address("PLAINTEXT")) as client:
            transcript.ask(f"describe {fields}", client, acl_filter(**fields))
    filters = [{"principal_filter": "User:eve"}, {"permission_type": 2}, {"principal_filter": "User:none"}]
    transcript.ask("delete", admin, DeleteAclsRequest(filters=[acl_filter(DeleteAclsFilter, **f) for f in filters]))
    wait_for_acls(admin, 3)
    transcript.ask(
        "delete by no operation", admin, DeleteAclsRequest(filters=[acl_filter(DeleteAclsFilter, operation=99)])
    )
    transcript.check()


def test_decisions(secured, admin, transcript):
    names = ("pay", "payments", "zoo")
    topics = [CreatableTopic(name=name, num_partitions=1, replication_factor=1) for name in names]
    admin.request(CreateTopicsRequest(topics=topics, timeout_ms=30_000))
    look = MetadataRequest(
        topics=[MetadataRequestTopic(name=name) for name in names],
        allow_auto_topic_creation=False,
        include_topic_authorized_operations=True,
    )
    wait_until(lambda: not any(topic.error_code for topic in admin.request(look).topics))
    wait_until(lambda: not admin.request(InitProducerIdRequest(transactional_id=None)).error_code)
    me = "trialist"
    for label, acls in {
        "literal": [acl(me, WRITE, "pay")],
        "prefixed": [acl(me, WRITE, "pay", prefixed=True)],
        "wildcard": [acl(me, ALL, "*")],
        "a star as a prefix": [acl(me, READ, "*", prefixed=True)],
        "everyone": [acl("*", Operation.DELETE, "zoo")],
        "another user": [acl("eve", ALL, "*")],
        "hosts": [acl(me, READ, "pay", host="127.0.0.1"), acl(me, READ, "zoo", host="10.0.0.1")],
        "networks": [acl(me, READ, "pay", host="127.0.0.0/8"), acl(me, READ, "zoo", host="10.0.0.0/8")],
        "configs": [acl(me, Operation.ALTER_CONFIGS, "*"), acl(me, Operation.ALTER, "zoo")],
        "deny beats allow": [acl(me, WRITE, "payments"), acl("*", ALL, "pay", prefixed=True, deny=True)],
        "a denial implies nothing": [acl(me, ALL, "*"), acl(me, READ, "pay", deny=True)],
        "describe denied": [acl(me, WRITE, "*"), acl(me, Operation.DESCRIBE, "pay", deny=True)],
        "part of a prefix denied": [acl(me, WRITE, "pay", prefixed=True), acl(me, WRITE, "pay", deny=True)],
        "all denied": [acl(me, WRITE, "pay"), acl(me, WRITE, "*", deny=True)],
        "idempotent write": [acl(me, Operation.IDEMPOTENT_WRITE, "kafka-cluster", ResourceType.CLUSTER)],
    }.items():
        set_acls(admin, *acls)
        with logged_in(secured.address("SASL"), me, PASSWORD) as client:
            transcript.ask(label, client, look, only=("name", "error_code", "authorized_operations"))
            transcript.ask("  a producer id", client, InitProducerIdRequest(transactional_id=None), only="error_code")
    transcript.check()


def test_scram_credentials(admin, transcript):
    def alter(label, *upsertions, deletions=()):
        gone = [ScramCredentialDeletion(name=name, mechanism=mechanism) for name, mechanism in deletions]
        transcript.ask(label, admin, AlterUserScramCredentialsRequest(deletions=gone, upsertions=list(upsertions)))

    def describe(*users):
        transcript.ask(
            f"describe {users}", admin, DescribeUserScramCredentialsRequest(users=[UserName(name=u) for u in users])
        )

    alter("set", scram_upsertion("carol", "x", 1, 8192), scram_upsertion("dave", "x", 2, salt=b"s"))
    alter("too few rounds", scram_upsertion("eve", "x", 1, 4095))
    alter("too many rounds", scram_upsertion("eve", "x", 1, 16385))
    alter("no name", scram_upsertion("", "x"), deletions=[("eve", 0)])
    alter("no such mechanism", scram_upsertion("eve", "x", 3))
    alter("twice", scram_upsertion("eve", "x", 1), scram_upsertion("eve", "x", 1))
    alter("set and delete", scram_upsertion("carol", "x", 2), deletions=[("carol", 1)])
    alter("delete what is not there", deletions=[("carol", 2), ("eve", 1)])
    wait_for_scram_users(admin, "carol", 1)
    describe()
    describe("carol", "eve")
    describe("carol", "dave", "carol")
    alter("delete", deletions=[("carol", 1), ("dave", 2)])
    wait_for_scram_users(admin, "carol", 0)
    describe()
    alter("both mechanisms at once", scram_upsertion("frank", "x", 1), scram_upsertion("frank", "x", 2))
    transcript.check()


def test_altering_quotas(admin, transcript):
    eve = {"user": "eve"}
    for entity, values in (
        (eve, {"producer_byte_rate": 1000.0, "request_percentage": 0.5, "controller_mutation_rate": 2.5}),
        (eve, {"producer_byte_rate": 0.5}),
        (eve, {"producer_byte_rate": 0.0}),
        (eve, {"consumer_byte_rate": -1.0}),
        (eve, {"consumer_byte_rate": 1e30}),
        (eve, {"colour": 1.0}),
        (eve, {"colour": None}),
        (eve, {"connection_creation_rate": 1.0}),
        (eve, {}),
        ({"ip": "10.0.0.1"}, {"connection_creation_rate": 1.0}),
        ({"ip": "10.0.0.1"}, {"connection_creation_rate": 1.5}),
        ({"ip": "10.0.0.1"}, {"connection_creation_rate": 1e12}),
        ({"ip": "10.0.0.1"}, {"producer_byte_rate": 1.0}),
        ({"ip": "10.0.0.1", **eve}, {"producer_byte_rate": 1.0}),
        ({"ip": "[no address"}, {"connection_creation_rate": 1.0}),
        ({"group": "g"}, {"producer_byte_rate": 1.0}),
        ({"user": ""}, {"producer_byte_rate": 1.0}),
        ({"client-id": ""}, {"producer_byte_rate": 1.0}),
        ({}, {"producer_byte_rate": 1.0}),
    ):
        request = AlterClientQuotasRequest(entries=[quota_entry(entity, **values)], validate_only=True)
        transcript.ask(f"{entity} {values}", admin, request, only="error_code" if len(entity) > 1 else None)
    entry = quota_entry(eve, producer_byte_rate=1.0)
    transcript.ask(
        "one key twice", admin, AlterClientQuotasRequest(entries=[replace(entry, ops=entry.ops * 2)]), only="error_code"
    )
    transcript.ask("nothing was stored", admin, DescribeClientQuotasRequest())
    transcript.check()


def test_describing_quotas(admin, transcript):
    entities = ({"user": "eve"}, {"user": "eve", "client-id": None}, {"client-id": "app"}, {"user": None})
    for entity in entities:
        set_quota(admin, entity, consumer_byte_rate=1e9)
    set_quota(admin, {"ip": "10.0.0.1"}, connection_creation_rate=5.0)
    wait_until(lambda: len(admin.request(DescribeClientQuotasRequest()).entries) == 5)
    for strict, *components in (
        (False,),
        (True,),
        (False, ("user", 0, "eve")),
        (True, ("user", 0, "eve")),
        (False, ("user", 1, None)),
        (False, ("user", 2, None)),
        (False, ("client-id", 2, None), ("user", 0, "eve")),
        (False, ("ip", 2, None)),
        (False, ("ip", 2, None), ("user", 2, None)),
        (False, ("user", 2, None), ("user", 1, None)),
        (False, ("user", 0, None)),
        (False, ("user", 1, "eve")),
        (False, ("user", 2, "eve")),
        (False, ("user", 3, None)),
        (False, ("group", 2, None)),
        (False, ("", 2, None)),
    ):
        wanted = [ComponentData(entity_type=kind, match_type=how, match=name) for kind, how, name in components]
        transcript.ask(f"{components} {strict=}", admin, DescribeClientQuotasRequest(components=wanted, strict=strict))
    for entity in entities:
        set_quota(admin, entity, consumer_byte_rate=None)
    set_quota(admin, {"ip": "10.0.0.1"}, connection_creation_rate=None)
    wait_until(lambda: not admin.request(DescribeClientQuotasRequest()).entries)
    transcript.check()
