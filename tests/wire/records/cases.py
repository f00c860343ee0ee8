"""Batches that a producer might send, good and bad, with the answer that each must get.

The table is run against the validator, against a running Odradek and against Apache Kafka.
"""

import struct
from typing import NamedTuple

import cramjam
import lz4.frame

from odradek.wire.errors import ErrorCode
from odradek.wire.messages.create_topics import CreatableTopic, CreatableTopicConfig, CreateTopicsRequest
from odradek.wire.messages.produce import PartitionProduceData, ProduceRequest, TopicProduceData
from odradek.wire.records.batch import CONTROL, HEADER_SIZE, LOG_APPEND_TIME, read_header, seal
from odradek.wire.records.build import build_batch
from odradek.wire.records.compression import Compression, compress
from odradek.wire.records.record import Record, write_record
from odradek.wire.records.varint import write_varint
from tests.support.waiting import wait_until

NOW = 1_700_000_000_000  # in the past, so that a broker on the real clock accepts it
FAR_FUTURE = 2**62
OK, INVALID, CORRUPT = ErrorCode.NONE, ErrorCode.INVALID_RECORD, ErrorCode.CORRUPT_MESSAGE
TOO_LARGE, BAD_TIME = ErrorCode.MESSAGE_TOO_LARGE, ErrorCode.INVALID_TIMESTAMP
TOPICS = {
    "plain": {},
    "compacted": {"cleanup.policy": "compact"},
    "append-time": {"message.timestamp.type": "LogAppendTime"},
    "recent": {"message.timestamp.before.max.ms": "10000"},
    "small": {"compression.type": "uncompressed", "max.message.bytes": "1000"},
    "small-records": {"max.decompressed.message.bytes": "1000"},
}


class Case(NamedTuple):
    name: str
    records: bytes
    code: ErrorCode
    topic: str = "plain"
    blamed: tuple[int, ...] = ()
    version: int = 12
    kafka_has_no_code: bool = False  # it answers UNKNOWN_SERVER_ERROR, from an exception that it did not expect


def record(key=b"k", value=b"v", timestamp=NOW):
    return Record(key, value, timestamp=timestamp)


def batch(records=None, codec=Compression.NONE, *, body=None, stored=None, **changes):
    """A batch with a right CRC, whatever else is wrong. ``body`` replaces its records, ``stored`` their compression."""
    records = records or [record(), record(timestamp=NOW + 5), record(timestamp=NOW + 2)]
    built = bytearray(build_batch(records, compression=codec))
    header = read_header(built)
    if body is not None or stored is not None:
        built[HEADER_SIZE:] = compress(codec, body) if stored is None else stored
    for name, value in changes.items():
        setattr(header, name, value)
    seal(header, built)
    return bytes(built)


def numbered(*offsets):
    return b"".join(write_record(record(), offset, NOW) for offset in offsets)


def _framing_cases():
    good = batch()
    yield Case("nothing", b"", INVALID)
    for size in (5, 14, 30, len(good) - 1):
        yield Case(f"cut to {size} bytes", good[:size], INVALID)
    yield Case("two batches", good + good, INVALID)
    yield Case("a partial second batch", good + good[:20], OK)
    yield Case("zeros after the batch", good + bytes(20), CORRUPT)
    for length in (-1, 0, 48):
        yield Case(f"length {length}", good[:8] + struct.pack(">i", length) + good[12:60], CORRUPT)
    for magic, code in ((0, INVALID), (1, INVALID), (3, CORRUPT), (-1, CORRUPT)):
        yield Case(f"magic {magic}", batch(magic=magic), code)
    yield Case("a wrong CRC", good[:-1] + b"x", CORRUPT)
    yield Case("base offset 5", batch(base_offset=5), INVALID)
    yield Case("any leader epoch", batch(leader_epoch=77), OK)
    yield Case("control records", batch(attributes=CONTROL), INVALID)
    yield Case("codec 5", batch(attributes=5), INVALID, kafka_has_no_code=True)
    yield Case("a producer without a sequence", batch(producer_id=5, producer_epoch=0), INVALID)
    yield Case("zstd in v6", batch(codec=Compression.ZSTD), ErrorCode.UNSUPPORTED_COMPRESSION_TYPE, version=6)
    yield Case("zstd in v7", batch(codec=Compression.ZSTD), OK, version=7)


def _record_cases(codec):
    def case(name, code, records=None, topic="plain", blamed=(), **changes):
        return Case(f"{codec.name}: {name}", batch(records, codec, **changes), code, topic, blamed)

    yield case("no records", INVALID, record_count=0, last_offset_delta=-1, body=b"")
    yield case("a count that is not the offset range", INVALID, record_count=2)
    yield case("an absurd count", INVALID, record_count=2**31 - 1, last_offset_delta=2**31 - 2)
    yield case("too few records", INVALID, body=numbered(0, 1))
    yield case("too many records", INVALID, body=numbered(0, 1, 2, 3))
    yield case("a cut record", INVALID, body=numbered(0, 1, 2)[:-1])
    for name, code, fields in (
        ("a spare byte in a record", INVALID, "00 00 00 01 01 00 00"),
        ("any negative length is null", OK, "00 00 00 09 09 00"),
        ("a key longer than its record", INVALID, "00 00 00 7e 01 00"),
        ("a negative header count", INVALID, "00 00 00 01 01 01"),
        ("a null header name", INVALID, "00 00 00 01 01 02 01 01"),
        ("a header name that is not UTF-8", OK, "00 00 00 01 01 02 02ff 01"),
        ("a six-byte varint", INVALID, "00 00 808080808000 01 01 00"),
        ("spare bits in a varint", OK, "00 00 8080808070 01 01 00"),
    ):
        content = bytes.fromhex(fields)
        yield case(name, code, [record()], body=write_varint(len(content)) + content)

    late, keyless = record(timestamp=FAR_FUTURE), record(key=None)
    yield case("the future", BAD_TIME, [record(), late], blamed=(1,))
    yield case("the future under append time", OK, [record(), late], "append-time")
    yield case("the past", BAD_TIME, [record(timestamp=5), record(timestamp=-1), record(timestamp=6)], "recent", (0, 2))
    yield case("the earliest timestamp", BAD_TIME, [record(timestamp=-(2**63))], blamed=(0,))
    yield case(
        "a client's own append time", BAD_TIME, None, "append-time", (0, 1, 2), attributes=codec | LOG_APPEND_TIME
    )
    yield case("no key", INVALID, [record(), keyless], "compacted", (1,))
    yield case("no key and the future", BAD_TIME, [keyless, record(), late], "compacted", (0, 2))
    yield case("too large as stored", TOO_LARGE, [record(value=bytes(2000))], "small")
    yield case("records at the limit", OK, [record(value=bytes(992))] * 3, "small-records")
    yield case("a record over the limit", INVALID if codec else OK, [record(value=bytes(993))], "small-records")
    disorder = case("offsets out of order", INVALID if codec else OK, body=numbered(0, 5, 1))
    yield disorder._replace(kafka_has_no_code=bool(codec))


def _compression_cases():
    for codec in list(Compression)[1:]:
        whole = compress(codec, numbered(0, 1, 2))
        in_two = compress(codec, numbered(0)) + compress(codec, numbered(1, 2))
        yield Case(f"{codec.name}: good", batch(codec=codec), OK)
        yield Case(
            f"{codec.name}: two streams", batch(None, codec, stored=in_two), INVALID if codec.name == "LZ4" else OK
        )
        for name, stored in (("junk", b"junk" * 10), ("cut", whole[:-1]), ("followed by junk", whole + b"junkjunk")):
            is_ok = name == "followed by junk" and codec.name in ("GZIP", "LZ4")
            records = batch(None, codec, stored=stored)
            yield Case(f"{codec.name}: {name}", records, OK if is_ok else INVALID, kafka_has_no_code=not is_ok)
    raw_snappy = bytes(cramjam.snappy.compress_raw(numbered(0, 1, 2)))
    yield Case("SNAPPY: raw", batch(None, Compression.SNAPPY, stored=raw_snappy), OK)
    large = record(value=bytes(200_000))
    linked = lz4.frame.compress(write_record(large, 0, NOW), block_linked=True)
    yield Case("LZ4: linked blocks", batch([large], Compression.LZ4, stored=linked), INVALID, kafka_has_no_code=True)


CASES = [*_framing_cases(), *_record_cases(Compression.NONE), *_record_cases(Compression.GZIP), *_compression_cases()]


def produce(client, topic, records, version=12):
    data = [TopicProduceData(name=topic, partition_data=[PartitionProduceData(records=records)])]
    response = client.request(ProduceRequest(acks=1, timeout_ms=30_000, topic_data=data), version)
    return response.responses[0].partition_responses[0]


def answers_of(client):
    """Send every case to a broker. By its name: the error code, the records blamed, and the rest of the reply."""
    for name, settings in TOPICS.items():
        settings = settings | {"retention.ms": "-1"}  # the records are old
        configs = [CreatableTopicConfig(name=key, value=value) for key, value in settings.items()]
        topic = CreatableTopic(name=name, num_partitions=1, replication_factor=1, configs=configs)
        client.request(CreateTopicsRequest(topics=[topic]))
        wait_until(lambda name=name: produce(client, name, batch([record(timestamp=-1)])).error_code == OK)
    answers = {}
    for case in CASES:
        reply = produce(client, case.topic, case.records, case.version)
        blamed = tuple(error.batch_index for error in reply.record_errors)
        answers[case.name] = (
            reply.error_code,
            blamed,
            (reply.base_offset, reply.log_start_offset, reply.error_message),
        )
    return answers
