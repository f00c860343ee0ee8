"""From the subject of a client's certificate to a user name, by `ssl.principal.mapping.rules` (KIP-371)."""

import re
from typing import Any, NamedTuple

import re2
from cryptography import x509
from cryptography.x509.oid import NameOID

from odradek.broker.settings.setting import BadSetting

_PART = r"(?:\\.|[^\\/])*"
_RULE = re.compile(rf"\s*(?:DEFAULT|RULE:({_PART})/({_PART})/([LU]?))\s*(?:,|$)")
_IN_REPLACEMENT = re.compile(r"\\(.)|\$([0-9])")
_KEYWORDS = ("CN", "L", "ST", "O", "OU", "C", "STREET", "DC", "UID")
_PRINTABLE_STRING, _IA5_STRING, _UTF8_STRING = 0x13, 0x16, 0x0C
_STRING_TYPES = {
    NameOID.EMAIL_ADDRESS: _IA5_STRING,
    NameOID.SERIAL_NUMBER: _PRINTABLE_STRING,
    NameOID.DN_QUALIFIER: _PRINTABLE_STRING,
}


class _Rule(NamedTuple):
    pattern: Any
    """None for DEFAULT, which keeps the whole subject. A client chooses its subject, so RE2 does the matching."""
    replacement: str
    case: str


class PrincipalRules:
    def __init__(self, text: str) -> None:
        """Raises BadSetting."""
        self._rules: list[_Rule] = []
        text, at = text.strip() or "DEFAULT", 0
        options = re2.Options()
        options.log_errors = False
        while at < len(text):
            rule = _RULE.match(text, at)
            if rule is None:
                raise BadSetting(
                    f"ssl.principal.mapping.rules holds {text[at:]!r}: expected RULE:pattern/replacement/ or DEFAULT"
                )
            try:
                self._rules.append(_Rule(None if rule[1] is None else re2.compile(rule[1], options), rule[2], rule[3]))
            except re2.error:
                raise BadSetting(f"ssl.principal.mapping.rules holds {rule[1]!r}, which RE2 cannot read") from None
            at = rule.end()

    def user_name(self, subject: str) -> str | None:
        """None if no rule applies."""
        for pattern, replacement, case in self._rules:
            if pattern is None:
                return subject
            if match := pattern.fullmatch(subject):
                name = _expand(replacement, [match[0], *match.groups("")])
                return name.lower() if case == "L" else name.upper() if case == "U" else name
        return None


def _expand(replacement: str, groups: list[str]) -> str:
    def fill(found: re.Match[str]) -> str:
        if found[1] is not None:
            return found[1]
        return groups[int(found[2])] if int(found[2]) < len(groups) else found[0]

    return _IN_REPLACEMENT.sub(fill, replacement)


def subject_of(certificate: bytes) -> str:
    """As Java writes it by RFC 2253, since ACLs made for Kafka name it so. Raises ValueError."""
    names = reversed(x509.load_der_x509_certificate(certificate).subject.rdns)
    return ",".join("+".join(_attribute(attribute) for attribute in name) for name in names)


def _attribute(attribute: "x509.NameAttribute[Any]") -> str:
    if attribute.rfc4514_attribute_name in _KEYWORDS:
        keyword, _, value = attribute.rfc4514_string().partition("=")
        return keyword + "=" + value.replace("=", "\\=")
    # Any other, such as the e-mail address that `openssl req` asks for, appears as its number and its encoding.
    text = attribute.value if isinstance(attribute.value, bytes) else attribute.value.encode()
    size = len(text).to_bytes(max(1, (len(text).bit_length() + 7) // 8))
    size = size if len(text) < 0x80 else bytes([0x80 | len(size)]) + size
    return f"{attribute.oid.dotted_string}=#{_STRING_TYPES.get(attribute.oid, _UTF8_STRING):02x}{(size + text).hex()}"
