"""Checks a producer's batch, and changes it, before a leader appends it. Kafka's counterpart is `LogValidator`.

The checks run in Kafka's order, since the first that fails decides the error code. A batch that passes and needs no
change is returned as the same bytes, uncopied.
"""

import struct
from collections.abc import Callable
from typing import Any

import msgspec

from odradek.wire.errors import ErrorCode
from odradek.wire.records.batch import (
    COMPRESSION_BITS,
    CONTROL,
    HEADER_SIZE,
    LOG_APPEND_TIME,
    LOG_OVERHEAD,
    MAGIC,
    MAGIC_AT,
    TRANSACTIONAL,
    BatchHeader,
    Buffer,
    read_header,
    seal,
    writable,
)
from odradek.wire.records.build import assemble
from odradek.wire.records.compression import CannotInflate, Compression, InflatesTooFar, decompress
from odradek.wire.records.record import parse_records, write_record
from odradek.wire.records.refusals import (
    BadBatch,
    BadFraming,
    InflatedTooLarge,
    InvalidRecords,
    OldMessageFormat,
    RecordError,
)
from odradek.wire.records.scan import ANY_TIME, Offender, scan_records, survey_batch, time_bounds

DEFAULT_MAX_INFLATED_BYTES = 64 * 1024 * 1024
MAX_RECORD_ERRORS = 1000

_INT64_MAX = 2**63 - 1
_LENGTH = struct.Struct(">8xi")
_SMALLEST_MESSAGE = 14  # in format 0
_FIRST_PRODUCE_WITH_ZSTD = 7
_QUICKLY_COMPRESSED_BYTES = 256 * 1024
_QUICKLY_RENUMBERED_BYTES = 32 * 1024
# An empty header is two bytes, and compresses to nothing, but whoever reads it later makes objects of about this size.
_BYTES_PER_OBJECT = 64


class BatchRules(msgspec.Struct, frozen=True, kw_only=True):
    """The settings of a topic that bear on a produced batch."""

    max_message_bytes: int = 1024 * 1024 + LOG_OVERHEAD
    max_inflated_bytes: int = DEFAULT_MAX_INFLATED_BYTES
    max_inflated_record_bytes: int = 2**31 - 9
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
        """Build the rules from `setting`, which looks up a parsed topic setting by name."""
        codec = Compression.named(setting("compression.type"))
        has_levels = codec in (Compression.GZIP, Compression.LZ4, Compression.ZSTD)
        return cls(
            max_message_bytes=setting("max.message.bytes"),
            # What the topic would take uncompressed, it takes compressed too.
            max_inflated_bytes=max(max_inflated_bytes, setting("max.message.bytes")),
            max_inflated_record_bytes=setting("max.decompressed.message.bytes"),
            compacted="compact" in setting("cleanup.policy"),
            compression=codec,
            compression_level=setting(f"compression.{setting('compression.type')}.level") if has_levels else None,
            log_append_time=setting("message.timestamp.type") == "LogAppendTime",
            timestamp_before_max_ms=setting("message.timestamp.before.max.ms"),
            timestamp_after_max_ms=setting("message.timestamp.after.max.ms"),
        )


class SlowToRewrite(Exception):
    """A sound batch must be compressed or numbered anew, and that would take more than some milliseconds."""


def validate(
    records: Buffer | None,
    rules: BatchRules,
    now_ms: int,
    partition: str = "",
    produce_version: int = 13,
    in_a_hurry: bool = False,
) -> tuple[BatchHeader, Buffer]:
    """Check the `records` field of one partition of a Produce, and return its batch, ready to stamp and append.

    `partition`, as in "orders-3", is for messages. A writable `records` may be changed in place. Raises BadBatch,
    and to a caller who is `in_a_hurry` SlowToRewrite.
    """
    batch = b"" if records is None else records
    survey = survey_batch(
        batch,
        rules.max_message_bytes,
        now_ms,
        rules.timestamp_before_max_ms,
        rules.timestamp_after_max_ms,
        rules.compacted,
    )
    if survey is None:  # it is refused, or else a partial batch is cut from its end
        return validate(sole_batch(batch, produce_version)[1], rules, now_ms, partition, produce_version, in_a_hurry)
    header, is_intact, max_timestamp = survey
    if produce_version < _FIRST_PRODUCE_WITH_ZSTD:
        _refuse_zstd(header)
    _check_header(header, is_intact, rules)
    body, in_order = None, True
    if max_timestamp is None:
        body = _inflate(header, batch, rules)
        max_timestamp, in_order = _check_records(header, body, rules, now_ms, partition)
    if (
        max_timestamp != header.max_timestamp  # sarama before 1.45.1 leaves it unset
        or header.attributes & LOG_APPEND_TIME
        or rules.log_append_time
        or rules.compression is not None
        or not in_order
    ):
        batch = _correct(header, batch, body, max_timestamp, in_order, rules, now_ms, in_a_hurry)
    return header, batch


def _correct(
    header: BatchHeader,
    batch: Buffer,
    body: Buffer | None,
    max_timestamp: int,
    in_order: bool,
    rules: BatchRules,
    now_ms: int,
    in_a_hurry: bool,
) -> Buffer:
    """Give a batch and its header the timestamp, codec and offsets that it is stored with. `body` is it inflated."""
    attributes = header.attributes & ~LOG_APPEND_TIME
    if rules.log_append_time:
        if header.has_log_append_time:
            why = "Invalid timestamp type in message {}. Producer should not set timestamp type to LogAppendTime."
            indexes = range(min(header.record_count, MAX_RECORD_ERRORS))
            raise InvalidRecords([RecordError(index, why.format(index)) for index in indexes], bad_timestamp=True)
        attributes, max_timestamp = attributes | LOG_APPEND_TIME, now_ms
    codec = attributes & COMPRESSION_BITS if rules.compression is None else rules.compression

    if changes_codec := codec != attributes & COMPRESSION_BITS:
        _check_producer(header)
    if changes_codec or not in_order:
        body = body or memoryview(batch)[HEADER_SIZE:]
        if in_a_hurry and len(body) > (_QUICKLY_COMPRESSED_BYTES if in_order else _QUICKLY_RENUMBERED_BYTES):
            raise SlowToRewrite
        header.attributes, header.max_timestamp = attributes & (LOG_APPEND_TIME | TRANSACTIONAL) | codec, max_timestamp
        batch = assemble(header, body if in_order else _renumber(header, body), rules.compression_level)
        if header.size > rules.max_message_bytes:
            raise _too_large(header, rules)
    elif attributes != header.attributes or max_timestamp != header.max_timestamp:
        header.attributes, header.max_timestamp = attributes, max_timestamp
        seal(header, batch := writable(batch))
    return batch


def _check_producer(header: BatchHeader) -> None:
    """Refuse an incomplete producer. Kafka notices one only when it builds the batch anew, and has no code for it."""
    if header.producer_id == -1:
        if header.attributes & TRANSACTIONAL:
            raise BadBatch(ErrorCode.UNKNOWN_SERVER_ERROR, "the batch is transactional, and has no producer id")
    elif header.producer_epoch == -1 or header.base_sequence < 0:
        raise BadBatch(ErrorCode.UNKNOWN_SERVER_ERROR, "the batch has a producer id, and no epoch or no sequence")


def sole_batch(records: Buffer | None, produce_version: int) -> tuple[BatchHeader, memoryview]:
    """Return the one batch in format 2 that a partition carries from Produce v3. A partial one after it is dropped."""
    view = memoryview(b"" if records is None else records)
    if len(view) >= HEADER_SIZE:
        header = read_header(view)
        if header.size == len(view) and header.magic == MAGIC and produce_version >= _FIRST_PRODUCE_WITH_ZSTD:
            return header, view  # as nearly always
    size = _whole_batch_at(view, 0)
    if size is None:
        raise BadFraming(ErrorCode.INVALID_RECORD, "there is no whole record batch")
    if view[MAGIC_AT] != MAGIC:
        raise OldMessageFormat(view[MAGIC_AT])
    if size < HEADER_SIZE:
        raise BadFraming(ErrorCode.CORRUPT_MESSAGE, f"a batch of {size} bytes is smaller than its header")
    header = read_header(view)
    if produce_version < _FIRST_PRODUCE_WITH_ZSTD:
        _refuse_zstd(header)
    if size == len(view):
        return header, view
    if _whole_batch_at(view, size) is not None:
        raise BadFraming(ErrorCode.INVALID_RECORD, "there is more than one record batch")
    return header, view[:size]


def _refuse_zstd(header: BatchHeader) -> None:
    if header.attributes & COMPRESSION_BITS == Compression.ZSTD:
        raise BadFraming(ErrorCode.UNSUPPORTED_COMPRESSION_TYPE, "zstd needs version 7 of Produce or a later one")


def _whole_batch_at(view: memoryview, at: int) -> int | None:
    """The size of the batch, in any message format, that starts at `at`. None if it is not all there."""
    left = len(view) - at
    if left < LOG_OVERHEAD:
        return None
    length: int = _LENGTH.unpack_from(view, at)[0]
    if length < _SMALLEST_MESSAGE:
        reason = f"Record size {length} is less than the minimum record overhead ({_SMALLEST_MESSAGE})"
    elif left > MAGIC_AT and view[at + MAGIC_AT] > MAGIC:
        reason = f"Invalid magic found in record: {view.cast('b')[at + MAGIC_AT]}"
    else:
        return LOG_OVERHEAD + length if LOG_OVERHEAD + length <= left else None
    raise BadFraming(ErrorCode.CORRUPT_MESSAGE, reason, tell_client=at == 0)


def _check_header(header: BatchHeader, is_intact: bool, rules: BatchRules) -> None:
    if header.base_offset != 0:
        raise _invalid(f"the base offset is {header.base_offset}, not 0")
    if header.size > rules.max_message_bytes:
        raise _too_large(header, rules)
    if not is_intact:
        raise BadBatch(ErrorCode.CORRUPT_MESSAGE, "the batch does not match its CRC")
    if header.record_count <= 0 or header.record_count != header.last_offset_delta + 1:
        raise _invalid(f"the batch has {header.record_count} records and the offsets 0 to {header.last_offset_delta}")
    if header.base_sequence < 0 <= header.producer_id:
        raise _invalid(f"the batch has a producer id and the sequence {header.base_sequence}")
    if header.attributes & CONTROL:
        raise _invalid("clients may not write control records")


def _too_large(header: BatchHeader, rules: BatchRules) -> BadBatch:
    reason = f"the batch has {header.size} bytes, and max.message.bytes is {rules.max_message_bytes}"
    return BadBatch(ErrorCode.MESSAGE_TOO_LARGE, reason)


def _inflate(header: BatchHeader, batch: Buffer, rules: BatchRules) -> Buffer:
    """The batch's records, decompressed if need be."""
    body, codec = memoryview(batch)[HEADER_SIZE:], header.attributes & COMPRESSION_BITS
    if codec > Compression.ZSTD:
        raise _invalid(f"there is no compression codec {codec}")
    try:
        return decompress(header.compression, body, rules.max_inflated_bytes) if codec else body
    except InflatesTooFar:
        raise InflatedTooLarge(rules.max_inflated_bytes) from None
    except CannotInflate as error:
        raise _invalid(str(error)) from None


def _check_records(
    header: BatchHeader, body: Buffer, rules: BatchRules, now_ms: int, partition: str
) -> tuple[int, bool]:
    """Check records that are not plain. Return the greatest timestamp, and whether they are numbered 0, 1 and so on."""
    earliest, latest = ANY_TIME
    if not rules.log_append_time:
        earliest, latest = time_bounds(now_ms, rules.timestamp_before_max_ms, rules.timestamp_after_max_ms)
    count = header.record_count
    if count > len(body):
        raise _invalid(f"{len(body)} bytes cannot hold {count} records")
    max_objects = rules.max_inflated_bytes // _BYTES_PER_OBJECT
    if header.size > max_objects:
        max_objects = header.size
    try:
        if count > max_objects:
            raise OverflowError
        max_timestamp, max_length, in_order, offenders = scan_records(
            body,
            count,
            header.base_timestamp,
            earliest,
            latest,
            rules.compacted,
            MAX_RECORD_ERRORS,
            max_objects - count,
        )
    except OverflowError:
        raise InflatedTooLarge(max_objects, "records and headers") from None
    except ValueError as error:
        raise _invalid(str(error)) from None
    if header.attributes & COMPRESSION_BITS:
        if max_length > rules.max_inflated_record_bytes:
            raise _invalid(f"a record inflates to {max_length} bytes, which is over max.decompressed.message.bytes")
        if not in_order:
            raise _invalid("the offsets of the compressed records are not consecutive")
    if offenders:
        raise _blame(offenders, rules, partition, earliest, latest)
    return max_timestamp, in_order


def _blame(offenders: list[Offender], rules: BatchRules, partition: str, earliest: int, latest: int) -> InvalidRecords:
    """Clients hand these messages to the application, so they are Kafka's."""
    errors = []
    bad_timestamp = False
    for index, offset, timestamp, has_key in offenders:
        if rules.compacted and not has_key:
            message = f"Compacted topic cannot accept message without key in topic partition {partition}"
        else:
            bad_timestamp = True
            message = (
                f"Timestamp {timestamp} of message with offset {offset} is out of range. "
                f"The timestamp should be within [{earliest}, {latest}]"
            )
        errors.append(RecordError(index, message))
    return InvalidRecords(errors, bad_timestamp=bad_timestamp)


def _renumber(header: BatchHeader, body: Buffer) -> bytes:
    """Kafka accepts uncompressed records with any offsets. Left alone, they would claim those of other batches."""
    records = parse_records(bytes(body), header.record_count, 0, header.base_timestamp)
    return b"".join([write_record(record, index, header.base_timestamp) for index, record in enumerate(records)])


def _invalid(reason: str) -> BadBatch:
    return BadBatch(ErrorCode.INVALID_RECORD, reason)
