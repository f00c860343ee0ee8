"""A partition's folder, `<topic>-<partition>/`, and the names of the files in it."""

import re
from itertools import count

from odradek.storage.checkpoints import CheckpointOffsets, Checkpoints
from odradek.storage.disk import Disk, names_a_device
from odradek.storage.segment import Segment
from odradek.storage.volume import IoErrorHandler, Volume
from odradek.wire.errors import ErrorCode, Refusal
from odradek.wire.uuids import uuid_from_text, uuid_text

DELETED_FOLDER = "-delete"
DELETED_FILE = ".deleted"

METADATA = "partition.metadata"
ADOPT = "to-be-adopted"  # an empty file, there from `odradek adopt` until the metadata knows the partition
_NAME = re.compile(r"~?([A-Za-z0-9._-]+)(?:~[0-9]+)?-(0|[1-9][0-9]*)")
_STRAY_NAME = re.compile(r"(.+)\.[0-9a-f]+-stray")  # Kafka's have this form too
_LONGEST_NAME = 255
_QUICK_TO_REMOVE_BYTES = 1 << 20


def parse_name(name: str) -> tuple[str, int] | None:
    match = _NAME.fullmatch(name)
    return (match[1], int(match[2])) if match else None


def parse_stray_name(name: str) -> tuple[str, int] | None:
    match = _STRAY_NAME.fullmatch(name)
    return parse_name(match[1]) if match else None


def _stem_of(topic: str) -> str:
    """The start of a folder's name. Windows takes `aux.events-0` for a device, so it is `~aux.events-0` everywhere."""
    return f"~{topic}" if names_a_device(f"{topic}-0") else topic


def free_stray_path(disk: Disk, folder: str, topic: str, index: int) -> str:
    """`orders-0.1-stray`, or the first after it that is free. The longest topic names lose their ends."""
    endings = (f"-{index}.{number}-stray" for number in count(1))
    paths = (f"{folder}/{_stem_of(topic)[: _LONGEST_NAME - len(ending)]}{ending}" for ending in endings)
    return next(path for path in paths if not disk.exists(path))


def read_topic_id(disk: Disk, folder: str) -> bytes | None:
    """The id in `partition.metadata`. None if that is missing or torn, as it may be until the log's first flush."""
    try:
        match = re.search(rb"topic_id:\s*([\w-]{22})\s*$", disk.read(f"{folder}/{METADATA}"))
        return uuid_from_text(match[1].decode()) if match else None
    except (FileNotFoundError, ValueError):
        return None


class DirectoryNames:
    """Keeps `Orders-0` and `orders-0` apart on a disk that ignores case: the second to come is `orders~1-0`.

    The rule holds on every system, so that a data folder can be moved. No topic's name has a tilde.
    """

    def __init__(self) -> None:
        self._taken: dict[str, int] = {}

    def choose(self, topic: str, index: int) -> str:
        name, clashes = f"{_stem_of(topic)}-{index}", 0
        while name.lower() in self._taken:
            clashes += 1
            name = f"{_stem_of(topic)}~{clashes}-{index}"
        return name

    def take(self, name: str) -> None:
        self._taken[name.lower()] = self._taken.get(name.lower(), 0) + 1

    def release(self, name: str) -> None:
        self._taken[name.lower()] -= 1
        if not self._taken[name.lower()]:
            del self._taken[name.lower()]


class PartitionDirectory:
    """Creates, renames and removes a partition's folder and segments. It is not on disk until the first write."""

    def __init__(
        self,
        volume: Volume,
        names: DirectoryNames,
        checkpoints: Checkpoints,
        topic: str,
        index: int,
        topic_id: bytes | None,
        name: str | None,
    ) -> None:
        self.volume = volume
        self.disk = volume.disk
        self.checkpoints = checkpoints
        self.key = (topic, index)
        self.topic_id = topic_id
        self.exists = False
        self.closed = False
        self.path = ""
        self.changes = 0  # counts new names in the folder, which last only once the folder itself is synced
        self.synced_changes = 0
        self.is_new = False  # neither `partition.metadata` nor the folder's own name has been synced
        self.is_imported = False  # it was put here while the broker was stopped, and no topic has taken it yet
        self.awaits_adoption = False
        self._names = names
        self._name = ""
        if name is not None:
            self._settle(name)

    def _settle(self, name: str) -> None:
        self._names.take(name)
        self._name, self.path, self.exists = name, f"{self.volume.path}/{name}", True

    def io(self, all_or_nothing: bool = False) -> IoErrorHandler:
        self.check()
        return IoErrorHandler(self.volume, all_or_nothing)

    def check(self) -> None:
        if self.closed or self.volume.offline:
            self.volume.check()
            raise Refusal(ErrorCode.KAFKA_STORAGE_ERROR, "The partition's log was deleted.")

    def check_writable(self, is_marker: bool) -> None:
        """Refuse a write on a full disk, unless it is a marker: an open transaction blocks read_committed consumers."""
        self.check()
        if self.volume.full and not is_marker and not self.volume.hold_reserve():
            raise Refusal(ErrorCode.KAFKA_STORAGE_ERROR, "Disk error: No space left on device.")

    def create(self) -> None:
        if not self.exists:
            self.checkpoints.lower(
                {self.key: CheckpointOffsets()}
            )  # an earlier topic of this name may have left checkpoints
            name = self._names.choose(*self.key)
            self.disk.make_folder(f"{self.volume.path}/{name}")
            self._settle(name)
        if self.topic_id is not None and not self.disk.exists(f"{self.path}/{METADATA}"):
            self.adopt(self.topic_id)

    def adopt(self, topic_id: bytes) -> None:
        """Record whose data this is, so that a later topic of the same name does not inherit it."""
        path = f"{self.path}/{METADATA}"
        try:
            self.disk.write(path, f"version: 0\ntopic_id: {uuid_text(topic_id)}".encode())
        except OSError:
            self.disk.remove(path)
            raise
        self.topic_id, self.is_new = topic_id, True
        self.changes += 1

    def unsynced_paths(self) -> list[str]:
        """What must be synced, beside the files themselves, for them to be found after power loss."""
        if self.is_new:
            return [f"{self.path}/{METADATA}", self.path, self.volume.path]
        return [self.path] if self.changes > self.synced_changes else []

    def has_files_to_keep(self) -> bool:
        """Whether the folder holds any bytes outside its checkpoints and `partition.metadata`."""
        with self.io():
            entries = self.disk.entries(self.path)
        return any(
            is_folder or (size and name != METADATA and not name.endswith(("-checkpoint", ".snapshot")))
            for name, is_folder, size in entries
        )

    def discard(self) -> None:
        number = 0
        while self.disk.exists(renamed := f"{self.volume.path}/{self._name[:200]}.{number:032x}{DELETED_FOLDER}"):
            number += 1
        self._move_to(renamed)
        self.volume.discard(renamed)

    def set_aside(self) -> str:
        """Rename the folder so that it is never loaded or removed. Returns its new path."""
        path = free_stray_path(self.disk, self.volume.path, *self.key)
        self._move_to(path)
        return path

    def _move_to(self, path: str) -> None:
        self.disk.rename(self.path, path)
        self._names.release(self._name)
        self.exists = False

    def stem(self, offset: int) -> str:
        return f"{self.path}/{offset:020}"

    def create_segment(self, base_offset: int, suffix: str = "") -> Segment:
        segment = Segment(self.volume, self.stem(base_offset), base_offset, suffix=suffix)
        segment.file.truncate(0)
        self.changes += 1
        return segment

    def remove_segment(self, segment: Segment) -> None:
        """Delete a segment's files, the `.log` first. Indexes without it are cleared away at the next start."""
        segment.close()
        path = segment.file.path
        if segment.size > _QUICK_TO_REMOVE_BYTES:
            self.disk.rename(path, path + DELETED_FILE)
            self.volume.discard(path + DELETED_FILE)
        else:
            self.disk.remove(path)
        for index_path in segment.index_paths():
            self.disk.remove(index_path)
