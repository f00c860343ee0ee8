"""`--command-config` takes librdkafka's files as well as Java's."""

import pytest
import trustme

from odradek.broker.security.client_side import ClientSecurity
from odradek.broker.security.jaas import read_options
from odradek.broker.settings.setting import BadSetting
from tests.entry_points.programs import ODRADEK, output_of, serving


@pytest.fixture
def read(tmp_path):
    def read(*lines):
        (tmp_path / "client").write_text("\r\n".join(lines), encoding="utf-8-sig")
        return ClientSecurity.from_file(tmp_path / "client")

    return read


def test_librdkafkas_login_is_read_without_escapes(read):
    security = read(
        "security.protocol=sasl_plaintext", "sasl.mechanisms=PLAIN", "sasl.username=a", r'sasl.password=\u"=\ '
    )
    assert security.mechanism == "PLAIN"
    assert read_options(security.properties["sasl.jaas.config"]) == {"username": "a", "password": '\\u"=\\'}
    with pytest.raises(BadSetting, match=r"PLAIN needs sasl\.username and sasl\.password"):
        read("security.protocol=sasl_plaintext", "sasl.mechanisms=PLAIN", "sasl.username=a")


def test_librdkafkas_unsigned_token(read):
    security = read(
        "security.protocol=SASL_PLAINTEXT", "sasl.mechanism=OAUTHBEARER", "sasl.oauthbearer.config=principal=a"
    )
    assert read_options(security.properties["sasl.jaas.config"]) == {"unsecuredLoginStringClaim_sub": "a"}


def test_a_check_that_we_lack_is_not_passed_over(read):
    with pytest.raises(BadSetting, match="revoked"):
        read("security.protocol=ssl", "ssl.crl.location=crl.pem")


def test_librdkafkas_folder_of_authorities_and_its_list_of_ciphers(read, tmp_path):
    tls = ("security.protocol=ssl", f"ssl.ca.location={tmp_path}")
    with pytest.raises(BadSetting, match="openssl rehash"):
        read(*tls)
    (authority := trustme.CA()).cert_pem.write_to_path(tmp_path / "0123abcd.0")
    security = read(*tls, "ssl.cipher.suites=ECDHE+AESGCM")
    assert security.properties["ssl.truststore.certificates"].encode() == authority.cert_pem.bytes()
    with pytest.raises(BadSetting, match="names no suite"):
        read(*tls, "ssl.cipher.suites=NONSENSE")


def test_a_java_file_without_a_login_takes_that_of_the_jaas_file(read, tmp_path, monkeypatch):
    module = "org.apache.kafka.common.security.plain.PlainLoginModule"
    (tmp_path / "jaas").write_text(f'KafkaClient {{ {module} required username="a" password="b"; }};')
    monkeypatch.setenv("KAFKA_OPTS", f"-Djava.security.auth.login.config={tmp_path / 'jaas'}")
    security = read("security.protocol=SASL_PLAINTEXT", "sasl.mechanism=PLAIN")
    assert read_options(security.properties["sasl.jaas.config"]) == {"username": "a", "password": "b"}


@pytest.mark.toolchain
def test_librdkafkas_key_and_authority_are_used_and_its_check_can_be_turned_off(tmp_path):
    with serving(tmp_path, "--port", 0, "--security", "SSL", "--topic", "orders") as server:
        own = tmp_path / "odradek-data/security/alice.librdkafka.properties"
        listing = (*ODRADEK, "topics", "list", "-b", server.ready["bootstrap_servers"], "--command-config", own)
        assert "orders" in output_of(*listing)
        own.write_text(own.read_text().replace("ssl.ca.location", "#"))
        with pytest.raises(AssertionError, match="certificate"):
            output_of(*listing)
        own.write_text(own.read_text() + "enable.ssl.certificate.verification=false")
        assert "orders" in output_of(*listing)
