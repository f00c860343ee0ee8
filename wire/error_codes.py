"""Finds the error codes in a response, at every depth. Kafka's counterpart is `AbstractResponse.errorCounts`."""

from collections.abc import Iterator
from functools import cache

from odradek.wire.declaration import Struct
from odradek.wire.fields import ArrayOf, declared_fields

ERROR_FIELDS = ("error_code", "partition_error_code")


def error_codes(message: Struct, version: int | None = None) -> Iterator[int]:
    """Yield each code but NONE in a response or a part of one, in wire order, as often as it occurs.

    Give the `version` of a response that is yet to be sent, as it may hold fields that stay off the wire.
    """
    for name, is_array in _fields_with_errors(type(message), version):
        if value := getattr(message, name):
            if is_array:
                for element in value:
                    yield from error_codes(element, version)
            else:
                yield value


@cache
def _fields_with_errors(shape: type[Struct], version: int | None) -> tuple[tuple[str, bool], ...]:
    """The fields that are a code or lead to one, each with whether it is an array."""
    found = []
    for field in declared_fields(shape):
        if version is None or field.exists_in(version):
            element = field.type.element if isinstance(field.type, ArrayOf) else None
            if field.name in ERROR_FIELDS or (isinstance(element, type) and _fields_with_errors(element, version)):
                found.append((field.name, element is not None))
    return tuple(found)
