"""Three brokers that fill a real disk of 40 MB, which is a tmpfs in a mount namespace of its own."""

import os
import shutil
import subprocess
from contextlib import suppress
from pathlib import Path

import pytest
from confluent_kafka import Producer
from confluent_kafka.admin import AdminClient, AlterConfigOpType, ConfigEntry, ConfigResource, NewTopic

from tests.entry_points.programs import ODRADEK, serving
from tests.support.waiting import wait_until

pytestmark = pytest.mark.toolchain

SETTINGS = ("--set=log.retention.check.interval.ms=200", "--set=log.initial.task.delay.ms=0")


class SmallDisk:
    def __init__(self, folder, holder_pid):
        self.folder = folder
        self.program = ("nsenter", "--mount", "--target", holder_pid, *ODRADEK)
        self.from_outside = Path(f"/proc/{holder_pid}/root/{folder}/disk")

    def serving(self):
        arguments = ("--data-dir", self.folder / "disk/data", "--brokers=3", "--port=0", *SETTINGS)
        return serving(self.folder, *arguments, program=self.program)

    def take_the_last_bytes(self):
        with suppress(OSError), (self.from_outside / "filler").open("wb", buffering=0) as file:
            file.write(bytes(40 << 20))

    def has_room(self):
        return shutil.disk_usage(self.from_outside).free > 20 << 20


@pytest.fixture
def disk(tmp_path):
    (tmp_path / "disk").mkdir()
    command = ["unshare", "--mount", "sh", "-c", "mount -t tmpfs -o size=40m tmpfs disk && echo mounted && exec cat"]
    with subprocess.Popen(command, cwd=tmp_path, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as holder:
        if holder.stdout.readline() != b"mounted\n":
            pytest.skip("mounting needs root")
        yield SmallDisk(tmp_path, holder.pid)


def client(process, **more):
    return {"bootstrap.servers": process.ready["bootstrap_servers"], "log_level": 0, **more}


def fill(process):
    admin = AdminClient(client(process))
    admin.create_topics([NewTopic("t", 24, 3, config={"min.insync.replicas": "2"})])["t"].result()
    producer = Producer(client(process, **{"batch.size": 10_000}))
    for number in range(2400):
        producer.produce("t", os.urandom(10_000), partition=number % 24)
    wait_until(lambda: process.log.read_text().count("is full") >= 2)  # which leaves too few replicas to write
    producer.purge()


def writes(process, topic):
    errors, producer = [], Producer(client(process))
    producer.produce(topic, b"after", on_delivery=lambda error, _: errors.append(error))
    producer.flush(60)
    return errors == [None]


def test_retention_frees_a_full_disk(disk):
    with disk.serving() as process:
        fill(process)
        entry = ConfigEntry("retention.ms", "1", incremental_operation=AlterConfigOpType.SET)
        admin, resource = AdminClient(client(process)), ConfigResource("topic", "t", incremental_configs=[entry])
        admin.incremental_alter_configs([resource])[resource].result()
        wait_until(disk.has_room)
        assert writes(process, "t")


def test_brokers_start_and_delete_a_topic_without_a_free_byte(disk):
    with disk.serving() as process:
        fill(process)
        process.kill()
    (disk.folder / "ready.json").unlink()
    disk.take_the_last_bytes()
    with disk.serving() as process:
        admin = AdminClient(client(process))
        admin.delete_topics(["t"])["t"].result()
        wait_until(disk.has_room)
        assert writes(process, "another")
