"""Produce v0-2 and Fetch v0-3, which carry message sets. Kafka 3.9 converts them to and from batches."""

from typing import Any

from odradek.conformance.check import check
from odradek.conformance.drivers.batches import batch, now_ms, offsets_in, records_in
from odradek.conformance.drivers.groups import LONG_MS
from odradek.conformance.drivers.message_sets import Message, message_set, messages_in
from odradek.conformance.drivers.partitions import MEBIBYTE, Partition, new_partition, shared_partition
from odradek.conformance.drivers.producers import new_transactional
from odradek.conformance.drivers.topics import Configs
from odradek.conformance.matching import at_least, between
from odradek.conformance.probe import Probe
from odradek.conformance.retired import FetchedPartition, FetchRequest, ProducedPartition, ProduceRequest
from odradek.conformance.verdicts import Disconnected, NotSupported
from odradek.wire.errors import ErrorCode
from odradek.wire.records.build import build_batch
from odradek.wire.records.compression import Compression
from odradek.wire.records.record import Record

_PRODUCE, _FETCH = "Produce 0-2", "Fetch 0-3"


def _format(t: Probe, request: type[ProduceRequest | FetchRequest]) -> int:
    """Format 1, which added timestamps, came with v2 of both APIs (KIP-32)."""
    return int(t.version(request) >= 2)


def _messages(magic: int, *values: bytes | None, key: bytes | None = b"key") -> list[Message]:
    return [Message(magic, offset, key, value, now_ms() if magic else -1) for offset, value in enumerate(values)]


def _one_message(t: Probe, value: bytes = b"value", key: bytes | None = b"key") -> bytes:
    return message_set(*_messages(_format(t, ProduceRequest), value, key=key))


async def _produce(partition: Partition, records: bytes, **fields: Any) -> ProducedPartition:
    t, request = partition.t, ProduceRequest(topic_data=[partition.produce_data(records)], **fields)
    return t.only(t.only((await t.ask(request, partition.broker)).topics).partitions)


async def _old_producers_partition(t: Probe, configs: Configs | None = None) -> Partition:
    """With one record. Its write tells whether the target serves these versions, or only lists them."""
    partition = await new_partition(t, configs)
    try:
        t.given(await _produce(partition, _one_message(t)), "write a message")
    except Disconnected:
        raise NotSupported("the target lists Produce v0-2 and refuses them, as Kafka 4 does") from None
    return partition


async def _fetch(partition: Partition, offset: int = 0, limit: int = MEBIBYTE, **fields: Any) -> FetchedPartition:
    t, request = partition.t, FetchRequest(topics=[partition.at(offset, limit)], **fields)
    return t.only(t.only((await t.ask(request, partition.broker)).topics).partitions)


def _offsets(fetched: FetchedPartition) -> list[int]:
    return [each.offset for each in messages_in(fetched.records)]


@check(_PRODUCE, needs="ListOffsets")
async def stored_or_refused(t: Probe) -> None:
    """Kafka 3.9 stores an old Produce. Kafka 4 lists the version, but closes the connection and stores nothing."""
    partition = await new_partition(t)
    try:
        t.expect(await _produce(partition, _one_message(t)), base_offset=0)
        fate = "stored"
    except Disconnected:
        fate = "refused"
    t.equal("the write", fate, t.by_release(kafka_3="stored", kafka_4="refused"))
    await partition.expect_end(int(fate == "stored"))


@check(_PRODUCE, needs="Fetch", only="3.9")
async def messages_become_records(t: Probe) -> None:
    """Messages, compressed or not, get the next offsets and keep key, value and timestamp, which is -1 in format 0."""
    partition = await _old_producers_partition(t)
    sent = _messages(_format(t, ProduceRequest), b"value", b"", None)
    for at, codec in ((1, Compression.NONE), (4, Compression.GZIP), (7, Compression.SNAPPY)):
        t.expect(await _produce(partition, message_set(*sent, codec=codec)), base_offset=at, log_append_time_ms=-1)
        stored = [Record(each.key, each.value, (), each.timestamp, at + each.offset) for each in sent]
        t.equal("records", records_in(await partition.read(at)), stored)


@check(_PRODUCE, needs="Fetch", only="3.9")
async def any_format_in_any_version(t: Probe) -> None:
    """Below v3 a Produce takes each of the three formats."""
    partition = await _old_producers_partition(t)
    for records in (message_set(*_messages(0, b"value")), message_set(*_messages(1, b"value")), batch()):
        t.expect(await _produce(partition, records))
    t.equal("offsets", offsets_in(await partition.read()), [0, 1, 2, 3])


@check(_PRODUCE, needs="ListOffsets", only="3.9")
async def refused_messages(t: Probe) -> None:
    """A bad CRC gets CORRUPT_MESSAGE, a message above the limit MESSAGE_TOO_LARGE, and acks=2 INVALID_REQUIRED_ACKS."""
    partition = await _old_producers_partition(t, {"max.message.bytes": "1000"})
    t.expect(await _produce(partition, _one_message(t)[:-1] + b"?"), ErrorCode.CORRUPT_MESSAGE, base_offset=-1)
    t.expect(await _produce(partition, _one_message(t, bytes(1000))), ErrorCode.MESSAGE_TOO_LARGE)
    t.expect(await _produce(partition, _one_message(t), acks=2), ErrorCode.INVALID_REQUIRED_ACKS)
    t.expect(await _produce(partition.sibling(9999), _one_message(t)), ErrorCode.UNKNOWN_TOPIC_OR_PARTITION)
    await partition.expect_end(1)


@check("Produce 2", only="3.9")
async def append_time(t: Probe) -> None:
    """On a topic with LogAppendTime, v2 answers with the time that the broker gave."""
    partition = await _old_producers_partition(t, {"message.timestamp.type": "LogAppendTime"})
    t.expect(await _produce(partition, _one_message(t)), log_append_time_ms=at_least(1))


@check(_FETCH, needs="Produce", only="3.9")
async def records_become_messages(t: Probe) -> None:
    """Batches, compressed or not, are served in format 0 below v2 and then in format 1, without their headers."""
    partition, magic, now = await new_partition(t), _format(t, FetchRequest), now_ms()
    sent = [Record(b"key", b"value", (("a", b"b"),), now), Record(None, b"", (), now + 1), Record(b"", None, (), now)]
    for at, codec in ((0, Compression.NONE), (3, Compression.GZIP), (6, Compression.SNAPPY)):
        await partition.fill(build_batch(sent, compression=codec))
        served = [Message(magic, n, r.key, r.value, r.timestamp if magic else -1) for n, r in enumerate(sent, at)]
        t.equal("messages", messages_in(t.expect(await _fetch(partition, at), high_watermark=at + 3).records), served)


@check(_FETCH, only="3.9")
async def ends_of_the_log(t: Probe) -> None:
    """The log end offset gives an empty set, a later one OFFSET_OUT_OF_RANGE, and an unknown partition its error."""
    partition = await shared_partition(t)
    t.expect(await _fetch(partition), records=b"", high_watermark=0)
    t.expect(await _fetch(partition, 1), ErrorCode.OFFSET_OUT_OF_RANGE, records=b"", high_watermark=-1)
    t.expect(await _fetch(partition.sibling(9999)), ErrorCode.UNKNOWN_TOPIC_OR_PARTITION, records=b"")


@check("Fetch 0-2", needs="Produce", only="3.9")
async def hard_limit(t: Probe) -> None:
    """Below v3 a message above the partition's limit is not served whole, so its reader must ask for more."""
    partition = await (await new_partition(t)).fill(batch(bytes(500)))
    fetched = t.expect(await _fetch(partition, limit=100), high_watermark=1)
    t.equal("size", len(fetched.records or b""), between(0, 100))
    t.equal("offsets", _offsets(fetched), [])


@check("Fetch 3", needs="Produce", only="3.9")
async def first_message_beats_the_limits(t: Probe) -> None:
    """From v3 the first message comes whole, and alone, even if it is above either limit (KIP-74)."""
    partition = await (await new_partition(t)).fill(batch(bytes(500)), batch(bytes(500)))
    t.equal("offsets", _offsets(t.expect(await _fetch(partition, limit=1))), [0])
    t.equal("offsets", _offsets(t.expect(await _fetch(partition, max_bytes=1))), [0])


@check(_FETCH, needs="Produce", only="3.9")
async def long_poll(t: Probe) -> None:
    """An old Fetch at the log end offset is held until a record arrives."""
    partition = await new_partition(t)
    connection = await t.new_connection(partition.broker)
    held = await connection.send(FetchRequest(topics=[partition.at(0)], min_bytes=1, max_wait_ms=LONG_MS))
    await connection.expect_silence()
    await partition.fill(batch())
    t.equal("offsets", _offsets(t.expect(t.only(t.only((await connection.answer_to(held)).topics).partitions))), [0])


@check(_FETCH, needs="Produce, ListOffsets, InitProducerId, AddPartitionsToTxn, EndTxn", only="3.9")
async def transactions_are_invisible(t: Probe) -> None:
    """An old Fetch is served aborted records, and no markers."""
    partition, producer = await new_partition(t), await new_transactional(t)
    await producer.write(partition)
    await producer.finish(commit=False)
    await partition.until_stable(2)
    await partition.fill(batch())
    t.equal("offsets", _offsets(t.expect(await _fetch(partition))), [0, 2])


@check(_FETCH, needs="Produce 7+", only="3.9")
async def zstd_is_not_converted(t: Probe) -> None:
    """A zstd batch gets UNSUPPORTED_COMPRESSION_TYPE, since the old formats lack that codec (KIP-110)."""
    partition = await (await new_partition(t)).fill(batch(compression=Compression.ZSTD))
    t.expect(await _fetch(partition), ErrorCode.UNSUPPORTED_COMPRESSION_TYPE)


@check(_FETCH, needs="Produce", only="3.9")
async def conversion_switched_off(t: Probe) -> None:
    """A topic with message.downconversion.enable=false gets UNSUPPORTED_VERSION (KIP-283)."""
    partition = await (await new_partition(t, {"message.downconversion.enable": "false"})).fill(batch())
    t.expect(await _fetch(partition), ErrorCode.UNSUPPORTED_VERSION)
