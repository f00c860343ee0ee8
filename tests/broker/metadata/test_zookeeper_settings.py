"""What the `zookeeper.` settings may say."""

import socket

import pytest

from odradek.broker.metadata.zookeeper_settings import parse_address, read_security
from odradek.broker.settings.security_table import AUTHORIZERS
from odradek.broker.settings.setting import BadSetting
from odradek.broker.settings.values import Settings

LOGIN = {"zookeeper.sasl.username": "odradek", "zookeeper.sasl.password": "hunter2"}
TLS = {"zookeeper.ssl.client.enable": "true"}


def security(config, address="localhost", protocol="PLAINTEXT"):
    return read_security(Settings({"zookeeper.connect": address, **config}), [protocol])


@pytest.mark.parametrize(
    ("text", "servers", "chroot"),
    [
        ("zk", [("zk", 2181)], ""),
        ("A:1, b:2 ,a:1,/", [("a", 1), ("b", 2)], ""),
        ("[::1]:7,zk_1.example//shop/é.../", [("::1", 7), ("zk_1.example", 2181)], "/shop/é..."),
    ],
)
def test_an_address_gives_its_servers_and_its_chroot(text, servers, chroot):
    assert parse_address(text) == (servers, chroot)


@pytest.mark.parametrize(
    ("text", "reason"),
    [
        ("zk/a/../b", r"cannot have \. or \.\."),
        ("zk/.", r"cannot have \. or \.\."),
        ("zk/a\x00", r"allows no '\\x00'"),
        ("zk/\U0001f600", "allows no"),
        ("/shop", "names no host"),
        (",", "names no host"),
        ("odradek:hunter2@zk", "a login belongs in"),
        *((text, "is no host with a port") for text in ("zk:0", "zk:65536", "zk:x", "zk://a:1", ":1", "::1", "[::1")),
        *((text, "is no host with a port") for text in ("a:1;b:2", "[zk]:1", "zk:٢١", "zk?a", "zk\x1b")),
    ],
)
def test_a_bad_address_is_refused_with_its_reason(text, reason):
    with pytest.raises(BadSetting, match=f"zookeeper.connect must be .*{reason}") as caught:
        parse_address(text)
    assert str(caught.value).isprintable()
    assert "hunter2" not in str(caught.value)


@pytest.mark.parametrize(
    ("config", "closes"), [({}, False), (TLS, False), (LOGIN, True), (LOGIN | {"zookeeper.set.acl": "false"}, False)]
)
def test_a_login_closes_the_nodes_unless_told_not_to(config, closes):
    assert security(config).closes_nodes is closes
    assert "hunter2" not in repr(security(config))


@pytest.mark.parametrize(
    ("config", "reason"),
    [
        ({"zookeeper.sasl.username": "odradek"}, "set both"),
        ({"zookeeper.sasl.password": "hunter2"}, "set both"),
        ({"zookeeper.set.acl": "true"}, "needs a login"),
        ({"zookeeper.ssl.truststore.location": "ca.pem"}, "no effect without zookeeper.ssl.client.enable"),
        (TLS | {"zookeeper.ssl.keystore.location": "absent.pem"}, "cannot read zookeeper.ssl.keystore.location absent"),
        (TLS | {"zookeeper.ssl.enabled.protocols": "TLSv1"}, "^zookeeper.ssl.enabled.protocols and"),
    ],
)
def test_settings_that_would_protect_less_than_they_seem_to_are_refused(config, reason):
    with pytest.raises(BadSetting, match=reason):
        security(config)


@pytest.mark.parametrize("address", ["zk.invalid", "localhost,192.0.2.1", "localhost.invalid", "0.0.0.0"])
@pytest.mark.parametrize(
    ("config", "protocol"),
    [({}, "SASL_PLAINTEXT"), ({}, "SSL"), (TLS, "SASL_SSL"), ({"authorizer.class.name": AUTHORIZERS[0]}, "PLAINTEXT")],
)
def test_a_secured_cluster_needs_closed_nodes_beyond_loopback(address, config, protocol):
    with pytest.raises(BadSetting, match=r"this cluster is secured.*set zookeeper\.sasl\.username"):
        security(config, address, protocol)
    with pytest.raises(BadSetting, match=r"remove zookeeper\.set\.acl=false"):
        security(config | LOGIN | {"zookeeper.set.acl": "false"}, address, protocol)
    assert security(config | LOGIN, address, protocol).closes_nodes


@pytest.mark.parametrize(
    ("address", "protocol"), [("LocalHost,127.0.0.2:1,[::1]/a", "SASL_SSL"), ("zk.invalid", "PLAINTEXT")]
)
def test_open_nodes_are_allowed_on_loopback_and_for_a_cluster_that_is_open_itself(address, protocol):
    assert not security({}, address, protocol).closes_nodes


@pytest.mark.parametrize(("config", "warns"), [(LOGIN, True), (LOGIN | TLS, False)])
def test_a_secured_cluster_is_warned_of_a_connection_without_tls(config, warns, caplog):
    security(config, "zk.invalid", "SASL_SSL")
    assert ("unencrypted" in caplog.text) is warns


def test_a_secured_broker_refuses_an_open_zookeeper_at_start(served):
    """127.1 is loopback, but not by its text. So a broker that failed to refuse would reach only the test's port."""
    config = {"authorizer.class.name": AUTHORIZERS[0], "super.users": "User:ANONYMOUS"}
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        server = served(1, config | {"zookeeper.connect": f"127.1:{closed.getsockname()[1]}"})
        assert "this cluster is secured" in server.refusal()
