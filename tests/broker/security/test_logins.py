"""What an ordinary user of `--security` may do, and how passwords and certificates are taken."""

import pytest
import trustme

from odradek.broker.network.client import Client, LoginFailed
from odradek.broker.network.tcp import TcpNetwork
from odradek.broker.security.access import Operation, ResourceType
from odradek.broker.security.client_side import ClientSecurity
from odradek.broker.security.principals import PrincipalRules
from odradek.broker.security.sasl.scram import Scram
from odradek.broker.security.sasl.scram_client import ScramClient
from odradek.broker.security.tls_contexts import server_context
from odradek.broker.settings.setting import BadSetting
from odradek.broker.settings.values import Settings
from odradek.cli.user_file import read_users
from odradek.coordinator.controller.image import MetadataImage
from odradek.wire.errors import ErrorCode
from odradek.wire.messages.alter_client_quotas import AlterClientQuotasRequest
from odradek.wire.messages.alter_user_scram_credentials import AlterUserScramCredentialsRequest
from odradek.wire.messages.create_acls import CreateAclsRequest
from odradek.wire.messages.create_topics import CreatableTopic, CreateTopicsRequest
from odradek.wire.messages.describe_user_scram_credentials import DescribeUserScramCredentialsRequest
from odradek.wire.messages.envelope import EnvelopeRequest
from odradek.wire.messages.incremental_alter_configs import (
    AlterableConfig,
    AlterConfigsResource,
    IncrementalAlterConfigsRequest,
)
from odradek.wire.messages.init_producer_id import InitProducerIdRequest
from odradek.wire.messages.metadata import MetadataRequest
from tests.support.logins import acl, acl_filter, logged_in, quota_entry, scram_upsertion, set_acls

ISSUED = trustme.CA().issue_cert("localhost")
IDENTITY = {"ssl.keystore.key": ISSUED.private_key_and_cert_chain_pem.bytes().decode()}


def administer(client):
    """The error codes of changing, and of reading, what is an administrator's."""
    change = AlterConfigsResource(resource_type=4, configs=[AlterableConfig(name="max.connections", value="99")])
    quota = quota_entry({"user": "bob"}, producer_byte_rate=1.0)
    results = [
        *client.request(AlterUserScramCredentialsRequest(upsertions=[scram_upsertion("admin", "mine")])).results,
        *client.request(CreateAclsRequest(creations=[acl("eve", Operation.ALL, "other")])).results,
        *client.request(AlterClientQuotasRequest(entries=[quota])).entries,
        *client.request(IncrementalAlterConfigsRequest(resources=[change])).responses,
        client.request(DescribeUserScramCredentialsRequest()),
        client.request(acl_filter()),
    ]
    return [result.error_code for result in results]


def test_only_super_users_and_whom_they_name_administer_the_cluster(start_cluster):
    cluster = start_cluster(security="SASL_PLAINTEXT", users={"admin": "a", "eve": "e"})
    address, denied = cluster.bootstrap_servers, ErrorCode.CLUSTER_AUTHORIZATION_FAILED
    with logged_in(address, "eve", "e") as eve, logged_in(address, "admin", "a") as admin:
        assert administer(eve) == [denied] * 6
        assert eve.request(EnvelopeRequest()).error_code == denied
        topic = CreatableTopic(name="t", num_partitions=1, replication_factor=1)
        assert eve.request(CreateTopicsRequest(topics=[topic], timeout_ms=30_000)).topics[0].error_code == 0
        assert eve.request(InitProducerIdRequest(transactional_id=None)).error_code == 0
        assert administer(admin) == [0] * 6
        set_acls(admin, acl("eve", Operation.ALL, "kafka-cluster", ResourceType.CLUSTER))
        assert administer(eve) == [0] * 6


async def test_scram_takes_a_password_as_it_is_typed(start_cluster):
    cluster = start_cluster(security="SASL_PLAINTEXT", users={"eve": "m²-secret", "bob": "m2-secret"})
    host, port = cluster.bootstrap_servers.split(":")

    async def connect(properties):
        return await Client.connect(TcpNetwork(), host, int(port), security=ClientSecurity(properties))

    for mechanism in ("SCRAM-SHA-256", "SCRAM-SHA-512"):
        properties = await cluster.client_config.aio("java", user="eve", mechanism=mechanism)
        with await connect(properties) as client:
            assert (await client.request(MetadataRequest())).brokers
    with pytest.raises(LoginFailed, match="invalid credentials"):
        await connect(properties | {"sasl.jaas.config": properties["sasl.jaas.config"].replace("eve", "bob")})


@pytest.mark.parametrize(
    ("true", "false", "said"),
    [(b"r=", b"r=x", "nonce"), (b"i=4096", b"i=1", "iterations"), (b"v=", b"v=A", "signature")],
)
async def test_our_scram_client_checks_the_broker(true, false, said):
    step = Scram("SCRAM-SHA-256", MetadataImage(), {"a,b=c": "secret"}, tokens=None).begin

    async def ask(token):
        nonlocal step
        outcome = await step(token)
        step = getattr(outcome, "then", None)
        return outcome.reply.replace(true, false, 1)

    with pytest.raises(LoginFailed, match=said):
        await ScramClient("SCRAM-SHA-256", "a,b=c", "secret").prove(ask)


@pytest.mark.parametrize("client_auth", ["required", "requested"])
def test_client_certificates_need_a_trust_store(client_auth):
    with pytest.raises(BadSetting, match=r"needs ssl\.truststore\.location"):
        server_context(Settings(IDENTITY), client_auth)


async def test_tls_1_3_keeps_to_the_named_suites(start_cluster):
    with pytest.raises(BadSetting, match="leaves out TLS_AES_256_GCM_SHA384"):
        server_context(Settings(IDENTITY | {"ssl.cipher.suites": "TLS_AES_128_GCM_SHA256"}), "none")
    cluster = start_cluster(security="SSL", config={"ssl.cipher.suites": "TLS_AES_256_GCM_SHA384"})
    host, port = cluster.bootstrap_servers.split(":")
    properties = await cluster.client_config.aio("java")
    with await Client.connect(TcpNetwork(), host, int(port), security=ClientSecurity(properties)) as client:
        assert (await client.request(MetadataRequest())).brokers
    other = ClientSecurity(properties | {"ssl.cipher.suites": "TLS_AES_128_GCM_SHA256"})
    with pytest.raises(LoginFailed, match="no shared cipher"):
        await Client.connect(TcpNetwork(), host, int(port), security=other)


def test_a_rule_can_name_its_group():
    assert PrincipalRules("RULE:^CN=(?<n>[^,]*).*/${n}/").user_name("CN=eve,O=Shop") == "eve"


@pytest.mark.parametrize("rule", ["[a-z&&[^x]]+/a", "[[:alpha:]]+/a", "(?U)(.*)/$1", "(?=C).*/a", "(.*)/${n}", ".*/$1"])
def test_a_rule_that_would_not_give_kafkas_name_stops_the_start(rule):
    with pytest.raises(BadSetting, match=r"ssl\.principal\.mapping\.rules"):
        PrincipalRules(f"RULE:{rule}/")


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_a_file_of_users_reads_the_same_however_it_was_saved(tmp_path, encoding):
    (tmp_path / "users").write_bytes("# ours\r\n\r\n orders : a:b\\c #é \r\nadmin:x".encode(encoding))
    assert read_users(tmp_path / "users") == {"orders": "a:b\\c #é", "admin": "x"}


@pytest.mark.parametrize("text", ["", "hush", "a=hush:1", "a:", ":hush", "a:hush\na:hush"])
def test_a_bad_file_of_users_is_not_quoted(tmp_path, text):
    (tmp_path / "users").write_text(text)
    with pytest.raises(BadSetting, match=r"users (line \d|names no user)") as refusal:
        read_users(tmp_path / "users")
    assert "hush" not in str(refusal.value).removeprefix(str(tmp_path))
