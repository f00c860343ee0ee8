"""One partition on a simulated disk, with the plumbing that a broker would supply."""

from contextlib import contextmanager
from random import Random

import pytest
from msgspec.structs import replace

from odradek.storage.config import NEVER, LogConfig
from odradek.storage.log import Origin
from odradek.storage.log_dir import LogDir
from odradek.testkit.simulated_disk import SimulatedDisk
from odradek.wire.errors import Refusal
from odradek.wire.records.batch import iter_batches, read_header
from odradek.wire.records.build import build_batch
from odradek.wire.records.control import build_marker, read_marker
from odradek.wire.records.record import Record, read_records

TOPIC_ID = bytes(range(1, 17))
START_MS = 1_700_000_000_000


def run(coroutine):
    """Nothing on a simulated disk really waits, so no event loop is needed."""
    try:
        coroutine.send(None)
    except StopIteration as stop:
        return stop.value
    raise AssertionError("the coroutine waited")


async def no_pause():
    pass


def records_of(log):
    batches = log.batches(log.start_offset, log.end_offset)
    found = [record for header, batch in batches if not header.is_control for record in read_records(batch)]
    return [record for record in found if record.offset >= log.start_offset]


def committed_records(log, fetch_bytes=300):
    """What a read_committed consumer shows, by the algorithm that clients use."""
    offset, found = log.start_offset, []
    while (fetched := log.read(offset, fetch_bytes, log.last_stable_offset)).size:
        listed = sorted(log.aborted_between(offset, fetched.next_offset), key=lambda aborted: aborted.first_offset)
        aborting = set()
        for header, batch in iter_batches(fetched.data()):
            while listed and listed[0].first_offset <= header.last_offset:
                aborting.add(listed.pop(0).producer_id)
            if header.is_control:
                if header.record_count and not read_marker(batch).commit:
                    aborting.discard(header.producer_id)
            elif not (header.is_transactional and header.producer_id in aborting):
                found += [record for record in read_records(batch) if record.offset >= offset]
        offset = fetched.next_offset
    return found


def latest_values(records):
    return {key: value for key, value in {record.key: record.value for record in records}.items() if value is not None}


class Rig:
    def __init__(self, disk=None, path="/data", seed=0, reserve_bytes=0, **config):
        self.disk = disk or SimulatedDisk(Random(seed), windows=True)
        self.path = str(path)
        self.config = LogConfig(**config)
        self.now_ms = START_MS
        self.epoch = 0
        self.reserve_bytes = reserve_bytes
        self.open()

    def open(self, topic_id=TOPIC_ID):
        self.folder = LogDir(self.disk, self.path, reserve_bytes=self.reserve_bytes)
        self.folder.open()
        self.log = self.folder.log("t", 0, topic_id, self.config)

    def configure(self, **changes):
        self.config = self.log.config = replace(self.config, **changes)

    def restart(self):
        self.folder.close(broker_epoch=7)
        self.open()

    def crash(self, power_loss=False):
        self.disk.crash(power_loss)
        self.folder.abandon()
        self.disk.restart()
        self.open()

    def now_at(self, offset):
        return self.now_ms

    def append(self, batch, origin=Origin.CLIENT, replicate=True, **options):
        appended = self.log.append_as_leader(read_header(batch), batch, self.epoch, self.now_ms, origin, **options)
        if replicate:
            self.log.set_high_watermark(self.log.end_offset)
        return appended

    def put(self, *pairs, timestamp=None, replicate=True, **producer):
        """One batch. Each pair is "key=value", or "key" for a tombstone."""
        stamp = self.now_ms if timestamp is None else timestamp
        split = [pair.encode().partition(b"=") for pair in pairs]
        records = [Record(key, value if equals else None, timestamp=stamp) for key, equals, value in split]
        return self.append(build_batch(records, **producer), replicate=replicate)

    def send(self, producer_id, sequence, *pairs, epoch=0, transactional=False, **options):
        producer = {"producer_id": producer_id, "producer_epoch": epoch, "base_sequence": sequence}
        return self.put(*(pairs or ["k=v"]), transactional=transactional, **producer, **options)

    def end(self, producer_id, commit, epoch=0, coordinator_epoch=0, **options):
        marker = build_marker(producer_id, epoch, commit, coordinator_epoch, self.now_ms)
        return self.append(marker, Origin.COORDINATOR, **options)

    def compact(self, removable_below=NEVER, pause=no_pause, **options):
        return run(self.log.compact(self.now_at, removable_below, pause, **options))

    def settle(self):
        run(self.folder.tidy())
        run(self.folder.checkpoint())

    def pairs(self):
        return [r.key.decode() + ("" if r.value is None else f"={r.value.decode()}") for r in records_of(self.log)]

    def files(self, suffix=""):
        return [entry.name for entry in self.disk.entries(f"{self.path}/t-0") if entry.name.endswith(suffix)]

    def path_of(self, offset, suffix):
        return f"{self.path}/t-0/{offset:020}{suffix}"

    def overwrite(self, path, position, data):
        content = bytearray(self.disk.read(path))
        content[position : position + len(data)] = data
        self.disk.write(path, content)


@contextmanager
def refused(code):
    with pytest.raises(Refusal) as caught:
        yield caught
    assert caught.value.code == code
