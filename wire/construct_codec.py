"""The construct codec of a (declaration, version), derived on first use."""

from __future__ import annotations

import io
from functools import cache
from typing import Any

import construct

from odradek.wire.declaration import Buffer, Fixed, Struct
from odradek.wire.fields import ArrayOf, Field, WireType, declared_fields
from odradek.wire.lengths import MAX_VARINT_BYTES, TooManyElements, check_string, read_uvarint, write_uvarint


def encode(message: Struct, version: int, out: bytearray) -> list[Buffer]:
    """Encode a message after the bytes in `out`, and return all as parts. Raises ValueError."""
    shape = type(message)
    try:
        out += _structure(shape, version, version >= shape.flexible_since).build(message)
    except (construct.ConstructError, TypeError, AttributeError) as error:
        raise ValueError(_one_line(error)) from error
    return [out]


def decode(shape: type[Struct], version: int, data: Buffer, max_elements: int) -> tuple[Any, int]:
    """The message and where it ends. Raises ValueError or TooManyElements."""
    try:
        stream = _Input(data, max_elements)
        return _structure(shape, version, version >= shape.flexible_since).parse_stream(stream), stream.tell()
    except construct.StreamError:
        raise ValueError("it ends early") from None
    except construct.ConstructError as error:
        raise ValueError(_one_line(error)) from None


def _one_line(error: Exception) -> str:
    """construct puts the path to the field on a line of its own."""
    return str(error).replace("\n", ": ")


class _Input(io.BytesIO):
    """The bytes of a message, and how many more array elements and tagged fields it may have."""

    def __init__(self, data: Buffer, elements_left: int) -> None:
        super().__init__(data)
        self.elements_left = elements_left

    def spend(self, elements: int) -> None:
        self.elements_left -= elements
        if self.elements_left < 0:
            raise TooManyElements


@cache
def _structure(shape: type[Struct], version: int, flexible: bool) -> construct.Construct:
    """Fields that this version lacks are left off the wire and decode to their defaults."""
    fields = [field for field in declared_fields(shape) if field.exists_in(version)]
    parts = [(field, _field(field, version, flexible)) for field in fields]
    plain = construct.Sequence(*(field.name / part for field, part in parts if field.tag is None))
    tagged = {field.tag: (field, part) for field, part in parts if field.tag is not None}
    names = [field.name for field in fields if field.tag is None]
    return _AsMessage(shape, names, plain, tagged if flexible else None)


def _field(field: Field, version: int, flexible: bool) -> construct.Construct:
    nullable = field.is_nullable_in(version)
    if nullable and isinstance(field.type, type):
        return _NullableStructure(_structure(field.type, version, flexible), absent=-1 if field.tag is None else 0)
    return _value(field.type, nullable, version, flexible)


def _value(kind: WireType, nullable: bool, version: int, flexible: bool) -> construct.Construct:
    if isinstance(kind, Fixed):
        return _FIXED[kind.code]
    if isinstance(kind, type):
        return _structure(kind, version, flexible)
    length = _COMPACT_LENGTH if flexible else construct.Int16sb if kind == "string" else construct.Int32sb
    if isinstance(kind, ArrayOf):
        return _Array(length, nullable, _value(kind.element, False, version, flexible))
    return _Blob(length, nullable, kind)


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


class _UnsignedVarint(construct.Construct):  # type: ignore[misc]
    """construct's own VarInt reads for as long as the bytes say so."""

    def _parse(self, stream: Any, context: Any, path: str) -> int:
        data = construct.stream_read(stream, 1, path)
        while data[-1] > 0x7F and len(data) < MAX_VARINT_BYTES:
            data += construct.stream_read(stream, 1, path)
        return read_uvarint(data, 0)[0]

    def _build(self, value: int, stream: Any, context: Any, path: str) -> None:
        stream.write(write_uvarint(value))


_VARINT = _UnsignedVarint()
# A compact length is stored plus one, so that null, which is -1, fits an unsigned varint.
_COMPACT_LENGTH = construct.ExprAdapter(_VARINT, construct.obj_ - 1, construct.obj_ + 1)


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
    def __init__(self, length: construct.Construct, nullable: bool, kind: str) -> None:
        super().__init__(length, nullable)
        self.kind = kind

    def _parse(self, stream: Any, context: Any, path: str) -> str | Buffer | None:
        length = self.parse_length(stream, context, path)
        if length is None:
            return None
        data: bytes = construct.stream_read(stream, length, path)
        if self.kind == "string":
            text = data.decode(errors="replace")  # as Java reads bad UTF-8
            check_string(text)
            return text
        return memoryview(data) if self.kind == "records" else data

    def _build(self, value: Any, stream: Any, context: Any, path: str) -> None:
        if self.kind == "string" and value is not None:
            check_string(value)
            value = value.encode()
        self.build_length(value, stream, context, path)
        if value is not None:
            stream.write(value)


class _Array(_Sized):
    def __init__(self, length: construct.Construct, nullable: bool, element: construct.Construct) -> None:
        super().__init__(length, nullable)
        self.element = element

    def _parse(self, stream: Any, context: Any, path: str) -> list[Any] | None:
        count = self.parse_length(stream, context, path)
        if count is None:
            return None
        stream.spend(count)
        return [self.element._parsereport(stream, context, path) for _ in range(count)]

    def _build(self, value: Any, stream: Any, context: Any, path: str) -> None:
        self.build_length(value, stream, context, path)
        for element in value or ():
            self.element._build(element, stream, context, path)


class _NullableStructure(construct.Subconstruct):  # type: ignore[misc]
    """One byte says whether the structure follows (KIP-893). It is 0 for none in a tagged field, and -1 elsewhere."""

    def __init__(self, structure: construct.Construct, absent: int) -> None:
        super().__init__(structure)
        self.absent = absent

    def _parse(self, stream: Any, context: Any, path: str) -> Any:
        is_present = construct.Int8sb._parsereport(stream, context, path) > self.absent
        return self.subcon._parsereport(stream, context, path) if is_present else None

    def _build(self, value: Any, stream: Any, context: Any, path: str) -> None:
        construct.Int8sb._build(self.absent if value is None else 1, stream, context, path)
        if value is not None:
            self.subcon._build(value, stream, context, path)


_TAGGED_FIELDS = _Array(_VARINT, False, construct.Sequence(_VARINT, _Blob(_VARINT, False, "bytes")))


class _AsMessage(construct.Subconstruct):  # type: ignore[misc]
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

    def _parse(self, stream: _Input, context: Any, path: str) -> Struct:
        plain, tagged = self.subcon._parsereport(stream, context, path)
        values = dict(zip(self.names, plain, strict=True))
        for tag, data in tagged or ():
            if tag in self.tagged:
                field, part = self.tagged[tag]
                content = _Input(data, stream.elements_left)
                values[field.name] = part._parsereport(content, context, path)
                stream.elements_left = content.elements_left
        return self.shape(**values)

    def _build(self, message: Struct | None, stream: Any, context: Any, path: str) -> None:
        if message is None:
            raise construct.ValidationError("null where this version allows none", path=path)
        tagged = [
            (tag, part.build(getattr(message, field.name)))
            for tag, (field, part) in sorted(self.tagged.items())
            if getattr(message, field.name) != field.default
        ]
        self.subcon._build([[getattr(message, name) for name in self.names], tagged], stream, context, path)
