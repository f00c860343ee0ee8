"""Running out of file descriptors delays storage at worst, and never takes the folder offline."""

import errno
import subprocess
import sys

import pytest

from odradek.wire.errors import ErrorCode
from tests.storage.rig import Rig, refused, run

STORAGE_ERROR = ErrorCode.KAFKA_STORAGE_ERROR


def test_a_sync_that_cannot_open_its_file_is_refused_and_works_later():
    rig = Rig()
    rig.put("a=1")
    rig.disk.run_out_of_descriptors()
    with refused(STORAGE_ERROR):
        run(rig.log.flush())
    assert (rig.folder.offline, rig.log.flushed_offset) == (None, 0)
    rig.disk.free_descriptors()
    run(rig.log.flush())
    rig.crash(power_loss=True)
    assert rig.pairs() == ["a=1"]


def test_a_write_that_cannot_open_its_file_is_refused_and_works_later():
    rig = Rig()
    rig.put("a=1")
    rig.log.segments.close()
    rig.disk.run_out_of_descriptors()
    with refused(STORAGE_ERROR):
        rig.put("b=2")
    rig.disk.free_descriptors()
    rig.put("c=3")
    assert (rig.folder.offline, rig.pairs()) == (None, ["a=1", "c=3"])


def test_a_truncation_does_not_stop_halfway():
    rig = Rig(segment_bytes=200)
    for number in range(8):
        rig.put(f"k={number}")
    rig.restart()
    rig.disk.run_out_of_descriptors()
    rig.log.truncate_to(3)
    rig.crash(power_loss=True)
    assert rig.pairs() == ["k=0", "k=1", "k=2"]


def test_a_deleted_folder_is_removed_once_it_can_be_opened():
    rig = Rig()
    rig.put("a=1")
    rig.folder.delete("t", 0)
    rig.disk.run_out_of_descriptors()
    run(rig.folder.tidy())
    rig.disk.free_descriptors()
    run(rig.folder.tidy())
    assert [entry.name for entry in rig.disk.entries("/data") if entry.is_folder] == []


def test_a_failed_fsync_is_still_final():
    rig = Rig()
    rig.put("a=1")
    rig.disk.fail(errno.EIO, calls=["sync"])
    with refused(STORAGE_ERROR):
        run(rig.log.flush())
    assert rig.folder.offline.startswith("fsync failed")


WITH_NONE_FREE = """
import os, resource, sys
from contextlib import suppress
from odradek.storage.local_disk import LocalDisk
from tests.storage.rig import Rig, run
import concurrent.futures.thread

def take_all():
    with suppress(OSError):
        while True:
            os.open(os.devnull, os.O_RDONLY)

resource.setrlimit(resource.RLIMIT_NOFILE, (64, 64))
rig = Rig(LocalDisk(), sys.argv[1], segment_bytes=300, index_interval_bytes=0, compact=True)
steps = [
    lambda: rig.put("a=1"),
    lambda: rig.put("b=2"),
    lambda: run(rig.log.flush()),
    lambda: rig.put("c=3"),
    lambda: rig.log.truncate_to(rig.log.end_offset - 1),
    rig.log.roll,
    rig.settle,
    rig.compact,
    rig.log.segments.close,
]
for step in steps * 4:
    take_all()
    step()
print(*rig.pairs())
for step in (lambda: rig.folder.delete("t", 0), rig.settle):
    take_all()
    step()
print(rig.folder.offline, [entry.name for entry in rig.disk.entries(sys.argv[1]) if entry.is_folder])
"""


@pytest.mark.skipif(sys.platform == "win32", reason="sets a limit on descriptors")
def test_a_real_log_goes_on_while_every_free_descriptor_is_taken(tmp_path, pytestconfig):
    command = [sys.executable, "-c", WITH_NONE_FREE, str(tmp_path)]
    done = subprocess.run(command, capture_output=True, text=True, cwd=pytestconfig.rootpath, check=False)
    assert (done.stderr, done.stdout) == ("", "a=1 b=2\nNone []\n")
