"""The four codecs of a record batch, in the framings that Kafka's clients read and write.

A few kilobytes can inflate to gigabytes, so every decompressor here stops at a limit instead of measuring afterwards.
"""

import struct
import zlib
from collections.abc import Callable
from enum import IntEnum

import cramjam

from odradek.wire.declaration import Buffer


class Compression(IntEnum):
    """The low three bits of a batch's attributes."""

    NONE = 0
    GZIP = 1
    SNAPPY = 2
    LZ4 = 3
    ZSTD = 4

    @classmethod
    def named(cls, name: str) -> "Compression | None":
        """The codec that a `compression.type` setting names. None stands for "producer": keep what was sent."""
        if name == "producer":
            return None
        return cls.NONE if name == "uncompressed" else cls[name.upper()]


class CannotInflate(ValueError):
    """The bytes are not what their codec writes."""


class InflatesTooFar(ValueError):
    """The bytes inflate to more than the caller's limit."""


def compress(codec: Compression, data: Buffer, level: int | None = None) -> Buffer:
    """Compress at `level`, which means what it does in Kafka's `compression.<codec>.level` settings."""
    match codec:
        case Compression.NONE:
            return data
        case Compression.GZIP:
            return zlib.compress(data, -1 if level is None else level, _GZIP_FRAMING)
        case Compression.SNAPPY:
            return _snappy_in_xerial_frames(memoryview(data))
        case Compression.LZ4:
            return _lz4_frame(data, level)
        case Compression.ZSTD:
            return bytes(cramjam.zstd.compress(data, level=3 if level is None else level))


def decompress(codec: Compression, data: Buffer, limit: int) -> Buffer:
    """Inflate to at most `limit` bytes, in time and memory of that order. Raises CannotInflate or InflatesTooFar."""
    try:
        match codec:
            case Compression.NONE:
                return data
            case Compression.GZIP:
                return _inflate_gzip(memoryview(data), limit)
            case Compression.SNAPPY:
                return _inflate_snappy(memoryview(data), limit)
            case Compression.LZ4:
                return _inflate_by_trial(cramjam.lz4.decompress_into, _first_lz4_frame(memoryview(data)), limit)
            case Compression.ZSTD:
                return _inflate_by_trial(cramjam.zstd.decompress_into, data, limit)
    except (zlib.error, cramjam.DecompressionError, struct.error, OSError) as error:
        raise CannotInflate(f"bad {codec.name.lower()} data: {error}") from None


_GZIP_FRAMING = 16 + zlib.MAX_WBITS
_GZIP_MAGIC = b"\x1f\x8b"
_GZIP_STEP = 16 * 1024


def _inflate_gzip(data: memoryview, limit: int) -> Buffer:
    """Java reads one gzip member after another, and ignores what follows the last."""
    out = bytearray()
    member = zlib.decompressobj(_GZIP_FRAMING)
    at = 0
    while at < len(data):
        # In steps, because zlib copies whatever input is left at the end of each member.
        step = data[at : at + _GZIP_STEP]
        out += member.decompress(step, limit + 1 - len(out))
        if len(out) > limit:
            raise InflatesTooFar
        at += len(step) - len(member.unused_data)
        if member.eof:
            if data[at : at + 2] != _GZIP_MAGIC:
                return out
            member = zlib.decompressobj(_GZIP_FRAMING)
    raise CannotInflate("the gzip data ends early")


# Java and kafka-python frame snappy as the xerial library does: a header, then blocks that each follow their length.
# librdkafka sends one raw block.
_XERIAL_MAGIC = b"\x82SNAPPY\x00"
_XERIAL_HEADER = _XERIAL_MAGIC + struct.pack(">ii", 1, 1)
_XERIAL_BLOCK_SIZE = 32 * 1024
_LENGTH = struct.Struct(">I")


def _snappy_in_xerial_frames(data: memoryview) -> bytes:
    parts = [_XERIAL_HEADER]
    for at in range(0, len(data), _XERIAL_BLOCK_SIZE):
        block = bytes(cramjam.snappy.compress_raw(data[at : at + _XERIAL_BLOCK_SIZE]))
        parts += (_LENGTH.pack(len(block)), block)
    return b"".join(parts)


def _inflate_snappy(data: memoryview, limit: int) -> Buffer:
    if data[: len(_XERIAL_MAGIC)] != _XERIAL_MAGIC:
        return _inflate_snappy_block(data, limit)
    out = bytearray()
    at = 0
    while at < len(data):
        if data[at : at + len(_XERIAL_MAGIC)] == _XERIAL_MAGIC:  # one stream may follow another
            at += len(_XERIAL_HEADER)
            continue
        (length,) = _LENGTH.unpack_from(data, at)
        at += _LENGTH.size + length
        if at > len(data):
            raise CannotInflate("the snappy data ends early")
        out += _inflate_snappy_block(data[at - length : at], limit - len(out))
    return out


def _inflate_snappy_block(block: memoryview, limit: int) -> Buffer:
    size = cramjam.snappy.decompress_raw_len(block)
    if size > 22 * len(block):  # snappy's best is 64 bytes from 3, so don't allocate on this block's word
        raise CannotInflate("a snappy block announces more than it can hold")
    if size > limit:
        raise InflatesTooFar
    out = bytearray(size)
    cramjam.snappy.decompress_raw_into(block, out)
    return out


_LZ4_MAGIC = b"\x04\x22\x4d\x18"
_LZ4_INDEPENDENT_BLOCKS, _LZ4_BLOCK_CHECKSUMS, _LZ4_CONTENT_SIZE, _LZ4_CONTENT_CHECKSUM = 0x20, 0x10, 0x08, 0x04
_LZ4_BLOCK_SIZE = struct.Struct("<I")
_LZ4_DEFAULT_LEVEL = 9


def _lz4_frame(data: Buffer, level: int | None) -> bytes:
    # Kafka's default level selects lz4's fast compressor, and every other level its thorough one, which starts at 3.
    effort = 0 if level in (None, _LZ4_DEFAULT_LEVEL) else max(3, level or 0)
    compressor = cramjam.lz4.Compressor(level=effort, content_checksum=False, block_linked=False)
    compressor.compress(bytes(data))
    return bytes(compressor.finish())


def _first_lz4_frame(data: memoryview) -> memoryview:
    """Java reads one frame, of independent blocks. Records stored in any other way would stop every Java consumer."""
    if len(data) < 5 or data[:4] != _LZ4_MAGIC:
        raise CannotInflate("the lz4 data does not start with a frame")
    flags = data[4]
    if not flags & _LZ4_INDEPENDENT_BLOCKS:
        raise CannotInflate("the lz4 frame has linked blocks")
    at = 15 if flags & _LZ4_CONTENT_SIZE else 7
    block_checksum = 4 if flags & _LZ4_BLOCK_CHECKSUMS else 0
    while size := _LZ4_BLOCK_SIZE.unpack_from(data, at)[0]:
        at += 4 + (size & 0x7FFFFFFF) + block_checksum  # the top bit marks a block that is stored as it is
    return data[: at + (8 if flags & _LZ4_CONTENT_CHECKSUM else 4)]


def _inflate_by_trial(inflate_into: Callable[[Buffer, bytearray], int], data: Buffer, limit: int) -> Buffer:
    """A buffer of fixed size is cramjam's only brake, so try ever larger ones. The work stays linear."""
    size = min(limit, max(8 * len(data), 16 * 1024))
    while True:
        out = bytearray(size)
        try:
            return memoryview(out)[: inflate_into(data, out)]
        except cramjam.DecompressionError as error:
            if "failed to write whole buffer" not in str(error):
                raise
        if size == limit:
            raise InflatesTooFar
        del out
        size = limit if 8 * size > limit else 4 * size
