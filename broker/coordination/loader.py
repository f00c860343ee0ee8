"""Writes a shard's records as batches, and reads them all back. Kafka's counterpart is `CoordinatorLoaderImpl`."""

from collections.abc import Iterator, Sequence
from itertools import islice
from typing import Any

import trio

from odradek.broker.replication.partition import Partition
from odradek.coordinator.outcome import Producer, Shard
from odradek.wire.errors import ErrorCode, Refusal
from odradek.wire.records.batch import BatchHeader
from odradek.wire.records.build import build_batch, split_records
from odradek.wire.records.control import read_marker
from odradek.wire.records.record import Record, read_records

_RECORDS_PER_STEP = 200


def split_into_batches(
    shard: Shard, records: Sequence[Any], now_ms: int, max_bytes: int, producer: Producer | None
) -> Iterator[tuple[bytes, int]]:
    """Yield each batch with its number of records. Refuses a record that does not fit a batch of its own."""
    for run in split_records((Record(*shard.encode(record), timestamp=now_ms) for record in records), max_bytes):
        batch = _build(run, producer)
        if len(batch) > max_bytes:
            message = f"A coordinator's record of {len(batch)} bytes exceeds max.message.bytes ({max_bytes})."
            raise Refusal(ErrorCode.MESSAGE_TOO_LARGE, message)
        yield batch, len(run)


def _build(records: list[Record], producer: Producer | None) -> bytes:
    if producer is None:
        return build_batch(records)
    return build_batch(
        records,
        producer_id=producer.producer_id,
        producer_epoch=producer.producer_epoch,
        base_sequence=0,
        transactional=True,
    )


async def replay_log(partition: Partition, shard: Shard, lock: trio.Lock) -> None:
    """Replay the log in short steps, so that clients are served meanwhile. Shards that load at once share a `lock`.

    It goes to the end, not to the high watermark: all that a new leader holds will be committed, though its high
    watermark may not say so yet. Answers wait until it does.
    """
    log = partition.log
    replaying = _replay(log.batches(log.start_offset, log.end_offset), shard)
    while True:
        async with lock:
            await trio.lowlevel.checkpoint()
            if len(list(islice(replaying, _RECORDS_PER_STEP))) < _RECORDS_PER_STEP:
                return


def _replay(batches: Iterator[tuple[BatchHeader, memoryview]], shard: Shard) -> Iterator[None]:
    """Yields after each record."""
    for header, batch in batches:
        if header.is_control:
            if header.record_count:  # compaction can leave an empty batch
                shard.replay_marker(header.producer_id, read_marker(batch).commit)
            yield
            continue
        producer_id = header.producer_id if header.is_transactional else None
        for stored in read_records(batch):
            record = None if stored.key is None else shard.decode(stored.key, stored.value)
            if record is not None:
                shard.replay(record, stored.offset, producer_id)
            yield
