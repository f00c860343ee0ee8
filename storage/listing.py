"""Finding a partition's segments and snapshots on disk, once what a crash interrupted is finished or cleared away."""

import re
from typing import NamedTuple

from odradek.storage import swap
from odradek.storage.directory import DELETED_FILE, PartitionDirectory
from odradek.storage.segment import LAYOUTS, LOG, OFFSET_INDEX, TIME_INDEX, Segment
from odradek.storage.snapshots import SNAPSHOT

_NUMBERED = re.compile(r"([0-9]{20})(\.[a-z]+)")


class Listing(NamedTuple):
    segments: list[Segment]
    snapshots: list[int]
    first_unindexed: int | None  # the base offset of the first segment with an index that is missing or cut short


def list_partition(directory: PartitionDirectory) -> Listing:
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
    segments, unindexed = [], []
    for offset, found in sizes.items():
        if LOG in found:
            segments.append(Segment(directory.volume, directory.stem(offset), offset, found))
            ragged = any(found.get(kind, 0) % layout.size for kind, layout in LAYOUTS.items())
            if ragged or OFFSET_INDEX not in found or TIME_INDEX not in found:
                unindexed.append(offset)
        else:
            for kind in LAYOUTS:
                if kind in found:
                    disk.remove(directory.stem(offset) + kind)
    snapshots = [offset for offset, found in sizes.items() if SNAPSHOT in found]
    return Listing(segments, snapshots, min(unindexed, default=None))
