import errno

import pytest
from msgspec.structs import astuple

from odradek.storage.config import LogConfig
from odradek.testkit.simulated_disk import Crashed
from odradek.wire.errors import ErrorCode
from odradek.wire.uuids import uuid_text
from tests.storage.rig import START_MS, TOPIC_ID, Rig, committed_records, refused, run


def filled(batches=60, **config):
    rig = Rig(**{"segment_bytes": 1500, "index_interval_bytes": 100} | config)
    for number in range(batches):
        rig.now_ms, rig.epoch = START_MS + number, number // 25
        rig.send(1, number, f"k={number:03}", transactional=True)
        if number % 4 == 3:
            rig.end(1, commit=number % 8 == 3)
    return rig


def answers(log):
    return (
        committed_records(log),
        [log.read(offset, 1, log.end_offset).data() for offset in range(log.end_offset)],
        [log.offset_for_time(START_MS + age_ms) for age_ms in range(62)],
        log.epochs.entries,
        astuple(log.producers.get(1).batches[-1])[:4],
    )


def test_a_clean_start_reads_next_to_nothing_however_long_the_log():
    def calls_to_start(batches):
        rig = filled(batches)
        rig.folder.close(broker_epoch=7)
        calls = rig.disk.calls
        rig.open()
        assert (rig.folder.clean_shutdown_epoch, rig.log.high_watermark) == (7, batches * 5 // 4)
        return rig.disk.calls - calls - len(rig.files(".txnindex"))  # each is read for its CRC

    assert calls_to_start(1200) <= calls_to_start(60) + 5


def test_a_crash_after_a_clean_start_is_not_a_clean_stop():
    rig = filled()
    rig.restart()
    rig.crash(power_loss=True)
    assert (rig.folder.clean_shutdown_epoch, rig.log.end_offset) == (None, 75)


@pytest.mark.parametrize("tail", [b"\0" * 500, b"\xff" * 500, b"short"])
def test_a_torn_tail_is_cut(tail):
    rig = filled()
    before, last = answers(rig.log), rig.log.segments.active
    rig.overwrite(last.file.path, last.size, tail)
    rig.crash()
    rig.log.set_high_watermark(75)
    assert answers(rig.log) == before
    assert len(rig.disk.read(last.file.path)) == last.size


def test_a_segment_that_lost_whole_batches_takes_the_later_ones_with_it():
    rig = filled()
    second = rig.log.segments.all[1]
    rig.disk.write(second.file.path, rig.log.read(second.base_offset, 1, 75).data())
    rig.crash()
    assert (rig.log.end_offset, len(rig.files(".log"))) == (second.base_offset + 1, 2)


HARMS = {
    "missing": None,
    "ragged": lambda content: content[:-3],
    "padded": lambda content: content + bytes(8 * 12 * 34),
    "garbage": lambda content: bytes((byte * 7 + 13) % 256 for byte in content),
    "garbage first": lambda content: content[:4] + bytes(byte ^ 1 for byte in content[4:12]) + content[12:],
}


@pytest.mark.parametrize("harm", HARMS)
@pytest.mark.parametrize("suffix", [".index", ".timeindex", ".txnindex", ".snapshot", "-checkpoint", "index"])
def test_derived_files_are_rebuilt_from_the_log(suffix, harm):
    rig = filled()
    before = answers(rig.log)
    rig.folder.close(broker_epoch=7)
    for path in [f"/data/t-0/{name}" for name in rig.files(suffix)]:
        rig.disk.remove(path) if HARMS[harm] is None else rig.disk.write(path, HARMS[harm](rig.disk.read(path)))
    rig.open()
    assert answers(rig.log)[:3] == before[:3]
    assert answers(rig.log)[3:] == before[3:]
    assert rig.folder.clean_shutdown_epoch == 7


@pytest.mark.parametrize("clean", [True, False])
def test_a_transaction_index_that_lost_a_whole_entry_is_rebuilt(clean):
    rig = filled()
    before = committed_records(rig.log)
    rig.settle()
    rig.folder.close(broker_epoch=7) if clean else rig.folder.abandon()
    path = f"/data/t-0/{rig.files('.txnindex')[0]}"
    rig.disk.write(path, rig.disk.read(path)[34:])
    rig.open()
    assert committed_records(rig.log) == before


def test_compaction_and_truncation_leave_the_transaction_checksums_true(caplog):
    rig = filled(compact=True)
    rig.settle()
    for change in (lambda: rig.log.truncate_to(45), rig.compact, rig.compact, lambda: rig.log.restart_at(0)):
        change()
        rig.now_ms += 10**9
        rig.crash()
    assert "Rebuilding" not in caplog.text


def test_a_damaged_checkpoint_costs_a_scan_and_no_records(caplog):
    rig = filled()
    rig.folder.close(broker_epoch=7)
    rig.disk.write("/data/recovery-point-offset-checkpoint", b"\xff\xfe")
    rig.disk.write("/data/replication-offset-checkpoint", b"\xef\xbb\xbf0\r\n 1\r\n\r\nt 0 70 \r\n")
    rig.open()
    assert (rig.log.high_watermark, rig.log.end_offset) == (70, 75)
    assert "recovery-point-offset-checkpoint" in caplog.text


def test_losing_synced_data_is_reported_and_no_clean_stop(caplog):
    rig = filled()
    rig.folder.close(broker_epoch=7)
    path = rig.log.segments.active.file.path
    rig.disk.write(path, rig.disk.read(path)[:-5])
    rig.open()
    assert (rig.folder.clean_shutdown_epoch, rig.log.end_offset) == (None, 75)
    assert f"Synced data is damaged: {path!r}" in caplog.text


def test_a_missing_partition_is_no_clean_stop():
    rig = filled()
    rig.folder.close(broker_epoch=7)
    rig.disk.remove("/data/t-0")
    rig.open()
    assert (rig.folder.clean_shutdown_epoch, rig.log.end_offset) == (None, 0)


def test_damage_that_a_read_meets_is_reported_and_a_follower_can_cut_it_off():
    rig = filled()
    rig.restart()
    reports = []
    rig.folder.on_damage(lambda *report: reports.append(report))
    rig.overwrite(rig.path_of(0, ".log"), rig.log.read(6, 1, 75).position, b"\xff" * 30)
    with refused(ErrorCode.CORRUPT_MESSAGE):
        rig.log.read(6, 1, 75)
    assert reports == [("t", 0, 6)]
    assert rig.log.read(50, 1, 75).next_offset == 51
    rig.log.truncate_to(6)
    assert (rig.log.end_offset, len(rig.pairs()), rig.folder.offline) == (6, 5, None)


def test_a_failed_write_leaves_no_trace_and_the_log_goes_on():
    rig = Rig()
    rig.send(1, 0, "a=1")
    rig.disk.fail(errno.EIO, calls=["write"])
    with refused(ErrorCode.KAFKA_STORAGE_ERROR):
        rig.send(1, 1, "b=" + "x" * 500)
    assert len(rig.disk.read(rig.path_of(0, ".log"))) == rig.log.size_bytes
    appended = rig.send(1, 1, "b=2")
    assert (appended.base_offset, appended.duplicate) == (1, False)


def test_a_failed_fsync_is_final():
    rig, told = filled(), []
    rig.folder.on_offline(lambda: told.append(rig.folder.offline))
    rig.disk.fail(errno.EIO, calls=["sync"])
    for attempt in (lambda: run(rig.log.flush()), lambda: run(rig.log.flush()), lambda: rig.put("a=1")):
        with refused(ErrorCode.KAFKA_STORAGE_ERROR):
            attempt()
    assert len(told) == 1
    rig.restart()
    assert rig.folder.clean_shutdown_epoch is None


def test_nothing_of_a_crashed_process_reaches_the_disk():
    rig = filled()
    rig.disk.crash()
    rig.folder.close(broker_epoch=7)
    with pytest.raises(Crashed):
        rig.disk.read(rig.path_of(0, ".log"))
    rig.disk.restart()
    rig.open()
    assert rig.folder.clean_shutdown_epoch is None


def test_a_recreated_topic_inherits_neither_records_nor_checkpoints():
    rig = filled()
    rig.log.advance_start_offset(50)
    rig.restart()
    rig.log = rig.folder.log("t", 0, b"another topic id", LogConfig())
    rig.put("new=1")
    rig.folder.abandon()
    rig.open(b"another topic id")
    assert (rig.log.start_offset, rig.log.high_watermark, rig.pairs()) == (0, 0, ["new=1"])


def test_records_whose_topic_id_was_torn_go_to_no_later_topic():
    rig = Rig()
    rig.put("old=1")
    rig.disk.write("/data/t-0/partition.metadata", b"version: 0\ntopic_")
    rig.folder.abandon()
    rig.open(b"another topic id")
    assert rig.pairs() == []


def test_what_cannot_be_read_of_an_imported_partition_is_kept_aside():
    rig = Rig()
    rig.folder.close(broker_epoch=7)
    old_format = bytes(8) + (100).to_bytes(4, "big") + bytes(4) + b"\1" + bytes(95)
    rig.disk.make_folder("/data/t-0")
    rig.disk.write("/data/t-0/partition.metadata", f"version: 0\ntopic_id: {uuid_text(TOPIC_ID)}".encode())
    rig.disk.write(rig.path_of(0, ".log"), old_format)
    rig.open()
    assert (rig.log.end_offset, rig.disk.read(rig.path_of(0, ".log.damaged"))) == (0, old_format)


@pytest.mark.parametrize("seed", range(10))
def test_a_truncation_that_was_killed_before_its_sync_is_not_undone_later(seed):
    rig = Rig(seed=seed)
    rig.put("kept=1")
    rig.put("cut=1")
    run(rig.log.flush())
    rig.disk.fail(errno.EIO, calls=["sync"], under=rig.path_of(0, ".log"))
    with refused(ErrorCode.KAFKA_STORAGE_ERROR):
        rig.log.truncate_to(1)
    rig.crash()
    rig.put("new=1")
    rig.crash(power_loss=True)
    assert rig.pairs() in (["kept=1"], ["kept=1", "new=1"])
