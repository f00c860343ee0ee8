"""Builds batches: new ones for coordinators and tools, and thinned ones for the cleaner.

Kafka's counterpart is `MemoryRecordsBuilder`.
"""

from collections.abc import Iterable, Iterator, Sequence

import msgspec

from odradek.wire.records.batch import (
    COMPRESSION_BITS,
    CONTROL,
    DELETE_HORIZON,
    HEADER_SIZE,
    MAGIC,
    NO_PRODUCER_ID,
    NO_TIMESTAMP,
    TRANSACTIONAL,
    BatchHeader,
    Buffer,
    seal,
)
from odradek.wire.records.compression import Compression, compress
from odradek.wire.records.record import Record, write_record
from odradek.wire.records.varint import write_varint

_MAX_DELTA_BYTES = 16  # the attributes, and the deltas of timestamp and offset at their longest
_MAX_VARINT_BYTES = 5


def max_size_of(record: Record) -> int:
    """An upper bound on the bytes that a record takes in an uncompressed batch."""
    size = _MAX_DELTA_BYTES + len(record.key or b"") + len(record.value or b"")
    for name, value in record.headers:
        size += len(name.encode(errors="surrogateescape")) + len(value or b"")
    # Its own length, those of key and value, the header count, and two for each header. None exceeds the first.
    lengths = 4 + 2 * len(record.headers)
    return size + lengths * len(write_varint(size + lengths * _MAX_VARINT_BYTES))


def split_records(records: Iterable[Record], max_bytes: int) -> Iterator[list[Record]]:
    """Yield the records in order, in lists that each fit an uncompressed batch of `max_bytes`.

    A record that may not fit even alone gets a list of its own, and it is for the caller to refuse it.
    """
    batch: list[Record] = []
    size = HEADER_SIZE
    for record in records:
        record_size = max_size_of(record)
        if batch and size + record_size > max_bytes:
            yield batch
            batch, size = [], HEADER_SIZE
        batch.append(record)
        size += record_size
    if batch:
        yield batch


def build_batch(
    records: Sequence[Record],
    *,
    compression: Compression = Compression.NONE,
    producer_id: int = NO_PRODUCER_ID,
    producer_epoch: int = -1,
    base_sequence: int = -1,
    transactional: bool = False,
    control: bool = False,
    base_offset: int = 0,
    leader_epoch: int = -1,
) -> bytes:
    """Put records in a batch, numbered from `base_offset` whatever offsets they carry."""
    if not records:
        raise ValueError("a new batch needs at least one record")
    header = BatchHeader(
        base_offset=base_offset,
        size=0,
        leader_epoch=leader_epoch,
        magic=MAGIC,
        crc=0,
        attributes=compression | (TRANSACTIONAL if transactional else 0) | (CONTROL if control else 0),
        last_offset_delta=len(records) - 1,
        base_timestamp=records[0].timestamp,
        max_timestamp=max(record.timestamp for record in records),
        producer_id=producer_id,
        producer_epoch=producer_epoch,
        base_sequence=base_sequence,
        record_count=len(records),
    )
    body = b"".join([write_record(record, index, header.base_timestamp) for index, record in enumerate(records)])
    return bytes(assemble(header, body))


def rebuild_batch(header: BatchHeader, kept_records: Sequence[Record], delete_horizon_ms: int | None = None) -> bytes:
    """The batch of `header` with only `kept_records` in it, which may be none.

    Its offset range and producer fields stay, since sequences and the log end offset are recovered from them. A delete
    horizon that the batch already has stays too, unless another is given.
    """
    header = msgspec.structs.replace(header, record_count=len(kept_records))
    if not kept_records:
        header.attributes &= ~(COMPRESSION_BITS | DELETE_HORIZON)
        header.base_timestamp = NO_TIMESTAMP
        return bytes(assemble(header, b""))
    if delete_horizon_ms is not None:
        header.attributes |= DELETE_HORIZON
        header.base_timestamp = delete_horizon_ms
    elif header.delete_horizon_ms is None:
        header.base_timestamp = kept_records[0].timestamp
    if not header.has_log_append_time:
        header.max_timestamp = max(record.timestamp for record in kept_records)
    parts = [write_record(record, record.offset - header.base_offset, header.base_timestamp) for record in kept_records]
    return bytes(assemble(header, b"".join(parts)))


def assemble(header: BatchHeader, body: Buffer, level: int | None = None) -> bytearray:
    """Compress encoded records as `header` says and put it in front of them. Sets the header's size and CRC."""
    batch = bytearray(HEADER_SIZE)
    batch += compress(header.compression, body, level)
    seal(header, batch)
    return batch
