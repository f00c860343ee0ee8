"""The folder that one process keeps its data in.

odradek.json      the format version, the cluster id, the brokers that live here, and where the metadata is
odradek.lock      held for as long as the process runs
metadata.sqlite   unless the metadata is in ZooKeeper
broker-1/ ...     each laid out like one of Kafka's `log.dirs`
"""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Literal

import msgspec

from odradek.storage.disk import Disk

FORMAT = 1
_IDENTITY = "odradek.json"
_IDENTITY_DRAFT = "odradek.json.tmp"
_LOCK = "odradek.lock"
# What a first start that crashed leaves behind, and what file systems and version control put in an empty folder.
_NOT_DATA = (_LOCK, _IDENTITY_DRAFT, "lost+found", ".DS_Store", ".gitkeep", ".gitignore")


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
    """A locked data folder. `identity` is None until the first start has recorded one."""

    def __init__(self, disk: Disk, path: Path, identity: Identity | None) -> None:
        self._disk = disk
        self.path = path
        self.identity = identity
        self.sqlite_path = path / "metadata.sqlite"

    def broker_path(self, broker_id: int) -> Path:
        return self.path / f"broker-{broker_id}"

    def record(self, identity: Identity) -> None:
        if identity == self.identity:
            return
        draft = self.path / _IDENTITY_DRAFT
        with _explained(self.path):
            self._disk.write(draft, msgspec.json.format(msgspec.json.encode(identity)) + b"\n")
            self._disk.sync([draft])
            self._disk.rename(draft, self.path / _IDENTITY)
            self._disk.sync([self.path, self.path.parent])
        self.identity = identity

    def require_metadata(self) -> None:
        """Without this check, brokers would take every partition here for a deleted topic's and remove it."""
        assert self.identity is not None
        has_run = any(self._disk.exists(self.broker_path(broker_id)) for broker_id in self.identity.broker_ids)
        sizes = {entry.name: entry.size for entry in self._disk.entries(self.path)}
        if has_run and not sizes.get(self.sqlite_path.name):
            raise FolderRefused(f"the data folder {self.path} has lost {self.sqlite_path.name}: restore that file")


@contextmanager
def open_data_folder(disk: Disk, path: Path) -> Iterator[DataFolder]:
    """Create the folder if need be, and lock it. A folder that is not ours is refused before anything is written."""
    with _explained(path):
        disk.make_folder(path)
        _read_identity(disk, path)
        unlock = disk.lock(path / _LOCK)
    try:
        with _explained(path):
            identity = _read_identity(disk, path)  # again: the last holder of the lock may have changed it
        yield DataFolder(disk, path, identity)
    finally:
        unlock()


def _read_identity(disk: Disk, path: Path) -> Identity | None:
    names = [entry.name for entry in disk.entries(path) if entry.name not in _NOT_DATA]
    if not names:
        return None
    if _IDENTITY not in names:
        holds = "Apache Kafka's data" if "meta.properties" in names else f"other files, such as {names[0]!r}"
        raise FolderRefused(f"the data folder {path} is not Odradek's: it holds {holds}. Choose an empty folder")
    data = disk.read(path / _IDENTITY)
    try:
        version = msgspec.json.decode(data, type=_Versioned).format
        if version > FORMAT:
            raise FolderRefused(
                f"the data folder {path} has format {version}, and this release reads format {FORMAT}: upgrade Odradek"
            )
        return msgspec.json.decode(data, type=Identity)
    except (msgspec.DecodeError, UnicodeDecodeError) as error:
        raise FolderRefused(f"{path / _IDENTITY} is damaged: {error}") from None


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
