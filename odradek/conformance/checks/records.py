"""Record batches: what is kept, what the broker sets, and what it refuses."""

import struct

import cramjam

from odradek.conformance.check import check
from odradek.conformance.drivers.batches import (
    altered,
    batch,
    batches_in,
    headers_in,
    now_ms,
    offsets_in,
    records_in,
    timed_batch,
    values_in,
)
from odradek.conformance.drivers.message_sets import Message, message_set
from odradek.conformance.drivers.partitions import new_partition, shared_partition
from odradek.conformance.drivers.topics import Configs
from odradek.conformance.matching import SOME_TEXT, between, one_of
from odradek.conformance.probe import Expected, Probe
from odradek.wire.errors import ErrorCode
from odradek.wire.messages import fetch
from odradek.wire.records.batch import HEADER_SIZE, read_header
from odradek.wire.records.build import build_batch
from odradek.wire.records.compression import Compression
from odradek.wire.records.record import Record

_HOUR_MS = 3_600_000
_LZ4_INDEPENDENT_BLOCKS = 0x20


async def _stored(t: Probe, records: bytes, configs: Configs | None = None) -> fetch.PartitionData:
    partition = await new_partition(t, configs)
    t.expect(await partition.produce(records))
    return await partition.read()


async def _expect_refused(t: Probe, records: bytes, error: Expected) -> None:
    partition = await shared_partition(t)
    t.expect(await partition.produce(records), error, base_offset=-1)
    await partition.expect_end(0)


async def _expect_codec_kept(t: Probe, codec: Compression) -> None:
    values = [b"first" * 50, b"second" * 50]
    stored = await _stored(t, batch(*values, compression=codec))
    t.equal("values", values_in(stored), values)
    t.equal("codec", t.only(headers_in(stored)).compression, codec)


async def _recompressed(t: Probe, codec: str) -> bytes:
    stored = await _stored(t, batch(b"value" * 50, compression=Compression.GZIP), {"compression.type": codec})
    t.equal("values", values_in(stored), [b"value" * 50])
    return t.only(batches_in(stored))[1]


@check("Produce", "Fetch")
async def round_trip(t: Probe) -> None:
    """Keys, values, headers and timestamps come back as they were sent."""
    headers = (("trace", b"1"), ("trace", b"2"), ("žluť", b"\xff\x00"))
    sent = [Record(b"k", bytes(range(256)), headers, now_ms(), 0), Record(b"\0", b"v", (), now_ms() - 5, 1)]
    t.equal("records", records_in(await _stored(t, build_batch(sent))), sent)


@check("Produce", "Fetch")
async def null_and_empty(t: Probe) -> None:
    """A null key, value or header value stays null, and an empty one stays empty."""
    sent = [Record(None, b"", (("a", None),), now_ms(), 0), Record(b"", None, (("", b""),), now_ms(), 1)]
    t.equal("records", records_in(await _stored(t, build_batch(sent))), sent)


@check("Produce", needs="Fetch")
async def many_records(t: Probe) -> None:
    """A batch of many records gets one offset for each."""
    t.equal("offsets", offsets_in(await _stored(t, batch(*[b""] * 300))), list(range(300)))


@check("Produce", needs="Fetch")
async def base_offset_is_set(t: Probe) -> None:
    """The broker writes the batch's base offset, and its CRC stays valid."""
    partition = await (await new_partition(t)).fill(batch(b"a", b"b"), batch(b"c"))
    t.equal("base offsets", [header.base_offset for header in headers_in(await partition.read())], [0, 2])


@check("Produce", needs="ListOffsets")
async def base_offset_must_be_zero(t: Probe) -> None:
    """A batch whose base offset is not 0 gets INVALID_RECORD."""
    await _expect_refused(t, batch(base_offset=5), ErrorCode.INVALID_RECORD)


@check("Produce", needs="Metadata 7+, Fetch")
async def leader_epoch_is_set(t: Probe) -> None:
    """Any leader epoch is accepted in a batch, and replaced by the partition's."""
    partition = await new_partition(t)
    for epoch in (-1, 0, 77):
        t.expect(await partition.produce(batch(leader_epoch=epoch)))
    t.equal("epochs", [header.leader_epoch for header in headers_in(await partition.read())], [partition.epoch] * 3)


@check("Produce", needs="Fetch")
async def max_timestamp_is_set(t: Probe) -> None:
    """The broker works out a batch's max timestamp from its records: old sarama leaves it unset."""
    now = now_ms()
    stored = await _stored(t, altered(timed_batch(now - 9, now, now - 5), max_timestamp=-1))
    t.equal("max timestamp", t.only(headers_in(stored)).max_timestamp, now)


@check("Produce", needs="ListOffsets")
async def bad_crc(t: Probe) -> None:
    """A batch with a wrong CRC gets CORRUPT_MESSAGE."""
    await _expect_refused(t, batch(b"value").replace(b"value", b"valve"), ErrorCode.CORRUPT_MESSAGE)


@check("Produce", needs="ListOffsets")
async def two_batches(t: Probe) -> None:
    """Two batches in one partition's records get INVALID_RECORD."""
    await _expect_refused(t, batch() + batch(), ErrorCode.INVALID_RECORD)


@check("Produce", needs="ListOffsets")
async def no_batch(t: Probe) -> None:
    """Records of length zero get INVALID_RECORD."""
    await _expect_refused(t, b"", ErrorCode.INVALID_RECORD)


@check("Produce", needs="ListOffsets")
async def cut_batch(t: Probe) -> None:
    """A batch that is shorter than its length says gets INVALID_RECORD."""
    await _expect_refused(t, batch()[:-3], ErrorCode.INVALID_RECORD)


@check("Produce", needs="ListOffsets")
async def empty_batch(t: Probe) -> None:
    """A batch without records gets INVALID_RECORD."""
    await _expect_refused(t, altered(batch(), b"", record_count=0), ErrorCode.INVALID_RECORD)


@check("Produce", needs="ListOffsets")
async def count_against_offset_range(t: Probe) -> None:
    """A record count that disagrees with the last offset delta gets INVALID_RECORD."""
    await _expect_refused(t, altered(batch(b"a", b"b"), last_offset_delta=5), ErrorCode.INVALID_RECORD)


@check("Produce", needs="ListOffsets")
async def count_against_records(t: Probe) -> None:
    """A batch with fewer or more records than its header counts gets INVALID_RECORD."""
    await _expect_refused(t, altered(batch(b"a", b"b"), record_count=3, last_offset_delta=2), ErrorCode.INVALID_RECORD)
    await _expect_refused(t, altered(batch(b"a", b"b"), record_count=1, last_offset_delta=0), ErrorCode.INVALID_RECORD)


@check("Produce", needs="ListOffsets")
async def malformed_record(t: Probe) -> None:
    """A record whose length disagrees with its fields gets INVALID_RECORD."""
    body = batch()[HEADER_SIZE:]
    await _expect_refused(t, altered(batch(), bytes([body[0] + 2]) + body[1:] + b"\0"), ErrorCode.INVALID_RECORD)


@check("Produce", needs="ListOffsets")
async def control_batch(t: Probe) -> None:
    """A control batch from a client gets INVALID_RECORD."""
    await _expect_refused(t, batch(bytes(6), key=bytes(4), control=True), ErrorCode.INVALID_RECORD)


@check("Produce", needs="ListOffsets")
async def old_message_format(t: Probe) -> None:
    """A message of format 1 gets INVALID_RECORD."""
    await _expect_refused(t, message_set(Message(1, 0, None, bytes(60), now_ms())), ErrorCode.INVALID_RECORD)


@check("Produce")
async def compacted_topic_needs_keys(t: Probe) -> None:
    """A record without a key on a compacted topic gets INVALID_RECORD, and its batch is not written."""
    partition = await new_partition(t, {"cleanup.policy": "compact"})
    keyed, keyless = Record(b"k", b"v", timestamp=now_ms()), Record(None, b"v", timestamp=now_ms())
    t.expect(await partition.produce(build_batch([keyed, keyless])), ErrorCode.INVALID_RECORD)
    t.expect(await partition.produce(batch(None, key=b"")), base_offset=0)


@check("Produce 8+")
async def record_errors(t: Probe) -> None:
    """A refusal names each record at fault by its index in the batch (KIP-467)."""
    partition = await new_partition(t, {"cleanup.policy": "compact"})
    records = [Record(key, b"v", timestamp=now_ms()) for key in (b"k", None, b"k", None)]
    answer = t.expect(await partition.produce(build_batch(records)), ErrorCode.INVALID_RECORD, error_message=SOME_TEXT)
    t.equal("records at fault", [each.batch_index for each in answer.record_errors], [1, 3])


@check("Produce", needs="Fetch")
async def log_append_time(t: Probe) -> None:
    """On a LogAppendTime topic the answer has the broker's time, and every record reads with it."""
    partition = await new_partition(t, {"message.timestamp.type": "LogAppendTime"})
    answer = await partition.produce(timed_batch(1000, 2000))
    t.expect(answer, log_append_time_ms=between(now_ms() - _HOUR_MS, now_ms() + _HOUR_MS))
    t.equal(
        "timestamps", [each.timestamp for each in records_in(await partition.read())], [answer.log_append_time_ms] * 2
    )


@check("Produce")
async def timestamp_too_late(t: Probe) -> None:
    """A timestamp beyond message.timestamp.after.max.ms gets INVALID_TIMESTAMP."""
    partition = await new_partition(t, {"message.timestamp.after.max.ms": str(_HOUR_MS)})
    t.expect(await partition.produce(timed_batch(now_ms(), now_ms() + 2 * _HOUR_MS)), ErrorCode.INVALID_TIMESTAMP)
    t.expect(await partition.produce(timed_batch(now_ms() + _HOUR_MS // 2)), base_offset=0)


@check("Produce")
async def timestamp_too_early(t: Probe) -> None:
    """A timestamp before message.timestamp.before.max.ms gets INVALID_TIMESTAMP."""
    partition = await new_partition(t, {"message.timestamp.before.max.ms": str(_HOUR_MS)})
    t.expect(await partition.produce(timed_batch(now_ms() - 2 * _HOUR_MS)), ErrorCode.INVALID_TIMESTAMP)
    t.expect(await partition.produce(timed_batch(now_ms() - _HOUR_MS // 2)), base_offset=0)


@check("Produce", needs="Fetch")
async def no_timestamp(t: Probe) -> None:
    """A record may have the timestamp -1, and keeps it."""
    t.equal("timestamp", t.only(records_in(await _stored(t, timed_batch(-1)))).timestamp, -1)


@check("Produce", "Fetch")
async def gzip(t: Probe) -> None:
    """A gzip batch is accepted, and served as gzip."""
    await _expect_codec_kept(t, Compression.GZIP)


@check("Produce", "Fetch")
async def snappy_framed(t: Probe) -> None:
    """A snappy batch in the xerial framing of Java clients is accepted, and served as snappy."""
    await _expect_codec_kept(t, Compression.SNAPPY)


@check("Produce", needs="Fetch")
async def snappy_raw(t: Probe) -> None:
    """A snappy batch without framing, as librdkafka sends it, is accepted."""
    plain = batch(b"value" * 50)
    raw = altered(plain, bytes(cramjam.snappy.compress_raw(plain[HEADER_SIZE:])), attributes=Compression.SNAPPY)
    t.equal("values", values_in(await _stored(t, raw)), [b"value" * 50])


@check("Produce", "Fetch")
async def lz4(t: Probe) -> None:
    """An lz4 batch is accepted, and served as lz4."""
    await _expect_codec_kept(t, Compression.LZ4)


@check("Produce 7+", "Fetch 10+")
async def zstd(t: Probe) -> None:
    """A zstd batch is accepted, and served as zstd."""
    await _expect_codec_kept(t, Compression.ZSTD)


@check("Produce 3-6", needs="ListOffsets")
async def zstd_too_early(t: Probe) -> None:
    """Below v7 a zstd batch gets UNSUPPORTED_COMPRESSION_TYPE."""
    await _expect_refused(t, batch(compression=Compression.ZSTD), ErrorCode.UNSUPPORTED_COMPRESSION_TYPE)


@check("Fetch 4-9", needs="Produce")
async def zstd_topic_and_old_fetch(t: Probe) -> None:
    """Below v10 Kafka 3.9 refuses to serve a topic set to zstd, and Kafka 4 serves it."""
    partition = await (await new_partition(t, {"compression.type": "zstd"})).fill(batch())
    t.expect(
        await partition.fetch(), t.by_release(kafka_3=ErrorCode.UNSUPPORTED_COMPRESSION_TYPE, kafka_4=ErrorCode.NONE)
    )


@check("Produce", needs="ListOffsets")
async def undecodable_compression(t: Probe) -> None:
    """A batch that its codec cannot inflate is refused, and not written."""
    garbled = altered(batch(), b"this is not gzip", attributes=Compression.GZIP)
    await _expect_refused(
        t, garbled, one_of(ErrorCode.UNKNOWN_SERVER_ERROR, ErrorCode.INVALID_RECORD, ErrorCode.CORRUPT_MESSAGE)
    )


@check("Produce")
async def compressed_records_are_checked(t: Probe) -> None:
    """The records inside a compressed batch are checked like any others."""
    partition = await new_partition(t, {"cleanup.policy": "compact"})
    t.expect(await partition.produce(batch(key=None, compression=Compression.GZIP)), ErrorCode.INVALID_RECORD)


@check("Produce", needs="Fetch")
async def topic_codec_wins(t: Probe) -> None:
    """A topic set to `uncompressed` stores a compressed batch inflated."""
    t.equal("codec", read_header(await _recompressed(t, "uncompressed")).compression, Compression.NONE)


@check("Fetch", needs="Produce")
async def lz4_blocks_are_independent(t: Probe) -> None:
    """The lz4 frames that a broker writes have independent blocks, or Java cannot read them."""
    stored = await _recompressed(t, "lz4")
    t.equal("codec", read_header(stored).compression, Compression.LZ4)
    t.equal("independent blocks", bool(stored[HEADER_SIZE + 4] & _LZ4_INDEPENDENT_BLOCKS), True)


@check("Fetch", needs="Produce")
async def snappy_framing_is_big_endian(t: Probe) -> None:
    """The xerial framing that a broker writes has big-endian version fields."""
    stored = await _recompressed(t, "snappy")
    t.equal("framing", stored[HEADER_SIZE : HEADER_SIZE + 16], b"\x82SNAPPY\0" + struct.pack(">ii", 1, 1))
