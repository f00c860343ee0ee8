"""A full disk: what goes on, what waits for room, and what the reserve is kept for."""

import errno

import pytest

from odradek.wire.errors import ErrorCode
from tests.storage.rig import START_MS, TOPIC_ID, Rig, committed_records, refused, run


def test_a_full_disk_still_serves_reads_markers_restarts_and_retention():
    rig = Rig(reserve_bytes=2000, segment_bytes=1000)
    rig.disk.capacity = 12_000
    rig.send(1, 0, transactional=True)
    with refused(ErrorCode.KAFKA_STORAGE_ERROR):
        for _ in range(1000):
            rig.put("key=" + "x" * 100)
    with refused(ErrorCode.KAFKA_STORAGE_ERROR):
        rig.put("k=1")
    rig.end(1, commit=True)
    end_offset = rig.log.end_offset
    assert len(committed_records(rig.log)) == end_offset - 1
    rig.settle()
    rig.crash()
    assert (rig.folder.full, rig.folder.offline, rig.log.end_offset) == (True, None, end_offset)
    rig.configure(retention_bytes=1000)
    rig.log.apply_retention(rig.now_at)
    assert rig.put("k=1").base_offset == end_offset
    assert not rig.folder.full


def write_past_the_snapshot(rig, batches, size, roll_after, settle_after):
    """The log's recovery point is then past its snapshot, and the newer index entries are in memory."""
    for sequence in range(batches):
        rig.now_ms += 1
        rig.send(1, sequence, "k=" + "v" * size)
        if sequence == roll_after:
            rig.log.roll()
        elif sequence == settle_after:
            rig.settle()


def killed_on_a_full_disk(seed=0):
    rig = Rig(seed=seed)
    write_past_the_snapshot(rig, batches=40, size=5000, roll_after=4, settle_after=9)
    rig.disk.capacity = rig.disk.used
    rig.crash()
    return rig


def test_a_start_on_a_full_disk_keeps_in_memory_the_indexes_that_it_cannot_write():
    rig = killed_on_a_full_disk()
    rig.crash()
    assert (rig.folder.offline, len(rig.pairs())) == (None, 40)
    assert rig.log.offset_for_time(START_MS + 31).offset == 30


@pytest.mark.parametrize("seed", range(10))
def test_such_indexes_are_synced_before_the_next_snapshot(seed):
    rig = killed_on_a_full_disk(seed)
    rig.disk.capacity = 1 << 40
    rig.log.roll()
    index = rig.disk.read(rig.path_of(5, ".timeindex"))
    rig.disk.crash(power_loss=True)
    rig.disk.restart()
    assert index and rig.disk.read(rig.path_of(5, ".timeindex")) == index


def test_retention_frees_a_full_disk_that_has_no_room_for_a_roll():
    rig = killed_on_a_full_disk()
    rig.log.set_high_watermark(40)
    rig.configure(retention_ms=1000)
    rig.now_ms += 2000
    assert rig.log.apply_retention(rig.now_at) == 1
    run(rig.folder.tidy())
    assert (rig.log.apply_retention(rig.now_at), rig.log.start_offset) == (1, 40)


def with_an_abort_and_lost_indexes(seed, roll):
    rig = Rig(seed=seed, reserve_bytes=1 << 14)
    rig.send(2, 0, transactional=True)
    rig.end(2, commit=False)
    rig.send(7, 0)
    for _ in range(40):
        rig.now_ms += 1
        rig.put("k=" + "v" * 4200)
    if roll:
        rig.log.roll()
    rig.folder.close(broker_epoch=7)
    for suffix in (".index", ".timeindex"):
        rig.disk.write(rig.path_of(0, suffix), b"")
        rig.disk.sync([rig.path_of(0, suffix)])
    return rig


def test_a_start_draws_on_the_reserve_for_the_indexes_that_a_snapshot_needs():
    rig = with_an_abort_and_lost_indexes(0, roll=True)
    rig.disk.remove(rig.path_of(0, ".index"))
    rig.disk.capacity = rig.disk.used
    rig.open()
    rig.disk.capacity = 1 << 40
    rig.configure(retention_bytes=0)
    assert rig.log.apply_retention(rig.now_at) == 1
    run(rig.folder.checkpoint())
    rig.crash()
    assert rig.send(7, 0).duplicate


def test_no_abort_is_forgotten_after_damage_a_start_on_a_full_disk_and_a_power_cut():
    for seed in range(40):
        rig = with_an_abort_and_lost_indexes(seed, roll=False)
        rig.disk.flip_bit(path := rig.path_of(0, ".log"), 8 * len(rig.disk.read(path)) - 9)
        rig.disk.capacity = rig.disk.used
        rig.open()
        rig.disk.capacity = 1 << 40
        rig.crash(power_loss=True)
        assert [each.producer_id for each in rig.log.aborted_between(0, 2)] == [2], f"seed {seed}"


def with_many_indexes_to_rebuild():
    """They are larger than the reserve, and the last log has an open transaction."""
    rig = Rig(reserve_bytes=1 << 13)
    for index in range(8):
        rig.log = rig.folder.log("t", 7 - index, TOPIC_ID, rig.config)
        write_past_the_snapshot(rig, batches=80, size=4200, roll_after=0, settle_after=2)
        run(rig.log.flush())
    rig.send(9, 0, transactional=True)
    run(rig.log.flush())
    rig.disk.sync(["/data/.reserve", "/data"])
    return rig


@pytest.mark.parametrize("is_reserve_held", [True, False])
def test_rebuilt_indexes_leave_room_to_lower_a_checkpoint(is_reserve_held):
    rig = with_many_indexes_to_rebuild()
    for _ in range(3):
        rig.put("a=b")
    run(rig.folder.checkpoint())
    rig.folder.lose_unsynced()
    rig.disk.capacity = rig.disk.used
    if not is_reserve_held:
        rig.disk.remove("/data/.reserve")
    rig.open()
    assert rig.log.high_watermark == rig.log.end_offset == 81
    assert not rig.disk.exists("/data/.half-reserve")


@pytest.mark.parametrize("again", [Rig.crash, Rig.restart])
def test_rebuilt_indexes_leave_room_for_markers_and_checkpoints(again):
    rig = with_many_indexes_to_rebuild()
    rig.disk.capacity = rig.disk.used
    for start in (Rig.crash, again):
        start(rig)
        run(rig.folder.tidy())
    assert rig.end(9, commit=False).base_offset == 81
    run(rig.folder.checkpoint())


def test_a_snapshot_that_had_no_room_is_taken_once_there_is():
    rig = Rig()
    rig.send(7, 0)
    for _ in range(3):
        rig.now_ms += 1
        rig.put("k=" + "v" * 4200)
    rig.log.roll()
    rig.now_ms += 5000
    rig.put("k=v")
    run(rig.log.flush(full=True))
    rig.disk.capacity = rig.disk.used - 150
    rig.crash()
    run(rig.folder.tidy())
    assert rig.log.snapshots.offsets == []
    rig.disk.capacity = 1 << 40
    rig.log.set_high_watermark(5)
    rig.configure(retention_ms=1000)
    assert rig.log.apply_retention(rig.now_at) == 1
    rig.settle()
    rig.crash()
    assert rig.send(7, 0).duplicate


def test_a_reserve_that_a_power_cut_has_shortened_is_written_anew():
    for seed in range(10):
        rig = Rig(seed=seed, reserve_bytes=1 << 14)
        rig.put("a=b")
        rig.settle()
        rig.crash(power_loss=True)
        assert len(rig.disk.read("/data/.reserve")) == 1 << 14, f"seed {seed}"


def test_retention_stops_when_its_roll_takes_a_full_folder_offline():
    rig = killed_on_a_full_disk()
    with refused(ErrorCode.KAFKA_STORAGE_ERROR):
        rig.put("k=" + "v" * 5000)
    rig.disk.capacity += 2000
    rig.log.set_high_watermark(40)
    rig.configure(retention_ms=1000)
    rig.now_ms += 2000
    rig.disk.fail(errno.EIO, calls=["sync"])
    with refused(ErrorCode.KAFKA_STORAGE_ERROR):
        rig.log.apply_retention(rig.now_at)
    assert (bool(rig.folder.offline), rig.log.start_offset) == (True, 0)
