"""From the subject of a client's certificate to a user name, by `ssl.principal.mapping.rules` (KIP-371).

Kafka's counterpart is SslPrincipalMapper. A rule gives the name that it gives there, or it stops the start.
"""

import re
from collections.abc import Callable, Iterator
from contextlib import suppress
from typing import Any, NamedTuple

from cryptography import x509

from odradek.broker.patterns.pattern import Pattern
from odradek.broker.patterns.syntax import BadPattern
from odradek.broker.patterns.work import finish
from odradek.broker.settings.setting import BadSetting

_SETTING = "ssl.principal.mapping.rules"
_PART = r"(?:\\.|[^\\/])*"
_RULE = re.compile(rf"\s*(?:DEFAULT|RULE:({_PART})/({_PART})/([LU]?))\s*(?:,\s*|$)")
_IN_REPLACEMENT = re.compile(r"\\(?P<escaped>.)|\$\{(?P<name>\w+)\}|\$(?P<digits>[0-9]+)|.", re.DOTALL)
_IN_PATTERN = re.compile(r"\\Q.*?(?:\\E|$)|\\.|\[\^?\]?(?P<set>(?:\\.|[^\\\]])*)\]|\(\?[A-Za-z-]+|.", re.DOTALL)
_LINE_ENDS = re.compile("[\n\r\x85\u2028\u2029]")  # Java's . and $ heed them all, and RE2's only the first
_KEYWORDS = ("CN", "L", "ST", "O", "OU", "C", "STREET", "DC", "UID")
_MAX_STEPS = 200_000  # for one subject, which its client chooses. One of 200 characters takes about 5,000


class _TooCostly(Exception):
    pass


class _Rule(NamedTuple):
    whole: Pattern
    pattern: Pattern
    replacement: list[str | int]
    """Text, and the numbers of groups."""
    case: str

    def apply(self, subject: str, spend: Callable[[int], None]) -> str:
        """Java's replaceAll: each match within the subject is replaced, even an empty one at its end."""
        name, copied, at = "", 0, 0
        while at <= len(subject) and (slots := finish(self.pattern.search(subject, at), spend)):
            groups = [subject[start:end] for start, end in zip(slots[::2], slots[1::2], strict=True)]
            name += subject[copied : slots[0]]
            name += "".join(part if isinstance(part, str) else groups[part] for part in self.replacement)
            copied = slots[1]
            at = copied if groups[0] else copied + 1
        name += subject[copied:]
        return name.lower() if self.case == "L" else name.upper() if self.case == "U" else name


class PrincipalRules:
    def __init__(self, text: str) -> None:
        """Raises BadSetting."""
        self._rules: list[_Rule | None] = []  # None is DEFAULT, which keeps the whole subject
        text, at = text.strip() or "DEFAULT", 0
        while at < len(text):
            rule = _RULE.match(text, at)
            if rule is None:
                raise BadSetting(f"{_SETTING} holds {text[at:]!r}: expected RULE:pattern/replacement/ or DEFAULT")
            if rule[1] is None:
                self._rules.append(None)
            else:
                pattern = _compile(rule[1])
                whole = Pattern(rule[1], whole=True)
                self._rules.append(_Rule(whole, pattern, list(_parts_of(rule[2], pattern)), rule[3]))
            at = rule.end()

    def user_name(self, subject: str) -> str | None:
        """The user name that the first matching rule gives, or None if no rule applies in time."""
        steps_left = _MAX_STEPS

        def spend(steps: int) -> None:
            nonlocal steps_left
            steps_left -= steps
            if steps_left < 0:
                raise _TooCostly

        with suppress(_TooCostly):
            for rule in self._rules:
                if rule is None:
                    return subject
                if not _LINE_ENDS.search(subject) and finish(rule.whole.test(subject), spend):
                    return rule.apply(subject, spend)
        return None


def _compile(pattern: str) -> Pattern:
    for token in _IN_PATTERN.finditer(pattern):
        nests_sets = re.search(r"\[|&&", re.sub(r"\\.", "_", token["set"] or ""))
        if nests_sets or token[0] == r"\v" or (token[0].startswith("(?") and "U" in token[0]):
            raise BadSetting(f"{_SETTING} holds {token[0]!r}, which means one thing to Java and another to RE2")
    try:
        return Pattern(pattern, captures=True)
    except BadPattern as reason:
        raise BadSetting(f"{_SETTING} holds {pattern!r}, which RE2 cannot read: {reason}") from None


def _parts_of(replacement: str, pattern: Pattern) -> Iterator[str | int]:
    """Where Kafka would fail every login, because a `$` names no group, this raises BadSetting."""
    for token in _IN_REPLACEMENT.finditer(replacement):
        if token["name"] in pattern.group_numbers:
            yield pattern.group_numbers[token["name"]]
        elif (digits := token["digits"]) and (pattern.groups or digits[0] == "0"):
            # The number takes as many digits as still name a group. If one is too many, Kafka keeps it all as text.
            size = sum(int(digits[: end + 1]) <= pattern.groups for end in range(len(digits)))
            yield from (int(digits[:size]), digits[size:]) if size else (token[0],)
        elif token[0].startswith("$"):
            raise BadSetting(f"{_SETTING} holds the replacement {replacement!r}, in which {token[0]} names no group")
        else:
            yield token["escaped"] or token[0]


def subject_of(certificate: bytes) -> str:
    """The subject of a certificate.

    As Java writes it by RFC 2253, since ACLs made for Kafka name it so. Raises ValueError.
    """
    names = reversed(x509.load_der_x509_certificate(certificate).subject.rdns)
    return ",".join("+".join(_attribute(attribute) for attribute in name) for name in names)


def _attribute(attribute: "x509.NameAttribute[Any]") -> str:
    if attribute.rfc4514_attribute_name in _KEYWORDS and isinstance(attribute.value, str):
        value = re.sub(r'[,=+<>#;"\\]', r"\\\g<0>", attribute.value).replace("\0", r"\00")
        value = re.sub(r"^[ \r]+|[ \r]+\Z", lambda edge: "".join(f"\\{each}" for each in edge[0]), value)
        return f"{attribute.rfc4514_attribute_name}={value}"
    # Any other, such as the e-mail address that `openssl req` asks for, appears as its number and its encoding.
    encoded = x509.Name([attribute]).public_bytes()
    for _ in range(3):  # into the name, its one set, and that set's one pair
        encoded = encoded[2 + (encoded[1] & 0x7F if encoded[1] & 0x80 else 0) :]
    return f"{attribute.oid.dotted_string}=#{encoded[2 + encoded[1] :].hex()}"
