"""Message formats 0 and 1, which held records before batches did.

A set is a row of messages, each with an offset and a size in front. A compressed message has a set as its value.
"""

import struct
import zlib
from typing import NamedTuple

from odradek.conformance.verdicts import Failed
from odradek.wire.declaration import Buffer
from odradek.wire.records.compression import Compression, compress, decompress

_OFFSET_AND_SIZE = struct.Struct(">qi")
_CRC, _LENGTH, _TIMESTAMP = struct.Struct(">I"), struct.Struct(">i"), struct.Struct(">q")
_CODEC_BITS = 0b111
_MAX_INFLATED_BYTES = 64 * 1024 * 1024


class Message(NamedTuple):
    magic: int
    offset: int
    key: bytes | None
    value: bytes | None
    timestamp: int = -1
    """Format 0 has none."""


def message_set(*messages: Message, codec: Compression = Compression.NONE) -> bytes:
    plain = b"".join(map(_entry, messages))
    if codec is Compression.NONE:
        return plain
    return _entry(messages[-1]._replace(key=None, value=bytes(compress(codec, plain))), codec)


def messages_in(records: Buffer | None) -> list[Message]:
    """The whole messages in a message set, with those that are compressed taken out of their wrappers."""
    found, rest = [], bytes(records or b"")
    while len(rest) >= _OFFSET_AND_SIZE.size:
        offset, size = _OFFSET_AND_SIZE.unpack_from(rest)
        body, rest = rest[_OFFSET_AND_SIZE.size :][:size], rest[_OFFSET_AND_SIZE.size :][size:]
        if len(body) == size:
            found += _read(offset, body)
    return found


def _entry(message: Message, codec: Compression = Compression.NONE) -> bytes:
    checked = bytes([message.magic, codec]) + _TIMESTAMP.pack(message.timestamp) * message.magic
    for part in (message.key, message.value):
        checked += _LENGTH.pack(-1) if part is None else _LENGTH.pack(len(part)) + part
    body = _CRC.pack(zlib.crc32(checked)) + checked
    return _OFFSET_AND_SIZE.pack(message.offset, len(body)) + body


def _read(offset: int, body: bytes) -> list[Message]:
    checked = body[_CRC.size :]
    magic, attributes = checked[:2]
    if magic > 1:
        raise Failed(f"the format at offset {offset}: expected 0 or 1, received {magic}")
    if _CRC.pack(zlib.crc32(checked)) != body[: _CRC.size]:
        raise Failed(f"the message at offset {offset} has a wrong CRC")
    timestamp = _TIMESTAMP.unpack_from(checked, 2)[0] if magic else -1
    key, rest = _take_bytes(checked[2 + _TIMESTAMP.size * magic :])
    value, _ = _take_bytes(rest)
    if (codec := Compression(attributes & _CODEC_BITS)) is Compression.NONE:
        return [Message(magic, offset, key, value, timestamp)]
    inner = messages_in(decompress(codec, value or b"", _MAX_INFLATED_BYTES))
    # The wrapper has the last message's offset. Inside it they are true in format 0, and relative in format 1.
    base = offset - inner[-1].offset if magic else 0
    return [each._replace(offset=base + each.offset) for each in inner]


def _take_bytes(data: bytes) -> tuple[bytes | None, bytes]:
    (length,), rest = _LENGTH.unpack_from(data), data[_LENGTH.size :]
    return (None, rest) if length < 0 else (rest[:length], rest[length:])
