"""User names from certificates, held to those of Kafka's own SslPrincipalMapper."""

import subprocess
from datetime import UTC, datetime
from itertools import product
from pathlib import Path

import pytest
from cryptography import x509
from cryptography.hazmat.primitives.asymmetric import ed25519
from cryptography.hazmat.primitives.serialization import Encoding
from cryptography.x509.name import _ASN1Type
from cryptography.x509.oid import NameOID

from compat_tests.clients.builds import java_classes
from compat_tests.reference import java_command
from odradek.broker.security.principals import PrincipalRules, subject_of
from odradek.broker.settings.setting import BadSetting

PATTERNS = (
    *(r"^CN=(?<n>[^,]*).*", r"CN=(.*?)", r"(.*)", r".*", r"^CN=(.*?),OU=(.*?)(,.*)?$", r"(?i)^cn=(\w+).*$"),
    *(r"^.*[Cc][Nn]=([a-zA-Z0-9.\/]*).*$", r"(.)(.)(.)(.)(.)(.)(.)(.)(.)(.)(.)(.*)", r"\QCN=\E([^\[,]+)(,.*)*"),
    *(r"CN=|CN=(.+)", r"(x)?.*?", r"^CN=(\p{L}{1,9})\s?.*"),
)
REPLACEMENTS = ("$1", "${n}", "$1@$2", "<$0>", "$12", "$10x", "$3", "$01", r"\$1\/\\", "a,b", "", "$", "${m}", "$x")
RULES = [
    "DEFAULT",
    *(f"RULE:{pattern}/{replacement}/" for pattern, replacement in product(PATTERNS, REPLACEMENTS)),
    *(f"RULE:^CN=([^,]*).*$/$1/{rest}" for rest in ("L", "U", ",", ", DEFAULT", "L , DEFAULT ")),
    "RULE:^OU=(.*)$/$1/,RULE:^CN=(E.*?),.*$/$1/U,DEFAULT",
]


def name(*pairs):
    return x509.Name([x509.NameAttribute(*pair) for pair in reversed(pairs)])


CN, OU = NameOID.COMMON_NAME, NameOID.ORGANIZATIONAL_UNIT_NAME
SUBJECTS = [
    name((CN, "Eve")),
    name((CN, "Eve"), (OU, "Staff"), (NameOID.COUNTRY_NAME, "CZ")),
    name((CN, "Řehoř Straße"), (OU, "a/b"), (NameOID.DOMAIN_COMPONENT, "org")),
    name((CN, 'a,b=c+d<e>f#g;h"i\\j$1'), (OU, "  spaces  "), (NameOID.USER_ID, "#1")),
    name((NameOID.EMAIL_ADDRESS, "eve@example.org"), (CN, "eve"), (NameOID.SERIAL_NUMBER, "7")),
    name((CN, "eve"), (NameOID.TITLE, "Dr", _ASN1Type.PrintableString), (NameOID.SURNAME, "é" * 100)),
    x509.Name([x509.RelativeDistinguishedName([x509.NameAttribute(OU, "Staff"), x509.NameAttribute(CN, "eve")])]),
]


def certificate(subject):
    key, moment = ed25519.Ed25519PrivateKey.generate(), datetime(2020, 1, 1, tzinfo=UTC)
    builder = x509.CertificateBuilder(subject, subject, key.public_key(), 1, moment, moment)
    return builder.sign(key, None).public_bytes(Encoding.DER)


def ours(rules, der):
    try:
        return PrincipalRules(rules).user_name(subject_of(der))
    except BadSetting:
        return BadSetting


@pytest.mark.toolchain
def test_a_rule_names_the_user_as_in_kafka_and_one_that_fails_there_stops_the_start():
    cases = list(product(RULES, map(certificate, SUBJECTS)))
    classes = java_classes(Path(__file__).with_name("MapPrincipals.java"))
    lines = "".join(f"{rules.encode().hex()} {der.hex()}\n" for rules, der in cases)
    command = java_command("MapPrincipals", extra_classpath=[classes])
    said = subprocess.run(command, input=lines, capture_output=True, text=True, timeout=300, check=True).stdout
    answers = dict(zip(cases, said.splitlines(), strict=True))
    failing = {rules for (rules, _), answer in answers.items() if answer == "error"}
    assert 0 < len(failing) < len(RULES) / 2
    for (rules, der), answer in answers.items():
        expected = BadSetting if rules in failing else None if answer == "none" else bytes.fromhex(answer).decode()
        assert ours(rules, der) == expected, (rules, subject_of(der))
