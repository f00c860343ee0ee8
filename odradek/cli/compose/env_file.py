"""Reading `.env` and `env_file`. python-dotenv has other rules for `$NAME`, quotes and colons than Compose."""

import re
from collections import ChainMap
from pathlib import Path

from odradek.broker.settings.properties import INVISIBLE, read_text
from odradek.broker.settings.setting import BadSetting
from odradek.cli.compose.interpolation import Interpolator

_SPACE = f"[{INVISIBLE}]*+"
_GAP = re.compile(rf"(?>(?:[{INVISIBLE}\n]++|#[^\n]*+)*)")
_NAME = re.compile(rf"(?:export[ \t]++)?([\w.\[\]-]++){_SPACE}(?:([=:]){_SPACE}|(?=\n)|\Z)")
_VALUE = re.compile(r"""'((?>(?:[^'\\]++|\\.)*))'|"((?>(?:[^"\\]++|\\.)*))"|(?!['"])([^\n]*+)""", re.DOTALL)
_ESCAPES = {
    "a": "\a",
    "b": "\b",
    "f": "\f",
    "n": "\n",
    "r": "\r",
    "t": "\t",
    "v": "\v",
    "\\": "\\",
    '"': '"',
    "$": "$$",
}


def read_env_file(path: Path, outer: Interpolator, *, is_raw: bool = False) -> dict[str, str]:
    """The file's variables. Its values may use the `outer` ones, and then its own. Raises BadSetting."""
    text = read_text(path, "a file of variables")
    values: dict[str, str] = {}
    interpolate = Interpolator(ChainMap(dict(outer.variables), values), outer.unset)
    at = 0
    while (gap := _GAP.match(text, at)) and gap.end() < len(text):
        try:
            name = _NAME.match(text, gap.end())
            if name is None:
                raise BadSetting("expected NAME=VALUE")
            at = name.end()
            if not name[2]:
                values |= {name[1]: outer.variables[name[1]]} if name[1] in outer.variables else {}
            elif is_raw:
                at = end if (end := text.find("\n", at)) >= 0 else len(text)
                values[name[1]] = text[name.end() : at]
            elif value := _VALUE.match(text, at):
                values[name[1]], at = _text_of(value, interpolate), value.end()
            else:
                raise BadSetting("a quote is not closed")
        except BadSetting as error:
            raise BadSetting(f"{path} line {text.count(chr(10), 0, gap.end()) + 1}: {error}") from None
    return values


def _text_of(value: re.Match[str], interpolate: Interpolator) -> str:
    single, double, bare = value.groups()
    if single is not None:
        return re.sub(r"\\(.)", lambda escape: "'" if escape[1] == "'" else escape[0], single)
    if double is not None:
        return interpolate(re.sub(r"\\(.)", lambda escape: _ESCAPES.get(escape[1], escape[0]), double))
    return interpolate(bare.partition(" #")[0].rstrip(INVISIBLE))
