"""The records inside a batch. All numbers are varints, and a length of -1 means null.

length | attributes (one unused byte) | timestamp delta | offset delta | key | value | header count | headers
"""

from collections.abc import Iterator, Sequence

import msgspec

from odradek.wire.records.batch import HEADER_SIZE, NO_TIMESTAMP, Buffer, CorruptBatch, read_header
from odradek.wire.records.compression import decompress
from odradek.wire.records.varint import read_varint, wrap_int64, write_varint

Header = tuple[str, bytes | None]

_LARGEST_BATCH = 2**31 - 1
_NULL = write_varint(-1)
_ZERO = write_varint(0)


class Record(msgspec.Struct, frozen=True, gc=False):
    """One record, as in Kafka's `DefaultRecord`. A null value is a tombstone, which compaction takes as a deletion."""

    key: bytes | None = None
    value: bytes | None = None
    headers: Sequence[Header] = ()
    timestamp: int = NO_TIMESTAMP
    offset: int = 0


def read_records(batch: Buffer, max_inflated_bytes: int = _LARGEST_BATCH) -> Iterator[Record]:
    """Yield the records of one batch as a consumer sees them. Raises CorruptBatch. The CRC is not checked."""
    header = read_header(batch)
    if header.record_count == 0:
        return
    append_time = header.max_timestamp if header.has_log_append_time else None
    try:
        body = decompress(header.compression, memoryview(batch)[HEADER_SIZE : header.size], max_inflated_bytes)
        yield from parse_records(
            bytes(body), header.record_count, header.base_offset, header.base_timestamp, append_time
        )
    except (ValueError, IndexError) as error:
        raise CorruptBatch(f"The batch at offset {header.base_offset} is unreadable: {error!r}") from None


def parse_records(
    body: bytes, count: int, base_offset: int, base_timestamp: int, append_time: int | None = None
) -> Iterator[Record]:
    """Yield `count` records from uncompressed bytes. Raises ValueError or IndexError if they are malformed."""
    at = 0
    for _ in range(count):
        length, at = read_varint(body, at)
        end = at + length
        timestamp_delta, at = read_varint(body, at + 1, 64)
        offset_delta, at = read_varint(body, at)
        length, at = read_varint(body, at)
        key = None if length < 0 else body[at : (at := at + length)]
        length, at = read_varint(body, at)
        value = None if length < 0 else body[at : (at := at + length)]
        headers, at = _read_headers(body, at) if body[at] else ((), at + 1)
        if at != end or end > len(body):
            raise ValueError("a record's length disagrees with its fields")
        timestamp = base_timestamp + timestamp_delta if append_time is None else append_time
        if timestamp.bit_length() > 63:
            timestamp = wrap_int64(timestamp)
        yield Record(key, value, headers, timestamp, base_offset + offset_delta)


def _read_headers(body: bytes, at: int) -> tuple[tuple[Header, ...], int]:
    count, at = read_varint(body, at)
    headers = []
    for _ in range(count):
        name, at = _read_bytes(body, at)
        content, at = _read_bytes(body, at)
        if name is None:
            raise ValueError("a header has no name")
        # Kafka does not check that a name is UTF-8, and compaction must not alter one that is not.
        headers.append((name.decode(errors="surrogateescape"), content))
    return tuple(headers), at


def write_record(record: Record, offset_delta: int, base_timestamp: int) -> bytes:
    key, value, headers = record.key, record.value, record.headers
    delay_ms = record.timestamp - base_timestamp
    parts = [
        b"\0",
        write_varint(wrap_int64(delay_ms)) if delay_ms else _ZERO,
        write_varint(offset_delta),
        _NULL if key is None else write_varint(len(key)),
        key or b"",
        _NULL if value is None else write_varint(len(value)),
        value or b"",
        write_varint(len(headers)) if headers else _ZERO,
    ]
    for name, content in headers:
        _write_bytes(parts, name.encode(errors="surrogateescape"))
        _write_bytes(parts, content)
    fields = b"".join(parts)
    return write_varint(len(fields)) + fields


def _read_bytes(body: bytes, at: int) -> tuple[bytes | None, int]:
    length, at = read_varint(body, at)
    return (None, at) if length < 0 else (body[at : at + length], at + length)


def _write_bytes(parts: list[bytes], content: bytes | None) -> None:
    if content is None:
        parts.append(_NULL)
    else:
        parts += (write_varint(len(content)), content)
