"""Reading JAAS: `LoginModule required name="value" ...;`, alone in `sasl.jaas.config` or in the sections of a file."""

import re
from collections.abc import Mapping
from typing import NamedTuple

from odradek.broker.settings.setting import BadSetting

_GAP = r"(?>(?:[\s\u200b\ufeff\x1a]++|//[^\n]*+|/\*.*?(?:\*/|\Z))*)"
_WORD = r"""(?:"(?>(?:[^"\\]++|\\.)*)"|'(?>(?:[^'\\]++|\\.)*)'|[^\s=;"']++)"""
_OPTION = re.compile(rf"{_GAP}({_WORD}){_GAP}={_GAP}({_WORD})", re.DOTALL)
_HEAD = re.compile(rf"{_GAP}([\w.$]++){_GAP}(?:required|requisite|sufficient|optional)\b", re.IGNORECASE | re.DOTALL)
_SEMICOLON = re.compile(rf"{_GAP};", re.DOTALL)
_SECTION = re.compile(rf"""{_GAP}([\w.$*-]++|"[^"\n]*+"){_GAP}\{{""", re.DOTALL)
_SECTION_END = re.compile(rf"{_GAP}\}}{_GAP};", re.DOTALL)
_BLANK = re.compile(_GAP, re.DOTALL)
_ESCAPE = re.compile(r"\\([0-3][0-7]{2}|[0-7]{1,2}|.)", re.DOTALL)
_ESCAPES = {"n": "\n", "r": "\r", "t": "\t", "b": "\b", "f": "\f", "a": "\a", "v": "\v"}
_MODULES = {
    "PLAIN": "org.apache.kafka.common.security.plain.PlainLoginModule",
    "SCRAM": "org.apache.kafka.common.security.scram.ScramLoginModule",
    "OAUTHBEARER": "org.apache.kafka.common.security.oauthbearer.OAuthBearerLoginModule",
}


class LoginModule(NamedTuple):
    class_name: str
    options: dict[str, str]

    def serves(self, mechanism: str) -> bool:
        return self.class_name == _MODULES.get(mechanism.partition("-")[0])


def read_options(text: str | None) -> dict[str, str]:
    """The options of the one login module. A complaint quotes nothing, since any part may be a password."""
    if not text:
        return {}
    head = _HEAD.match(text)
    if head is None:
        raise BadSetting("sasl.jaas.config must begin with the name of a login module and the word required")
    options, at = _options_from(text, head.end())
    end = _SEMICOLON.match(text, at)
    if end is None or not _BLANK.fullmatch(text, end.end()):
        raise BadSetting(f'sasl.jaas.config is malformed after character {at}: expected name="value", or a final ;')
    return options


def read_sections(text: str) -> dict[str, list[LoginModule]]:
    """The login modules of a JAAS file by section. Raises BadSetting, which gives a line and quotes nothing."""
    sections: dict[str, list[LoginModule]] = {}
    at = 0

    def expect(pattern: re.Pattern[str], what: str) -> re.Match[str]:
        nonlocal at
        found = pattern.match(text, at)
        if found is None:
            gap = _BLANK.match(text, at)
            line = text.count("\n", 0, gap.end() if gap and gap.end() < len(text) else at) + 1
            raise BadSetting(f"line {line}: expected {what}")
        at = found.end()
        return found

    while not _BLANK.fullmatch(text, at):
        name = _unquote(expect(_SECTION, "a section, such as KafkaServer {")[1])
        if name in sections:
            raise BadSetting(f"line {text.count(chr(10), 0, at) + 1}: an earlier section has the same name")
        sections[name] = []
        while head := _HEAD.match(text, at):
            options, at = _options_from(text, head.end())
            expect(_SEMICOLON, 'name="value", or the ; that ends a login module')
            sections[name].append(LoginModule(head[1], options))
        expect(_SECTION_END, "a login module and the word required, or the }; that ends a section")
    return sections


def write_options(mechanism: str, options: Mapping[str, str]) -> str:
    pairs = "".join(f" {name if _is_word(name) else _quote(name)}={_quote(value)}" for name, value in options.items())
    return f"{_MODULES[mechanism.partition('-')[0]]} required{pairs};"


def users_in(options: Mapping[str, str]) -> dict[str, str]:
    """Passwords by user name, from options such as `user_alice="secret"`."""
    return {name.removeprefix("user_"): password for name, password in options.items() if name.startswith("user_")}


def _options_from(text: str, at: int) -> tuple[dict[str, str], int]:
    options = {}
    while option := _OPTION.match(text, at):
        options[_unquote(option[1])] = _unquote(option[2])
        at = option.end()
    return options, at


def _is_word(name: str) -> bool:
    return bool(re.fullmatch(r"[^\s=;\"'/]+", name))


def _unquote(word: str) -> str:
    """Undo the escapes of Java's StreamTokenizer, which include octal ones."""
    if word[0] not in "\"'":
        return word
    return _ESCAPE.sub(lambda m: chr(int(m[1], 8)) if m[1][0] in "01234567" else _ESCAPES.get(m[1], m[1]), word[1:-1])


def _quote(value: str) -> str:
    escaped = value.replace("\\", "\\\\").replace('"', '\\"').replace("\n", "\\n").replace("\r", "\\r")
    return f'"{escaped}"'
