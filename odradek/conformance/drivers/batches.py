"""Builds record batches, valid and invalid, and reads fetched ones."""

import time
from typing import Any

from msgspec.structs import replace

from odradek.conformance.verdicts import BAD_CRC, Difference, Failed
from odradek.wire.messages import fetch
from odradek.wire.records.batch import HEADER_SIZE, BatchHeader, has_valid_crc, iter_batches, read_header, seal
from odradek.wire.records.build import build_batch
from odradek.wire.records.record import Record, read_records

_MAX_INFLATED_BYTES = 64 * 1024 * 1024


def now_ms() -> int:
    return time.time_ns() // 1_000_000


def batch(*values: bytes | None, key: bytes | None = b"key", **options: Any) -> bytes:
    """Build a batch with a record for each value, or one if there is none. The options are `build_batch`'s."""
    return build_batch([Record(key, value, timestamp=now_ms()) for value in values or [b"value"]], **options)


def timed_batch(*timestamps: int, **options: Any) -> bytes:
    return build_batch([Record(b"key", b"value", timestamp=timestamp) for timestamp in timestamps], **options)


def altered(sound: bytes, body: bytes | None = None, **fields: Any) -> bytes:
    """The batch with other header fields or another body, and the size and CRC to match."""
    changed = bytearray(sound if body is None else sound[:HEADER_SIZE] + body)
    seal(replace(read_header(sound), **fields), changed)
    return bytes(changed)


def batches_in(fetched: fetch.PartitionData) -> list[tuple[BatchHeader, bytes]]:
    """The whole batches in an answer. Kafka may end a response with part of another."""
    found = [(header, bytes(data)) for header, data in iter_batches(fetched.records or b"")]
    for header, data in found:
        if not has_valid_crc(data):
            raise Failed(f"the batch at offset {header.base_offset} has a wrong CRC", Difference("Fetch", BAD_CRC))
    return found


def headers_in(fetched: fetch.PartitionData) -> list[BatchHeader]:
    return [header for header, _ in batches_in(fetched)]


def records_in(fetched: fetch.PartitionData) -> list[Record]:
    """The records in an answer, without transaction markers."""
    return [
        record
        for header, data in batches_in(fetched)
        if not header.is_control
        for record in read_records(data, _MAX_INFLATED_BYTES)
    ]


def offsets_in(fetched: fetch.PartitionData) -> list[int]:
    return [record.offset for record in records_in(fetched)]


def values_in(fetched: fetch.PartitionData) -> list[bytes | None]:
    return [record.value for record in records_in(fetched)]
