"""The four checkpoint files of a log folder. Each gives one offset for every partition that has files.

A wrong offset in one would hide or delete records. So each ends with a line shaped like a partition's:
`#crc#`, the number of the write, and a CRC. A fifth file repeats all four, for when one is lost, damaged or old.
"""

import zlib
from collections.abc import Callable, Generator, Iterable
from typing import NamedTuple

from odradek.storage.config import NEVER
from odradek.storage.volume import Volume

Key = tuple[str, int]


class CheckpointOffsets(NamedTuple):
    """One partition's lines in the four files."""

    recovery_point: int = 0
    start_offset: int = 0
    high_watermark: int = 0
    cleaned_offset: int = 0


_NAMES = (
    "recovery-point-offset-checkpoint",
    "log-start-offset-checkpoint",
    "replication-offset-checkpoint",
    "cleaner-offset-checkpoint",
)
_BACKUP = "backup-offset-checkpoint"
_SEAL = "#crc#"


def format_lines(lines: Iterable[str]) -> bytes:
    """Kafka's text format for checkpoints: a version, a count, then a line for each entry."""
    entries = list(lines)
    return "\n".join(["0", str(len(entries)), *entries, ""]).encode()


def parse_lines(content: bytes) -> list[list[str]]:
    """The fields of each entry. Raises ValueError."""
    version, count, *entries = (fields for line in content.decode("utf-8-sig").splitlines() if (fields := line.split()))
    if version != ["0"] or count != [str(len(entries))]:
        raise ValueError("its version or its count of lines is wrong")
    return entries


class _Saved(NamedTuple):
    """The entries of one file."""

    offsets: dict[Key, list[int]]
    number: int | None  # of the write; None if another program wrote it


def _seal(lines: list[str], number: int) -> bytes:
    return format_lines([*lines, f"{_SEAL} {number} {_crc(lines, number)}"])


def _crc(lines: list[str], number: int) -> int:
    return zlib.crc32("\n".join([*lines, str(number)]).encode())


def _unseal(content: bytes, columns: int) -> _Saved:
    """Raises ValueError."""
    entries, number = parse_lines(content), None
    if any("#" in field for fields in entries for field in fields):
        name, written, crc = entries.pop()
        number = int(written)
        if name != _SEAL or int(crc) != _crc([" ".join(fields) for fields in entries], number):
            raise ValueError("it fails its CRC")
    if any(len(fields) != 2 + columns for fields in entries):
        raise ValueError("a line has too many fields or too few")
    return _Saved(
        {(topic, int(index)): [max(0, int(o)) for o in offsets] for topic, index, *offsets in entries}, number
    )


class Checkpoints:
    """Reads and writes the files. Kafka's counterpart is `OffsetCheckpointFile`.

    A saved offset may lag behind its log, but must never be ahead: see `lower`.
    """

    def __init__(self, volume: Volume, current: Callable[[], dict[Key, CheckpointOffsets]]) -> None:
        self.existed = False  # whether `load` found the recovery points
        self._volume = volume
        self._current = current
        self._paths = [f"{volume.path}/{name}" for name in _NAMES]
        self._backup_path = f"{volume.path}/{_BACKUP}"
        self._contents: dict[str, list[str]] = {}  # the lines of each file that needs no rewriting
        # Writes overlap, and each is numbered. These are the ones that a power failure could leave on the disk.
        self._possible: dict[int, dict[Key, CheckpointOffsets]] = {0: {}}
        self._started = self._installed = 0

    def load(self) -> dict[Key, CheckpointOffsets]:
        backup = self._read(self._backup_path, len(_NAMES))
        self._started = self._installed = (backup and backup.number) or 0
        columns = [self._load_column(at, backup) for at in range(len(_NAMES))]
        self.existed = columns[0] is not None
        keys = dict.fromkeys(key for column in columns for key in column or ())
        checkpointed = {key: CheckpointOffsets(*((column or {}).get(key, 0) for column in columns)) for key in keys}
        self._possible = {self._installed: checkpointed}
        if backup is not None and backup.offsets == {key: list(each) for key, each in checkpointed.items()}:
            self._contents[self._backup_path] = _backup_lines(checkpointed)
        return dict(checkpointed)

    def _load_column(self, at: int, backup: _Saved | None) -> dict[Key, int] | None:
        """From the file or the backup, whichever was written later."""
        path = self._paths[at]
        saved = self._read(path, 1)
        own = None if saved is None else {key: offset for key, (offset,) in saved.offsets.items()}
        self._started = self._installed = max(self._installed, (saved and saved.number) or 0)
        if backup is not None and (saved is None or (saved.number or NEVER) < (backup.number or 0)):
            copied = {key: offsets[at] for key, offsets in backup.offsets.items() if offsets[at] or at == 0}
            if copied != (own or {}):
                self._volume.logger.warning("%r is lost, damaged or old, so its offsets come from %s", path, _BACKUP)
            if copied != own:
                return copied
        if own is None and at and not self._volume.disk.exists(path):
            self._contents[path] = []
        elif own is not None and saved is not None and saved.number is not None:
            self._contents[path] = [f"{topic} {index} {offset}" for (topic, index), offset in own.items()]
        return own

    def _read(self, path: str, columns: int) -> _Saved | None:
        try:
            return _unseal(self._volume.disk.read(path), columns)
        except FileNotFoundError:
            return None
        except ValueError as error:
            self._volume.logger.warning("Ignoring %r, which is damaged: %s", path, error)
            return None

    def saved_recovery_point(self, key: Key) -> int:
        """The lowest recovery point that a start could find after a power failure now."""
        return min(
            checkpointed.get(key, CheckpointOffsets()).recovery_point for checkpointed in self._possible.values()
        )

    def lower(self, logs: dict[Key, CheckpointOffsets]) -> None:
        """Write the files at once if a saved offset is above the given one.

        Call this before offsets are used again, or a crash would apply the old checkpoints to the new records.
        """
        for saved in self._possible.values():
            for key, checkpointed in logs.items():
                if key in saved and any(old > new for old, new in zip(saved[key], checkpointed, strict=True)):
                    self.write_now()
                    return

    def write_now(self) -> None:
        for paths in self._write():
            self._volume.sync_now(paths)

    async def write(self) -> None:
        steps = self._write()
        try:
            for paths in steps:
                await self._volume.sync(paths)
        finally:
            steps.close()

    def _write(self) -> Generator[list[str], None, None]:
        """Replace the files that have changed. Yields what must be synced before it may go on."""
        checkpointed = self._current()
        files = {
            path: [f"{topic} {index} {m[at]}" for (topic, index), m in checkpointed.items() if m[at] or at == 0]
            for at, path in enumerate(self._paths)
        }
        files[self._backup_path] = _backup_lines(checkpointed)  # last, so that a crash never leaves it the later one
        if len(self._possible) == 1:
            files = {path: lines for path, lines in files.items() if lines != self._contents.get(path)}
        if not files:
            return
        drafts = self._volume.draft({path: _seal(lines, self._started + 1) for path, lines in files.items()})
        number = self._started = self._started + 1
        self._possible[number] = checkpointed
        try:
            yield list(drafts.values())
            if number > self._installed:
                self._installed = number
                self._volume.install(drafts)
                self._contents.update(files)
            installed = self._installed if not drafts else 0
            yield [self._volume.path]
            self._possible = {n: checkpointed for n, checkpointed in self._possible.items() if n >= installed}
        finally:
            if len(drafts) == len(files) and len(self._possible) > 1:
                self._possible.pop(number, None)  # none of it reached the disk
            self._volume.drop(drafts)


def _backup_lines(checkpointed: dict[Key, CheckpointOffsets]) -> list[str]:
    return [" ".join(map(str, (*key, *each))) for key, each in checkpointed.items()]
