"""The file system calls that storage uses, as protocols. `LocalDisk` and the simulated disk implement them.

Calls are synchronous, since they end in the page cache. The slow ones, `sync` and the removal of large files, are meant
to run under `offload`. Every failure is an `OSError`.
"""

import re
from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager
from pathlib import PurePath
from typing import NamedTuple, Protocol, TypeVar

T = TypeVar("T")
StrPath = str | PurePath
Data = bytes | bytearray | memoryview

MOST_LENT_DESCRIPTORS = 64  # from `File.lend_descriptor`, at one time in the whole process


class Entry(NamedTuple):
    """One name in a folder."""

    name: str
    is_folder: bool
    size: int


class File(Protocol):
    """A file by name. It holds a descriptor only while the disk can spare one, so any number may exist."""

    path: str

    def read(self, position: int, size: int) -> bytes:
        """Short only at the end of the file."""

    def write(self, position: int, data: Data) -> None:
        """Write all of `data`, creating the file if need be. After a failure, part of it may be there."""

    def truncate(self, size: int) -> None:
        """Cut the file, creating it if need be."""

    def lend_descriptor(self) -> int | None:
        """A descriptor for `sendfile` that the caller closes, or None where there is no such call."""

    def close(self) -> None:
        """Give the descriptor back, as Windows demands before a rename or removal. The next use opens it again."""


class Disk(Protocol):
    """All that storage asks of a file system."""

    durable: bool

    def file(self, path: StrPath) -> File:
        """Touches nothing until it is used."""

    def read(self, path: StrPath) -> bytes: ...

    def write(self, path: StrPath, data: Data) -> None:
        """Create or overwrite a small file. Neither atomic nor synced."""

    def exists(self, path: StrPath) -> bool: ...

    def entries(self, folder: StrPath) -> list[Entry]:
        """Sorted by name."""

    def modified_ms(self, path: StrPath) -> int: ...

    def make_folder(self, path: StrPath) -> None:
        """With its parents. It may exist already."""

    def restrict(self, path: StrPath) -> None:
        """Close a file or a folder to all but its owner, where that is allowed."""

    def rename(self, source: StrPath, target: StrPath) -> None:
        """Atomic, and replaces a file at `target`."""

    def remove(self, path: StrPath) -> None:
        """Remove a file or a whole folder, if it is there."""

    def sync(self, paths: Sequence[StrPath]) -> None:
        """Make files' contents and folders' names survive power loss. Paths that are gone are passed over."""

    def space(self, path: StrPath) -> tuple[int, int]:
        """Total and usable bytes of the volume."""

    def lock(self, path: StrPath) -> Callable[[], None]:
        """Lock a file until the returned function is called or the process dies. BlockingIOError if it is taken."""

    def sure_of_descriptors(self) -> AbstractContextManager[None]:
        """For a change that must not stop halfway, and never waits: its calls may use descriptors kept for that."""

    async def offload(self, work: Callable[[], T]) -> T:
        """Run slow calls where they hold up nobody else."""


def names_a_device(name: str) -> bool:
    """Whether Windows takes a file or folder of this name for a device, whatever follows its first dot."""
    return re.fullmatch(r"con|prn|aux|nul|com[0-9]|lpt[0-9]", name.partition(".")[0].lower()) is not None
