"""Messages as the journal keeps them, and as it shows them.

Keeping is on every request's way, so a message stays as it was on the wire. One that can hold secrets or record
batches is packed without them, as MessagePack. Decoding waits until somebody asks.
"""

from __future__ import annotations

from base64 import b64encode
from collections.abc import Callable, Iterator
from functools import cache
from typing import Any

import msgspec
from msgspec.structs import replace

from odradek.broker.settings.setting import SECRET_NAME
from odradek.testkit.journal.batches import Batches, summarize
from odradek.wire.declaration import Fixed, Struct
from odradek.wire.fields import ArrayOf, WireType, declared_fields
from odradek.wire.messages.fetch import FetchResponse
from odradek.wire.messages.produce import ProduceRequest
from odradek.wire.uuids import uuid_text

MASK = "[hidden]"

# The last two are a forwarded request and its answer, which may hold any of the others.
_SECRET_FIELDS = ("auth_bytes", "hmac", "salt", "salted_password", "request_data", "response_data")
_UUID = Fixed("16s")

_encode = msgspec.msgpack.Encoder().encode

Packer = Callable[[Any], bytes]


def packer_of(shape: type[Struct]) -> Packer | None:
    """The function that packs such a message, or None if its bytes may be kept as they are."""
    if shape is ProduceRequest:
        return _pack_produce
    if shape is FetchResponse:
        return _pack_fetch
    return (lambda message: _encode(_scrubbed(message))) if _scrubbers(shape) else None


def _pack_produce(request: ProduceRequest) -> bytes:
    topics = []
    for topic in request.topic_data:
        partitions = []
        for data in topic.partition_data:
            partitions.append((data.index, summarize(data.records)))
        topics.append((topic.name, topic.topic_id, partitions))
    return _encode((request.transactional_id, request.acks, request.timeout_ms, topics))


def _pack_fetch(response: FetchResponse) -> bytes:
    topics = []
    for topic in response.responses:
        partitions = [
            replace(data, records=summarize(data.records)) if data.records else data for data in topic.partitions
        ]
        topics.append((topic.topic, topic.topic_id, partitions))
    return _encode(replace(response, responses=topics))


def unpack(packed: bytes, shape: type[Struct]) -> Any:
    """The message that was packed, with `Batches` for its records."""
    return _unpacked(msgspec.msgpack.decode(packed), shape)


def _unpacked(value: Any, kind: WireType) -> Any:
    if kind == "records":
        return Batches(*value or ())
    if value is None:
        return None
    if isinstance(kind, ArrayOf):
        return [_unpacked(element, kind.element) for element in value]
    if isinstance(kind, type):  # packed by the names of its fields, or in their order
        values = zip(declared_fields(kind), value.values() if isinstance(value, dict) else value, strict=True)
        return kind(**{field.name: _unpacked(each, field.type) for field, each in values})
    return value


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
            scrubbers[field.name] = lambda value, _: value if isinstance(value, Batches) else summarize(value)
        elif field.name in _SECRET_FIELDS:
            scrubbers[field.name] = lambda value, _: MASK
        elif field.name == "value" and "name" in shape.__struct_fields__:
            scrubbers[field.name] = lambda value, node: MASK if value and SECRET_NAME.search(node.name) else value
        elif isinstance(kind, ArrayOf) and isinstance(kind.element, type) and _scrubbers(kind.element):
            scrubbers[field.name] = lambda value, _: value and [_scrubbed(element) for element in value]
    return tuple(scrubbers.items())


def show(message: Struct | None, version: int) -> dict[str, Any] | None:
    """The fields that this version has, without secrets, with ids as Kafka prints them and other bytes in base64."""
    return None if message is None else _shown(_scrubbed(message), type(message), version)


def _shown(value: Any, kind: WireType, version: int) -> Any:
    if value is None:
        return None
    if isinstance(kind, ArrayOf):
        return [_shown(element, kind.element, version) for element in value]
    if isinstance(kind, type):
        fields = [field for field in declared_fields(kind) if field.exists_in(version)]
        return {field.name: _shown(getattr(value, field.name), field.type, version) for field in fields}
    if isinstance(value, Batches):
        return {"count": value.count, "bytes": value.size}
    if isinstance(value, bytes):
        return uuid_text(value) if kind == _UUID else b64encode(value).decode()
    return value


def values_of(node: Any, name: str) -> Iterator[Any]:
    """The values of the fields of this name, at any depth of a message."""
    if isinstance(node, list):
        for element in node:
            yield from values_of(element, name)
    elif isinstance(node, Struct):
        for field in node.__struct_fields__:
            if field == name:
                yield getattr(node, field)
            else:
                yield from values_of(getattr(node, field), name)
