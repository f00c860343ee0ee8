"""Reading a file in Java's properties format, and remembering the line that each setting came from."""

import re
from collections.abc import Iterator
from pathlib import Path

import javaproperties

from odradek.broker.settings.broker_table import BROKER_SETTINGS
from odradek.broker.settings.review import Entry
from odradek.broker.settings.security_table import without_prefix
from odradek.broker.settings.setting import SECRET_NAME, BadSetting
from odradek.broker.settings.text import LINE_END, decode

_MAX_FILE_BYTES = 1024 * 1024
_PATH_SETTINGS = ("log.dirs", "log.dir")
# What editors and web pages leave around a word, unseen: spaces of all kinds, byte order marks, DOS's end of file.
INVISIBLE = " \t\f\u00a0\u200b\u202f\ufeff\x1a"
# Lines are joined here, since the library takes a comment after a lone backslash for a key, which Java does not.
_LOGICAL_LINE = re.compile(r"[ \t\f]*+(?:\\\n|[#!][^\n]*+\n?|(?>(?:[^\\\n]++|\\.?)*)\n?)", re.DOTALL)
_CONTINUATION = re.compile(r"(\\[^\n])|\\\n?[ \t\f]*")
_SPACE_AFTER_BACKSLASH = re.compile(r"(?<!\\)(?>(?:\\\\)*)\\[ \t]++\n\Z")


def read_properties(path: Path) -> list[Entry]:
    """The keys and values that Java's `Properties.load` gives, in order.

    Raises BadSetting if the file cannot be read, or if Java would cut a setting short. See `Entry.require_decodable`.
    """
    return _parse(read_text(path, "a properties file"), str(path))


def _parse(text: str, path: str) -> list[Entry]:
    entries = []
    line = 1
    try:
        for found in _LOGICAL_LINE.finditer(text):
            for name, value in javaproperties.loads(_CONTINUATION.sub(r"\1", found[0])).items():
                entries.append(Entry(name, value, f"{path} line {line}"))
                _check_source(entries[-1], found[0], is_followed_by_indent=text.startswith((" ", "\t"), found.end()))
            line += found[0].count("\n")
    except javaproperties.InvalidUEscapeError:  # its text may be part of a password
        raise BadSetting(f"{path} line {line}: a \\u begins no Unicode escape; write \\\\ for \\") from None
    return entries


def read_settings(path: Path) -> Iterator[Entry]:
    """The file's properties without the space around them, which Kafka trims too. Raises BadSetting."""
    return parse_settings(read_text(path, "a properties file"), str(path))


def parse_settings(content: str, path: str) -> Iterator[Entry]:
    for name, text, location in _parse(content, path):
        if name := name.strip(INVISIBLE):
            is_secret = SECRET_NAME.search(name) and not name.endswith("jaas.config")
            yield Entry(name, text if is_secret else text.strip(INVISIBLE), location)


def read_lines(path: Path, what: str) -> list[str]:
    """The lines of a small text file, without the space around them. Raises BadSetting."""
    return [line.strip(INVISIBLE) for line in read_text(path, what).split("\n")]


def read_text(path: Path, what: str) -> str:
    """A small text file, with \\n for each line end. Raises BadSetting."""
    try:
        with path.open("rb") as file:
            data = file.read(_MAX_FILE_BYTES + 1)
    except (OSError, ValueError) as error:
        raise BadSetting(f"cannot read {path}: {getattr(error, 'strerror', error)}") from None
    if len(data) > _MAX_FILE_BYTES or "\0" in (text := decode(data)):
        raise BadSetting(f"{path} is not {what}: expected at most 1 MiB of UTF-8, or of UTF-16 with a byte order mark")
    was_converted_twice = text.count("\r\r\n") == text.count("\n") == text.count("\r") / 2
    return LINE_END.sub("\n", text) if was_converted_twice else text.replace("\r\n", "\n").replace("\r", "\n")


def _check_source(entry: Entry, source: str, *, is_followed_by_indent: bool) -> None:
    name, location = entry.name.strip(INVISIBLE), entry.location
    # Java drops a lone backslash, which would silently turn C:\kafka\data into C:kafkadata.
    if name in _PATH_SETTINGS and re.search(r"\\(?!u[0-9a-fA-F]{4})\w", source.replace("\\\\", "")):
        raise BadSetting(f"{location}: a single \\ is an escape in this file; write the path in {name} with / or \\\\")
    is_setting = name in BROKER_SETTINGS or without_prefix(name)
    if is_setting and is_followed_by_indent and _SPACE_AFTER_BACKSLASH.search(source):
        raise BadSetting(f"{location}: a space after the \\ ends the value of {name} there: remove the space")
    if source.count("-----BEGIN") > source.count("-----END"):
        raise BadSetting(f"{location}: PEM text needs a \\ as the last character of each of its lines but the last")
