"""Whole clusters: the throwaway keys, brokers among themselves, what lasts, and what must never be seen."""

import json
import logging
import socket
import subprocess
import sys
from pathlib import Path

import confluent_kafka
import kafka
import pytest
import trio

from odradek import ClusterError
from odradek.broker.network.client import Client
from odradek.broker.network.tcp import TcpNetwork
from odradek.broker.security.access import Operation
from odradek.broker.security.client_side import ClientSecurity
from odradek.broker.security.jaas import write_options
from odradek.broker.security.setup import warn_if_open_to_all
from odradek.broker.settings.listeners import read_listeners
from odradek.broker.settings.security_table import AUTHORIZERS
from odradek.broker.settings.values import Settings
from odradek.wire.errors import ErrorCode
from odradek.wire.messages.alter_user_scram_credentials import AlterUserScramCredentialsRequest
from odradek.wire.messages.describe_client_quotas import DescribeClientQuotasRequest
from odradek.wire.messages.describe_configs import DescribeConfigsRequest, DescribeConfigsResource
from odradek.wire.messages.incremental_alter_configs import (
    AlterableConfig,
    AlterConfigsResource,
    IncrementalAlterConfigsRequest,
)
from odradek.wire.messages.metadata import MetadataRequest
from odradek.wire.messages.sasl_authenticate import SaslAuthenticateRequest
from tests.support.inside import inside, until
from tests.support.logins import acl, greeted, logged_in, plain, scram_final, scram_upsertion, set_acls, set_quota
from tests.support.partitions import BY_NAME, batch, produce_request
from tests.support.waiting import wait_until

CLOSED = {"allow.everyone.if.no.acl.found": False}


def send(settings, value=b"v"):
    """The error's name, or None."""
    errors, producer = [], confluent_kafka.Producer(settings | {"log_level": 0})
    producer.produce("t", value, on_delivery=lambda error, _: errors.append(error and error.name()))
    producer.flush(30)
    (error,) = errors
    return error


def scram_login(address, user, password, nonce_prefix=""):
    with greeted(address, "SCRAM-SHA-256") as client:
        bare = f"n={user},r=abc"
        challenge = client.request(SaslAuthenticateRequest(auth_bytes=f"n,,{bare}".encode())).auth_bytes
        final = scram_final(bare, challenge, password, nonce_prefix)
        return client.request(SaslAuthenticateRequest(auth_bytes=final)).error_code


@pytest.mark.parametrize("protocol", ["SASL_SSL", "SASL_PLAINTEXT", "SSL"])
def test_three_brokers_replicate_and_know_their_users(start_cluster, protocol):
    cluster = start_cluster(brokers=3, security=protocol, config=CLOSED)
    cluster.create_topic("t", 1, 3, {"min.insync.replicas": 3})
    large = bytes(range(256)) * 3000
    assert send(cluster.client_config(), large) is None
    assert send(cluster.client_config(user="alice")) == "TOPIC_AUTHORIZATION_FAILED"
    consumer = kafka.KafkaConsumer(
        "t", **cluster.client_config("kafka-python"), auto_offset_reset="earliest", fetch_max_wait_ms=10
    )
    assert next(consumer).value == large
    consumer.close()


@pytest.mark.parametrize("mechanism", ["PLAIN", "SCRAM-SHA-256", "OAUTHBEARER"])
def test_brokers_log_in_to_each_other_on_a_listener_of_their_own(start_cluster, mechanism):
    options = {"username": "b", "password": "p", "user_b": "p", "unsecuredLoginStringClaim_sub": "b"}
    config = {
        "listeners": "PLAINTEXT://127.0.0.1:0,SASL_PLAINTEXT://127.0.0.1:0",
        "security.inter.broker.protocol": "SASL_PLAINTEXT",
        "sasl.enabled.mechanisms": mechanism,
        "sasl.jaas.config": write_options(mechanism, options),
        "authorizer.class.name": AUTHORIZERS[0],
        "super.users": "User:b;User:ANONYMOUS",
    }
    cluster = start_cluster(brokers=2, config=config)
    cluster.create_topic("t", 1, 2, {"min.insync.replicas": 2})
    assert send(cluster.client_config()) is None


@pytest.mark.parametrize(
    ("own", "said"),
    [
        ({"sasl.jaas.config": 'm required username="broker" password="wrong" user_a="b";'}, "cannot log in to broker"),
        (
            {"sasl.mechanism.inter.broker.protocol": "OAUTHBEARER"},
            "only SCRAM-SHA-512, SCRAM-SHA-256, PLAIN is enabled",
        ),
    ],
)
def test_a_broker_that_cannot_log_in_says_so(start_cluster, own, said):
    cluster = start_cluster(security="SASL_PLAINTEXT", config={"connection.failed.authentication.delay.ms": 0})
    with pytest.raises(ClusterError, match=said):
        cluster.add_broker(own)


def test_a_broker_without_cluster_action_says_so(start_cluster):
    with pytest.raises(ClusterError, match=r"name its user in super\.users"):
        start_cluster(brokers=2, config={"authorizer.class.name": AUTHORIZERS[0]})


async def test_our_client_renews_its_login(mock_clock):
    mock_clock.rate = 1
    jaas = write_options("PLAIN", {"username": "a", "password": "b", "user_a": "b"})
    sasl = {"sasl.enabled.mechanisms": "PLAIN", "sasl.mechanism": "PLAIN", "sasl.jaas.config": jaas}
    config = {"listeners": "SASL_PLAINTEXT://127.0.0.1:0", "connections.max.reauth.ms": 10_000, **sasl}
    async with inside(config=config | {"broker.session.timeout.ms": 600_000}) as cluster:
        host, port = cluster.host.bootstrap_servers.split(":")
        security = ClientSecurity({"security.protocol": "SASL_PLAINTEXT", **sasl})
        with await Client.connect(TcpNetwork(), host, int(port), security=security) as client:
            for _ in range(2):
                mock_clock.jump(11)
                assert (await client.request(MetadataRequest())).brokers


@pytest.mark.parametrize("longest_login_ms", [600_000, 39_000])
async def test_a_refused_client_has_time_to_read_why(mock_clock, caplog, longest_login_ms):
    mock_clock.rate = 1
    jaas = write_options("PLAIN", {"username": "a", "password": "b", "user_a": "b"})
    config = {"listeners": "SASL_PLAINTEXT://127.0.0.1:0", "sasl.enabled.mechanisms": "PLAIN", "sasl.jaas.config": jaas}
    config |= {"broker.session.timeout.ms": 600_000, "connections.max.login.ms": longest_login_ms}
    async with inside(config=config | {"connection.failed.authentication.delay.ms": 20_000}) as cluster:
        with await trio.to_thread.run_sync(greeted, cluster.host.bootstrap_servers, "PLAIN") as client:
            (session,) = cluster.node().server.sessions.values()
            client.send(plain("a", "wrong"))
            await until(lambda: session.login.has_failed)
            mock_clock.jump(20)
            assert (await trio.to_thread.run_sync(client.receive)).error_code == ErrorCode.SASL_AUTHENTICATION_FAILED
            assert cluster.node().server.sessions
            mock_clock.jump(20)
            assert await trio.to_thread.run_sync(client.socket.recv, 1) == b""
    assert "wrong password" in caplog.text


def test_all_of_it_lasts_and_no_secret_shows(start_cluster, tmp_path, caplog):
    caplog.set_level(logging.DEBUG, "odradek")
    options = {"security": "SASL_PLAINTEXT", "users": {"admin": "hush-1", "eve": None}, "data_dir": tmp_path}
    options["config"] = CLOSED | {"ssl.key.password": "hush-2", "listener.name.x.ssl.key.password": "hush-3"}
    cluster = start_cluster(**options)
    cluster.create_topic("t")
    eves_password = cluster.client_config(user="eve")["sasl.password"]
    upsertion = scram_upsertion("carol", "hush-4", salt=b"salt")
    with logged_in(cluster.bootstrap_servers, "admin", "hush-1") as admin:
        set_acls(admin, acl("eve", Operation.WRITE, "t"))
        set_quota(admin, {"user": "eve"}, request_percentage=500.0)
        admin.request(AlterUserScramCredentialsRequest(upsertions=[upsertion]))
        for name in ("sasl.jaas.config", "listener.name.x.ssl.keystore.password", "audit.db.password"):
            change = AlterConfigsResource(resource_type=4, configs=[AlterableConfig(name=name, value="hush-5")])
            (refused,) = admin.request(IncrementalAlterConfigsRequest(resources=[change])).responses
            assert refused.error_code == ErrorCode.INVALID_REQUEST
        broker = DescribeConfigsResource(resource_type=4, resource_name="1", configuration_keys=None)
        described = repr(admin.request(DescribeConfigsRequest(resources=[broker], include_synonyms=True)))
    for token in (plain("admin", "hush-6"), plain("hush-7", "admin"), SaslAuthenticateRequest(auth_bytes=b"hush-8")):
        with greeted(cluster.bootstrap_servers, "PLAIN") as client:
            assert client.request(token).error_code == ErrorCode.SASL_AUTHENTICATION_FAILED
    wait_until(lambda: caplog.text.count("its login failed") == 3)
    journal = repr([(entry.api, entry.request, entry.response) for entry in cluster.journal()])
    assert "SaslAuthenticate" in journal
    assert "sasl.jaas.config" in described
    cluster.stop()
    stored = b"".join(
        path.read_bytes() for path in tmp_path.rglob("*") if path.is_file() and "security" not in path.parts[-2:]
    )
    assert b"carol" in stored
    for secret in (b"hush-", eves_password.encode(), upsertion.salted_password):
        assert secret not in stored + (described + caplog.text + journal).encode()

    cluster = start_cluster(**options)
    assert scram_login(cluster.bootstrap_servers, "carol", "hush-4") == 0
    with logged_in(cluster.bootstrap_servers, "eve", eves_password) as eve:
        assert (
            eve.request(produce_request("t", batch(b"v")), BY_NAME).responses[0].partition_responses[0].error_code == 0
        )
    with logged_in(cluster.bootstrap_servers, "admin", "hush-1") as admin:
        assert len(admin.request(DescribeClientQuotasRequest()).entries) == 1


def test_old_librdkafka_may_repeat_its_nonce(start_cluster):
    cluster = start_cluster(security="SASL_PLAINTEXT", users={"eve": "pässword"})
    assert scram_login(cluster.bootstrap_servers, "eve", "pässword", nonce_prefix="abc") == 0


@pytest.mark.parametrize("protocol", ["SSL", "SASL_PLAINTEXT"])
def test_a_connection_that_dawdles_before_login_is_closed(start_cluster, protocol):
    cluster = start_cluster(security=protocol, config={"connections.max.login.ms": 50})
    host, port = cluster.bootstrap_servers.split(":")
    with socket.create_connection((host, port), timeout=30) as silent:
        assert silent.recv(1) == b""


@pytest.mark.parametrize(
    ("listener", "more", "is_open"),
    [
        ("PLAINTEXT://:1", {}, True),
        ("PLAINTEXT://kafka:1", {}, True),
        ("SSL://0.0.0.0:1", {"ssl.client.auth": "requested"}, True),
        ("SSL://0.0.0.0:1", {"listener.name.ssl.ssl.client.auth": "required"}, False),
        ("SASL_PLAINTEXT://:1", {}, False),
        ("PLAINTEXT://localhost:1", {}, False),
        ("PLAINTEXT://[::1]:1", {}, False),
    ],
)
def test_listening_beyond_loopback_without_a_login_earns_a_warning(caplog, listener, more, is_open):
    settings = Settings({"listeners": listener, **more})
    warn_if_open_to_all(settings, *read_listeners(settings))
    assert ("whoever can reach it" in caplog.text) == is_open


@pytest.mark.parametrize("users", [{"../x": "p"}, {"ca": "p"}, {"Admin": "p"}, {"a": "p", "A": "p"}, {"a": ""}])
def test_users_that_cannot_be(start_cluster, users):
    with pytest.raises(ClusterError, match=r"name|password"):
        start_cluster(security="SSL", users=users)


def test_security_that_would_secure_no_listener_stops_the_start(start_cluster):
    config = {"listeners": "OUTSIDE://127.0.0.1:0", "listener.security.protocol.map": "OUTSIDE:PLAINTEXT"}
    with pytest.raises(ClusterError, match="needs a listener named PLAINTEXT"):
        start_cluster(security="SASL_SSL", config=config)


def test_a_token_validator_that_would_be_skipped_stops_the_start(start_cluster):
    config = {"listener.name.sasl_ssl.oauthbearer.sasl.oauthbearer.jwt.validator.class": "com.example.Strict"}
    with pytest.raises(ClusterError, match="names a Java class"):
        start_cluster(security="SASL_SSL", config=config)


def test_the_flag_hands_a_command_its_settings(tmp_path):
    odradek = [sys.executable, "-P", "-m", "odradek"]
    script = "import os, shutil; shutil.copytree(os.path.dirname(os.environ['ODRADEK_COMMAND_CONFIG']), 'kit')"
    password = 'a"b\\c :é'
    (tmp_path / "users").write_text(f"eve:{password}\n", encoding="utf-8")
    flags = ["--security", "sasl_ssl", "--user-file", "users", "--user", "eve", "--user", "bob:his"]
    subprocess.run([*odradek, "run", *flags, "--", sys.executable, "-c", script], cwd=tmp_path, check=True, timeout=100)
    kit = tmp_path / "kit"
    assert json.loads((kit / "eve.kafka-python.json").read_text())["sasl_plain_password"] == password
    assert json.loads((kit / "bob.kafka-python.json").read_text())["sasl_plain_password"] == "his"
    assert f"sasl.password={password}\n" in (kit / "eve.librdkafka.properties").read_text(encoding="utf-8")
    assert sys.platform == "win32" or {Path(path).stat().st_mode & 0o77 for path in (kit, *kit.iterdir())} == {0}
