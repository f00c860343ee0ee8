import tracemalloc
from random import Random

import pytest

from odradek.broker.settings.values import Settings
from odradek.wire.errors import ErrorCode
from odradek.wire.records.batch import LOG_APPEND_TIME, TRANSACTIONAL, has_valid_crc, read_header, seal
from odradek.wire.records.compression import Compression, compress
from odradek.wire.records.record import Record, read_records, write_record
from odradek.wire.records.refusals import BadBatch, InflatedTooLarge, InvalidRecords, OldMessageFormat
from odradek.wire.records.validation import MAX_RECORD_ERRORS, BatchRules, validate
from tests.wire.records.cases import CASES, NOW, TOPICS, batch, numbered, record
from tests.wire.samples import damaged


def rules_of(overrides):
    return BatchRules.from_settings(Settings({}).for_topic(overrides).__getitem__)


def accepted(records, rules=None, now_ms=NOW):
    header, stored = validate(records, rules or BatchRules(), now_ms)
    assert has_valid_crc(stored)
    assert header == read_header(stored)
    return header, list(read_records(stored))


@pytest.mark.parametrize("case", CASES, ids=lambda case: case.name)
def test_each_batch_gets_its_answer(case):
    try:
        validate(case.records, rules_of(TOPICS[case.topic]), NOW, produce_version=case.version)
        answer = (ErrorCode.NONE, ())
    except BadBatch as refusal:
        answer = (refusal.code, tuple(error.batch_index for error in getattr(refusal, "record_errors", ())))
    assert answer == (case.code, case.blamed)


def test_the_default_rules_are_the_default_settings():
    assert rules_of({}) == BatchRules()


@pytest.mark.parametrize("codec", Compression)
def test_a_good_batch_is_not_copied(codec):
    sent = batch(codec=codec)
    assert validate(sent, BatchRules(compression=codec), NOW)[1] is sent


@pytest.mark.parametrize("codec", [Compression.NONE, Compression.LZ4])
@pytest.mark.parametrize("changes", [{"max_timestamp": -1}, {"max_timestamp": NOW + 99}])
def test_the_max_timestamp_is_worked_out_from_the_records(codec, changes):
    assert accepted(batch(codec=codec, **changes))[0].max_timestamp == NOW + 5


def test_the_topic_decides_the_timestamp_type():
    header, records = accepted(batch(), BatchRules(log_append_time=True), NOW + 1000)
    assert header.has_log_append_time
    assert [record.timestamp for record in records] == [NOW + 1000] * 3
    assert not accepted(batch(attributes=LOG_APPEND_TIME))[0].has_log_append_time


def test_the_timestamp_bounds_are_inclusive():
    rules = BatchRules(timestamp_before_max_ms=10, timestamp_after_max_ms=20)
    with pytest.raises(InvalidRecords) as caught:
        validate(batch([record(timestamp=NOW + step) for step in (-11, -10, 20, 21)]), rules, NOW)
    assert caught.value.message == "One or more records have been rejected due to invalid timestamp"
    assert [error.batch_index for error in caught.value.record_errors] == [0, 3]
    assert caught.value.record_errors[1].message == (
        f"Timestamp {NOW + 21} of message with offset 3 is out of range. "
        f"The timestamp should be within [{NOW - 10}, {NOW + 20}]"
    )


def test_the_list_of_record_errors_is_bounded():
    with pytest.raises(InvalidRecords) as caught:
        validate(batch([record(key=None)] * 2000), BatchRules(compacted=True), NOW, partition="orders-3")
    assert len(caught.value.record_errors) == MAX_RECORD_ERRORS
    assert caught.value.record_errors[0].message.endswith("without key in topic partition orders-3")


@pytest.mark.parametrize("sent", Compression)
@pytest.mark.parametrize("name", ["uncompressed", "gzip", "snappy", "lz4", "zstd"])
def test_recompression_keeps_the_records_and_the_producer(sent, name):
    original = batch(None, sent, attributes=sent | TRANSACTIONAL, producer_id=7, producer_epoch=1, base_sequence=9)
    header, records = accepted(original, rules_of({"compression.type": name}))
    assert header.compression is Compression.named(name)
    assert (header.is_transactional, header.producer_id, header.producer_epoch, header.last_sequence) == (
        True,
        7,
        1,
        11,
    )
    assert records == list(read_records(original))


@pytest.mark.parametrize("producer", [{"attributes": TRANSACTIONAL}, {"producer_id": 7, "base_sequence": 0}])
def test_an_incomplete_producer_is_refused_only_if_its_batch_is_rewritten(producer):
    accepted(batch(**producer))
    accepted(batch(body=numbered(0, 5, 1), **producer))
    with pytest.raises(BadBatch) as refused:
        accepted(batch(**producer), rules_of({"compression.type": "gzip"}))
    assert refused.value.code == ErrorCode.UNKNOWN_SERVER_ERROR


@pytest.mark.parametrize(("name", "low", "high"), [("gzip", 1, 9), ("lz4", 9, 17), ("zstd", -5, 15)])
def test_the_compression_level_takes_effect(name, low, high):
    random = Random(0)
    sent = batch([record(value=b" ".join(b"%d" % random.randrange(300) for _ in range(5000)))])
    sizes = [
        accepted(sent, rules_of({"compression.type": name, f"compression.{name}.level": str(level)}))[0].size
        for level in (low, high)
    ]
    assert sizes[0] > sizes[1]


def test_records_cannot_claim_the_offsets_of_other_batches():
    assert [record.offset for record in accepted(batch(body=numbered(0, 5, -1)))[1]] == [0, 1, 2]


@pytest.mark.parametrize("magic", [0, 1])
def test_an_old_message_format_can_be_told_apart(magic):
    with pytest.raises(OldMessageFormat, match=f"format {magic} .* api_version"):
        validate(batch(magic=magic), BatchRules(), NOW)


@pytest.mark.parametrize("codec", list(Compression)[1:])
def test_a_bomb_costs_the_limit_and_not_its_size(codec):
    bomb = batch(None, codec, stored=compress(codec, bytes(16 << 20)))
    tracemalloc.start()
    try:
        with pytest.raises(InflatedTooLarge):
            validate(bomb, BatchRules(max_inflated_bytes=1 << 20), NOW)
        assert tracemalloc.get_traced_memory()[1] < 4 << 20
    finally:
        tracemalloc.stop()


@pytest.mark.parametrize(
    "records", [[Record(headers=[("", None)] * 5000)], [Record()] * 5000], ids=["headers", "records"]
)
def test_a_small_batch_cannot_inflate_to_a_swarm_of_objects(records):
    swarm = batch(records, Compression.ZSTD, body=b"".join(write_record(record, 0, -1) for record in records))
    with pytest.raises(InflatedTooLarge, match="more than 1000 records and headers"):
        validate(swarm, BatchRules(max_inflated_bytes=64_000), NOW)
    assert len(accepted(batch(records), BatchRules(max_inflated_bytes=64_000))[1]) == len(records)


@pytest.mark.parametrize("rounds", [300, pytest.param(50_000, marks=pytest.mark.soak)])
@pytest.mark.parametrize("codec", Compression)
def test_a_damaged_batch_is_refused_or_readable(codec, rounds):
    random = Random(codec)
    good = batch(codec=codec)
    outcomes = set()
    for _ in range(rounds):
        sent = bytearray(good[:21] + damaged(good[21:], random)).ljust(61, b"\0")
        seal(read_header(sent), sent)
        try:
            header, records = accepted(sent)
        except BadBatch:
            outcomes.add("refused")
        else:
            outcomes.add("accepted")
            assert [record.offset for record in records] == list(range(header.last_offset + 1))
    assert outcomes == {"refused", "accepted"}
