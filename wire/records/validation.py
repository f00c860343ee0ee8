"""What a leader checks, and changes, before it appends a producer's batch.

The checks run in Kafka's order, since the first that fails decides the error code. A batch that passes and needs no
change is returned as the same bytes, uncopied.
"""

import struct
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import msgspec

from odradek.wire.errors import ErrorCode, Refusal
from odradek.wire.records.batch import (
    COMPRESSION_BITS,
    CONTROL,
    HEADER_SIZE,
    LOG_APPEND_TIME,
    LOG_OVERHEAD,
    MAGIC,
    MAGIC_AT,
    BatchHeader,
    Buffer,
    CorruptBatch,
    compute_crc,
    read_header,
    seal,
    writable,
)
from odradek.wire.records.build import assemble
from odradek.wire.records.compression import CannotInflate, Compression, InflatesTooFar, decompress
from odradek.wire.records.record import parse_records, write_record
from odradek.wire.records.scan import Offender, scan_records

DEFAULT_MAX_INFLATED_BYTES = 64 * 1024 * 1024
MAX_RECORD_ERRORS = 1000

_INT64_MIN, _INT64_MAX = -(2**63), 2**63 - 1
_LENGTH = struct.Struct(">8xi")
_SMALLEST_MESSAGE = 14  # in format 0
_FIRST_PRODUCE_WITH_ZSTD = 7


class BatchRules(msgspec.Struct, frozen=True, kw_only=True):
    """The settings of a topic that bear on a produced batch."""

    max_message_bytes: int = 1024 * 1024 + LOG_OVERHEAD
    max_inflated_bytes: int = DEFAULT_MAX_INFLATED_BYTES
    compacted: bool = False
    compression: Compression | None = None  # None keeps the producer's
    compression_level: int | None = None
    log_append_time: bool = False
    timestamp_before_max_ms: int = _INT64_MAX
    timestamp_after_max_ms: int = 3_600_000

    @classmethod
    def from_settings(
        cls, setting: Callable[[str], Any], max_inflated_bytes: int = DEFAULT_MAX_INFLATED_BYTES
    ) -> "BatchRules":
        """`setting` looks up a parsed topic setting by name."""
        codec = Compression.named(setting("compression.type"))
        has_levels = codec in (Compression.GZIP, Compression.LZ4, Compression.ZSTD)
        return cls(
            max_message_bytes=setting("max.message.bytes"),
            # What the topic would take uncompressed, it takes compressed too.
            max_inflated_bytes=max(max_inflated_bytes, setting("max.message.bytes")),
            compacted="compact" in setting("cleanup.policy"),
            compression=codec,
            compression_level=setting(f"compression.{setting('compression.type')}.level") if has_levels else None,
            log_append_time=setting("message.timestamp.type") == "LogAppendTime",
            timestamp_before_max_ms=setting("message.timestamp.before.max.ms"),
            timestamp_after_max_ms=setting("message.timestamp.after.max.ms"),
        )


class RecordError(NamedTuple):
    batch_index: int
    message: str


class InvalidRecords(Refusal):
    """Some records break their topic's rules. The whole batch is refused, and the reply says which (KIP-467)."""

    def __init__(self, code: ErrorCode, message: str, record_errors: Sequence[RecordError]) -> None:
        super().__init__(code, message)
        self.record_errors = record_errors


class OldMessageFormat(Refusal):
    """The client wrote message format 0 or 1, usually because its `api_version` is pinned below 0.11."""

    def __init__(self, magic: int) -> None:
        super().__init__(ErrorCode.INVALID_RECORD, f"Message format {magic} is not supported; only format 2 is")
        self.magic = magic


class InflatedTooLarge(Refusal):
    """A compressed batch holds more than the broker is willing to inflate."""

    def __init__(self, limit: int) -> None:
        super().__init__(
            ErrorCode.MESSAGE_TOO_LARGE, f"The batch inflates to more than {limit} bytes (max.inflated.batch.bytes)"
        )


def validate(
    records: Buffer | None, rules: BatchRules, now_ms: int, *, partition: str = "", produce_version: int = 13
) -> tuple[BatchHeader, Buffer]:
    """Check the `records` field of one partition of a Produce, and return its batch, ready to stamp and append.

    `partition`, as in "orders-3", is for messages. A writable `records` may be changed in place. Raises Refusal.
    """
    header, batch = sole_batch(records, produce_version)
    _check_header(header, batch, rules)
    body = _inflate(header, batch, rules)

    earliest, latest = _INT64_MIN, _INT64_MAX
    if not rules.log_append_time:
        earliest = max(earliest, now_ms - rules.timestamp_before_max_ms)
        latest = min(latest, now_ms + rules.timestamp_after_max_ms)
    try:
        max_timestamp, in_order, offenders = scan_records(
            body, header.record_count, header.base_timestamp, earliest, latest, rules.compacted, MAX_RECORD_ERRORS
        )
    except ValueError as error:
        raise Refusal(ErrorCode.INVALID_RECORD, f"Invalid record batch: {error}") from None
    if offenders:
        raise _blame(offenders, rules, partition, earliest, latest)

    # The header's own maximum cannot be trusted: sarama before 1.45.1 leaves it unset.
    attributes = header.attributes & ~LOG_APPEND_TIME
    if rules.log_append_time:
        attributes, max_timestamp = attributes | LOG_APPEND_TIME, now_ms
    if rules.compression is not None:
        attributes = attributes & ~COMPRESSION_BITS | rules.compression
    if attributes == header.attributes and max_timestamp == header.max_timestamp and in_order:
        return header, batch

    same_codec = (attributes ^ header.attributes) & COMPRESSION_BITS == 0
    header.attributes, header.max_timestamp = attributes, max_timestamp
    if same_codec and in_order:
        changed = writable(batch)
        seal(header, changed)
    else:
        changed = assemble(header, body if in_order else _renumber(header, body), rules.compression_level)
        _check_size(header, rules)
    return header, changed


def sole_batch(records: Buffer | None, produce_version: int) -> tuple[BatchHeader, memoryview]:
    """From Produce v3 each partition carries exactly one batch, in format 2. A partial one after it is dropped."""
    view = memoryview(records or b"")
    size = _whole_batch_at(view, 0)
    if size is None:
        raise Refusal(ErrorCode.INVALID_RECORD, "A produce request must have one record batch for each partition")
    if view[MAGIC_AT] != MAGIC:
        raise OldMessageFormat(view[MAGIC_AT])
    if size < HEADER_SIZE:
        raise CorruptBatch(f"A record batch of {size} bytes is smaller than its header")
    header = read_header(view)
    if header.compression is Compression.ZSTD and produce_version < _FIRST_PRODUCE_WITH_ZSTD:
        raise Refusal(ErrorCode.UNSUPPORTED_COMPRESSION_TYPE, "zstd needs version 7 of Produce or a later one")
    if size == len(view):
        return header, view
    if _whole_batch_at(view, size) is not None:
        raise Refusal(ErrorCode.INVALID_RECORD, "A produce request may have only one record batch for each partition")
    return header, view[:size]


def _whole_batch_at(view: memoryview, at: int) -> int | None:
    """The size of the batch, in any message format, that starts at `at`. None if it is not all there."""
    left = len(view) - at
    if left < LOG_OVERHEAD:
        return None
    length: int = _LENGTH.unpack_from(view, at)[0]
    if length < _SMALLEST_MESSAGE:
        raise CorruptBatch(f"A record batch cannot have the length {length}")
    if left > MAGIC_AT and view[at + MAGIC_AT] > MAGIC:
        raise CorruptBatch(f"There is no message format {view[at + MAGIC_AT]}")
    return LOG_OVERHEAD + length if LOG_OVERHEAD + length <= left else None


def _check_header(header: BatchHeader, batch: Buffer, rules: BatchRules) -> None:
    if header.base_offset != 0:
        raise Refusal(ErrorCode.INVALID_RECORD, f"A produced batch must have base offset 0, not {header.base_offset}")
    _check_size(header, rules)
    if compute_crc(batch) != header.crc:
        raise CorruptBatch(f"The record batch does not match its CRC ({header.crc})")
    if header.record_count <= 0 or header.record_count != header.last_offset_delta + 1:
        problem = f"has {header.record_count} records and the offsets 0 to {header.last_offset_delta}"
    elif header.producer_id >= 0 and header.base_sequence < 0:
        problem = f"has a producer id and the sequence {header.base_sequence}"
    elif header.attributes & CONTROL:
        problem = "holds control records, which clients may not write"
    else:
        return
    raise Refusal(ErrorCode.INVALID_RECORD, f"The record batch {problem}")


def _check_size(header: BatchHeader, rules: BatchRules) -> None:
    if header.size > rules.max_message_bytes:
        raise Refusal(
            ErrorCode.MESSAGE_TOO_LARGE,
            f"The record batch has {header.size} bytes, and max.message.bytes is {rules.max_message_bytes}",
        )


def _inflate(header: BatchHeader, batch: memoryview, rules: BatchRules) -> Buffer:
    if not header.attributes & COMPRESSION_BITS:
        return batch[HEADER_SIZE:]
    try:
        return decompress(header.compression, batch[HEADER_SIZE:], rules.max_inflated_bytes)
    except InflatesTooFar:
        raise InflatedTooLarge(rules.max_inflated_bytes) from None
    except CannotInflate as error:
        raise Refusal(ErrorCode.INVALID_RECORD, f"Invalid record batch: {error}") from None


def _renumber(header: BatchHeader, body: Buffer) -> bytes:
    records = parse_records(bytes(body), header.record_count, 0, header.base_timestamp)
    return b"".join([write_record(record, index, header.base_timestamp) for index, record in enumerate(records)])


def _blame(offenders: list[Offender], rules: BatchRules, partition: str, earliest: int, latest: int) -> InvalidRecords:
    errors = []
    code = ErrorCode.INVALID_RECORD
    for index, offset, timestamp, has_key in offenders:
        if rules.compacted and not has_key:
            message = f"Compacted topic cannot accept message without key in topic partition {partition}"
        else:
            code = ErrorCode.INVALID_TIMESTAMP
            message = (
                f"Timestamp {timestamp} of message with offset {offset} is out of range. "
                f"The timestamp should be within [{earliest}, {latest}]"
            )
        errors.append(RecordError(index, message))
    return InvalidRecords(code, "One or more records have been rejected", errors)
