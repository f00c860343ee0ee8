from odradek.storage.log import Origin
from odradek.wire.errors import ErrorCode
from odradek.wire.records.batch import iter_batches, stamp
from odradek.wire.records.build import build_batch
from odradek.wire.records.compression import Compression
from odradek.wire.records.record import Record
from tests.storage.rig import START_MS, Rig, refused, run


def bases(rig):
    return [segment.base_offset for segment in rig.log.segments.all]


def batch_at(offset, count=1, epoch=0):
    return build_batch([Record(b"k", b"v", timestamp=START_MS)] * count, base_offset=offset, leader_epoch=epoch)


def test_a_read_gives_whole_batches_from_the_one_that_holds_the_offset():
    rig = Rig()
    for _ in range(3):
        rig.put("a=1", "b=2", "c=3")
    size = rig.log.size_bytes // 3
    found = rig.log.read(4, max_bytes=2 * size - 1, upto=9)
    assert [header.base_offset for header, _ in iter_batches(found.data())] == [3]
    assert (found.position, found.size, found.next_offset) == (size, size, 6)
    assert rig.log.read(4, 1, 9).size == size
    assert rig.log.read(4, 1, 9, at_least_one=False).size == 0
    assert rig.log.read(0, 1 << 20, upto=5).next_offset == 3


def test_the_end_is_readable_and_empty_but_beyond_either_end_is_out_of_range():
    rig = Rig()
    assert rig.log.read(0, 100, 0).data() == b""
    rig.put("a=1", "b=2")
    rig.log.advance_start_offset(1)
    assert rig.log.read(2, 100, 2).data() == b""
    for offset in (0, 3):
        with refused(ErrorCode.OFFSET_OUT_OF_RANGE):
            rig.log.read(offset, 100, 2)


def test_a_reader_that_keeps_going_costs_one_disk_call_a_fetch():
    rig = Rig()
    for offset in range(200):
        rig.put("key=value")
        calls = rig.disk.calls
        assert rig.log.read(offset, 1 << 20, offset + 1).data()
        assert rig.disk.calls == calls + 1


def test_a_seek_reads_little_of_a_large_segment(caplog):
    rig = Rig(index_interval_bytes=200)
    for _ in range(5000):
        rig.put("key=value")
    rig.restart()
    calls = rig.disk.calls
    assert rig.log.read(3141, 1, 5000).next_offset == 3142
    assert rig.disk.calls - calls < 20
    assert all(rig.log.read(offset, 1, 5000).next_offset == offset + 1 for offset in range(0, 5000, 7))
    assert "Rebuilding" not in caplog.text


def test_segments_roll_by_size_by_age_and_when_an_index_is_full():
    rig = Rig(segment_bytes=150)
    for _ in range(5):
        rig.put("a=1")
    assert bases(rig) == [0, 2, 4]
    with refused(ErrorCode.RECORD_LIST_TOO_LARGE):
        rig.put("a=" + "x" * 100)

    rig = Rig(segment_ms=1000)
    for age_ms in (0, 1000, 1001, 2001):
        rig.put("a=1", timestamp=START_MS + age_ms)
    assert bases(rig) == [0, 2]
    rig.restart()
    rig.put("a=1", timestamp=START_MS + 2002)
    assert bases(rig) == [0, 2, 4]

    rig = Rig(segment_index_bytes=40, index_interval_bytes=0)
    for _ in range(8):
        rig.put("a=1")
    assert bases(rig) == [0, 6]


def test_records_without_timestamps_age_by_the_brokers_clock():
    rig = Rig(segment_ms=1000)
    for _ in range(4):
        rig.put("a=1", timestamp=-1)
        rig.now_ms += 600
    assert len(bases(rig)) == 2
    assert rig.log.offset_for_time(0) is None


def test_a_time_look_up_finds_the_lowest_offset_inside_a_compressed_batch():
    rig = Rig(index_interval_bytes=0)
    rig.epoch = 3
    for times in ([10, 50, 20], [15, 40, 50], [70, 60, 70], [5]):
        rig.append(build_batch([Record(value=b"v", timestamp=time) for time in times], compression=Compression.GZIP))
    assert [rig.log.offset_for_time(time) for time in (0, 11, 50, 51, 71)] == [
        (0, 10, 3),
        (1, 50, 3),
        (1, 50, 3),
        (6, 70, 3),
        None,
    ]
    assert rig.log.offset_of_max_timestamp() == (6, 70, 3)
    rig.log.advance_start_offset(9)
    assert rig.log.offset_of_max_timestamp() == (9, 5, 3)


def test_a_follower_copies_gaps_and_refuses_overlaps_and_bad_checksums():
    rig = Rig()
    rig.log.append_as_follower(batch_at(0, 2) + batch_at(7, epoch=2) + batch_at(8)[:-1])
    assert (rig.log.end_offset, rig.log.epochs.latest_epoch) == (8, 2)
    assert rig.log.read(3, 1000, 8).data() == batch_at(7, epoch=2)
    with refused(ErrorCode.OFFSET_OUT_OF_RANGE):
        rig.log.append_as_follower(batch_at(7))
    with refused(ErrorCode.CORRUPT_MESSAGE):
        rig.log.append_as_follower(batch_at(8)[:-1] + b"?")
    assert rig.log.end_offset == 8


def test_a_followers_gap_between_segments_is_not_taken_for_a_lost_tail():
    rig = Rig(segment_bytes=100)
    rig.log.append_as_follower(batch_at(0) + batch_at(50) + batch_at(90))
    rig.crash()
    assert rig.log.end_offset == 91


def test_an_offset_too_far_for_the_index_starts_a_segment():
    rig = Rig()
    rig.log.append_as_follower(batch_at(0) + batch_at(2**40))
    rig.restart()
    assert bases(rig) == [0, 2**40]
    assert rig.log.read(1, 1000, 2**40 + 1).next_offset == 2**40 + 1


def test_a_follower_restarts_at_a_leaders_start_that_is_inside_a_batch():
    rig = Rig()
    rig.send(1, 0)
    rig.log.restart_at(102)
    assert rig.log.producers.all() == []
    rig.crash()
    rig.log.append_as_follower(bytes(stamp(batch_at(0, 5), 100, 4)))
    assert (rig.log.start_offset, rig.log.high_watermark, rig.log.end_offset) == (102, 102, 105)
    assert rig.pairs() == ["k=v"] * 3


def test_truncating_below_the_start_empties_the_log():
    rig = Rig()
    for _ in range(10):
        rig.put("a=1")
    rig.log.advance_start_offset(8)
    rig.settle()
    rig.log.truncate_to(3)
    rig.put("b=2")
    rig.crash()
    assert (rig.log.start_offset, rig.log.end_offset, rig.pairs()) == (3, 4, ["b=2"])


def test_epochs_answer_as_kip_279_asks():
    rig = Rig()
    for rig.epoch in (2, 2, 5, 9):
        rig.append(batch_at(0, 10), Origin.COORDINATOR)
    rig.log.begin_epoch(10)
    rig.log.begin_epoch(12)
    ends = [rig.log.epochs.end_of(epoch, 40) for epoch in (-1, 1, 2, 4, 5, 10, 12, 13)]
    assert ends == [(-1, -1), (1, 0), (2, 20), (2, 20), (5, 30), (9, 40), (12, 40), (-1, -1)]
    assert [rig.log.epochs.start_of(epoch) for epoch in (5, 6, 12)] == [20, -1, 40]
    rig.log.advance_start_offset(25)
    assert rig.log.epochs.end_of(3, 40) == (3, 25)
    rig.log.truncate_to(35)
    assert (rig.log.end_offset, rig.log.epochs.latest_epoch) == (30, 5)


def test_flush_messages_says_when_and_one_flush_costs_one_fsync():
    rig = Rig(flush_messages=2)
    rig.put("a=1")
    assert not rig.log.flush_due
    rig.put("a=2")
    assert rig.log.flush_due
    run(rig.log.flush())
    rig.put("a=3", "a=4")
    calls = rig.disk.calls
    run(rig.log.flush())
    run(rig.log.flush())
    assert (rig.disk.calls, rig.log.flush_due) == (calls + 2, False)  # the other notes how far it is synced
    rig.crash(power_loss=True)
    assert rig.log.end_offset == 4
