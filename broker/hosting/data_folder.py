"""The folder that one process keeps its data in.

odradek.json      the format version, the cluster id, the brokers that live here, and where the metadata is
odradek.lock      held for as long as the process runs
metadata.sqlite   unless the metadata is in ZooKeeper
broker-1/ ...     each laid out like one of Kafka's `log.dirs`
"""

import re
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager
from pathlib import Path
from typing import Literal

import msgspec

from odradek.storage.disk import Disk

# Format 2 adds a checksum to metadata.sqlite, and each broker's metadata-checkpoint. A folder of format 1 gains both
# with the commits of its first start.
FORMAT = 2
RECOVER = "start it once with `odradek serve --recover-metadata`"
IDENTITY = "odradek.json"
_DRAFT = "odradek.json.tmp"
_LOCK = "odradek.lock"
_BROKER = re.compile(r"broker-(0|[1-9][0-9]*)")
# What a first start that crashed leaves behind, and what file systems and version control put in an empty folder.
_NOT_DATA = (_LOCK, _DRAFT, "lost+found", ".DS_Store", ".gitkeep", ".gitignore")


class FolderRefused(Exception):
    """The data folder cannot be used. The message is one line, meant for the user."""


class _Versioned(msgspec.Struct):
    """The one field that every format has, so that a newer folder is told from a damaged one."""

    format: int


class Identity(_Versioned, kw_only=True):
    cluster_id: str
    broker_ids: list[int]
    metadata: Literal["sqlite", "zookeeper"]


class DataFolder:
    """A locked data folder. `identity` is None until the first start, or a recovery, has recorded one."""

    def __init__(self, disk: Disk, path: Path, identity: Identity | None) -> None:
        self._disk = disk
        self.path = path
        self.identity = identity
        self.sqlite_path = path / "metadata.sqlite"

    def broker_path(self, broker_id: int) -> Path:
        return self.path / f"broker-{broker_id}"

    def broker_paths_found(self) -> list[Path]:
        """Return the folders of the brokers that have run here."""
        return [self.broker_path(broker_id) for broker_id in _broker_ids_found(self._disk, self.path)]

    def broker_ids(self) -> list[int]:
        if self.identity:
            return self.identity.broker_ids
        found = _broker_ids_found(self._disk, self.path)
        return list(range(found[0], found[-1] + 1)) if found else []

    def explained(self) -> AbstractContextManager[None]:
        """Turns a failure to write into a `FolderRefused`."""
        return _explained(self.path)

    def record(self, identity: Identity) -> None:
        """Write `odradek.json` atomically, unless it says this already."""
        if identity == self.identity:
            return
        draft = self.path / _DRAFT
        with self.explained():
            if self.identity is None:
                self._keep_private()
            self._disk.write(draft, msgspec.json.format(msgspec.json.encode(identity)) + b"\n")
            self._disk.sync([draft])
            self._disk.rename(draft, self.path / IDENTITY)
            self._disk.sync([self.path, self.path.parent])
        self.identity = identity

    def _keep_private(self) -> None:
        """Hide the folder from other users and from git, since it will hold records and SCRAM keys."""
        self._disk.restrict(self.path)
        if not self._disk.exists(self.path / ".gitignore"):
            self._disk.write(self.path / ".gitignore", b"*\n")


@contextmanager
def open_data_folder(disk: Disk, path: Path, *, recovers: bool = False) -> Iterator[DataFolder]:
    """Create the folder if need be, and lock it. A folder that is not ours is refused before anything is written.

    With `recovers`, an `odradek.json` that is lost or damaged counts as not yet recorded.
    """
    with _explained(path):
        missing = [each for each in (path, *path.parents) if not disk.exists(each)]
        disk.make_folder(path)
        disk.sync([each.parent for each in missing])
        _read_identity(disk, path, recovers)
        unlock = disk.lock(path / _LOCK)
    try:
        with _explained(path):
            identity = _read_identity(disk, path, recovers)  # again: the last holder of the lock may have changed it
        yield DataFolder(disk, path, identity)
    finally:
        unlock()


def _read_identity(disk: Disk, path: Path, recovers: bool) -> Identity | None:
    names = [entry.name for entry in disk.entries(path) if entry.name not in _NOT_DATA]
    if not names:
        return None
    found = _broker_ids_found(disk, path)
    if IDENTITY not in names and not (found and disk.exists(path / _LOCK)):
        holds = "Apache Kafka's data" if "meta.properties" in names else f"other files, such as {names[0]!r}"
        raise FolderRefused(f"the data folder {path} is not Odradek's: it holds {holds}. Choose an empty folder")
    try:
        return _decode_identity(disk.read(path / IDENTITY), path, found)
    except (FileNotFoundError, ValueError, msgspec.DecodeError) as error:
        if recovers:
            return None
        problem = "is missing" if isinstance(error, FileNotFoundError) else f"is damaged ({error})"
        raise FolderRefused(f"{path / IDENTITY} {problem}: {RECOVER}") from None


def _decode_identity(data: bytes, path: Path, brokers_found: list[int]) -> Identity:
    """Raises ValueError or DecodeError."""
    version = msgspec.json.decode(data, type=_Versioned).format
    if version > FORMAT:
        raise FolderRefused(
            f"the data folder {path} has format {version}, and this release reads up to {FORMAT}: upgrade Odradek, "
            f"or correct {IDENTITY} if no newer one has run here"
        )
    identity = msgspec.json.decode(data, type=Identity)
    if not identity.broker_ids:
        raise ValueError("it lists no broker")
    if unlisted := [each for each in brokers_found if each not in identity.broker_ids]:
        raise ValueError(f"it does not list broker-{unlisted[0]}")
    return identity


def _broker_ids_found(disk: Disk, path: Path) -> list[int]:
    matches = (_BROKER.fullmatch(entry.name) for entry in disk.entries(path) if entry.is_folder)
    return sorted(int(match[1]) for match in matches if match)


@contextmanager
def _explained(path: Path) -> Iterator[None]:
    try:
        yield
    except BlockingIOError:
        raise FolderRefused(f"the data folder {path} is locked: another Odradek is running on it") from None
    except (FileExistsError, NotADirectoryError):
        raise FolderRefused(f"the data folder {path} is a file, or lies under one") from None
    except ValueError as error:
        raise FolderRefused(f"the data folder cannot be named {str(path)!r}: {error}") from None
    except OSError as error:
        raise FolderRefused(f"cannot write to the data folder {path}: {error.strerror or error}") from None
