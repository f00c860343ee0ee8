"""A partition's files, ours or Kafka's, read as they are. Nothing is repaired or written, and damage is reported."""

from collections.abc import Iterator, Sequence
from contextlib import ExitStack, suppress
from pathlib import Path
from typing import Any, BinaryIO, NamedTuple

from odradek.coordinator.internal_records import camel_case
from odradek.storage import snapshots
from odradek.storage.producers import WrittenBatch
from odradek.storage.segment_files import LAYOUTS, LOG, OFFSET_INDEX, TIME_INDEX, TRANSACTION_INDEX
from odradek.wire.records.batch import (
    HEADER_SIZE,
    LOG_OVERHEAD,
    MAGIC,
    MAGIC_AT,
    BatchHeader,
    CorruptBatch,
    has_valid_crc,
    read_header,
)
from odradek.wire.records.record import Record, read_records

KINDS = (LOG, *LAYOUTS, snapshots.SNAPSHOT)

_MAX_INFLATED_BYTES = 512 * 1024 * 1024
_PAGE_BYTES = 1024 * 1024
_KAFKAS_NAMES = {"create_time": "CreateTime", "log_append_time": "LogAppendTime"}


class Damage(NamedTuple):
    position: int
    problem: str
    unreadable_bytes: int = 0  # from there to the end


class Batch(NamedTuple):
    position: int
    header: BatchHeader
    data: bytes
    is_valid: bool
    records: list[Record]

    @property
    def time_field(self) -> str:
        return "log_append_time" if self.header.has_log_append_time else "create_time"


class Entry(NamedTuple):
    position: int
    fields: dict[str, Any]
    batches: Sequence[WrittenBatch] = ()  # those that a snapshot has of a producer


def base_offset_of(path: Path) -> int | None:
    stem = path.name.partition(".")[0]
    return int(stem) if stem.isdecimal() and len(stem) == 20 else None


def kind_of(path: Path) -> str | None:
    """The kind of a file, by its suffix. One that is being added or removed has another, as in `.log.deleted`."""
    return next((suffix for suffix in reversed(path.suffixes) if suffix in KINDS), None)


def _headers(file: BinaryIO, at: int = 0) -> Iterator[tuple[int, BatchHeader] | Damage]:
    """Damage comes last: past a wrong size, nothing tells where the next batch starts."""
    size = file.seek(0, 2)
    while at < size:
        file.seek(at)
        data = file.read(HEADER_SIZE)
        if not any(data) and not any(page.strip(b"\0") for page in iter(lambda: file.read(_PAGE_BYTES), b"")):
            return  # log.preallocate fills a segment with zeros
        header = read_header(data.ljust(HEADER_SIZE, b"\0"))
        if len(data) > MAGIC_AT and header.magic in (0, 1) and LOG_OVERHEAD < header.size <= size - at:
            problem = f"message format {header.magic}, from before Kafka 0.11, which we cannot read"
        elif len(data) == HEADER_SIZE and (header.size < HEADER_SIZE or header.magic != MAGIC):
            problem = f"no batch starts here (size {header.size}, magic {header.magic})"
        elif len(data) < HEADER_SIZE or header.size > size - at:
            problem = "the last batch is cut short, or its size is wrong"
        else:
            yield at, header
            at += header.size
            continue
        yield Damage(at, f"{problem}: {size - at} bytes are unreadable", size - at)
        return


def read_segment(path: Path, deep: bool) -> Iterator[Batch | Damage]:
    next_offset = base_offset_of(path) or 0
    with path.open("rb") as file:
        for found in _headers(file):
            if isinstance(found, Damage):
                yield found
                return
            at, header = found
            file.seek(at)
            data = file.read(header.size)
            is_valid, records, problems = has_valid_crc(data), [], []
            if not is_valid:
                problems.append(f"the batch at offset {header.base_offset} fails its CRC")
            if header.base_offset < next_offset:  # the CRC does not cover it
                problems.append(f"offset {header.base_offset} comes where at least {next_offset} was due")
            try:
                records = list(read_records(data, _MAX_INFLATED_BYTES)) if deep else []
            except CorruptBatch as error:
                problems.append(str(error.message))
            yield Batch(at, header, data, is_valid, records)
            yield from (Damage(at, problem) for problem in problems)
            next_offset = (header.last_offset if is_valid else header.base_offset) + 1


def read_index(path: Path, kind: str) -> Iterator[Entry | Damage]:
    """Read an index, and check it against its segment if that is in the same folder."""
    layout, data, base = LAYOUTS[kind], path.read_bytes(), base_offset_of(path)
    if base is None:
        yield Damage(0, "its name is not a base offset of 20 digits, which its entries count from")
        return
    whole = len(data) - len(data) % layout.size
    used = -(-len(data[:whole].rstrip(b"\0")) // layout.size) * layout.size  # Kafka pads a live index with zeros
    segment = path.with_name(path.name.replace(kind, LOG))
    with ExitStack() as stack:
        file = stack.enter_context(segment.open("rb")) if segment.is_file() else None
        walk, previous = _Walk(file) if file else None, None
        for number, row in enumerate(layout.iter_unpack(data[:used])):
            fields = _index_fields(kind, base, row)
            yield Entry(number * layout.size, fields)
            offset = fields["last_offset" if kind == TRANSACTION_INDEX else "offset"]
            if previous is not None and offset <= previous:
                yield Damage(number * layout.size, f"offset {offset} follows {previous}")
            elif walk and (problem := walk.disagreement(kind, offset, fields)):
                yield Damage(number * layout.size, problem)
            previous = offset
    if whole < len(data):
        yield Damage(whole, "the last entry is cut short")


def _index_fields(kind: str, base: int, row: tuple[int, ...]) -> dict[str, int]:
    if kind == OFFSET_INDEX:
        return {"offset": base + row[0], "position": row[1]}
    if kind == TIME_INDEX:
        return {"timestamp": row[0], "offset": base + row[1]}
    return dict(zip(("version", "producer_id", "first_offset", "last_offset", "last_stable_offset"), row, strict=True))


class _Walk:
    """One pass over a segment's headers, in step with an index."""

    def __init__(self, file: BinaryIO) -> None:
        self._ahead = (found for found in _headers(file) if not isinstance(found, Damage))
        self._current = next(self._ahead, None)

    def disagreement(self, kind: str, offset: int, fields: dict[str, int]) -> str | None:
        passed = set()
        while self._current and self._current[1].last_offset < offset:
            passed.add(self._current[0])
            self._current = next(self._ahead, None)
        if self._current is None or self._current[1].base_offset > offset:
            return f"the segment has no offset {offset}"
        at, header = self._current
        # A follower on Kafka 3 indexes several batches at once: the last one's offset, the first one's position.
        if kind == OFFSET_INDEX and fields["position"] not in (at, *passed):
            return f"offset {offset} is at position {at} of the segment, not {fields['position']}"
        if kind == TIME_INDEX and fields["timestamp"] != header.max_timestamp:
            return f"the batch with offset {offset} has timestamp {header.max_timestamp}, not {fields['timestamp']}"
        if kind == TRANSACTION_INDEX and not (header.is_control and header.producer_id == fields["producer_id"]):
            return f"offset {offset} is no marker of producer {fields['producer_id']}"
        return None


def read_snapshot(path: Path) -> Iterator[Entry | Damage]:
    try:
        producers = snapshots.decode(path.read_bytes(), base_offset_of(path) or 0)
    except ValueError as error:
        yield Damage(0, str(error))
        return
    for producer in producers.all():
        fields = {
            "producer_id": producer.id,
            "producer_epoch": producer.epoch,
            "coordinator_epoch": producer.coordinator_epoch,
            "current_txn_first_offset": producer.transaction_start,
            "last_timestamp": producer.last_timestamp,
            "last_sequence": producer.last_sequence,
            "last_offset": producer.last_offset,
        }
        yield Entry(0, fields, producer.batches)


def batch_fields(batch: Batch) -> dict[str, Any]:
    header, codec = batch.header, "unknown"
    with suppress(CorruptBatch):
        codec = header.compression.name.lower()
    return {
        "base_offset": header.base_offset,
        "last_offset": header.last_offset,
        "count": header.record_count,
        "base_sequence": header.base_sequence,
        "last_sequence": header.last_sequence,
        "producer_id": header.producer_id,
        "producer_epoch": header.producer_epoch,
        "partition_leader_epoch": header.leader_epoch,
        "is_transactional": header.is_transactional,
        "is_control": header.is_control,
        "delete_horizon_ms": header.delete_horizon_ms,
        "position": batch.position,
        batch.time_field: header.max_timestamp,
        "size": header.size,
        "magic": header.magic,
        "compresscodec": codec,
        "crc": header.crc,
        "isvalid": batch.is_valid,
    }


def labelled(fields: dict[str, Any]) -> str:
    """Fields as one line, under the names that Kafka's tool gives them."""
    return " ".join(
        f"{_KAFKAS_NAMES.get(name) or camel_case(name)}: {field_text(value)}" for name, value in fields.items()
    )


def field_text(value: object) -> str:
    if isinstance(value, bytes):
        return value.decode(errors="backslashreplace")
    return "null" if value is None else str(value).lower() if isinstance(value, bool) else str(value)
