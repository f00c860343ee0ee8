"""The construct codec of a (declaration, version), derived on first use."""

from __future__ import annotations

from functools import cache
from typing import Any

import construct

from odradek.wire.declaration import Fixed, Struct
from odradek.wire.errors import MalformedMessage
from odradek.wire.fields import ArrayOf, Field, WireType, declared_fields


def encode(message: Struct, version: int) -> bytes:
    shape = type(message)
    built: bytes = _structure(shape, version, version >= shape.flexible_since).build(message)
    return built


def decode(shape: type[Struct], version: int, data: bytes | bytearray | memoryview) -> Any:
    try:
        return _structure(shape, version, version >= shape.flexible_since).parse(data)
    except (construct.ConstructError, OverflowError) as error:
        raise MalformedMessage(f"{shape.__name__} v{version}: {error}") from None


@cache
def _structure(shape: type[Struct], version: int, flexible: bool) -> construct.Construct:
    """Fields that this version lacks are left off the wire and decode to their defaults."""
    fields = [field for field in declared_fields(shape) if field.exists_in(version)]
    parts = [(field, _value(field.type, field.is_nullable_in(version), version, flexible)) for field in fields]
    plain = construct.Sequence(*(field.name / part for field, part in parts if field.tag is None))
    tagged = {field.tag: (field, part) for field, part in parts if field.tag is not None}
    names = [field.name for field in fields if field.tag is None]
    return _AsMessage(shape, names, plain, tagged if flexible else None)


def _value(kind: WireType, nullable: bool, version: int, flexible: bool) -> construct.Construct:
    if isinstance(kind, Fixed):
        return _FIXED[kind.code]
    if isinstance(kind, type):
        structure = _structure(kind, version, flexible)
        return _NullableStructure(structure) if nullable else structure
    length = _COMPACT_LENGTH if flexible else construct.Int16sb if kind == "string" else construct.Int32sb
    if isinstance(kind, ArrayOf):
        return _Array(length, nullable, _value(kind.element, False, version, flexible))
    return _Blob(length, nullable, is_text=kind == "string")


_FIXED = {
    "?": construct.Flag,
    "b": construct.Int8sb,
    "h": construct.Int16sb,
    "i": construct.Int32sb,
    "q": construct.Int64sb,
    "H": construct.Int16ub,
    "I": construct.Int32ub,
    "d": construct.Float64b,
    "16s": construct.Bytes(16),
}
# A compact length is stored plus one, so that null, which is -1, fits an unsigned varint.
_COMPACT_LENGTH = construct.ExprAdapter(construct.VarInt, construct.obj_ - 1, construct.obj_ + 1)
_TAGGED_FIELDS = construct.PrefixedArray(
    construct.VarInt, construct.Sequence(construct.VarInt, construct.Prefixed(construct.VarInt, construct.GreedyBytes))
)


class _Sized(construct.Construct):  # type: ignore[misc]
    """A length and then the content. A negative length is null."""

    def __init__(self, length: construct.Construct, nullable: bool) -> None:
        super().__init__()
        self.length = length
        self.nullable = nullable

    def parse_length(self, stream: Any, context: Any, path: str) -> int | None:
        length: int = self.length._parsereport(stream, context, path)
        if length < 0 and not self.nullable:
            raise construct.ValidationError("null where this version allows none", path=path)
        return None if length < 0 else length

    def build_length(self, content: Any, stream: Any, context: Any, path: str) -> None:
        if content is None and not self.nullable:
            raise construct.ValidationError("null where this version allows none", path=path)
        self.length._build(-1 if content is None else len(content), stream, context, path)


class _Blob(_Sized):
    def __init__(self, length: construct.Construct, nullable: bool, *, is_text: bool) -> None:
        super().__init__(length, nullable)
        self.is_text = is_text

    def _parse(self, stream: Any, context: Any, path: str) -> str | bytes | None:
        length = self.parse_length(stream, context, path)
        if length is None:
            return None
        data: bytes = construct.stream_read(stream, length, path)
        return data.decode(errors="replace") if self.is_text else data  # as Java reads bad UTF-8

    def _build(self, value: Any, stream: Any, context: Any, path: str) -> None:
        data = value.encode() if self.is_text and value is not None else value
        self.build_length(data, stream, context, path)
        stream.write(data or b"")


class _Array(_Sized):
    def __init__(self, length: construct.Construct, nullable: bool, element: construct.Construct) -> None:
        super().__init__(length, nullable)
        self.element = element

    def _parse(self, stream: Any, context: Any, path: str) -> list[Any] | None:
        count = self.parse_length(stream, context, path)
        return None if count is None else [self.element._parsereport(stream, context, path) for _ in range(count)]

    def _build(self, value: Any, stream: Any, context: Any, path: str) -> None:
        self.build_length(value, stream, context, path)
        for element in value or ():
            self.element._build(element, stream, context, path)


class _NullableStructure(construct.Subconstruct):  # type: ignore[misc]
    """One byte says whether the structure follows (KIP-893)."""

    def _parse(self, stream: Any, context: Any, path: str) -> Any:
        is_present = construct.Int8sb._parsereport(stream, context, path) >= 0
        return self.subcon._parsereport(stream, context, path) if is_present else None

    def _build(self, value: Any, stream: Any, context: Any, path: str) -> None:
        construct.Int8sb._build(-1 if value is None else 1, stream, context, path)
        if value is not None:
            self.subcon._build(value, stream, context, path)


class _AsMessage(construct.Adapter):  # type: ignore[misc]
    """Between a typed message and the sequence of its fields. Unknown tags are stepped over."""

    def __init__(
        self,
        shape: type[Struct],
        names: list[str],
        plain: construct.Construct,
        tagged: dict[int, tuple[Field, construct.Construct]] | None,
    ) -> None:
        super().__init__(construct.Sequence(plain, construct.Pass if tagged is None else _TAGGED_FIELDS))
        self.shape = shape
        self.names = names
        self.tagged = tagged or {}

    def _decode(self, parsed: Any, context: Any, path: str) -> Struct:
        plain, tagged = parsed
        values = dict(zip(self.names, plain, strict=True))
        for tag, data in tagged or ():
            if tag in self.tagged:
                field, part = self.tagged[tag]
                values[field.name] = part.parse(data)
        return self.shape(**values)

    def _encode(self, message: Struct, context: Any, path: str) -> list[Any]:
        tagged = [
            (tag, part.build(getattr(message, field.name)))
            for tag, (field, part) in sorted(self.tagged.items())
            if getattr(message, field.name) != field.default
        ]
        return [[getattr(message, name) for name in self.names], tagged]
