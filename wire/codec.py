"""Encodes and decodes messages, through whichever of the two back ends suits the message.

Both are derived from the same declarations and give the same results. construct needs next to no preparation, and
serves the many small messages that are seldom sent. The struct back end must first write and compile a function, and
serves the APIs in `HOT_APIS`, stored records, and whatever is large. It has a twin in C.
"""

from functools import cache
from types import ModuleType
from typing import TypeVar

from odradek.wire import compiled_codec, struct_codec
from odradek.wire.declaration import Buffer, Struct
from odradek.wire.errors import MalformedMessage, UnencodableMessage
from odradek.wire.lengths import TooManyElements
from odradek.wire.twins import COMPILED_CODEC

ShapeT = TypeVar("ShapeT", bound=Struct)

HOT_APIS = frozenset(
    {
        # On every connection, and for every batch. A broker starts and serves these without importing construct.
        *("ApiVersions", "Metadata", "Produce", "Fetch"),
        # Before a producer's or a consumer's first record, which would otherwise wait for that import.
        *("InitProducerId", "JoinGroup", "SyncGroup"),
        # From every consumer on a timer, or after each poll. Lag monitors ask for offsets as often.
        *("Heartbeat", "ConsumerGroupHeartbeat", "OffsetCommit", "OffsetFetch", "ListOffsets", "FindCoordinator"),
        "StreamsGroupHeartbeat",  # from every stream thread on a timer
        # For every transaction.
        *("AddPartitionsToTxn", "AddOffsetsToTxn", "TxnOffsetCommit", "EndTxn", "WriteTxnMarkers"),
        # From every member of a share group on a timer, and between brokers for each acknowledgement.
        *("ShareGroupHeartbeat", "WriteShareGroupState"),
        # For every poll of a share consumer.
        *("ShareFetch", "ShareAcknowledge"),
        # From every broker on a timer.
        "BrokerHeartbeat",
    }
)
fast_codec = compiled_codec if COMPILED_CODEC else struct_codec

_LARGE_BYTES = 512
_LARGE_ELEMENTS = 32


def encode(message: Struct, version: int) -> bytes:
    """The bytes of ``message`` in ``version``, or raise UnencodableMessage. Fields that it lacks are left out."""
    return b"".join(encode_parts(message, version, bytearray()))


def encode_parts(message: Struct, version: int, start: bytearray) -> list[Buffer]:
    """Like ``encode``, but in parts, so that record batches are not copied. The first part is ``start``, extended."""
    shape = type(message)
    try:
        if _is_hot(shape) or _elements_left(message, _LARGE_ELEMENTS) < 0:
            parts: list[Buffer] = fast_codec.encode(message, version, start)
        else:
            parts = _construct_codec().encode(message, version, start)
    except ValueError as error:
        raise UnencodableMessage(f"{shape.__name__} v{version}: {error}") from error
    return parts


def decode(shape: type[ShapeT], version: int, data: Buffer, max_elements: int | None = None) -> ShapeT:
    """Read a ``shape`` from ``data``, or raise MalformedMessage. Record batches are views of ``data``.

    ``max_elements`` caps the array elements and tagged fields of the whole message, and with them the time and memory
    that it can cost. Bytes after the message are ignored, as in Kafka: librdkafka leaves three after a Metadata.
    """
    return decode_prefix(shape, version, data, max_elements)[0]


def decode_prefix(shape: type[ShapeT], version: int, data: Buffer, max_elements: int | None) -> tuple[ShapeT, int]:
    """Like ``decode``, but also returns how many bytes follow the message."""
    size = len(data)
    allowed = size if max_elements is None or max_elements > size else max_elements  # each takes at least a byte
    back_end = fast_codec if _is_hot(shape) or size > _LARGE_BYTES else _construct_codec()
    try:
        message, end = back_end.decode(shape, version, data, allowed)
    except TooManyElements:
        if allowed == size:
            problem = f"its arrays announce more elements than its {size} bytes can hold"
        else:
            problem = f"its arrays hold more than {allowed} elements (socket.request.max.elements)"
        raise MalformedMessage(f"{shape.__name__} v{version}: {problem}") from None
    except ValueError as error:
        raise MalformedMessage(f"{shape.__name__} v{version}: {error}") from None
    return message, size - end


@cache
def _is_hot(shape: type[Struct]) -> bool:
    api = getattr(shape, "api", None)
    # A structure without an API is a stored record, and a restart reads those by the million.
    return api is None or api.name in HOT_APIS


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
