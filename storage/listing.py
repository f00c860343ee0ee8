"""Lists a partition's segments and snapshots, after finishing or removing what a crash interrupted."""

import re
from bisect import bisect_left
from itertools import pairwise
from typing import NamedTuple

from odradek.storage import swap
from odradek.storage.config import NEVER
from odradek.storage.directory import DELETED_FILE, PartitionDirectory
from odradek.storage.inventory import SEGMENTS_FILE
from odradek.storage.segment import Segment
from odradek.storage.segment_check import Listed
from odradek.storage.segment_files import LAYOUTS, LOG, OFFSET_INDEX, TIME_INDEX
from odradek.storage.snapshots import SNAPSHOT

_NUMBERED = re.compile(r"([0-9]{20})(\.[a-z]+)")


class Listing(NamedTuple):
    segments: list[Segment]
    snapshots: list[int]
    first_unindexed: int | None  # the base offset of the first segment with an index that is missing or cut short


def list_partition(directory: PartitionDirectory, listed: list[Listed], start_offset: int) -> Listing:
    """Open the segments. A lost one is replaced by an empty file, so that its offsets are refused, not skipped."""
    sizes = _sizes(directory)
    if _is_outdated(directory, listed, sizes):
        directory.volume.logger.warning(
            "Ignoring %r, which is older than the segments", f"{directory.path}/{SEGMENTS_FILE}"
        )
        listed = []
    rows = {row.base_offset: row for row in listed}
    ends = {row.base_offset: following.base_offset for row, following in pairwise(listed)}
    present = [offset for offset, found in sizes.items() if LOG in found]
    lost = {offset for offset in rows if ends.get(offset, NEVER) > start_offset}
    if present:  # no crash leaves an index without its segment between two others
        lost.update(at for at, found in sizes.items() if OFFSET_INDEX in found and present[0] < at < present[-1])
    lost.difference_update(present)
    for offset in lost:
        directory.disk.write(directory.stem(offset) + LOG, b"")
        sizes.setdefault(offset, {})[LOG] = 0
    last = max([*present, *lost], default=0)
    segments, unindexed = [], []
    for offset, found in sorted(sizes.items()):
        if LOG not in found:
            for kind in LAYOUTS:
                if kind in found:
                    directory.disk.remove(directory.stem(offset) + kind)
            continue
        segment, row = Segment(directory.volume, directory.stem(offset), offset, found), rows.get(offset)
        segments.append(segment)
        segment.check.was_missing = offset in lost
        if offset in lost and offset != last and offset not in ends:
            segment.check.expect(Listed(offset, -1, has_gaps=True), is_complete=True)
        elif row is not None and (offset in ends or offset == last):
            segment.check.expect(row, is_complete=offset in ends)
        ragged = any(found.get(kind, 0) % layout.size for kind, layout in LAYOUTS.items())
        is_short = row is not None and segment.check.expected is None and segment.times.count < row.time_entries
        if ragged or is_short or OFFSET_INDEX not in found or TIME_INDEX not in found or segment.check.needs_replay:
            unindexed.append(offset)
    snapshots = [offset for offset, found in sorted(sizes.items()) if SNAPSHOT in found]
    return Listing(segments, snapshots, min(unindexed, default=None))


def _sizes(directory: PartitionDirectory) -> dict[int, dict[str, int]]:
    """The size of each kind of file, by offset."""
    disk = directory.disk
    entries = disk.entries(directory.path)
    if swap.finish_interrupted(directory, [entry.name for entry in entries]):
        entries = disk.entries(directory.path)
    sizes: dict[int, dict[str, int]] = {}
    for name, _, size in entries:
        if name.endswith((DELETED_FILE, swap.CLEANED, ".tmp")):
            disk.remove(f"{directory.path}/{name}")
        elif match := _NUMBERED.fullmatch(name):
            sizes.setdefault(int(match[1]), {})[match[2]] = size
    return sizes


def _is_outdated(directory: PartitionDirectory, listed: list[Listed], sizes: dict[int, dict[str, int]]) -> bool:
    """Whether a listed segment is gone because the one before it has taken over its offsets."""
    present = [offset for offset, found in sizes.items() if LOG in found]
    for row in listed:
        if LOG not in sizes.get(row.base_offset, {}) and (later := bisect_left(present, row.base_offset)):
            offset = present[later - 1]
            before = Segment(directory.volume, directory.stem(offset), offset, sizes[offset])
            try:
                if before.reaches(row.base_offset):
                    return True
            finally:
                before.close()
    return False
