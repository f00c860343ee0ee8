"""What tokens do here beyond Kafka's recorded answers: the ageing clock, stores, rights by default, and secrecy."""

import subprocess
import sys

import pytest
from msgspec.structs import replace

from compat_tests.reference import ZooKeeper
from odradek.wire.errors import ErrorCode
from odradek.wire.messages.describe_configs import DescribeConfigsRequest, DescribeConfigsResource
from odradek.wire.messages.metadata import MetadataRequest
from tests.support.configs import DOWNGRADE, HELLO, feature_update
from tests.support.logins import greeted, logged_in
from tests.support.proxy import RunningProxy
from tests.support.tokens import creation, description, expiry, log_in_with, password_of, renewal, tokens_seen_by
from tests.support.waiting import wait_until

KEY = "the-brokers-own-secret"
HOUR_S = 3600


@pytest.fixture
def start(start_cluster):
    def start(config=None, **options):
        config = {"delegation.token.secret.key": KEY, "connection.failed.authentication.delay.ms": 0} | (config or {})
        return start_cluster(security="SASL_PLAINTEXT", users={"bob": "b", "eve": "e"}, config=config, **options)

    return start


def ask(cluster, request, user="bob"):
    with logged_in(cluster.bootstrap_servers, user, user[0]) as client:
        return client.request(request)


def logs_in(address, token):
    with greeted(address, "SCRAM-SHA-256") as client:
        return log_in_with(client, token).error_code == 0


def test_advancing_the_clock_expires_a_token_and_ends_its_logins(start):
    cluster = start()
    token, renewed = ask(cluster, creation()), ask(cluster, creation())
    with greeted(cluster.bootstrap_servers, "SCRAM-SHA-256") as holder:
        log_in_with(holder, token)
        cluster.clock.advance(23 * HOUR_S)
        assert holder.request(MetadataRequest()).brokers
        seen = {each.token_id: each for each in ask(cluster, description()).tokens}[token.token_id]
        assert token.expiry_timestamp_ms - seen.expiry_timestamp == 23 * HOUR_S * 1000
        assert ask(cluster, renewal(renewed)).expiry_timestamp_ms >= renewed.expiry_timestamp_ms
        cluster.clock.advance(1.5 * HOUR_S)
        with pytest.raises(ConnectionError):
            holder.request(MetadataRequest())
    young = ask(cluster, creation())
    assert [logs_in(cluster.bootstrap_servers, each) for each in (token, renewed, young)] == [False, True, True]
    assert ask(cluster, renewal(token)).error_code == ErrorCode.DELEGATION_TOKEN_EXPIRED
    cluster.clock.advance(HOUR_S)
    assert ask(cluster, renewal(token)).error_code == ErrorCode.DELEGATION_TOKEN_NOT_FOUND


def test_the_controller_removes_expired_tokens(start):
    cluster = start({"delegation.token.expiry.check.interval.ms": 20})
    with logged_in(cluster.bootstrap_servers, "bob", "b") as bob:
        lasting = bob.request(creation())
        assert bob.request(creation(lifetime_ms=1)).error_code == 0
        wait_until(lambda: list(tokens_seen_by(bob)) == [lasting.token_id])


def test_tokens_hold_on_every_broker_and_follow_snapshots(start):
    cluster = start(brokers=2)
    addresses = cluster.bootstrap_servers.split(",")
    old = ask(cluster, creation())
    snapshot = cluster.snapshot()
    new = ask(cluster, creation())
    with logged_in(addresses[1], "bob", "b") as bob:
        assert bob.request(expiry(old)).error_code == 0
    assert [logs_in(addresses[1], each) for each in (old, new)] == [False, True]
    cluster.restore(snapshot)
    assert [logs_in(address, each) for address in addresses for each in (old, new)] == [True, False] * 2


def test_a_token_outlives_a_restart_with_its_key_and_its_secrets_are_nowhere(start, tmp_path, caplog):
    caplog.set_level("DEBUG", "odradek")
    cluster = start(data_dir=tmp_path / "data")
    token = ask(cluster, creation())
    assert not logs_in(cluster.bootstrap_servers, replace(token, hmac=b"wrong"))
    for request in (renewal(token), description(), expiry(token, 600_000)):
        assert ask(cluster, request).error_code == 0
    written = repr(cluster.journal()) + cluster.timeline()
    assert token.token_id in written
    cluster.stop()
    stored = b"".join(path.read_bytes() for path in (tmp_path / "data").rglob("*") if path.is_file())
    everything = stored + (written + caplog.text).encode()
    assert token.token_id.encode() in stored
    assert token.token_id in caplog.text
    for secret in (KEY.encode(), token.hmac, password_of(token).encode(), repr(token.hmac).encode()):
        assert secret not in everything
    for key, is_valid in (("another", False), ("", False), (KEY, True)):
        cluster = start({"delegation.token.secret.key": key}, data_dir=tmp_path / "data")
        assert logs_in(cluster.bootstrap_servers, token) == is_valid
        refusal = ErrorCode.DELEGATION_TOKEN_NOT_FOUND if key else ErrorCode.DELEGATION_TOKEN_AUTH_DISABLED
        assert ask(cluster, renewal(token)).error_code == (0 if is_valid else refusal)
        cluster.stop()


def test_an_open_cluster_lets_nobody_become_another_user(start):
    cluster = start()
    ask(cluster, creation())
    assert ask(cluster, description(), "eve").tokens == []
    assert ask(cluster, creation("bob"), "eve").error_code == ErrorCode.DELEGATION_TOKEN_AUTHORIZATION_FAILED


def test_an_owner_is_a_user_and_the_key_is_never_described(start):
    cluster = start({"super.users": "User:bob"})
    assert ask(cluster, creation("eve", owner_type="Group")).error_code == ErrorCode.INVALID_PRINCIPAL_TYPE
    resource = DescribeConfigsResource(resource_type=4, resource_name="1", configuration_keys=None)
    described = repr(ask(cluster, DescribeConfigsRequest(resources=[resource], include_synonyms=True)))
    assert "delegation.token.secret.key" in described
    assert KEY not in described


def test_the_tools_log_in_by_token_and_the_proxy_shows_no_hmac(start, tmp_path):
    cluster = start(topics=["orders"])
    with RunningProxy(tmp_path, cluster.bootstrap_servers) as proxy:
        with logged_in(proxy.address, "bob", "b") as bob:
            token = bob.request(creation())
            assert tokens_seen_by(bob)[token.token_id].hmac == token.hmac
            assert bob.request(renewal(token)).error_code == 0
        login = f'username="{token.token_id}" password="{password_of(token)}" tokenauth=true'
        properties = tmp_path / "token.properties"
        properties.write_text(
            "security.protocol=SASL_PLAINTEXT\nsasl.mechanism=SCRAM-SHA-512\n"
            f"sasl.jaas.config=org.apache.kafka.common.security.scram.ScramLoginModule required {login};\n"
        )
        command = [sys.executable, "-m", "odradek", "topics", "list", "--bootstrap-server", proxy.address]
        listed = subprocess.run([*command, "--command-config", properties], capture_output=True, text=True, timeout=60)
        assert "orders" in listed.stdout, listed.stderr
        shown = "".join(proxy.stop())
    assert shown.count("hmac='[hidden]'") == 3
    assert password_of(token)[:20] not in shown


@pytest.mark.toolchain
def test_tokens_and_features_outlive_a_restart_on_zookeeper(start, tmp_path):
    with ZooKeeper() as zookeeper:
        options = {"config": {"zookeeper.connect": zookeeper.address, "super.users": "User:bob;User:admin"}}
        cluster = start(data_dir=tmp_path, **options)
        token, removed = ask(cluster, creation()), ask(cluster, creation())
        assert ask(cluster, expiry(removed)).error_code == 0
        assert ask(cluster, feature_update({"group.version": 0}, DOWNGRADE)).error_code == 0
        cluster.stop()
        cluster = start(data_dir=tmp_path, **options)
        assert [logs_in(cluster.bootstrap_servers, each) for each in (token, removed)] == [True, False]
        assert "group.version" not in [each.name for each in ask(cluster, HELLO).finalized_features]
        cluster.stop()
