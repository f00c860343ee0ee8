"""Replaces several segments with one compacted segment, so that a crash at any step leaves all or nothing.

    1. Write and sync `<base>.log.cleaned` and its indexes.        A start deletes these.
    2. Rename the log to `<base>-<end>.log.swap`: the commit.      A start finishes from here.
    3. Remove the old segments from `base` to before `end`.
    4. Rename the indexes into place, and then the log.

The name gives the replaced range because the surviving records cannot: the last old segments may have left none.
"""

import re

from odradek.storage.directory import PartitionDirectory
from odradek.storage.log_state import LogState
from odradek.storage.segment import Segment
from odradek.storage.segment_check import add_offset
from odradek.storage.segment_files import LAYOUTS, LOG, OFFSET_INDEX
from odradek.wire.records.batch import BatchHeader, Buffer, read_header

CLEANED = ".cleaned"

_SWAP = re.compile(r"([0-9]{20})-([0-9]{20})\.log\.swap")
_SEGMENT_FILE = re.compile(r"([0-9]{20})\.(?:log|index|timeindex|txnindex)")


def begin(log: LogState, base_offset: int) -> Segment:
    """Create the empty `.cleaned` segment."""
    draft = log.directory.create_segment(base_offset, CLEANED)
    draft.check.has_gaps = True
    return draft


def add(log: LogState, draft: Segment, batch: Buffer) -> BatchHeader:
    """Append a batch to the `.cleaned` segment."""
    header = read_header(batch)
    draft.write(batch)
    draft.check.offset_sums = add_offset(draft.check.offset_sums or (0, 0), draft.size, header.base_offset)
    draft.track(header.size, header.last_offset, header.max_timestamp, log.config.index_interval_bytes)
    return header


def commit(log: LogState, draft: Segment, end_offset: int) -> None:
    """Steps 2 to 4. Nothing waits in between, so no reader or truncation ever sees them half done."""
    directory, disk, segments = log.directory, log.directory.disk, log.segments
    first, last = segments.number_of(draft.base_offset), segments.number_of(end_offset)
    stem = directory.stem(draft.base_offset)
    swap_path = f"{stem}-{end_offset:020}.log.swap"
    draft.close()
    log.inventory.invalidate()
    disk.rename(draft.file.path, swap_path)
    with directory.io(all_or_nothing=True):
        for old in segments.all[first:last]:
            directory.remove_segment(old)
        for path in draft.index_paths():
            disk.rename(path, path.removesuffix(CLEANED))
        disk.rename(swap_path, stem + LOG)
    indexes = zip(LAYOUTS.items(), (draft.offsets, draft.times, draft.aborts), strict=True)
    sizes = {kind: index.count * layout.size for (kind, layout), index in indexes if index.exists}
    segment = Segment(directory.volume, stem, draft.base_offset, {LOG: draft.size, **sizes})
    segment.check.offset_sums, segment.check.unchecked_bytes = draft.check.offset_sums, 0
    segments.replace(first, last, segment)
    log.save_inventory()


def finish_interrupted(directory: PartitionDirectory, names: list[str]) -> bool:
    """Finish the swaps that were committed. Says whether there were any."""
    swaps = [match for name in names if name.endswith(".swap") and (match := _SWAP.fullmatch(name))]
    for found in swaps:
        base_offset, end_offset = int(found[1]), int(found[2])
        stem = directory.stem(base_offset)
        waiting = [kind for kind in LAYOUTS if f"{found[1]}{kind}{CLEANED}" in names]
        if OFFSET_INDEX in waiting:  # it is the first to be renamed, so step 4 had not begun
            for name in names:
                if (match := _SEGMENT_FILE.fullmatch(name)) and base_offset <= int(match[1]) < end_offset:
                    directory.disk.remove(f"{directory.path}/{name}")
        for kind in waiting:
            directory.disk.rename(stem + kind + CLEANED, stem + kind)
        directory.disk.rename(f"{directory.path}/{found[0]}", stem + LOG)
    return bool(swaps)
