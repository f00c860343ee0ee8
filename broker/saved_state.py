"""What a host keeps so that a test can go back: the seeds of its start, and its snapshots."""

from itertools import count
from pathlib import Path

import msgspec
import trio

from odradek.broker.control.state_commands import Seed
from odradek.storage.disk import Disk


class SavedState(msgspec.Struct, frozen=True):
    folder: Path
    metadata: dict[str, bytes]
    stopped: list[int]


class Saved:
    """Snapshots lie in the data folder, so that whatever removes a throwaway cluster removes them too."""

    def __init__(self, disk: Disk, data_folder: Path) -> None:
        self.seeds: list[Seed] = []
        self.snapshots: dict[str, SavedState] = {}
        self.turn = trio.Lock()
        self._disk = disk
        self._path = data_folder / "test-snapshots.tmp"
        self._folders_made = 0

    def new_folder(self) -> Path:
        if not self._folders_made:
            self._disk.remove(self._path)  # those of a process that was killed
        self._folders_made += 1
        return self._path / str(self._folders_made)

    def unused_name(self) -> str:
        return next(name for number in count(len(self.snapshots) + 1) if (name := str(number)) not in self.snapshots)

    def discard(self) -> None:
        if self._folders_made:
            self._disk.remove(self._path)
