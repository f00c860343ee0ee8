"""The fast back end: for each (declaration, version), a flat function of `struct` calls, written on first use.

construct walks a tree of objects for every field, which costs fifty times as much. To read what was written:

    print(inspect.getsource(decoder(ProduceRequest, 13, True)))
"""

import struct
from typing import Any

from odradek.wire.declaration import Buffer, Struct
from odradek.wire.struct_decoder import decoder
from odradek.wire.struct_encoder import encoder


def encode(message: Struct, version: int, out: bytearray) -> list[Buffer]:
    """Encode a message after the bytes in `out`, and return all as parts. Raises ValueError."""
    shape = type(message)
    try:
        return encoder(shape, version, version >= shape.flexible_since)(message, out)
    except (struct.error, TypeError, AttributeError, OverflowError) as error:
        raise ValueError(str(error)) from error


def decode(shape: type[Struct], version: int, data: Buffer, max_elements: int) -> tuple[Any, int]:
    """The message and where it ends. Raises ValueError or TooManyElements."""
    try:
        message, _, end = decoder(shape, version, version >= shape.flexible_since)(memoryview(data), max_elements)
        return message, end
    except (struct.error, IndexError):
        raise ValueError("it ends early") from None
