"""Typed messages to bytes and back."""

from typing import TypeVar

from odradek.wire import construct_codec
from odradek.wire.declaration import Struct

ShapeT = TypeVar("ShapeT", bound=Struct)


def encode(message: Struct, version: int) -> bytes:
    """The bytes of ``message`` in ``version``. Fields that this version lacks are left out."""
    return construct_codec.encode(message, version)


def decode(shape: type[ShapeT], version: int, data: bytes | bytearray | memoryview) -> ShapeT:
    """Read a ``shape`` from ``data``, or raise MalformedMessage.

    Bytes after the message are ignored, as in Kafka: librdkafka's request for all topics leaves three.
    """
    message: ShapeT = construct_codec.decode(shape, version, data)
    return message
