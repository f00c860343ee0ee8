"""The simulated disk is only worth something if it behaves as the real one does, and worse when told to."""

import errno
import os
import threading
from pathlib import Path
from random import Random

import pytest

from odradek.storage.local_disk import LocalDisk
from odradek.testkit.simulated_disk import Crashed, SimulatedDisk
from tests.support.waiting import wait_until


@pytest.mark.parametrize("make", [LocalDisk, lambda: SimulatedDisk(Random(0))], ids=["real", "simulated"])
def test_both_disks_keep_the_same_contract(make, tmp_path):
    disk, folder = make(), tmp_path / "a" / "b"
    disk.make_folder(folder)
    file = disk.file(folder / "log")
    with pytest.raises(FileNotFoundError):
        file.read(0, 1)
    file.write(2, memoryview(b"hello"))
    file.close()
    file.truncate(6)
    assert file.read(1, 100) == b"\0hell"
    file.close()
    disk.write(folder / "draft", b"new")
    disk.rename(folder / "draft", folder / "log")
    disk.sync([folder / "log", folder / "gone", folder] * 30)
    assert (disk.read(folder / "log"), disk.entries(folder)) == (b"new", [("log", False, 3)])
    assert disk.entries(folder.parent) == [("b", True, 0)]
    for _ in range(2):
        disk.remove(folder.parent)
    assert not disk.exists(folder)


def after_power_loss(seed, sync):
    disk = SimulatedDisk(Random(seed))
    file = disk.file("/log")
    file.write(0, b"synced ")
    disk.sync(sync)
    file.write(7, b"unsynced")
    disk.crash(power_loss=True)
    disk.restart()
    return disk.read("/log") if disk.exists("/log") else None


def test_power_loss_drops_and_tears_only_what_was_not_synced():
    outcomes = {after_power_loss(seed, ["/log", "/"]) for seed in range(60)}
    assert all(outcome.startswith(b"synced ") for outcome in outcomes)
    assert {b"synced ", b"synced unsynced"} < outcomes
    assert None in {after_power_loss(seed, ["/log"]) for seed in range(20)}


def test_a_crash_stops_one_brokers_folder_and_frees_its_lock():
    disk = SimulatedDisk(Random(0))
    for broker in ("/1", "/2"):
        disk.make_folder(broker)
        disk.lock(f"{broker}/lock")
    disk.crash(under="/1")
    with pytest.raises(Crashed):
        disk.write("/1/file", b"")
    disk.restart("/1")
    disk.lock("/1/lock")
    with pytest.raises(BlockingIOError):
        disk.lock("/2/lock")


def test_a_full_disk_takes_part_of_a_write():
    disk = SimulatedDisk(Random(0), capacity=5)
    with pytest.raises(OSError) as caught:
        disk.write("/file", b"too long")
    assert (caught.value.errno, disk.read("/file"), disk.space("/")) == (errno.ENOSPC, b"too l", (5, 0))


def test_windows_ignores_case_and_holds_on_to_open_files():
    disk = SimulatedDisk(Random(0), windows=True)
    disk.make_folder("/Folder")
    file = disk.file("/folder/File")
    file.write(0, b"x")
    for change in (lambda: disk.remove("/folder/file"), lambda: disk.rename("/folder", "/other")):
        with pytest.raises(PermissionError):
            change()
    file.close()
    disk.rename("/FOLDER", "/other")
    assert disk.entries("/other") == [("File", False, 1)]


def test_a_file_that_has_its_size_already_is_not_cut(tmp_path):
    """On ext4 that would make its next close write out all that it holds by then."""
    (path := tmp_path / "log").touch()
    os.utime(path, (1, 1))
    file = LocalDisk().file(path)
    file.truncate(0)
    file.close()
    assert path.stat().st_mtime == 1


@pytest.mark.skipif(not Path("/proc/self/fd").exists(), reason="counts descriptors")
def test_replacing_a_file_again_and_again_leaves_no_descriptor_open(tmp_path):
    disk = LocalDisk()
    for number in range(30):
        disk.write(tmp_path / "draft", b"%d" % number)
        disk.rename(tmp_path / "draft", tmp_path / "checkpoint")
    assert disk.read(tmp_path / "checkpoint") == b"29"
    wait_until(lambda: not any(str(tmp_path) in os.path.realpath(link) for link in Path("/proc/self/fd").iterdir()))


def test_a_file_is_replaced_even_if_no_thread_can_be_had(tmp_path, monkeypatch):
    def refuse(_):
        raise RuntimeError("can't start new thread")

    disk = LocalDisk()
    for name in ("draft", "checkpoint"):
        disk.write(tmp_path / name, name.encode())
    monkeypatch.setattr(threading.Thread, "start", refuse)
    disk.rename(tmp_path / "draft", tmp_path / "checkpoint")
    assert disk.read(tmp_path / "checkpoint") == b"draft"
