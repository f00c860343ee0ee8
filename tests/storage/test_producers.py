import pytest
from msgspec.structs import replace

from odradek.storage.log import Origin
from odradek.storage.producers import MOST_AWAITED
from odradek.wire.errors import ErrorCode
from odradek.wire.records.batch import read_header
from odradek.wire.records.build import build_batch
from odradek.wire.records.record import Record
from tests.storage.rig import Rig, committed_records, refused


@pytest.mark.parametrize("then", [lambda rig: None, Rig.restart, Rig.crash], ids=["live", "restart", "crash"])
def test_a_retry_of_any_of_the_last_five_batches_gets_its_first_offsets(then):
    rig = Rig()
    firsts = [rig.send(1, 2 * number, "a=1", "b=2") for number in range(6)]
    then(rig)
    for number in range(1, 6):
        assert rig.send(1, 2 * number, "a=1", "b=2") == replace(firsts[number], duplicate=True)
    with refused(ErrorCode.OUT_OF_ORDER_SEQUENCE_NUMBER):
        rig.send(1, 0, "a=1", "b=2")
    assert rig.log.end_offset == 12


def test_sequences_start_anywhere_wrap_and_allow_no_gap():
    rig = Rig()
    rig.send(1, 2**31 - 2, "a=1", "b=2", "c=3")
    rig.restart()
    assert rig.send(1, 2**31 - 2, "a=1", "b=2", "c=3").duplicate
    with refused(ErrorCode.OUT_OF_ORDER_SEQUENCE_NUMBER):
        rig.send(1, 2)
    assert rig.send(1, 1).base_offset == 3


def test_a_new_epoch_starts_at_zero_and_fences_the_old():
    rig = Rig()
    rig.send(1, 0)
    with refused(ErrorCode.OUT_OF_ORDER_SEQUENCE_NUMBER):
        rig.send(1, 1, epoch=1)
    assert not rig.send(1, 0, epoch=1).duplicate
    with refused(ErrorCode.INVALID_PRODUCER_EPOCH):
        rig.send(1, 1)


def test_a_truncated_batch_is_no_longer_a_duplicate():
    rig = Rig()
    for sequence in range(3):
        rig.send(1, sequence)
    rig.restart()
    rig.log.truncate_to(2)
    rig.put("other=1")
    again = rig.send(1, 2)
    assert (again.base_offset, again.duplicate) == (3, False)


def test_a_transaction_is_stable_only_once_its_marker_is_replicated():
    rig = Rig()
    rig.put("a=1")
    rig.send(1, 0, transactional=True)
    rig.send(2, 0, transactional=True)
    rig.end(2, commit=True)
    rig.end(1, commit=False, replicate=False)
    assert (rig.log.high_watermark, rig.log.last_stable_offset) == (4, 1)
    rig.log.set_high_watermark(5)
    assert rig.log.last_stable_offset == 5
    assert [record.offset for record in committed_records(rig.log)] == [0, 2]


def test_an_abort_is_listed_though_its_marker_is_segments_later():
    rig = Rig(segment_bytes=100)
    rig.send(1, 0, transactional=True)
    rig.send(2, 0, transactional=True)
    rig.end(2, commit=False)
    rig.end(1, commit=False)
    rig.send(2, 1, transactional=True)
    rig.end(2, commit=False)
    rig.restart()
    assert rig.log.aborted_between(0, 1) == [(1, 0, 3, 4)]
    assert rig.log.aborted_between(1, 2) == [(2, 1, 2, 0), (1, 0, 3, 4)]
    assert rig.log.aborted_between(4, 5) == [(2, 4, 5, 6)]


def test_markers_of_old_producers_and_old_coordinators_are_refused():
    rig = Rig()
    rig.send(1, 0, epoch=1, transactional=True)
    with refused(ErrorCode.INVALID_TXN_STATE):
        rig.send(1, 1, epoch=1)
    with refused(ErrorCode.INVALID_PRODUCER_EPOCH):
        rig.end(1, commit=True, epoch=0)
    rig.end(1, commit=False, epoch=2, coordinator_epoch=5)
    rig.restart()
    with refused(ErrorCode.TRANSACTION_COORDINATOR_FENCED):
        rig.end(1, commit=True, epoch=2, coordinator_epoch=4)
    with refused(ErrorCode.INVALID_PRODUCER_EPOCH):
        rig.send(1, 1, epoch=1, transactional=True)


def test_transactions_v2_start_at_zero_and_end_with_a_higher_epoch():
    def batch(sequence):
        return build_batch([Record()], producer_id=1, producer_epoch=0, base_sequence=sequence, transactional=True)

    rig = Rig()
    with refused(ErrorCode.OUT_OF_ORDER_SEQUENCE_NUMBER):
        rig.append(batch(1), transactions_v2=True)
    rig.append(batch(0), transactions_v2=True)
    with refused(ErrorCode.INVALID_PRODUCER_EPOCH):
        rig.end(1, commit=True, transactions_v2=True)
    for _ in range(2):
        rig.end(1, commit=True, epoch=1, transactions_v2=True)
    assert rig.log.last_stable_offset == 3


def test_a_coordinators_transactional_batches_carry_no_sequence():
    rig = Rig()
    batch = build_batch([Record(b"k", b"v")], producer_id=1, producer_epoch=0, transactional=True)
    assert [rig.append(batch, Origin.COORDINATOR).base_offset for _ in range(2)] == [0, 1]
    rig.restart()
    assert rig.log.producers.get(1).transaction_start == 0


def test_producers_expire_unless_spared_or_in_a_transaction():
    rig = Rig()
    rig.send(1, 0)
    rig.send(2, 0)
    rig.send(3, 0, transactional=True)
    rig.now_ms += 10
    rig.send(4, 0)
    rig.log.expire_producers(rig.now_at, expiration_ms=10, spare={2})
    assert [producer.id for producer in rig.log.producers.all()] == [2, 3, 4]


def test_a_batch_that_was_turned_away_holds_back_later_ones_until_it_expires():
    rig = Rig()
    first = build_batch([Record(b"k", b"v")], producer_id=1, producer_epoch=0, base_sequence=3, transactional=True)
    rig.log.producers.await_first_batch(read_header(first), transactions_v2=False, now_ms=rig.now_ms)
    rig.now_ms += 10
    rig.log.expire_producers(rig.now_at, expiration_ms=11)
    with refused(ErrorCode.OUT_OF_ORDER_SEQUENCE_NUMBER):
        rig.send(1, 4, transactional=True)
    rig.log.expire_producers(rig.now_at, expiration_ms=10)
    assert rig.send(1, 4, transactional=True).base_offset == 0


def test_a_flood_of_producers_that_are_turned_away_makes_the_oldest_expire_early():
    rig = Rig()
    first = build_batch([Record(b"k", b"v")], producer_id=1, producer_epoch=0, base_sequence=3, transactional=True)
    header = read_header(first)
    for producer_id in range(MOST_AWAITED + 1):
        rig.log.producers.await_first_batch(replace(header, producer_id=producer_id), False, rig.now_ms)
    assert rig.send(0, 4, transactional=True).base_offset == 0
    for producer_id in (1, MOST_AWAITED):
        with refused(ErrorCode.OUT_OF_ORDER_SEQUENCE_NUMBER):
            rig.send(producer_id, 4, transactional=True)


def test_a_late_copy_of_a_written_batch_does_not_hold_back_the_next():
    rig = Rig()
    rig.send(1, 0)
    copy = build_batch([Record(b"k", b"v")], producer_id=1, producer_epoch=0, base_sequence=0, transactional=True)
    rig.log.producers.await_first_batch(read_header(copy), transactions_v2=False, now_ms=rig.now_ms)
    assert rig.send(1, 1, transactional=True).base_offset == 1
