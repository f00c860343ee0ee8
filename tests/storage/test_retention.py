from odradek.wire.errors import ErrorCode
from tests.storage.rig import START_MS, Rig, refused, run


def one_batch_a_segment(count, **config):
    rig = Rig(segment_bytes=100, **config)
    for sequence in range(count):
        rig.send(1, sequence)
        rig.now_ms += 10
    return rig


def test_old_segments_go_and_the_end_offset_and_producers_stay():
    rig = one_batch_a_segment(4, retention_ms=25)
    assert (rig.log.apply_retention(rig.now_at), rig.log.start_offset) == (2, 2)
    rig.now_ms += 100
    assert [rig.log.apply_retention(rig.now_at) for _ in range(2)] == [2, 0]
    rig.crash(power_loss=True)
    assert (rig.log.end_offset, rig.log.producers.get(1).last_sequence) == (4, 3)


def test_size_retention_never_goes_below_its_limit():
    rig = one_batch_a_segment(5)
    rig.configure(retention_bytes=rig.log.size_bytes // 5 * 2 + 1)
    rig.log.apply_retention(rig.now_at)
    assert rig.log.start_offset == 2
    assert rig.files(".log") == [f"{offset:020}.log" for offset in (2, 3, 4)]


def test_what_is_not_replicated_stays():
    rig = one_batch_a_segment(4, retention_ms=0)
    rig.log.set_high_watermark(1)
    assert rig.log.apply_retention(rig.now_at) == 1
    with refused(ErrorCode.OFFSET_OUT_OF_RANGE):
        rig.log.advance_start_offset(2)


def test_a_clock_jump_ages_only_what_came_before_it():
    rig = one_batch_a_segment(4, retention_ms=1000)
    rig.log.apply_retention(lambda offset: START_MS + (5000 if offset < 3 else 0))
    assert rig.log.start_offset == 3


def test_a_compacted_log_loses_only_what_delete_records_passed():
    rig = one_batch_a_segment(4, retention_ms=0, delete=False, compact=True)
    assert rig.log.apply_retention(rig.now_at) == 0
    rig.log.advance_start_offset(2)
    assert rig.log.apply_retention(rig.now_at) == 2


def test_delete_records_outlasts_a_crash_once_checkpointed_even_if_the_records_do_not():
    rig = Rig()
    rig.put("a=1", "b=2", "c=3")
    rig.log.advance_start_offset(2)
    run(rig.folder.checkpoint())
    rig.folder.lose_unsynced()
    rig.open()
    assert (rig.log.start_offset, rig.log.end_offset, rig.pairs()) == (2, 2, [])


def test_a_large_segment_is_removed_off_the_event_loop():
    rig = Rig(retention_bytes=0)
    rig.put("a=" + "x" * (2 << 20))
    rig.log.apply_retention(rig.now_at)
    assert rig.disk.used > 2 << 20
    rig.settle()
    assert rig.disk.used < 1000


def test_producers_outlast_a_kill_after_a_roll_then_retention_and_a_power_cut():
    """The roll's snapshot is at the recovery point, so the start resumes from it although nothing has synced it."""
    for seed in range(20):
        rig = one_batch_a_segment(2, seed=seed, retention_ms=1)
        rig.settle()
        rig.log.roll()
        rig.crash()
        assert rig.log.apply_retention(rig.now_at) == 2
        rig.settle()
        rig.crash(power_loss=True)
        assert rig.send(1, 1).duplicate, f"seed {seed}"
