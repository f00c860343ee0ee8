"""Key stores as people have them, and what certificates and JAAS lines say."""

import ssl

import pytest
import trustme
from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.serialization import Encoding, PrivateFormat, pkcs12
from cryptography.x509.oid import NameOID

from odradek.broker.security import extra
from odradek.broker.security.client_side import ClientSecurity
from odradek.broker.security.jaas import read_options, write_options
from odradek.broker.security.key_stores import read_authorities, read_identity
from odradek.broker.security.principals import PrincipalRules, subject_of
from odradek.broker.security.tls_contexts import client_context
from odradek.broker.settings.setting import BadSetting
from odradek.broker.settings.values import Settings

ISSUED = trustme.CA().issue_cert("localhost")
KEY = serialization.load_pem_private_key(ISSUED.private_key_pem.bytes(), None)
PEM = ISSUED.cert_chain_pems[0].bytes()
CERTIFICATE = x509.load_pem_x509_certificate(PEM)
STRANGER = trustme.CA().cert_pem.bytes()
LOCK = serialization.BestAvailableEncryption(b"hush")
BOTH = ISSUED.private_key_pem.bytes() + PEM
LOCKED = KEY.private_bytes(Encoding.PEM, PrivateFormat.PKCS8, LOCK) + PEM
P12 = pkcs12.serialize_key_and_certificates(b"k", KEY, CERTIFICATE, None, LOCK)


def store(tmp_path, data, password):
    (tmp_path / "store").write_bytes(data)
    passwords = dict.fromkeys(("ssl.keystore.password", "ssl.key.password"), password)
    return Settings({"ssl.keystore.location": str(tmp_path / "store"), **passwords})


@pytest.mark.parametrize(
    "data",
    [
        b"\xef\xbb\xbfBag Attributes\r\n" + BOTH.replace(b"\n", b" \r\n\r\n"),
        BOTH.decode().encode("utf-16"),
        STRANGER + PEM + ISSUED.private_key_pem.bytes(),
        LOCKED,
        KEY.private_bytes(Encoding.PEM, PrivateFormat.TraditionalOpenSSL, LOCK) + PEM,
        P12,
    ],
    ids=["as an editor left it", "UTF-16", "in any order", "encrypted", "encrypted the old way", "PKCS#12"],
)
def test_a_store_is_read_whatever_its_form(tmp_path, data):
    assert read_identity(store(tmp_path, data, "hush")).chain[0] == CERTIFICATE


def test_pem_may_stand_in_the_settings_on_one_line():
    key, certificate = (text.decode().replace("\n", " ") for text in (ISSUED.private_key_pem.bytes(), PEM))
    settings = Settings(
        {
            "ssl.keystore.key": key,
            "ssl.keystore.certificate.chain": certificate,
            "ssl.truststore.certificates": certificate,
        }
    )
    assert read_identity(settings).chain == read_authorities(settings) == [CERTIFICATE]


@pytest.mark.parametrize(
    ("data", "password", "said"),
    [
        (P12, "not-hush", "ssl.keystore.password is wrong"),
        (P12, "", "ssl.keystore.password is missing"),
        (LOCKED, "", "set ssl.key.password"),
        (LOCKED, "not-hush", "ssl.key.password is wrong"),
        (PEM, "", "no private key"),
        (ISSUED.private_key_pem.bytes() + STRANGER, "", "no certificate for its private key"),
        (BOTH[:-120] + BOTH[-60:], "", "damaged"),
        (b"\xfe\xed\xfe\xed\0\0\0\2", "", "damaged JKS store"),
        (b"", "", "not PEM, PKCS#12 or JKS"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_bad_store_is_explained(tmp_path, data, password, said):
    with pytest.raises(BadSetting, match=said) as refusal:
        read_identity(store(tmp_path, data, password))
    assert "hush" not in str(refusal.value)


def test_cipher_suites_go_by_their_java_names():
    suites = "TLS_ECDHE_RSA_WITH_AES_256_GCM_SHA384,TLS_ECDHE_ECDSA_WITH_CHACHA20_POLY1305_SHA256"
    context = client_context(Settings({"ssl.cipher.suites": suites, "ssl.truststore.certificates": PEM.decode()}))
    assert context.maximum_version == ssl.TLSVersion.TLSv1_2
    chosen = [cipher["name"] for cipher in context.get_ciphers() if cipher["protocol"] != "TLSv1.3"]
    assert chosen == ["ECDHE-RSA-AES256-GCM-SHA384", "ECDHE-ECDSA-CHACHA20-POLY1305"]


def test_a_subject_is_written_as_java_writes_it():
    parts = {NameOID.COUNTRY_NAME: "CZ", NameOID.ORGANIZATION_NAME: "A, B=C", NameOID.COMMON_NAME: "Josef K."}
    name = x509.Name([x509.NameAttribute(*part) for part in (*parts.items(), (NameOID.EMAIL_ADDRESS, "k@a"))])
    times = CERTIFICATE.not_valid_before_utc, CERTIFICATE.not_valid_after_utc
    certificate = x509.CertificateBuilder(name, name, KEY.public_key(), 1, *times).sign(KEY, hashes.SHA256())
    assert (
        subject_of(certificate.public_bytes(Encoding.DER))
        == r"1.2.840.113549.1.9.1=#16036b4061,CN=Josef K.,O=A\, B\=C,C=CZ"
    )


@pytest.mark.parametrize(
    ("subject", "user"),
    [("CN=Eve,OU=Staff", "eve"), ("CN=a/b,OU=Robots", "ROBOTS/A/B"), ("O=Other", None), ("CN=Eve,OU=Staff,O=X", None)],
)
def test_the_first_rule_that_matches_the_whole_subject_names_the_user(subject, user):
    rules = r"RULE:CN=(.*?),OU=Staff/$1/L, RULE:^CN=([a-z\/]{1,9}),OU=(Robots)$/$2\/$1/U"
    assert PrincipalRules(rules).user_name(subject) == user
    assert PrincipalRules(f"{rules},DEFAULT").user_name(subject) == (user or subject)


@pytest.mark.parametrize("rules", ["RULE:(/x/", "RULE:a", "default"])
def test_a_bad_rule_stops_the_start(rules):
    with pytest.raises(BadSetting, match=r"ssl\.principal\.mapping\.rules"):
        PrincipalRules(rules)


def test_jaas_options_in_every_spelling():
    assert read_options('a.B  REQUIRED\n user_a = \'x y\' b=c "user_d@e"="" ; ') == {
        "user_a": "x y",
        "b": "c",
        "user_d@e": "",
    }
    awkward = {"password": 'a"b\\c;d\ne'}
    assert read_options(write_options("PLAIN", awkward)) == awkward


@pytest.mark.parametrize("text", ['a="hush";', 'm required a="hush"', 'm required a="hush;', "m required hush;"])
def test_a_bad_jaas_line_is_not_quoted(text):
    with pytest.raises(BadSetting) as refusal:
        read_options(text)
    assert "hush" not in str(refusal.value)


def test_a_missing_library_says_what_to_install(monkeypatch):
    monkeypatch.setattr(extra, "find_spec", lambda _: None)
    with pytest.raises(BadSetting, match=r"pip install '\.\[security\]'"):
        ClientSecurity({"security.protocol": "SSL"})
