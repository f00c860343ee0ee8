"""Seeds as people write them: in YAML, JSON or TOML, or as the same structure in Python.

A key or value is written as it was typed. So `007`, `no` and `12:30` stay text, which YAML 1.1 would make a number, a
boolean and a number again, and 1.10 keeps its zero.
"""

import json
import os
import re
from collections.abc import Callable, Container, Iterable, Mapping
from datetime import datetime
from pathlib import Path
from typing import Any, TypeVar

import msgspec

from odradek.broker.settings.setting import as_text
from odradek.broker.settings.text import decode, require_decodable
from odradek.commands.groups import Positions
from odradek.commands.json_text import LOOKALIKES, explained, parse_json
from odradek.commands.records import NewRecord
from odradek.commands.schema_sources import encoding_from, record_for_schemas, subject_from
from odradek.commands.state import NO_VALUE, Seed, SeedRecord, SeedTopic

T = TypeVar("T")

_NUMBER = r"-?(?:0|[1-9][0-9]*)(?:\.[0-9]+)?(?:[eE][-+]?[0-9]+)?"
_OUR_TIME_IN_SECONDS = range(10**9, 4 * 10**9)
_WHOLE_NUMBERS = ("partition", "timestamp", "partitions", "replication_factor")
_MAX_KEY_PARTS = 1000  # tomllib's memory grows with the square of their number
_KEY_PART = r"""[ \t]*+(?:[\w-]++|"(?>(?:[^"\\\n]|\\.)*)"|'[^'\n]*+')[ \t]*+"""
_LONG_TOML_KEY = re.compile(rf"^[ \t\[]*+(?:{_KEY_PART}\.){{{_MAX_KEY_PARTS}}}", re.MULTILINE)


class BadSeed(ValueError):
    """A seed cannot be read. The message is one line that names the file and the field."""


def read_seed(path: str | os.PathLike[str]) -> Seed:
    path = Path(path)
    try:
        parse = _PARSERS.get(path.suffix.lower())
        if parse is None:
            raise BadSeed("its name must end in .yaml, .yml, .json or .toml")
        text = decode(path.read_bytes())
        if "\0" in text:
            raise BadSeed("it is neither UTF-8, nor UTF-16 with a byte order mark")
        if not text.strip():
            raise BadSeed("it is empty")
        if text.lstrip().startswith("```"):
            raise BadSeed("it begins with the backticks of a Markdown block: remove them")
        try:
            document = parse(text)
            require_decodable(repr(document))
            return seed_from(document, path.parent)
        except UnicodeError:
            raise
        except ValueError as error:
            raise BadSeed(f"{error}{_lookalike_in(text) if parse is not _parse_json else ''}") from None
    except OSError as error:
        raise BadSeed(f"cannot read the seed file {path}: {error.strerror}") from None
    except UnicodeError as error:
        raise BadSeed(f"the seed file {path} must be saved as UTF-8: {error}") from None
    except RecursionError:
        raise BadSeed(f"the seed file {path} is nested too deeply, or refers to itself") from None
    except ValueError as error:
        raise BadSeed(f"the seed file {path}: {' '.join(str(error).split())}") from None


def _lookalike_in(text: str) -> str:
    """A likely cause of an error, which cannot be seen in an editor."""
    found = re.search(f"[{''.join(LOOKALIKES)}]", text)
    line = text.count("\n", 0, found.start()) + 1 if found else 0
    return f" (line {line} has {LOOKALIKES[found[0]]})" if found else ""


def seed_from(document: object, folder: Path = Path()) -> Seed:
    """The files of its schemas are sought in `folder`."""
    given = _mapping(document, "the top")
    if strangers := [name for name in given if name not in ("topics", "offsets", "share_offsets", "schemas")]:
        raise BadSeed(f"unknown section {strangers[0]!r}: a seed has topics, offsets, share_offsets and schemas")
    topics = given.get("topics")
    if isinstance(topics, list | tuple) and all(isinstance(name, str) for name in topics):
        topics = dict.fromkeys(topics)
    schemas = {
        subject: _at(f"schemas.{subject}", subject_from, versions, folder)
        for subject, versions in _mapping(given.get("schemas"), "schemas").items()
    }
    seed = Seed(
        schemas=schemas,
        topics={name: _topic(name, topic, schemas, folder) for name, topic in _mapping(topics, "topics").items()},
        offsets=_by_group(given.get("offsets"), "offsets"),
        share_offsets=_by_group(given.get("share_offsets"), "share_offsets"),
    )
    if both := sorted(seed.offsets.keys() & seed.share_offsets.keys()):
        raise BadSeed(f"share_offsets.{both[0]}: the group is under offsets too, and can be of only one type")
    try:
        msgspec.json.encode(seed)
    except UnicodeEncodeError as error:
        raise BadSeed(f"{error.object[:50]!a} has half of a surrogate pair, which is no character") from None
    return seed


def _at(where: str, read: Callable[..., T], *given: object) -> T:
    try:
        return read(*given)
    except (TypeError, ValueError) as error:
        raise BadSeed(f"{where}: {error}") from None


def _topic(name: str, given: object, subjects: Container[str], folder: Path) -> SeedTopic:
    where = f"topics.{name}"
    fields = {"partitions": given} if type(given) is int else _mapping(given, where)
    config = dict(_flattened(_mapping(fields.pop("config", None), f"{where}.config"), ""))
    records = fields.pop("records", None) or []
    if not isinstance(records, list | tuple):
        raise BadSeed(f"{where}.records: expected a list")
    key, value = (
        _at(f"{where}.{role}_schema", encoding_from, fields.pop(f"{role}_schema", None), None, folder)
        for role in ("key", "value")
    )
    topic = _converted(fields, SeedTopic, where)
    topic.config, topic.key_schema, topic.value_schema = config, key, value
    encoded = [role for role, own in (("key", key), ("value", value)) if own or f"{name}-{role}" in subjects]
    topic.records = [_record(record, f"{where}.records[{index}]", encoded) for index, record in enumerate(records)]
    return topic


def _flattened(config: Mapping[str, Any], prefix: str) -> Iterable[tuple[str, str]]:
    """Join nested tables into one name with dots, which is how TOML reads such a name without quotes."""
    for name, value in config.items():
        if isinstance(value, Mapping):
            yield from _flattened(value, f"{prefix}{name}.")
        elif (text := bytes(value).decode() if isinstance(value, msgspec.Raw) else as_text(value)) is not None:
            yield f"{prefix}{name}", text


def _record(given: object, where: str, encoded: list[str]) -> SeedRecord:
    """`encoded` names those of key and value that are data for a schema."""
    fields = _mapping(given, where) if isinstance(given, Mapping) else {"value": given}
    if isinstance(moment := fields.get("timestamp"), str | datetime) and not str(moment).isdigit():
        fields["timestamp"] = _timestamp(moment, f"{where}.timestamp")
    headers = fields.pop("headers") if isinstance(fields.get("headers", ()), Mapping | None) else None
    record = _converted(fields, NewRecord, where)
    if (record.timestamp or 0) in _OUR_TIME_IN_SECONDS:
        raise BadSeed(f"{where}.timestamp: {record.timestamp} looks like seconds, and as milliseconds it is in 1970")
    if "value" not in fields and record.value_base64 is None:
        raise BadSeed(f"{where}: {NO_VALUE}")
    for name in ("key", "value"):
        if getattr(record, name) is not None and getattr(record, f"{name}_base64") is not None:
            raise BadSeed(f"{where}.{name}: give it or {name}_base64, not both")
    try:
        plain = record_for_schemas(
            record.value_base64 if record.value is None else record.value,
            record.key_base64 if record.key is None else record.key,
            _mapping(headers, f"{where}.headers"),
            encoded,
        )
    except (TypeError, ValueError) as error:
        raise BadSeed(f"{where}: {error}") from None
    plain.headers = record.headers or plain.headers
    plain.partition, plain.timestamp = record.partition, record.timestamp
    return SeedRecord(**msgspec.structs.asdict(plain))


def _timestamp(given: str | datetime, where: str) -> int:
    try:
        moment = datetime.fromisoformat(given) if isinstance(given, str) else given
    except ValueError:
        moment = None
    if not isinstance(moment, datetime) or moment.tzinfo is None:
        raise BadSeed(f"{where}: expected milliseconds, or a time with a zone like 2026-01-31T12:00:00Z, not {given!r}")
    return round(moment.timestamp() * 1000)


def _by_group(given: object, section: str) -> dict[str, Positions]:
    return {group: _positions(positions, f"{section}.{group}") for group, positions in _mapping(given, section).items()}


def _positions(given: object, where: str) -> Positions:
    positions: Positions = {}
    for topic, position in _mapping(given, where).items():
        if isinstance(position, Mapping):
            position = _mapping(position, where)
        try:
            positions |= msgspec.convert({topic: position}, Positions, strict=False, str_keys=True)
        except msgspec.ValidationError:
            raise BadSeed(
                f"{where}.{topic}: expected an offset, earliest or latest, or one of those for each partition by "
                f"number, not {repr(position)[:50]}"
            ) from None
    return positions


def _mapping(given: object, where: str) -> dict[str, Any]:
    if given is not None and not isinstance(given, Mapping):
        raise BadSeed(f"{where}: expected a mapping, not {'a list' if isinstance(given, list) else repr(given)[:50]}")
    return {str(name): value for name, value in (given or {}).items()}


def _converted(fields: dict[str, Any], shape: type[T], where: str) -> T:
    for name in _WHOLE_NUMBERS:
        if isinstance(fields.get(name), msgspec.Raw):  # such as 1.0, from a program that has only floats
            fields[name] = float(bytes(fields[name]))
    try:
        return msgspec.convert(fields, shape, strict=False)
    except msgspec.ValidationError as error:
        problem, _, field = str(error).partition(" - at `$")
        if "unknown field" in problem and not field:
            problem += f", where there can be {', '.join(shape.__struct_fields__)}"  # type: ignore[attr-defined]
        raise BadSeed(f"{where}{field.rstrip('`')}: {problem.replace('`raw`', '`float`')}") from None


def _number(text: str) -> object:
    """A fraction, kept as its text, which JSON then takes as it is."""
    return msgspec.Raw(text) if re.fullmatch(_NUMBER, text) else float(text)


def _parse_json(text: str) -> object:
    try:
        return parse_json(text, _number)
    except json.JSONDecodeError as error:
        raise BadSeed(explained(error)) from None


def _parse_toml(text: str) -> object:
    import tomllib

    if _LONG_TOML_KEY.search(text):
        raise BadSeed(f"a key has more than {_MAX_KEY_PARTS} parts")
    return tomllib.loads(text, parse_float=_number)


def _parse_yaml(text: str) -> object:
    from odradek.commands.seed_yaml import parse_yaml

    return parse_yaml(text, _NUMBER, _number)


_PARSERS: dict[str, Callable[[str], object]] = {
    ".json": _parse_json,
    ".toml": _parse_toml,
    ".yaml": _parse_yaml,
    ".yml": _parse_yaml,
}
