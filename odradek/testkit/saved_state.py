"""What is kept so that a test can go back: its seeds, its snapshots, and what is left to do of either.

In the data folder:

test-snapshots.tmp/   the snapshots, which last as long as the process
pending-seeds         while a seed is applied
pending-restore       while a restore or a reset replaces the logs and the metadata
restoring-broker-1/   the folder that is about to replace broker-1/
"""

from itertools import count
from pathlib import Path

import msgspec
import trio

from odradek.commands.state import Seed
from odradek.storage.disk import Disk
from odradek.testkit.intent_file import IntentFile


class StoredSnapshot(msgspec.Struct, frozen=True):
    folder: Path
    metadata: dict[str, bytes]
    stopped: list[int]


class BegunSeed(msgspec.Struct, frozen=True, kw_only=True):
    """What was missing of a seed when it was begun."""

    seed: Seed  # only the topics to make or to fill, each with its number of partitions
    new_topics: list[str]
    producer_id: int  # in each of its batches, which tells them from those of clients


class PendingSeeds(msgspec.Struct, frozen=True, kw_only=True):
    begun: BegunSeed | None = None
    waiting: list[Seed] = []


class PendingRestore(msgspec.Struct, frozen=True, kw_only=True):
    metadata: dict[str, bytes]
    folders: list[str]  # of the brokers, by name
    seeds: list[Seed]  # to apply afterwards


class SavedState:
    """The seeds and snapshots of one cluster. Snapshots lie in the data folder, and so go when a throwaway one does."""

    def __init__(self, disk: Disk, data_folder: Path) -> None:
        self.seeds: list[Seed] = []
        self.snapshots: dict[str, StoredSnapshot] = {}
        self.lock = trio.Lock()  # one seed, snapshot, restore or reset at a time
        self.pending_seeds = IntentFile(disk, data_folder / "pending-seeds", PendingSeeds, disk.durable)
        self.pending_restore = IntentFile(disk, data_folder / "pending-restore", PendingRestore, disk.durable)
        self.disk = disk
        self.data_folder = data_folder
        self._path = data_folder / "test-snapshots.tmp"
        self._folders_made = 0

    def new_folder(self) -> Path:
        self._folders_made += 1
        return self._path / str(self._folders_made)

    def unused_name(self) -> str:
        return next(name for number in count(len(self.snapshots) + 1) if (name := str(number)) not in self.snapshots)

    def discard(self) -> None:
        """Remove the snapshots, also those of a process that was killed."""
        if self.disk.exists(self._path):
            self.disk.remove(self._path)
