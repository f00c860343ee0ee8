"""The login, TLS and node ACLs, against a real ZooKeeper."""

from uuid import uuid4

import pytest
import trio
import trustme
from cryptography import x509
from cryptography.hazmat.primitives.serialization import (
    BestAvailableEncryption,
    Encoding,
    NoEncryption,
    PrivateFormat,
    load_pem_private_key,
    pkcs12,
)
from kazoo.exceptions import NoAuthError

from compat_tests.reference import ZooKeeper
from odradek.broker.metadata.zookeeper_settings import ZooKeeperSecurity
from odradek.broker.metadata.zookeeper_store import open_zookeeper_store
from odradek.broker.security.access import Operation
from odradek.broker.settings.security_table import AUTHORIZERS
from odradek.wire.messages.describe_configs import DescribeConfigsRequest, DescribeConfigsResource
from tests.broker.metadata.processes import read, start, write
from tests.broker.metadata.requests import ask, create, topic
from tests.broker.metadata.zookeeper import commit_some, open_store, stops_with, stranger
from tests.support.logins import acl, set_acls
from tests.support.raw import RawClient

pytestmark = pytest.mark.toolchain

USERS = {"odradek": "hunter2 é", "other": "hunter2 €"}


def login(name="odradek"):
    return {"zookeeper.sasl.username": name, "zookeeper.sasl.password": USERS[name]}


@pytest.fixture(scope="module")
def keys(tmp_path_factory):
    folder, authority = tmp_path_factory.mktemp("keys"), trustme.CA()
    authority.cert_pem.write_to_path(folder / "ca.pem")
    trustme.CA().cert_pem.write_to_path(folder / "other-ca.pem")
    issued = authority.issue_cert("127.0.0.1")
    key = load_pem_private_key(issued.private_key_pem.bytes(), None)
    certificate = x509.load_pem_x509_certificate(issued.cert_chain_pems[0].bytes())
    (folder / "broker.p12").write_bytes(
        pkcs12.serialize_key_and_certificates(b"", key, certificate, None, BestAvailableEncryption(b"hunter2-of-store"))
    )
    pkcs8 = key.private_bytes(Encoding.PEM, PrivateFormat.PKCS8, NoEncryption())  # the only kind that ZooKeeper reads
    (folder / "server.pem").write_bytes(pkcs8 + certificate.public_bytes(Encoding.PEM))
    return folder


@pytest.fixture(scope="module")
def secured(keys):
    with ZooKeeper(users=USERS, key_store=keys / "server.pem", trust_store=keys / "ca.pem") as server:
        yield server


@pytest.fixture
def chroot():
    return f"/tests/{uuid4().hex}"


@pytest.fixture
def tls(keys):
    return {"zookeeper.ssl.client.enable": "true", "zookeeper.ssl.truststore.location": str(keys / "ca.pem")}


@pytest.fixture
def certificate(keys):
    location = str(keys / "broker.p12")
    return {"zookeeper.ssl.keystore.location": location, "zookeeper.ssl.keystore.password": "hunter2-of-store"}


def assert_closed(address, revision):
    commits = [f"/log/{number:020}" for number in range(revision + 1)]
    with stranger(address) as client:
        for path in ("", "/cluster", "/epoch", "/snapshot", "/snapshots", "/log", *commits):
            with pytest.raises(NoAuthError):
                client.get(f"/odradek{path}")
        with pytest.raises(NoAuthError):
            client.create(f"/odradek/log/{revision + 1:020}")
        with pytest.raises(NoAuthError):
            client.delete("/odradek/epoch")


async def test_a_login_closes_the_nodes_to_strangers_and_to_other_users(secured, chroot):
    address = secured.address + chroot
    async with open_store(address, login()) as first, open_store(address, login()) as second:
        await commit_some(first, 2)
        assert await second.load() == (2, {"a": b"1"})
    assert_closed(address, 2)
    for config in ({}, login("other")):
        with stops_with("denies this broker the cluster's nodes"):
            async with open_store(address, config):
                pass
    async with open_store(f"{address}/neighbour", login("other")) as neighbour:
        assert await neighbour.load() == (0, {})


async def test_the_nodes_of_an_open_cluster_are_closed_by_the_first_broker_that_may(secured, chroot):
    address = secured.address + chroot
    with stops_with("denies this broker the cluster's nodes"):
        async with open_store(address) as without_login:
            await commit_some(without_login, 2)
            async with open_store(address, login() | {"zookeeper.set.acl": "false"}):
                with stranger(address) as client:
                    [part] = client.get_children("/odradek/snapshots")
            async with open_store(address, login()) as store:
                assert await store.load() == (2, {"a": b"1"})
            await without_login.load()
    assert_closed(address, 2)
    with stranger(address) as client, pytest.raises(NoAuthError):
        client.get(f"/odradek/snapshots/{part}")


async def test_a_certificate_is_a_login_too(secured, chroot, tls, certificate):
    async with open_store(secured.tls_address + chroot, tls | certificate) as store:
        await commit_some(store, 1)
        await commit_some(store, 1, bytes(500_000))
        assert await store.load() == (2, {"a": bytes(500_000)})
        async with trio.open_nursery() as readers:  # their replies share TLS records
            for _ in range(100):
                readers.start_soon(store.watch, 0)
    assert_closed(secured.address + chroot, 2)


async def test_a_connection_that_cannot_be_trusted_or_logged_in_on_is_refused_with_its_reason(secured, keys, tls):
    by_name = secured.tls_address.replace("127.0.0.1", "127.1")  # the same address, by a name that no certificate has

    async def expect(reason, address, config):
        with stops_with(f"cannot reach ZooKeeper at .*{reason}"):
            async with open_store(address, config, timeout_ms=5000):
                pass

    async with trio.open_nursery() as cases:
        cases.start_soon(expect, "refuses the login", secured.address, login() | {"zookeeper.sasl.password": "wrong"})
        other_authority = tls | {"zookeeper.ssl.truststore.location": str(keys / "other-ca.pem")}
        cases.start_soon(expect, "certificate verify failed", secured.tls_address, other_authority)
        cases.start_soon(expect, "Hostname mismatch", by_name, tls)
        cases.start_soon(expect, "about TLS", secured.tls_address, {})
    async with open_store(
        f"{by_name}/any-name", tls | {"zookeeper.ssl.endpoint.identification.algorithm": ""}
    ) as store:
        assert await store.load() == (0, {})


async def test_a_login_that_zookeeper_does_not_check_founds_nothing(zookeeper, zookeeper_address):
    with stops_with("give it SASL users"):
        async with open_store(zookeeper_address, login(), timeout_ms=2000):
            pass
    with stranger(zookeeper_address) as client:
        assert not client.exists("/odradek")


def test_a_broker_logs_in_again_after_an_outage_and_shows_no_password(served, secured, chroot, tls, certificate):
    server = served(1, {"zookeeper.connect": secured.tls_address + chroot, **login(), **tls, **certificate})
    start(server)
    secured.kill()
    secured.start()
    assert ask(server, create(topic("t"))).topics[0].error_code == 0
    write(server, b"a")
    assert read(server) == [b"a"]
    resource = DescribeConfigsResource(resource_type=4, resource_name="1", configuration_keys=None)
    described = ask(server, DescribeConfigsRequest(resources=[resource], include_synonyms=True))
    assert "zookeeper.sasl.password" in [config.name for config in described.results[0].configs]
    assert server.process.stop() == 0
    assert "hunter2" not in f"{described}{server.process.log.read_text()}"


def test_a_new_broker_does_not_join_without_the_authorizer_that_the_acls_need(served, zookeeper_address):
    common = {"zookeeper.connect": zookeeper_address}
    authorizer = {"authorizer.class.name": AUTHORIZERS[0], "super.users": "User:ANONYMOUS"}
    first, second = served(1, common | authorizer), served(2, common)
    start(first)
    with RawClient(first.address) as admin:
        set_acls(admin, acl("eve", Operation.READ, "t", deny=True))
    assert "has run with an authorizer" in second.refusal()
    second.config |= authorizer
    start(second)


async def test_a_broker_that_zookeeper_has_not_authenticated_founds_nothing(secured, chroot):
    security = ZooKeeperSecurity(closes_nodes=True)
    with stops_with("has not authenticated this broker"):
        async with open_zookeeper_store(
            secured.address + chroot, 6000, 30_000, cluster_id="one", is_new=True, security=security
        ):
            pass
