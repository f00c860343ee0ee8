"""Typed messages to bytes and back, through whichever of the two back ends suits the message.

Both are derived from the same declarations and give the same results. construct needs next to no preparation, and
serves the many small messages that are seldom sent. The struct back end must first write and compile a function, and
serves what is large or frequent.
"""

from collections import Counter
from functools import cache
from types import ModuleType
from typing import TypeVar

from odradek.wire import struct_codec
from odradek.wire.declaration import Buffer, Struct
from odradek.wire.errors import MalformedMessage, UnencodableMessage
from odradek.wire.lengths import TooManyElements

ShapeT = TypeVar("ShapeT", bound=Struct)

# The data path, and what every client asks first: a broker can start and serve these without importing construct.
_HOT_APIS = ("Produce", "Fetch", "ApiVersions", "Metadata")
_USES_UNTIL_HOT = 20  # by then construct has cost what compiling would
_LARGE_BYTES = 512
_LARGE_ELEMENTS = 32

_uses: Counter[type[Struct]] = Counter()
_hot: set[type[Struct]] = set()


def encode(message: Struct, version: int) -> bytes:
    """The bytes of ``message`` in ``version``, or raise UnencodableMessage. Fields that it lacks are left out."""
    return b"".join(encode_parts(message, version, bytearray()))


def encode_parts(message: Struct, version: int, start: bytearray) -> list[Buffer]:
    """Like ``encode``, but in parts, so that record batches are not copied. The first part is ``start``, extended."""
    shape = type(message)
    try:
        if shape in _hot or _becomes_hot(shape) or _elements_left(message, _LARGE_ELEMENTS) < 0:
            return struct_codec.encode(message, version, start)
        parts: list[Buffer] = _construct_codec().encode(message, version, start)
    except ValueError as error:
        raise UnencodableMessage(f"{shape.__name__} v{version}: {error}") from error
    return parts


def decode(shape: type[ShapeT], version: int, data: Buffer, max_elements: int | None = None) -> ShapeT:
    """Read a ``shape`` from ``data``, or raise MalformedMessage. Record batches are views of ``data``.

    ``max_elements`` caps the array elements and tagged fields of the whole message, and with them the time and memory
    that it can cost. Bytes after the message are ignored, as in Kafka: librdkafka leaves three after a Metadata.
    """
    size = len(data)
    allowed = size if max_elements is None or max_elements > size else max_elements  # each takes at least a byte
    back_end = struct_codec if shape in _hot or _becomes_hot(shape) or size > _LARGE_BYTES else _construct_codec()
    try:
        message: ShapeT = back_end.decode(shape, version, data, allowed)
    except TooManyElements:
        if allowed == size:
            problem = f"its arrays announce more elements than its {size} bytes can hold"
        else:
            problem = f"its arrays hold more than {allowed} elements (socket.request.max.elements)"
        raise MalformedMessage(f"{shape.__name__} v{version}: {problem}") from None
    except ValueError as error:
        raise MalformedMessage(f"{shape.__name__} v{version}: {error}") from None
    return message


def _becomes_hot(shape: type[Struct]) -> bool:
    _uses[shape] += 1
    api = getattr(shape, "api", None)
    # A structure without an API is a stored record, and a restart reads those by the million.
    if api is None or api.name in _HOT_APIS or _uses[shape] > _USES_UNTIL_HOT:
        _hot.add(shape)
    return shape in _hot


def _elements_left(value: object, left: int) -> int:
    """Count array elements down from ``left``, and stop looking once it is negative."""
    if isinstance(value, Struct):
        value = [getattr(value, name) for name in value.__struct_fields__]
    elif isinstance(value, list | tuple):
        left -= len(value)
    else:
        return left
    for member in value:
        if left < 0:
            break
        left = _elements_left(member, left)
    return left


@cache
def _construct_codec() -> ModuleType:
    from odradek.wire import construct_codec

    return construct_codec
