"""The four checkpoint files of a log folder. Each gives one offset for every partition that has files."""

from collections.abc import Callable, Generator, Iterable
from typing import NamedTuple

from odradek.storage.volume import Volume

Key = tuple[str, int]


class Marks(NamedTuple):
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


_EMPTY = format_lines([])


class Checkpoints:
    """A saved offset may lag behind its log, but must never be ahead: see `lower`."""

    def __init__(self, volume: Volume, current: Callable[[], dict[Key, Marks]]) -> None:
        self.existed = False  # whether `load` found the recovery points
        self._volume = volume
        self._current = current
        self._paths = [f"{volume.path}/{name}" for name in _NAMES]
        self._contents = dict.fromkeys(self._paths[1:], _EMPTY)
        # Writes overlap, and each is numbered. These are the ones that a power failure could leave on the disk.
        self._possible: dict[int, dict[Key, Marks]] = {0: {}}
        self._started = self._installed = 0

    def load(self) -> dict[Key, Marks]:
        columns = [self._read(path) for path in self._paths]
        self.existed = self._paths[0] in self._contents
        keys = dict.fromkeys(key for column in columns for key in column)
        self._possible[0] = {key: Marks(*(column.get(key, 0) for column in columns)) for key in keys}
        return dict(self._possible[0])

    def _read(self, path: str) -> dict[Key, int]:
        try:
            content = self._volume.disk.read(path)
            offsets = {(topic, int(index)): max(0, int(offset)) for topic, index, offset in parse_lines(content)}
        except FileNotFoundError:
            return {}
        except ValueError as error:
            self._volume.logger.warning("Ignoring %r, which is damaged: %s", path, error)
            self._contents.pop(path, None)
            return {}
        self._contents[path] = content
        return offsets

    def saved_recovery_point(self, key: Key) -> int:
        return min(marks.get(key, Marks()).recovery_point for marks in self._possible.values())

    def lower(self, logs: dict[Key, Marks]) -> None:
        """Call this before offsets are used again, or a crash would apply the old marks to the new records."""
        for saved in self._possible.values():
            for key, marks in logs.items():
                if key in saved and any(old > new for old, new in zip(saved[key], marks, strict=True)):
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
        marks = self._current()
        files = {
            path: format_lines(f"{topic} {index} {m[at]}" for (topic, index), m in marks.items() if m[at] or at == 0)
            for at, path in enumerate(self._paths)
        }
        if len(self._possible) == 1:
            files = {path: content for path, content in files.items() if content != self._contents.get(path)}
        if not files:
            return
        drafts = self._volume.draft(files)
        number = self._started = self._started + 1
        self._possible[number] = marks
        try:
            yield list(drafts.values())
            if number > self._installed:
                self._installed = number
                self._volume.install(drafts)
                self._contents.update(files)
            installed = self._installed if not drafts else 0
            yield [self._volume.path]
            self._possible = {n: marks for n, marks in self._possible.items() if n >= installed}
        finally:
            if len(drafts) == len(files) and len(self._possible) > 1:
                self._possible.pop(number, None)  # none of it reached the disk
            self._volume.drop(drafts)
