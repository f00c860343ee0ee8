"""Reads a declaration back as plain facts about each field. Every codec is derived from these."""

from __future__ import annotations

from functools import cache
from types import NoneType, UnionType
from typing import Annotated, Any, Literal, Union, get_args, get_origin, get_type_hints

import msgspec

from odradek.wire.declaration import NEVER, Detail, Fixed, NullableSince, RecordBatches, Role, Since, Struct, Tag, Until


class ArrayOf(msgspec.Struct, frozen=True):
    element: WireType


WireType = Fixed | ArrayOf | type[Struct] | Literal["string", "bytes", "records"]


class Field(msgspec.Struct, frozen=True):
    name: str
    type: WireType
    default: Any
    since: int
    until: int
    nullable_since: int
    tag: int | None
    role: Role | None
    is_detail: bool

    def exists_in(self, version: int) -> bool:
        return self.since <= version <= self.until

    def is_nullable_in(self, version: int) -> bool:
        return version >= self.nullable_since


@cache
def declared_fields(shape: type[Struct]) -> tuple[Field, ...]:
    """The fields of ``shape`` in wire order. A field without a default has ``msgspec.NODEFAULT``."""
    hints = get_type_hints(shape, include_extras=True)
    fields = []
    for info in msgspec.structs.fields(shape):
        base, markers, nullable = _unwrap(hints[info.name])
        bounds = {type(marker): marker for marker in markers}
        fields.append(
            Field(
                name=info.name,
                type=_wire_type(base, markers),
                default=info.default if info.default_factory is msgspec.NODEFAULT else info.default_factory(),
                since=bounds.get(Since, Since(0)).version,
                until=bounds.get(Until, Until(NEVER)).version,
                nullable_since=bounds.get(NullableSince, NullableSince(0)).version if nullable else NEVER,
                tag=bounds[Tag].number if Tag in bounds else None,
                role=_role(base, markers),
                is_detail=Detail in bounds,
            )
        )
    return tuple(fields)


def _unwrap(hint: Any) -> tuple[Any, list[Any], bool]:
    """Peel ``Annotated`` and ``| None`` off a hint: what is left, the markers, and whether None was there."""
    markers: list[Any] = []
    nullable = False
    while True:
        if get_origin(hint) is Annotated:
            hint, *more = get_args(hint)
            markers += more
        elif get_origin(hint) in (Union, UnionType):
            nullable |= NoneType in get_args(hint)
            hint = next(option for option in get_args(hint) if option is not NoneType)
        else:
            return hint, markers, nullable


def _role(base: Any, markers: list[Any]) -> Role | None:
    if get_origin(base) is list:
        markers = markers + _unwrap(get_args(base)[0])[1]
    return next((marker for marker in markers if isinstance(marker, Role)), None)


def _wire_type(base: Any, markers: list[Any]) -> WireType:
    for marker in markers:
        if isinstance(marker, Fixed):
            return marker
        if isinstance(marker, RecordBatches):
            return "records"
    if get_origin(base) is list:
        element, element_markers, _ = _unwrap(get_args(base)[0])
        return ArrayOf(_wire_type(element, element_markers))
    if base is bool:
        return Fixed("?")
    if base is str:
        return "string"
    if base is bytes:
        return "bytes"
    if isinstance(base, type) and issubclass(base, Struct):
        return base
    raise TypeError(f"{base!r} has no form on the wire")
