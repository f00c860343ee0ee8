"""Gives up the records in a log's holes, for when no replica and no backup has them.

Each damaged segment is written again with its sound batches. An empty batch, such as compaction leaves, takes the
offsets of each hole. So no offset is given twice, and consumers and followers read on.
"""

from collections.abc import Iterator
from typing import NamedTuple

from odradek.storage import recovery, swap
from odradek.storage.batch_check import Hole
from odradek.storage.log_state import LogState, marker_in
from odradek.storage.producers import Producer, Producers
from odradek.storage.segment import Segment
from odradek.wire.records.batch import MAGIC, NO_PRODUCER_ID, NO_TIMESTAMP, BatchHeader, Buffer, read_header, stamp
from odradek.wire.records.build import rebuild_batch
from odradek.wire.records.control import build_marker

_CHUNK_BYTES = 1 << 20
_MARKER_BYTES = len(build_marker(0, 0, False, 0, 0))


class Loss(NamedTuple):
    """Offsets that were given up."""

    path: str
    first_offset: int
    end_offset: int
    aborted: list[int]  # the producers whose transactions were aborted, since their markers may have been here


def salvage(log: LogState) -> list[Loss]:
    """Rewrite each damaged segment without its holes. Blocks while it copies them and replays the log."""
    losses: list[Loss] = []
    log.roll()
    while damaged := log.segments.damaged():
        segment = damaged[0]
        assert segment.check.closed_at is not None
        volume, end_offset = log.directory.volume, log.end_offset
        draft = swap.begin(log, segment.base_offset)
        try:
            for batch in _Rewriting(log, segment, losses).batches():
                swap.add(log, draft, batch)
            draft.seal()
            if ranges := [(h.position, h.end_position) for h in segment.check.holes if h.position < h.end_position]:
                recovery.copy_aside(log, segment, ranges)
            volume.sync_now([draft.file.path, *draft.index_paths()])
        finally:
            draft.close()
        with log.directory.io(all_or_nothing=True):
            log.truncations += 1
            log.cleaned_offset = min(log.cleaned_offset, segment.base_offset)  # the file may have been an old copy
            log.directory.checkpoints.lower({log.directory.key: log.checkpoint_offsets()})
            log.snapshots.remove(segment.base_offset.__lt__)
            swap.commit(log, draft, segment.check.closed_at)
            recovery.replay(log, trusted=segment.base_offset, synced=end_offset)
            volume.sync_now([log.directory.path])
    log.set_high_watermark(log.high_watermark)
    log.save_abort_checksums()
    log.save_inventory()
    log.flush_soon(snapshot=True)
    return losses


class _Rewriting:
    def __init__(self, log: LogState, segment: Segment, losses: list[Loss]) -> None:
        self._log = log
        self._segment = segment
        self._losses = losses
        self._producers = self._producers_before(segment.base_offset)

    def _producers_before(self, offset: int) -> Producers:
        at, producers = self._log.snapshots.newest(self._log.segments.all[0].base_offset, offset)
        for header, batch in self._log.batches(at, offset):
            _apply(producers, header, batch)
        return producers

    def batches(self) -> Iterator[Buffer]:
        segment, check = self._segment, self._segment.check
        size = segment.size if self._log.directory.disk.exists(segment.file.path) else 0
        for found in check.scan(size, check.closed_at, self._log.epochs, _CHUNK_BYTES).run(0, segment.base_offset):
            for batch in self._fill(found) if isinstance(found, Hole) else [found[1]]:
                _apply(self._producers, read_header(batch), batch)
                yield batch

    def _fill(self, hole: Hole) -> list[Buffer]:
        """The batches that replace a hole. A lost marker is written again, or the next would decide its transaction."""
        markers: list[bytes] = []
        aborted = []
        for producer in self._producers.all():
            commit = self._lost_outcome(producer, hole)
            if commit is not None and len(markers) < hole.end_offset - hole.first_offset:
                epochs = (producer.epoch, commit, max(producer.coordinator_epoch, 0))
                markers.append(build_marker(producer.id, *epochs, producer.last_timestamp))
                if self._segment.check.needs_replay:
                    aborted.append(producer.id)
        self._losses.append(Loss(self._segment.file.path, hole.first_offset, hole.end_offset, aborted))
        batches = list(enumerate(markers, hole.first_offset))
        if (offset := hole.first_offset + len(markers)) < hole.end_offset:
            batches.append((offset, _empty_batch(hole.end_offset - offset)))
        return [stamp(batch, offset, self._log.epochs.epoch_at(offset)) for offset, batch in batches]

    def _lost_outcome(self, producer: Producer, hole: Hole) -> bool | None:
        """Whether to commit or abort the producer's transaction in the hole. None if it does not end there."""
        start = producer.transaction_start
        if start is None or not self._may_hold_marker_of(producer, hole):
            return None
        if self._segment.check.needs_replay:
            return False  # its outcome is unknown, and aborted records must never be shown
        now = self._log.producers.get(producer.id)
        if now is not None and now.transaction_start == start:
            return None
        for segment in self._log.segments.all[self._log.segments.number_of(hole.first_offset) :]:
            for aborted in segment.aborted_from(hole.first_offset):
                if (aborted.producer_id, aborted.first_offset) == (producer.id, start):
                    return False if aborted.last_offset < hole.end_offset else None
        return True  # if its marker comes later after all, that one finds nothing left to commit

    def _may_hold_marker_of(self, producer: Producer, hole: Hole) -> bool:
        size = hole.end_position - hole.position
        if size < _MARKER_BYTES:
            return hole.end_position == self._segment.size  # more may have been cut off
        header = read_header(self._segment.file.read(hole.position, _MARKER_BYTES))
        if size == _MARKER_BYTES:
            is_anothers = header.producer_id != producer.id and self._producers.get(header.producer_id) is not None
            return not is_anothers or hole.end_offset - hole.first_offset > 1
        return header.size != size or hole.end_offset - hole.first_offset > header.last_offset_delta + 1


def _apply(producers: Producers, header: BatchHeader, batch: Buffer) -> None:
    if header.producer_id >= 0:
        producers.apply(header, header.base_offset, marker_in(header, batch))


def _empty_batch(offsets: int) -> bytes:
    header = BatchHeader(0, 0, -1, MAGIC, 0, 0, offsets - 1, NO_TIMESTAMP, NO_TIMESTAMP, NO_PRODUCER_ID, -1, -1, 0)
    return rebuild_batch(header, [])
