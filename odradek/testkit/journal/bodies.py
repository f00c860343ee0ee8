"""Messages as the journal keeps them, and as it shows them.

Keeping is on every request's way, so it is one call to MessagePack, after secrets and record batches are taken out.
The walk that makes a message readable waits until somebody asks.
"""

from __future__ import annotations

from base64 import b64encode
from collections.abc import Callable, Iterator
from functools import cache
from typing import Any

import msgspec
from msgspec.structs import replace

from odradek.broker.network.file_range import FileRange
from odradek.broker.settings.setting import SECRET_NAME
from odradek.wire.declaration import Buffer, Fixed, Struct
from odradek.wire.errors import Refusal
from odradek.wire.fields import ArrayOf, WireType, declared_fields
from odradek.wire.records.batch import iter_batches
from odradek.wire.uuids import uuid_text

MASK = "[hidden]"

# The last two are a forwarded request and its answer, which may hold any of the others.
_SECRET_FIELDS = ("auth_bytes", "salt", "salted_password", "request_data", "response_data")
_MOST_BATCHES_COUNTED = 25_000
_UUID = Fixed("16s")

_encode = msgspec.msgpack.Encoder().encode


def keep(message: Struct) -> bytes:
    return _encode(_scrubbed(message))


def _scrubbed(node: Any) -> Any:
    shape: Any = type(node)
    scrubbers = _scrubbers(shape)
    return replace(node, **{name: scrub(getattr(node, name), node) for name, scrub in scrubbers}) if scrubbers else node


@cache
def _scrubbers(shape: type[Struct]) -> tuple[tuple[str, Callable[[Any, Any], Any]], ...]:
    """For each field that cannot be kept as it is, the function from its value and its structure to what can."""
    scrubbers: dict[str, Callable[[Any, Any], Any]] = {}
    for field in declared_fields(shape):
        kind = field.type
        if kind == "records":
            scrubbers[field.name] = _summary
        elif field.name in _SECRET_FIELDS:
            scrubbers[field.name] = lambda value, _: MASK
        elif field.name == "value" and "name" in shape.__struct_fields__:
            scrubbers[field.name] = lambda value, node: MASK if value and SECRET_NAME.search(node.name) else value
        elif isinstance(kind, ArrayOf) and isinstance(kind.element, type) and _scrubbers(kind.element):
            scrubbers[field.name] = lambda value, _: value and [_scrubbed(element) for element in value]
    return tuple(scrubbers.items())


def _summary(records: Any, _: object) -> dict[str, int | None]:
    return {"count": _count(records or b""), "bytes": len(records or b"")}


def _count(records: Buffer | FileRange) -> int | None:
    """How many records there are, or None if their file cannot be read or counting would hold up other clients."""
    count = 0
    try:
        for seen, (header, _) in enumerate(iter_batches(bytes(records) if isinstance(records, FileRange) else records)):
            if seen == _MOST_BATCHES_COUNTED:
                return None
            count += 0 if header.is_control else header.record_count
    except OSError:
        return None
    except Refusal:  # a producer's batch may be anything
        pass
    return count


def show(kept: bytes | None, shape: type[Struct], version: int) -> dict[str, Any] | None:
    """The fields that this version has, with ids as Kafka prints them and other bytes in base64."""
    return None if kept is None else _shown(msgspec.msgpack.decode(kept), shape, version)


def _shown(value: Any, kind: WireType, version: int) -> Any:
    if value is None:
        return None
    if isinstance(kind, ArrayOf):
        return [_shown(element, kind.element, version) for element in value]
    if isinstance(kind, type):
        fields = [field for field in declared_fields(kind) if field.exists_in(version)]
        return {field.name: _shown(value.get(field.name), field.type, version) for field in fields}
    if isinstance(value, bytes):
        return uuid_text(value) if kind == _UUID else b64encode(value).decode()
    return value


def values_of(shown: Any, names: tuple[str, ...]) -> Iterator[Any]:
    """The values of the fields with one of these names, at any depth."""
    if isinstance(shown, list):
        for element in shown:
            yield from values_of(element, names)
    elif isinstance(shown, dict):
        for name, value in shown.items():
            if name in names:
                yield value
            elif isinstance(value, list | dict):
                yield from values_of(value, names)
