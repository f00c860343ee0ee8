"""A log with a flipped bit, or with a file that is lost, short or old, gives right answers or none."""

from contextlib import suppress
from copy import deepcopy
from random import Random

import pytest

from odradek.testkit.simulated_disk import SimulatedDisk
from odradek.wire.errors import ErrorCode
from odradek.wire.records.batch import HEADER_SIZE, CorruptBatch, iter_batches, read_header, stamp
from odradek.wire.records.build import build_batch
from odradek.wire.records.record import Record
from tests.storage.rig import START_MS, Rig, committed_records, refused, run

STEPS = 18


def filled(compact, killed):
    """Three epochs, transactions of both outcomes, and several segments. Returns the rig with its folder closed."""
    rig = Rig(
        SimulatedDisk(Random(0), windows=True, now_ms=lambda: START_MS),
        segment_bytes=500,
        index_interval_bytes=100,
        compact=compact,
    )
    for step in range(STEPS):
        rig.now_ms, rig.epoch = START_MS + step, step // 7
        rig.put(*[f"k{step if step % 3 == 0 else ''}={step}"] * (1 + step % 2))
        if step % 4 == 1:
            rig.send(1, step // 4, f"t{step}=v", transactional=True)
        if step % 4 == 2:
            rig.end(1, commit=step % 8 == 2)
        if step == 12:
            rig.settle()
            rig.compact()
    rig.end(1, commit=True)
    run(rig.log.flush())
    truth = (batches_of(rig.log), committed_records(rig.log), times_of(rig.log), rig.log.end_offset)
    rig.folder.abandon() if killed else rig.folder.close(broker_epoch=7)
    return rig, truth


def batches_of(log):
    """All that can be read, each asked for by itself."""
    found = {}
    for offset in range(log.start_offset, log.end_offset):
        with suppress(CorruptBatch):
            read = log.read(offset, 200, log.end_offset).data()
            found |= {header.base_offset: bytes(batch) for header, batch in iter_batches(read)}
    return found


def times_of(log):
    found = {}
    for step in range(STEPS + 1):
        with suppress(CorruptBatch):
            found[step] = log.offset_for_time(START_MS + step)
    return found


def reopened(rig):
    copy = Rig.__new__(Rig)
    vars(copy).update(vars(rig), disk=deepcopy(rig.disk))
    return copy


def check_flip(rig, truth, path, bit, caplog):
    batches, committed, times, end_offset = truth
    caplog.clear()
    rig.disk.flip_bit(path, bit)
    content = rig.disk.read(path)
    rig.open()
    log = rig.log
    log.set_high_watermark(log.end_offset)
    assert (log.start_offset, log.end_offset) == (0, end_offset)
    if bit % 2:
        assert times_of(log).items() <= times.items()
    assert batches_of(log).items() <= batches.items()
    assert times_of(log).items() <= times.items()
    with suppress(CorruptBatch):
        assert set(committed_records(log)) <= set(committed)
    if not path.endswith(".log"):
        assert (batches_of(log), committed_records(log), times_of(log)) == truth[:3]
        return
    assert f"Synced data is damaged: {path!r}" in caplog.text
    assert len(log.salvage()) == 1
    rig.crash()
    rig.log.set_high_watermark(end_offset)
    kept = {offset: batch for offset, batch in batches_of(rig.log).items() if batch == batches.get(offset)}
    assert all(offset in kept or batch not in content for offset, batch in batches.items())
    assert set(committed_records(rig.log)) <= set(committed)
    assert (rig.log.last_stable_offset, rig.log.segments.damaged()) == (end_offset, [])


def flip_bits(compact, killed, choose, caplog):
    rig, truth = filled(compact, killed)
    sizes = rig.disk.file_sizes("/data")
    bits = [(path, bit) for path, size in sizes.items() if "partition.metadata" not in path for bit in range(size * 8)]
    for path, bit in choose(bits):
        print(path, *divmod(bit, 8))
        check_flip(reopened(rig), truth, path, bit, caplog)


FOLDERS = pytest.mark.parametrize(("compact", "killed"), [(False, False), (False, True), (True, False), (True, True)])


@FOLDERS
def test_a_flipped_bit_is_never_served_and_costs_at_most_its_batch(compact, killed, caplog):
    flip_bits(compact, killed, lambda bits: Random(1).sample(bits, 12), caplog)


@pytest.mark.soak
@pytest.mark.timeout(1800)
@FOLDERS
def test_a_bit_of_every_byte_is_flipped(compact, killed, caplog):
    random = Random(2)
    flip_bits(compact, killed, lambda bits: [random.choice(bits[at : at + 8]) for at in range(0, len(bits), 8)], caplog)


@FOLDERS
@pytest.mark.parametrize("byte", [7, 11, 15, 16], ids=["base offset", "length", "leader epoch", "magic"])
def test_the_fields_outside_the_crc_are_checked_too(compact, killed, byte, caplog):
    rig, truth = filled(compact, killed)
    first, *_, last = [f"/data/t-0/{name}" for name in rig.files(".log")]
    for path in (first, last):
        last_batch = list(iter_batches(rig.disk.read(path)))[-1][0]
        for position in (0, len(rig.disk.read(path)) - last_batch.size):
            check_flip(reopened(rig), truth, path, (position + byte) * 8, caplog)


@FOLDERS
@pytest.mark.parametrize("number", [0, 1, -1], ids=["first", "middle", "last"])
@pytest.mark.parametrize("harm", ["removed with its indexes", "cut between two batches"])
def test_a_lost_or_short_segment_is_reported_and_its_offsets_are_kept(compact, killed, number, harm, caplog):
    rig, (batches, _, _, end_offset) = filled(compact, killed)
    path = f"/data/t-0/{rig.files('.log')[number]}"
    content = rig.disk.read(path)
    held = [header for header, _ in iter_batches(content)]
    if harm.startswith("cut"):
        rig.disk.write(path, content[: -held[-1].size])
        was_compacted = compact and held[0].base_offset < 14
        held = held if was_compacted else held[-1:]
    else:
        for suffix in (".log", ".index", ".timeindex", ".txnindex"):
            rig.disk.remove(path.removesuffix(".log") + suffix)
    for _ in range(2):
        caplog.clear()
        rig.open()
        assert f"Synced data is damaged: {path!r}" in caplog.text
        assert (rig.log.start_offset, rig.log.end_offset, rig.folder.clean_shutdown_epoch) == (0, end_offset, None)
        assert batches_of(rig.log).keys() == batches.keys() - {header.base_offset for header in held}
        with refused(ErrorCode.CORRUPT_MESSAGE):
            list(rig.log.batches(0, end_offset))
        assert rig.log.apply_retention(rig.now_at) == 0
        rig.folder.close(broker_epoch=7)
    rig.disk.write(path, content)
    rig.open()
    assert batches_of(rig.log) == batches


def test_an_epoch_that_began_in_a_hole_is_kept(caplog):
    rig, truth = filled(compact=False, killed=True)
    start_offset = next(at for at, batch in truth[0].items() if read_header(batch).leader_epoch == 2)
    path = next(each for each in rig.disk.file_sizes("/data") if truth[0][start_offset] in rig.disk.read(each))
    check_flip(rig, truth, path, 8 * rig.disk.read(path).index(truth[0][start_offset]), caplog)
    assert rig.log.epochs.start_of(2) == start_offset


def test_each_damaged_batch_is_reported_once(caplog):
    rig, _ = filled(compact=False, killed=False)
    paths = [f"/data/t-0/{name}" for name in rig.files(".log")[:2]]
    for path in paths:
        rig.disk.flip_bit(path, 8 * HEADER_SIZE)
    rig.open()
    list(rig.log.check())
    list(rig.log.check())
    assert [caplog.text.count(repr(path)) for path in paths] == [1, 1]


@pytest.mark.parametrize("harm", ["3 becomes 7", "3 becomes 1", "removed", "older"])
def test_a_wrong_log_start_checkpoint_neither_hides_nor_revives_records(harm, caplog):
    rig, path = Rig(), "/data/log-start-offset-checkpoint"
    for number in range(10):
        rig.put(f"k={number}")
    rig.log.advance_start_offset(2)
    rig.settle()
    older = rig.disk.read(path)
    rig.log.advance_start_offset(3)
    rig.folder.close(broker_epoch=7)
    changed = older if harm == "older" else rig.disk.read(path).replace(b"t 0 3", b"t 0 " + harm[-1].encode())
    rig.disk.remove(path) if harm == "removed" else rig.disk.write(path, changed)
    rig.open()
    assert rig.log.start_offset == 3
    assert path in caplog.text


def test_an_older_list_of_segments_finds_no_damage_in_a_compacted_log(caplog):
    rig = Rig(segment_bytes=300, compact=True)
    for number in range(20):
        rig.put(f"k{number % 2}={number}")
    rig.restart()
    older = rig.disk.read("/data/t-0/segment-checkpoint")
    rig.configure(segment_bytes=3000)
    rig.compact()
    pairs = rig.pairs()
    rig.folder.close(broker_epoch=7)
    rig.disk.write("/data/t-0/segment-checkpoint", older)
    rig.open()
    assert (rig.pairs(), "damaged" in caplog.text) == (pairs, False)


def test_the_gaps_that_a_follower_copies_are_no_damage_after_power_loss(caplog):
    for seed in range(10):
        rig = Rig(seed=seed)
        for offset in (0, 5, 9):
            rig.log.append_as_follower(stamp(build_batch([Record(b"k", b"%d" % offset)]), offset, 0))
        run(rig.log.flush())
        rig.crash(power_loss=True)
        assert rig.pairs() == ["k=0", "k=5", "k=9"]
    assert "damaged" not in caplog.text


def test_a_torn_tail_is_named_and_kept(caplog):
    rig = Rig()
    rig.put("a=1")
    rig.put("b=2")
    path = rig.path_of(0, ".log")
    content = rig.disk.read(path)[:-1]
    rig.disk.write(path, content)
    rig.crash()
    assert rig.disk.read(path) + rig.disk.read(path + ".torn") == content
    assert f"{path!r} is cut at byte {len(rig.disk.read(path))}, and offsets go on from 1" in caplog.text


def test_a_truncation_above_damage_is_refused_and_the_folder_stays_online():
    rig, _ = filled(compact=False, killed=False)
    rig.disk.flip_bit(rig.path_of(0, ".log"), 8 * 16)
    rig.open()
    with refused(ErrorCode.CORRUPT_MESSAGE):
        rig.log.truncate_to(2)
    content = rig.disk.read(rig.path_of(0, ".log"))
    assert rig.disk.read(rig.log.set_aside_from(0)[-1]) == content
    assert (rig.folder.offline, rig.log.end_offset, rig.log.segments.damaged()) == (None, 0, [])


@pytest.mark.parametrize("killed", [False, True])
def test_a_lost_partition_folder_is_named(killed, caplog):
    rig = Rig()
    rig.put("a=1")
    rig.settle()
    rig.folder.abandon() if killed else rig.folder.close(broker_epoch=7)
    rig.disk.remove("/data/t-0")
    rig.open()
    assert caplog.text.count("'/data/t-0' is missing, and its log had reached offset 1") == 1


def test_a_time_index_entry_that_points_to_a_later_batch_of_the_same_time_hides_nothing(caplog):
    rig, truth = filled(compact=False, killed=False)
    check_flip(rig, truth, rig.path_of(16, ".timeindex"), 8 * 11, caplog)


def test_a_wrong_length_in_a_compacted_segment_costs_no_other_batch(caplog):
    rig, truth = filled(compact=True, killed=False)
    check_flip(rig, truth, rig.path_of(8, ".log"), 8 * 9 + 6, caplog)


@pytest.mark.parametrize(("number", "bit"), [(2, 0), (2, 2), (0, 30), (3, 30), (3, 31)])
def test_a_wrong_epoch_in_an_unsynced_batch_is_not_believed(number, bit):
    rig = Rig()
    rig.epoch = 1
    for value in "abcd":
        rig.put(f"k={value}")
    rig.disk.flip_bit(rig.path_of(0, ".log"), 8 * (number * rig.log.size_bytes // 4 + 15 - bit // 8) + bit % 8)
    rig.crash()
    assert (rig.log.epochs.entries, rig.log.end_offset) == ([(1, 0)] if number else [], number)


def test_a_huge_epoch_in_a_logs_only_batch_is_not_believed():
    rig = Rig()
    rig.put("a=1")
    rig.disk.flip_bit(rig.path_of(0, ".log"), 8 * 12 + 6)
    rig.crash()
    assert (rig.log.epochs.entries, len(rig.files(".torn"))) == ([], 1)


@pytest.mark.parametrize(("bit", "end_offset", "unconfirmed"), [(None, 3, None), (0, 3, 2), (2, 2, None)])
def test_the_epoch_of_an_unsynced_last_batch_is_compared_with_the_checkpoint(bit, end_offset, unconfirmed):
    rig = Rig()
    for rig.epoch in (3, 3, 4):
        rig.put("k=v")
    if bit is not None:
        rig.disk.flip_bit(rig.path_of(0, ".log"), 8 * (2 * rig.log.size_bytes // 3 + 15) + bit)
    rig.crash()
    assert (rig.log.end_offset, rig.log.unconfirmed_epoch_offset) == (end_offset, unconfirmed)


def test_the_epoch_of_a_synced_batch_is_never_in_doubt_after_power_loss():
    for seed in range(20):
        rig = Rig(seed=seed)
        rig.put("a=1")
        rig.restart()
        rig.epoch = 1
        rig.put("b=2")
        run(rig.log.flush())
        rig.crash(power_loss=True)
        assert (rig.log.end_offset, rig.log.unconfirmed_epoch_offset) == (2, None)


def test_a_flip_in_a_batch_that_was_synced_before_a_truncation_is_no_torn_tail(caplog):
    rig = Rig()
    for value in "abc":
        rig.put(f"k={value}")
    run(rig.log.flush())
    rig.log.truncate_to(2)
    rig.disk.flip_bit(rig.path_of(0, ".log"), 8 * rig.log.size_bytes - 1)
    rig.crash()
    assert (rig.log.end_offset, "offsets 1 to 1 are unreadable" in caplog.text) == (2, True)


@pytest.mark.parametrize("compact", [False, True])
def test_epochs_are_still_checked_after_the_list_of_segments_is_lost(compact, caplog):
    rig, truth = filled(compact, killed=False)
    rig.disk.remove("/data/t-0/segment-checkpoint")
    rig.open()
    rig.folder.close(broker_epoch=7)
    check_flip(rig, truth, rig.path_of(0, ".log"), 8 * 14 + 4, caplog)


@pytest.mark.parametrize("segment_bytes", [100, 1000], ids=["in the next segment", "in its segment"])
def test_a_batch_whose_epoch_is_above_the_next_is_damaged_even_if_no_crc_covers_the_table(segment_bytes):
    rig = Rig(segment_bytes=segment_bytes)
    for value in "abc":
        rig.put(f"k={value}")
    rig.folder.close(broker_epoch=7)
    rig.disk.flip_bit(rig.path_of(0, ".log"), 8 * 14 + 5)
    rig.disk.remove("/data/t-0/segment-checkpoint")
    rig.disk.remove("/data/t-0/flushed-offset-checkpoint")
    rig.open()
    list(rig.log.check())
    assert rig.log.segments.damaged()
    assert rig.log.epochs.entries == [(0, 0)]


def test_a_last_batch_with_a_wrong_epoch_is_damaged_even_if_the_epoch_table_is_too():
    """Its replica would otherwise win the comparison of logs."""
    rig = Rig()
    for value in "abc":
        rig.put(f"k={value}")
    last = 2 * rig.log.size_bytes // 3
    rig.folder.close(broker_epoch=7)
    rig.disk.flip_bit(rig.path_of(0, ".log"), 8 * (last + 15) + 3)
    rig.disk.write("/data/t-0/leader-epoch-checkpoint", b"\xa0")
    rig.open()
    assert rig.log.segments.damaged()
    assert (rig.log.epochs.entries, rig.log.end_offset) == ([(0, 0)], 3)


@pytest.mark.parametrize("shift", [-2, 2])
def test_a_wrong_epoch_table_without_a_crc_makes_no_batch_look_damaged(shift):
    rig, (batches, *_) = filled(compact=False, killed=False)
    path, start = "/data/t-0/leader-epoch-checkpoint", rig.log.epochs.start_of(1)
    rig.disk.write(path, rig.disk.read(path).replace(b"\n1 %d" % start, b"\n1 %d" % (start + shift)))
    rig.disk.remove("/data/t-0/segment-checkpoint")
    rig.open()
    assert batches_of(rig.log) == batches


@pytest.mark.parametrize("inventory", ["lost", "older"])
def test_an_epoch_table_that_no_crc_covers_is_not_believed_against_the_batches(inventory):
    rig = Rig()
    rig.put("a=1")
    rig.settle()
    older = rig.disk.read("/data/t-0/segment-checkpoint")
    for rig.epoch in (1, 2):
        rig.put("a=1")
        rig.put("b=2")
    rig.settle()
    entries, batches = list(rig.log.epochs.entries), batches_of(rig.log)
    rig.folder.close(broker_epoch=7)
    rig.disk.write("/data/t-0/segment-checkpoint", older if inventory == "older" else b"")
    path, disk = "/data/t-0/leader-epoch-checkpoint", rig.disk
    for bit in range(8 * len(disk.read(path))):
        rig.disk = deepcopy(disk)
        rig.disk.flip_bit(path, bit)
        rig.open()
        assert (rig.log.epochs.entries, batches_of(rig.log)) == (entries, batches), rig.disk.read(path)


@pytest.mark.parametrize(("content", "kept"), [(b"", False), (b"half a batch", True)])
def test_a_folder_is_set_aside_only_if_it_holds_something(content, kept):
    rig = Rig()
    rig.folder.abandon()
    rig.disk.make_folder("/data/t-0")
    rig.disk.write(rig.path_of(0, ".log"), content)
    rig.open()
    assert rig.disk.exists("/data/t-0.1-stray") == kept


@pytest.mark.parametrize("left", [b"", b"0\n0\n"], ids=["torn", "older"])
def test_a_transaction_index_without_its_crc_is_not_believed(left):
    rig, (_, committed, *_) = filled(compact=False, killed=False)
    rig.disk.write("/data/t-0/transaction-index-checkpoint", left)
    rig.disk.flip_bit(f"/data/t-0/{rig.files('.txnindex')[0]}", 8 * 9 + 3)
    rig.open()
    assert committed_records(rig.log) == committed


@pytest.mark.parametrize("killed", [False, True])
def test_the_last_base_offset_is_checked_after_the_list_of_segments_is_lost(killed, caplog):
    rig, truth = filled(compact=False, killed=killed)
    rig.disk.remove("/data/t-0/segment-checkpoint")
    path = f"/data/t-0/{rig.files('.log')[-1]}"
    check_flip(rig, truth, path, 8 * (rig.disk.read(path).rindex(truth[0][max(truth[0])]) + 6), caplog)


def test_a_partition_that_was_set_aside_before_a_crash_is_not_missing(caplog):
    rig = Rig()
    rig.put("a=1")
    rig.settle()
    rig.folder.set_aside("t", 0, "it is a stray")
    rig.crash()
    assert "is missing" not in caplog.text
