from random import Random

import pytest
from kafka.record.default_records import DefaultRecordBatch, DefaultRecordBatchBuilder

from odradek.wire import Compression, CorruptBatch, Record, build_batch, has_valid_crc, iter_batches, read_records
from odradek.wire.records.batch import read_header, stamp
from odradek.wire.records.build import rebuild_batch, split_records
from odradek.wire.records.compression import InflatesTooFar, compress, decompress
from odradek.wire.records.control import Marker, build_marker, read_marker
from odradek.wire.records.validation import BatchRules, validate
from tests.wire.records.cases import NOW, batch, numbered

RECORDS = [
    Record(b"key", b"value", (("thé", b"1"), ("thé", None)), NOW, 0),
    Record(None, Random(0).randbytes(500) * 300, (), NOW - 5000, 1),  # several blocks in every codec
    Record(b"", None, (("", b""),), NOW + 1, 2),
]


@pytest.mark.parametrize("codec", Compression)
def test_kafka_python_reads_our_batches(codec):
    theirs = DefaultRecordBatch(build_batch(RECORDS, compression=codec))
    assert theirs.validate_crc()
    assert (theirs.compression_type, theirs.max_timestamp) == (codec, NOW + 1)
    assert [Record(r.key, r.value, tuple(r.headers), r.timestamp, r.offset) for r in theirs] == RECORDS


@pytest.mark.parametrize("codec", Compression)
def test_we_accept_and_read_kafka_pythons_batches(codec):
    builder = DefaultRecordBatchBuilder(2, int(codec), True, 7, 1, 40, 1 << 20)
    for record in RECORDS:
        builder.append(record.offset, record.timestamp, record.key, record.value, list(record.headers))
    theirs = bytes(builder.build())
    header, stored = validate(theirs, BatchRules(), NOW)
    assert (header.compression, header.is_transactional, header.producer_id, header.last_sequence) == (
        codec,
        True,
        7,
        42,
    )
    assert list(read_records(stored)) == RECORDS


@pytest.mark.parametrize("codec", list(Compression)[1:])
def test_the_inflation_limit_is_exact(codec):
    data = bytes(300_000)
    assert decompress(codec, compress(codec, data), len(data)) == data
    with pytest.raises(InflatesTooFar):
        decompress(codec, compress(codec, data), len(data) - 1)


def test_iteration_stops_at_a_partial_batch_and_fails_at_garbage():
    one = batch()
    for tail in (b"", one[:10], one[:-1]):
        assert [bytes(view) for _, view in iter_batches(one + one + tail)] == [one, one]
    with pytest.raises(CorruptBatch):
        list(iter_batches(one + bytes(100)))


def test_stamping_keeps_the_crc_and_copies_only_what_is_read_only():
    stamped = stamp(batch(), 100, 3)
    assert has_valid_crc(stamped)
    assert (read_header(stamped).leader_epoch, [record.offset for record in read_records(stamped)]) == (
        3,
        [100, 101, 102],
    )
    assert stamp(stamped, 200, 4) is stamped


def test_a_sequence_wraps():
    assert read_header(batch(base_sequence=2**31 - 2)).last_sequence == 0


@pytest.mark.parametrize("body", [numbered(0, 1), numbered(0, 1, 2)[:-2], b"\xff" * 30])
def test_reading_damaged_records_fails_cleanly(body):
    with pytest.raises(CorruptBatch):
        list(read_records(batch(body=body)))


@pytest.mark.parametrize("kept", [(), (1,), (0, 2)])
@pytest.mark.parametrize("horizon_ms", [None, NOW + 86_400_000])
def test_a_thinned_batch_keeps_its_offsets_and_sequences(kept, horizon_ms):
    whole = build_batch(RECORDS, compression=Compression.ZSTD, producer_id=7, base_sequence=40, base_offset=100)
    survivors = [list(read_records(whole))[index] for index in kept]
    thinned = rebuild_batch(read_header(whole), survivors, horizon_ms)
    header = read_header(thinned)
    assert has_valid_crc(thinned)
    assert (header.base_offset, header.last_offset, header.producer_id, header.last_sequence) == (100, 102, 7, 42)
    assert header.delete_horizon_ms == (horizon_ms if kept else None)
    assert list(read_records(thinned)) == survivors
    assert rebuild_batch(header, survivors) == thinned


def test_a_header_name_that_is_not_utf8_survives_compaction():
    sent = batch([Record()], body=bytes.fromhex("12 00 00 00 01 01 02 02ff 01"))
    assert rebuild_batch(read_header(sent), list(read_records(sent))) == sent


@pytest.mark.parametrize("commit", [False, True])
def test_a_marker_has_the_key_and_value_that_clients_expect(commit):
    marker = build_marker(7, 2, commit, 9, NOW)
    header = read_header(marker)
    assert (header.is_control, header.is_transactional, header.base_sequence) == (True, True, -1)
    [record] = read_records(marker)
    assert (record.key, record.value) == (bytes([0, 0, 0, commit]), bytes([0, 0, 0, 0, 0, 9]))
    assert read_marker(marker) == Marker(commit, 9)
    with pytest.raises(CorruptBatch):
        read_marker(rebuild_batch(header, []))


@pytest.mark.parametrize("max_bytes", [1, 9000, 40_000])
def test_split_records_keep_their_order_and_fit_their_batches_unless_alone(max_bytes):
    random = Random(max_bytes)

    def some():
        return random.choice([None, b"", bytes(random.choice([1, 63, 64, 8191, 8192]))])

    records = [Record(some(), some(), [("thé", some())] * (n % 3), random.randrange(2**63), n) for n in range(200)]
    batches = list(split_records(records, max_bytes))
    assert [record for batch in batches for record in batch] == records
    assert all(len(build_batch(batch)) <= max_bytes or len(batch) == 1 for batch in batches)
    assert (len(batches) == len(records)) == (max_bytes == 1)
    assert list(split_records([], max_bytes)) == []
