"""Reading `sasl.jaas.config`: `LoginModule required name="value" ...;`."""

import re
from collections.abc import Mapping

from odradek.broker.settings.setting import BadSetting

_WORD = r"""(?:"(?>(?:[^"\\]++|\\.)*)"|'(?>(?:[^'\\]++|\\.)*)'|[^\s=;"']++)"""
_OPTION = re.compile(rf"\s*+({_WORD})\s*+=\s*+({_WORD})", re.DOTALL)
_HEAD = re.compile(r"\s*[\w.$]+\s+(?:required|requisite|sufficient|optional)\b", re.IGNORECASE)
_ESCAPES = {"n": "\n", "r": "\r", "t": "\t", "b": "\b", "f": "\f"}
_MODULES = {
    "PLAIN": "org.apache.kafka.common.security.plain.PlainLoginModule",
    "SCRAM": "org.apache.kafka.common.security.scram.ScramLoginModule",
    "OAUTHBEARER": "org.apache.kafka.common.security.oauthbearer.OAuthBearerLoginModule",
}


def read_options(text: str | None) -> dict[str, str]:
    """The options of the one login module. A complaint quotes nothing, since any part may be a password."""
    if not text:
        return {}
    head = _HEAD.match(text)
    if head is None:
        raise BadSetting("sasl.jaas.config must begin with the name of a login module and the word required")
    options, at = {}, head.end()
    while option := _OPTION.match(text, at):
        options[_unquote(option[1])] = _unquote(option[2])
        at = option.end()
    if text[at:].strip() != ";":
        raise BadSetting(f'sasl.jaas.config is malformed after character {at}: expected name="value", or a final ;')
    return options


def write_options(mechanism: str, options: Mapping[str, str]) -> str:
    pairs = "".join(f" {name}={_quote(value)}" for name, value in options.items())
    return f"{_MODULES[mechanism.partition('-')[0]]} required{pairs};"


def users_in(options: Mapping[str, str]) -> dict[str, str]:
    """Passwords by user name, from options such as `user_alice="secret"`."""
    return {name.removeprefix("user_"): password for name, password in options.items() if name.startswith("user_")}


def _unquote(word: str) -> str:
    if word[0] not in "\"'":
        return word
    return re.sub(r"\\(.)", lambda escape: _ESCAPES.get(escape[1], escape[1]), word[1:-1], flags=re.DOTALL)


def _quote(value: str) -> str:
    escaped = value.replace("\\", "\\\\").replace('"', '\\"').replace("\n", "\\n").replace("\r", "\\r")
    return f'"{escaped}"'
