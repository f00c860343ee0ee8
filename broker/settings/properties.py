"""Reading a `server.properties` file, and remembering the line that each setting came from."""

import re
from pathlib import Path

import javaproperties

from odradek.broker.settings.review import Entry
from odradek.broker.settings.setting import BadSetting
from odradek.broker.settings.text import LINE_END, decode

_MAX_FILE_BYTES = 1024 * 1024
_PATH_SETTINGS = ("log.dirs", "log.dir")
# What editors and web pages leave around a word, unseen: spaces of all kinds, byte order marks, DOS's end of file.
_INVISIBLE = " \t\f\u00a0\u200b\u202f\ufeff\x1a"


def read_properties(path: Path) -> list[Entry]:
    """The file's settings in order. Raises BadSetting if it cannot be read. See `Entry.require_decodable`."""
    entries = []
    line = 1
    try:
        for element in javaproperties.parse("\n".join(read_lines(path, "a properties file"))):
            if isinstance(element, javaproperties.KeyValue) and element.source.strip(_INVISIBLE + "\n"):
                entries.append(_entry(element, f"{path} line {line}"))
            line += element.source.count("\n")
    except javaproperties.InvalidUEscapeError:  # its text may be part of a password
        raise BadSetting(f"{path} line {line}: a \\u begins no Unicode escape; write \\\\ for \\") from None
    return entries


def read_lines(path: Path, what: str) -> list[str]:
    """The lines of a small text file, without the space around them. Raises BadSetting."""
    try:
        with path.open("rb") as file:
            data = file.read(_MAX_FILE_BYTES + 1)
    except OSError as error:
        raise BadSetting(f"cannot read {path}: {error.strerror}") from None
    if len(data) > _MAX_FILE_BYTES or "\0" in (text := decode(data)):
        raise BadSetting(f"{path} is not {what}: expected at most 1 MiB of UTF-8, or of UTF-16 with a byte order mark")
    return [line.strip(_INVISIBLE) for line in LINE_END.split(text)]


def _entry(element: javaproperties.KeyValue, location: str) -> Entry:
    name = element.key.strip(_INVISIBLE)
    # Java drops a lone backslash, which would silently turn C:\kafka\data into C:kafkadata.
    if name in _PATH_SETTINGS and re.search(r"\\(?!u[0-9a-fA-F]{4})\w", element.source.replace("\\\\", "")):
        raise BadSetting(f"{location}: a single \\ is an escape in this file; write the path in {name} with / or \\\\")
    if element.source.count("-----BEGIN") > element.source.count("-----END"):
        raise BadSetting(f"{location}: PEM text needs a \\ at the end of each of its lines but the last")
    return Entry(name, element.value.strip(_INVISIBLE), location)
