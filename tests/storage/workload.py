"""Random work on one log, beside a plain list of what was written from which every answer can be worked out."""

from contextlib import suppress
from random import Random
from typing import NamedTuple

from odradek.storage.log import Origin
from odradek.storage.log_dir import LogDirUnusable
from odradek.testkit.simulated_disk import SimulatedDisk
from odradek.wire.errors import ErrorCode, Refusal
from odradek.wire.records.batch import BatchHeader, iter_batches, read_header, stamp
from odradek.wire.records.build import build_batch
from odradek.wire.records.compression import Compression
from odradek.wire.records.control import build_marker, read_marker
from odradek.wire.records.record import Record, read_records
from tests.storage.rig import Rig, committed_records, latest_values, records_of, run


class Written(NamedTuple):
    header: BatchHeader
    batch: bytes
    records: list[Record]


class Workload(Rig):
    def __init__(self, seed, compact):
        self.random = random = Random(seed)
        super().__init__(
            SimulatedDisk(Random(seed), windows=seed % 2 == 0),
            segment_bytes=random.choice([300, 700, 3000]),
            index_interval_bytes=random.choice([0, 150, 4096]),
            compact=compact,
            delete=not compact,
            retention_bytes=random.choice([-1, 2000]),
            retention_ms=random.choice([-1, 60]),
            delete_retention_ms=5,
        )
        self.history = []
        self.certain = 0  # the log reaches this far after a crash of the process
        self.synced = 0  # and this far after power loss
        self.replicated = 0
        self.deletable = 0  # records below this may have been deleted
        weights = {self.produce: 30, self.end_transaction: 6, self.replicate: 8, self.flush: 2, self.tidy: 2}
        weights |= {self.checkpoint: 2, self.elect: 2, self.truncate: 2, self.roll: 1, self.reopen: 1}
        weights |= {self.clean: 4} if compact else {self.delete_records: 1, self.retain: 2}
        self.weights = weights

    # What the history says

    @property
    def end_offset(self):
        return self.history[-1].header.last_offset + 1 if self.history else 0

    def transactions(self):
        """Those that are open, by producer; and those that were aborted, as (producer, first offset, marker)."""
        open_since, aborted = {}, []
        for header, batch, _ in self.history:
            if header.is_control:
                first = open_since.pop(header.producer_id, None)
                if first is not None and not read_marker(batch).commit:
                    aborted.append((header.producer_id, first, header.base_offset))
            elif header.is_transactional:
                open_since.setdefault(header.producer_id, header.base_offset)
        return open_since, aborted

    def next_sequence(self, producer_id):
        own = [w.header for w in self.history if w.header.producer_id == producer_id and not w.header.is_control]
        return own[-1].last_sequence + 1 if own else 0

    # Steps

    def step(self):
        self.now_ms += 1
        self.random.choices(list(self.weights), list(self.weights.values()))[0]()
        self.certain = self.end_offset
        self.synced = max(self.synced, self.log.flushed_offset)

    def write(self, batch, origin):
        stamped = bytes(stamp(batch, self.end_offset, self.epoch))
        header = read_header(stamped)
        self.history.append(Written(header, stamped, list(read_records(stamped))))
        if self.random.random() < 0.3:
            self.log.append_as_follower(stamped)
        else:
            appended = self.append(batch, origin, replicate=False)
            assert (appended.base_offset, appended.end_offset) == (header.base_offset, header.last_offset + 1)

    def produce(self):
        random = self.random
        records = [
            Record(
                b"k%d" % random.randrange(12),
                None if random.random() < 0.2 else random.randbytes(random.randrange(1, 30)),
                timestamp=self.now_ms + random.randrange(-20, 5),
            )
            for _ in range(random.randint(1, 4))
        ]
        options = {"compression": random.choice([Compression.NONE, Compression.NONE, Compression.LZ4])}
        if (producer_id := random.randrange(-2, 4)) >= 0:
            options |= {"producer_id": producer_id, "producer_epoch": 0, "transactional": producer_id >= 2}
            options["base_sequence"] = self.next_sequence(producer_id)
        self.write(build_batch(records, **options), Origin.CLIENT)

    def end_transaction(self):
        marker = build_marker(self.random.choice([2, 3]), 0, self.random.random() < 0.5, 0, self.now_ms)
        self.write(marker, Origin.COORDINATOR)

    def replicate(self):
        ends = [w.header.last_offset + 1 for w in self.history[-3:]]
        self.replicated = max(self.replicated, self.random.choice(ends or [0]))
        self.log.set_high_watermark(self.replicated)

    def flush(self):
        run(self.log.flush())
        assert self.log.flushed_offset == self.end_offset

    def tidy(self):
        run(self.folder.tidy())

    def checkpoint(self):
        run(self.folder.checkpoint())

    def roll(self):
        self.log.roll()

    def reopen(self):
        self.folder.close(broker_epoch=7)
        self.open()

    def elect(self):
        self.epoch += 1
        self.log.begin_epoch(self.epoch)

    def truncate(self):
        # Only an unclean election cuts what was replicated, and then compaction guarantees nothing.
        floor = self.replicated if self.config.compact else min(self.end_offset, self.deletable + 4)
        offset = self.random.randint(max(floor, self.end_offset - 25), self.end_offset)
        kept = [written for written in self.history if written.header.last_offset < offset]
        end_offset = kept[-1].header.last_offset + 1 if kept else 0
        self.certain, self.synced = end_offset, min(self.synced, end_offset)
        self.log.truncate_to(offset)
        self.replicated = min(self.replicated, end_offset)
        self.history = kept
        self.epoch += 1

    def delete_records(self):
        offset = self.random.randint(0, self.log.high_watermark)
        self.deletable = max(self.deletable, offset)
        self.log.advance_start_offset(offset)

    def retain(self):
        try:
            self.log.apply_retention(self.now_at)
        finally:
            self.deletable = max(self.deletable, self.log.start_offset)

    def clean(self):
        self.compact(buffer_bytes=self.random.choice([150, 1 << 20]))

    # Faults

    def recover(self, power_loss):
        """Crash, perhaps again while recovering, and cut the history to what is left."""
        self.disk.crash(power_loss)
        self.folder.abandon()
        self.disk.restart()
        if self.random.random() < 0.3:
            self.disk.crash_after(self.random.randrange(60))
            with suppress(LogDirUnusable, Refusal):
                self.open()
            again = self.random.random() < 0.5
            power_loss |= again
            self.disk.crash(again)
            self.folder.abandon()
            self.disk.restart()
        self.open()
        end_offset = self.log.end_offset
        assert end_offset >= (self.synced if power_loss else self.certain)
        assert end_offset <= self.end_offset
        self.history = [written for written in self.history if written.header.last_offset < end_offset]
        self.certain, self.synced = end_offset, min(self.synced, end_offset)
        self.replicated = min(self.replicated, end_offset)
        self.epoch += 1
        return self.end_offset == end_offset and self.log.start_offset < end_offset

    def run_until_fault(self, steps):
        for _ in range(steps):
            try:
                self.step()
            except LogDirUnusable:
                return
            except Refusal as refusal:
                assert refusal.code == ErrorCode.KAFKA_STORAGE_ERROR
                return

    # Checks

    def check(self):
        log = self.log
        assert log.end_offset == self.end_offset
        assert log.start_offset <= log.last_stable_offset <= log.high_watermark <= log.end_offset
        assert log.start_offset <= self.deletable
        assert log.high_watermark <= max(self.replicated, log.start_offset)
        list(log.check())
        assert not log.segments.damaged()
        self.check_producers()
        self.check_epochs()
        self.check_times()
        if not self.config.compact:
            self.check_reads()
        self.check_committed()

    def check_reads(self):
        log = self.log
        for _ in range(6):
            offset = self.random.randint(log.start_offset, log.end_offset)
            upto, max_bytes = self.random.randint(offset, log.end_offset), self.random.choice([0, 200, 900, 1 << 20])
            wanted = [w for w in self.history if offset <= w.header.last_offset < upto]
            assert log.bytes_between(offset, upto) == sum(len(written.batch) for written in wanted)
            found = log.read(offset, max_bytes, upto)
            batches = [bytes(batch) for _, batch in iter_batches(found.data())]
            assert batches == [written.batch for written in wanted[: len(batches)]]
            assert bool(batches) == bool(wanted)
            assert found.size == sum(map(len, batches))
            assert found.size <= max_bytes or len(batches) == 1
            assert not batches or found.next_offset == wanted[len(batches) - 1].header.last_offset + 1
        visible = [written.batch for written in self.history if written.header.last_offset >= log.start_offset]
        assert [bytes(batch) for _, batch in log.batches(0, log.end_offset)] == visible

    def check_producers(self):
        open_since, _ = self.transactions()
        for producer_id in range(4):
            producer = self.log.producers.get(producer_id)
            assert (producer.last_sequence + 1 if producer else 0) == self.next_sequence(producer_id)
            assert (producer and producer.transaction_start) == open_since.get(producer_id)

    def check_epochs(self):
        for header, _, _ in self.history:
            if header.base_offset >= self.log.start_offset:
                assert self.log.epochs.epoch_at(header.base_offset) == header.leader_epoch

    def check_times(self):
        batches = self.log.batches(0, self.log.end_offset)
        records = [r for _, batch in batches for r in read_records(batch) if r.offset >= self.log.start_offset]
        for _ in range(4):
            timestamp = self.now_ms - self.random.randrange(-5, 200)
            first = next(((r.offset, r.timestamp) for r in records if r.timestamp >= timestamp), None)
            found = self.log.offset_for_time(timestamp)
            assert (found and found[:2]) == first
        newest, found = max(records, key=lambda r: r.timestamp, default=None), self.log.offset_of_max_timestamp()
        assert (found and found[:2]) == (newest and (newest.offset, newest.timestamp))

    def check_committed(self):
        log = self.log
        self.replicated = log.end_offset
        log.set_high_watermark(log.end_offset)
        open_since, aborted = self.transactions()
        assert log.last_stable_offset == max(log.start_offset, min(open_since.values(), default=log.end_offset))
        expected = [
            record
            for header, _, records in self.history
            if not header.is_control
            and not any(
                id_ == header.producer_id and first <= header.base_offset < last for id_, first, last in aborted
            )
            for record in records
            if log.start_offset <= record.offset < log.last_stable_offset
        ]
        found = committed_records(log)
        if not self.config.compact:
            assert found == expected
            return
        assert latest_values(found) == latest_values(expected)
        assert set(found) <= set(expected)
        survivors = records_of(log)
        assert set(survivors) <= {record for written in self.history for record in written.records}
        assert [record.offset for record in survivors] == sorted({record.offset for record in survivors})
