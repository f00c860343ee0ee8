import os
import subprocess
import sys
from random import Random

import pytest
import trio

from odradek.storage import local_disk
from odradek.storage.config import LogConfig
from odradek.storage.local_disk import LocalDisk
from odradek.storage.log_dir import LogDir, LogDirUnusable
from odradek.testkit.simulated_disk import SimulatedDisk
from odradek.wire.errors import ErrorCode
from tests.storage.rig import TOPIC_ID, Rig, refused, run


def use(rig, topic, index=0):
    rig.log = rig.folder.log(topic, index, TOPIC_ID, LogConfig())
    return rig


def test_empty_partitions_cost_no_disk_calls():
    rig = Rig()
    calls = rig.disk.calls
    for index in range(1000):
        log = use(rig, "empty", index).log
        log.begin_epoch(3)
        log.roll()
        log.truncate_to(0)
        log.apply_retention(rig.now_at)
        run(log.flush())
        assert log.offset_for_time(0) is None
        assert log.aborted_between(0, 0) == []
    rig.settle()
    rig.folder.delete("empty", 0)
    assert (rig.disk.calls, rig.folder.stored()) == (calls, [])


def test_topics_that_differ_in_case_keep_apart_on_a_disk_that_ignores_it():
    rig, topics = Rig(), ["Orders", "orders", "ORDERS"]
    for topic in topics:
        use(rig, topic).put(f"topic={topic}")
    rig.restart()
    assert [use(rig, topic).pairs() for topic in topics] == [[f"topic={topic}"] for topic in topics]
    rig.folder.delete("Orders", 0)
    rig.restart()
    assert sorted(stored.topic for stored in rig.folder.stored()) == ["ORDERS", "orders"]


def test_a_deleted_partition_refuses_and_its_files_go_even_after_a_crash():
    rig, calls = Rig(), []
    rig.folder.on_untidy(lambda: calls.append(None))
    rig.put("a=1")
    rig.folder.delete("t", 0)
    assert calls
    with refused(ErrorCode.KAFKA_STORAGE_ERROR):
        rig.put("a=2")
    rig.crash()
    rig.settle()
    assert [entry for entry in rig.disk.entries("/data") if entry.is_folder] == []


def test_the_longest_topic_name_can_be_written_and_deleted(tmp_path):
    rig = Rig(LocalDisk(durable=False), tmp_path)
    use(rig, "x" * 249, 99999).put("a=1")
    rig.folder.delete("x" * 249, 99999)
    rig.folder.close(broker_epoch=1)
    assert [path for path in tmp_path.iterdir() if path.is_dir()] == []


@pytest.mark.parametrize("real", [False, True])
def test_a_folder_serves_one_broker_at_a_time(real, tmp_path):
    rig = Rig(LocalDisk(durable=False) if real else None, tmp_path)
    with pytest.raises(LogDirUnusable, match="in use by another broker"):
        LogDir(rig.disk, tmp_path).open()
    rig.restart()
    assert rig.folder.clean_shutdown_epoch == 7
    rig.folder.abandon()


def test_a_file_in_the_folders_place_is_named_in_one_line(tmp_path):
    (tmp_path / "logs").touch()
    with pytest.raises(LogDirUnusable, match=r"cannot load the logs in .*logs"):
        LogDir(LocalDisk(), tmp_path / "logs").open()


def test_unsynced_data_can_be_lost_on_a_real_disk(tmp_path):
    rig = Rig(LocalDisk(durable=False), tmp_path, segment_bytes=200)
    rig.put("a=1")
    run(rig.log.flush())
    for _ in range(5):
        rig.put("b=2")
    rig.folder.lose_unsynced()
    rig.open()
    assert (rig.pairs(), rig.folder.clean_shutdown_epoch) == (["a=1"], None)
    rig.folder.abandon()


def test_the_fallbacks_for_systems_without_pread_serve_a_log(tmp_path, monkeypatch):
    monkeypatch.setattr(local_disk, "_pread", local_disk._seek_and_read)
    monkeypatch.setattr(local_disk, "_pwrite", local_disk._seek_and_write)
    rig = Rig(LocalDisk(durable=False, max_open_files=1), tmp_path, segment_bytes=200, index_interval_bytes=0)
    for number in range(10):
        rig.put(f"k={number}")
    rig.restart()
    assert rig.pairs() == [f"k={number}" for number in range(10)]
    rig.folder.abandon()


@pytest.mark.skipif(not hasattr(os, "sendfile"), reason="there is no sendfile to lend it to")
def test_a_lent_descriptor_outlives_its_segment(tmp_path):
    rig = Rig(LocalDisk(durable=False), tmp_path, retention_bytes=0)
    rig.put("a=1")
    found = rig.log.read(0, 1000, 1)
    data, descriptor = found.data(), found.file.lend_descriptor()
    rig.log.apply_retention(rig.now_at)
    rig.folder.abandon()
    with os.fdopen(descriptor, "rb") as file:
        assert file.read() == data


MANY_PARTITIONS = """
import resource, sys
resource.setrlimit(resource.RLIMIT_NOFILE, (64, 64))
from odradek.storage.local_disk import LocalDisk
from tests.storage.test_log_dir import Rig, use
rig = Rig(LocalDisk(durable=False), sys.argv[1])
for index in range(200):
    use(rig, "wide", index).put(f"index={index}")
rig.restart()
print(sum(use(rig, "wide", index).pairs() == [f"index={index}"] for index in range(200)))
"""


@pytest.mark.skipif(sys.platform == "win32", reason="it sets a Unix limit")
def test_partitions_may_far_outnumber_the_descriptors(tmp_path, pytestconfig):
    command = [sys.executable, "-c", MANY_PARTITIONS, tmp_path]
    assert subprocess.check_output(command, cwd=pytestconfig.rootpath, text=True) == "200\n"


class SlowDisk(SimulatedDisk):
    """Other tasks run while it syncs, as they do beside a real disk's thread."""

    async def offload(self, work):
        await trio.sleep(self._random.random())
        result = work()
        await trio.sleep(self._random.random())
        return result


@pytest.mark.parametrize("seed", range(15))
async def test_flushes_and_checkpoints_overlap_with_appends_and_truncations(seed, autojump_clock, caplog):
    random = Random(seed)
    rig, epochs = Rig(SlowDisk(Random(seed)), segment_bytes=400), []
    async with trio.open_nursery() as nursery:
        for _ in range(random.randrange(20, 120)):
            nursery.start_soon(random.choice([rig.log.flush, rig.folder.checkpoint, rig.folder.tidy]))
            await trio.sleep(random.random() / 2)
            if random.random() < 0.1:
                del epochs[random.randint(max(0, len(epochs) - 12), len(epochs)) :]
                rig.log.truncate_to(len(epochs))
                rig.epoch += 1
            rig.put(f"epoch={rig.epoch}")
            epochs.append(rig.epoch)
        flushed_offset = rig.log.flushed_offset
        rig.disk.crash(power_loss=True)
        rig.folder.abandon()
        nursery.cancel_scope.cancel()
    rig.disk.restart()
    rig.open()
    assert rig.log.end_offset >= flushed_offset
    survivors = epochs[: rig.log.end_offset]
    assert rig.pairs() == [f"epoch={epoch}" for epoch in survivors]
    assert [rig.log.epochs.epoch_at(offset) for offset in range(len(survivors))] == survivors
    assert "damaged" not in caplog.text
