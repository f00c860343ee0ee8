"""A protection that would not hold stops the start, and no message shows a secret."""

import pytest
import trustme

from odradek.broker.security.client_side import ClientSecurity
from odradek.broker.settings.properties import read_properties
from odradek.broker.settings.review import review
from odradek.broker.settings.setting import BadSetting
from tests.broker.settings.test_review import review_lines

KEY = trustme.CA().private_key_pem.bytes().decode().strip()
KEY_BODY = KEY.splitlines()[1:-1]


@pytest.mark.parametrize(
    ("line", "said"),
    [
        ("ssl.client.auht=required", "did you mean ssl.client.auth?"),
        ("sll.client.auth=required", "did you mean ssl.client.auth?"),
        ("client.auth=required", "did you mean ssl.client.auth?"),
        ("KAFKA_SSL_CLIENT_AUTH=required", "did you mean ssl.client.auth?"),
        ("ssl.crl=revoked.pem", "would protect nothing"),
        ("authoriser.class.name=x", "did you mean authorizer.class.name?"),
        ("allow.everyone.if.no.acls.found=false", "did you mean allow.everyone.if.no.acl.found?"),
        ("superusers=User:a", "did you mean super.users?"),
        ("sasl.oauthbearer.expected.audiance=a", "did you mean sasl.oauthbearer.expected.audience?"),
        ("connection.max.reauth.ms=1", "did you mean connections.max.reauth.ms?"),
        ("max.connection.per.ip=1", "did you mean max.connections.per.ip?"),
        ("zookeeper.set.acls=true", "did you mean zookeeper.set.acl?"),
        ("zookeeper.sasl.enabled=true", "would protect nothing"),
        ("security.protocl=SSL", "did you mean security.protocol?"),
        ("inter.broker.listner.name=SSL", "did you mean inter.broker.listener.name?"),
        ("listners=SASL_SSL://:2", "did you mean listeners?"),
        ("listener.name.ssl.ssl.client.auht=required", "did you mean ssl.client.auth?"),
        ("listener.name.ssl.client.auth=required", "did you mean ssl.client.auth?"),
        ("listener.name.sll.ssl.client.auth=required", "does not exist: there is SSL"),
        ("listener.name.sll.max.connections=1", "does not exist: there is SSL"),
        ("listeners.name.ssl.ssl.client.auth=required", "wrong prefix"),
        ("listener.name.ssl.scram-sha512.connections.max.reauth.ms=1", "wrong prefix"),
        ("listener.name.ssl.plain.ssl.client.auth=required", "for one mechanism"),
        ("listener.name.ssl.max.connections.per.ip=1", "for one listener"),
        ("client.quota.callback.class=com.example.Quotas", "cannot run"),
    ],
)
def test_a_near_miss_of_a_protection_stops_the_start(line, said):
    with pytest.raises(BadSetting, match=r"^line 2: ") as refusal:
        review_lines("listeners=SSL://:1", line)
    assert said in str(refusal.value)


def test_a_clients_protocol_secures_no_broker():
    with pytest.raises(BadSetting, match="secures no listener"):
        review_lines("security.protocol=SASL_SSL")


@pytest.mark.parametrize(
    "line",
    [
        "security.protocol=SSL",
        "ssl.protocol=TLS",
        "ssl.keystore.filename=a.jks",
        "sasl.kerberos.service.name=kafka",
        "sasl.mechanism.controller.protocol=PLAIN",
        "listener.name.ssl.gssapi.sasl.jaas.config=x",
        "listener.name.ssl.num.network.threads=2",
        "listener.name.controller.ssl.client.auth=required",
        "confluent.metrics.reporter.sasl.jaas.config=x",
        "cruise.control.metrics.reporter.ssl.truststore.location=x",
        "kafka.rest.client.security.protocol=SSL",
        "kafka.rest.ssl.keystore.location=x",
        "ldap.ssl.truststore.location=x",
        "zookeeper.sasl.enabled=false",
        "zookeeper.sasl.client=false",
        "advertised.listners=SSL://a:1",
        "connections.max.idel.ms=1",
    ],
)
def test_what_lets_nobody_in_only_earns_a_warning(line):
    warnings = review_lines("listeners=SSL://:1", "controller.listener.names=CONTROLLER", line).warnings
    assert line.partition("=")[0] in " ".join(warnings)


@pytest.mark.parametrize("line", ["ssl.client.auth=required", "allow.everyone.if.no.acl.found=false"])
def test_what_kafka_too_leaves_without_effect_earns_a_warning(line):
    (warning,) = review_lines("listeners=SASL_SSL://:1", "sasl.enabled.mechanisms=PLAIN", line).warnings
    assert warning.startswith(line.partition("=")[0])


@pytest.mark.parametrize(
    "text",
    [
        f"ssl.keystore.key={KEY}",
        f"ssl.keystore.key=\n{KEY}",
        f"#ssl.keystore.key={KEY}",
        "#ssl.keystore.key=" + KEY.replace("\n", "\\\n"),
        "ssl.keystore.location=" + KEY.replace("\n", "\\\n"),
        "ssl.key.password=\nhush",
        "ssl.key.password=\nhush hush",
        "ssl.key.password=\nhush.hush=1",
        "ssl.key.passwordhush",
        "ssl.key.password-hush hush",
        "ssl.key.password=\\uhush",
        "num.partitions=3\\\nssl.key.password=hush",
        "ssl.client.auth=required ssl.key.password=hush",
        "controller.listener.names=C\\\nssl.key.password=hush",
        'sasl.jaas.config=m required\nuser_a="hush"\nhush";',
    ],
    ids=range(15),
)
def test_a_secret_in_the_wrong_place_is_reported_by_its_line_alone(tmp_path, text):
    path = tmp_path / "server.properties"
    path.write_text(text)
    try:
        said = " ".join(review(read_properties(path)).warnings)
    except BadSetting as refusal:
        said = str(refusal)
    assert f"{path} line " in said
    for secret in ("hush", *(line[:16] for line in KEY_BODY)):
        assert secret.lower() not in said.lower()


@pytest.mark.parametrize(
    "more",
    [
        {"sasl.mechanism": 'PLAINsasl.jaas.config=m required password="hush";'},
        {"sasl.oauthbearer.token.endpoint.url": "https://app:hush@127.0.0.1/token"},
    ],
)
def test_a_clients_settings_show_no_secret(more):
    with pytest.raises(BadSetting) as refusal:
        ClientSecurity({"security.protocol": "SASL_PLAINTEXT", "sasl.mechanism": "OAUTHBEARER", **more})
    assert "hush" not in str(refusal.value).lower()
