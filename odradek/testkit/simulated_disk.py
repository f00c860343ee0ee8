"""A disk in memory that crashes, loses power, fills up and fails when told to, the same way for the same seed."""

import errno
import os
from collections.abc import Callable, Collection, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from functools import lru_cache
from random import Random

from odradek.storage.disk import Data, Entry, File, StrPath, T
from odradek.testkit.simulated_files import Node, SimulatedFile, SimulatedFolder, files_of

Parts = tuple[str, ...]


class Crashed(OSError):
    """The process that owned these files is dead, so nothing that its code still does may reach them."""


@dataclass
class _Fault:
    code: int
    after: int
    times: int
    calls: Collection[str] | None
    under: Parts


class SimulatedDisk:
    """With `windows`, names ignore case, and what is open can be neither renamed nor removed.

    Brokers can share one: `crash`, `restart` and `fail` take the folder that they apply to.
    """

    def __init__(
        self,
        random: Random,
        *,
        windows: bool = False,
        capacity: int = 1 << 40,
        now_ms: Callable[[], int] = lambda: 0,
    ) -> None:
        self.durable = True
        self.capacity = capacity
        self.used = 0
        self.calls = 0
        self._random = random
        self._windows = windows
        self._now_ms = now_ms
        self._root = SimulatedFolder()
        self._modified: dict[Parts, int] = {}
        self._handles: dict[_Handle, None] = {}
        self._locks: dict[Parts, object] = {}
        self._down: list[Parts] = []
        self._faults: list[_Fault] = []
        self._out_of_descriptors: set[Parts] = set()
        self._is_sure_of_descriptors = False
        self._crash_at: tuple[int, bool, StrPath] | None = None

    # Faults

    def crash(self, power_loss: bool = False, under: StrPath = "") -> None:
        """Kill the process: calls raise `Crashed` until `restart`. Power loss also drops or tears what is unsynced."""
        parts = self._parts(under)
        self._down.append(parts)
        for handle in [handle for handle in self._handles if _is_under(self._parts(handle.path), parts)]:
            handle.close()
        self._locks = {path: holder for path, holder in self._locks.items() if not _is_under(path, parts)}
        if power_loss and (node := self._find(parts)) is not None:
            node.lose_power(self._random)
            self.used = sum(len(file.data) for file in self._root.files())

    def crash_after(self, calls: int, power_loss: bool = False, under: StrPath = "") -> None:
        """Let this many more calls through, and crash at the next."""
        self._crash_at = (self.calls + calls, power_loss, under)

    @property
    def crashed(self) -> bool:
        return bool(self._down)

    def restart(self, under: StrPath = "") -> None:
        """Answer calls again, and drop the faults that are waiting."""
        parts = self._parts(under)
        self._down = [down for down in self._down if not _is_under(down, parts)]
        self._faults = [fault for fault in self._faults if not _is_under(fault.under, parts)]
        self.free_descriptors(under)
        if self._crash_at is not None and _is_under(self._parts(self._crash_at[2]), parts):
            self._crash_at = None

    def fail(
        self, code: int, *, after: int = 0, times: int = 1, calls: Collection[str] | None = None, under: StrPath = ""
    ) -> None:
        """Fail calls with this errno: any, or those named ("write", "sync", ...). A failed write leaves a part."""
        self._faults.append(_Fault(code, after, times, calls, self._parts(under)))

    def run_out_of_descriptors(self, under: StrPath = "") -> None:
        """Fail each call that opens something with EMFILE, until `free_descriptors`.

        Open files go on working, and so does a change under `sure_of_descriptors`, as on the real disk.
        """
        self._out_of_descriptors.add(self._parts(under))

    def free_descriptors(self, under: StrPath = "") -> None:
        parts = self._parts(under)
        self._out_of_descriptors = {folder for folder in self._out_of_descriptors if not _is_under(folder, parts)}

    def flip_bit(self, path: StrPath, bit: int | None = None) -> int:
        """Flip one stored bit for good, also while its process is down. Gives its number: by default a random one."""
        file = self._file(path, create=False)
        if bit is None:
            bit = self._random.randrange(8 * len(file.data))
        file.flip_bit(bit)
        return bit

    def file_sizes(self, under: StrPath = "") -> dict[str, int]:
        """The size of each file under a folder, by its path. It is no call: no fault touches it."""
        node, folder = self._find(self._parts(under)), os.fspath(under)
        if not isinstance(node, SimulatedFolder):
            return {} if node is None else {folder: len(node.data)}
        names = sorted(name for name, _ in node.children.values())
        return {path: size for name in names for path, size in self.file_sizes(f"{folder}/{name}").items()}

    @property
    def open_files(self) -> int:
        return len(self._handles)

    def _call(self, name: str, path: StrPath) -> Parts:
        parts = self._parts(path)
        if self._crash_at is not None and self.calls >= self._crash_at[0]:
            (_, power_loss, under), self._crash_at = self._crash_at, None
            self.crash(power_loss, under)
        if any(_is_under(parts, down) for down in self._down):
            raise Crashed(errno.EIO, "the simulated process has crashed")
        self.calls += 1
        for fault in self._faults:
            if fault.times and _is_under(parts, fault.under) and (fault.calls is None or name in fault.calls):
                fault.after -= 1
                if fault.after < 0:
                    fault.times -= 1
                    raise _error(fault.code, path)
        return parts

    def _take_descriptor(self, path: StrPath) -> None:
        if not self._is_sure_of_descriptors and any(
            _is_under(self._parts(path), out) for out in self._out_of_descriptors
        ):
            raise _error(errno.EMFILE, path)

    # The tree

    def _parts(self, path: StrPath) -> Parts:
        return _split(os.fspath(path).lower() if self._windows else path)

    def _find(self, parts: Parts) -> Node | None:
        node: Node = self._root
        for part in parts:
            if not isinstance(node, SimulatedFolder) or part not in node.children:
                return None
            node = node.children[part][1]
        return node

    def _folder(self, parts: Parts) -> SimulatedFolder:
        node = self._find(parts)
        if not isinstance(node, SimulatedFolder):
            raise _error(errno.ENOENT if node is None else errno.ENOTDIR, "/".join(parts))
        return node

    def _file(self, path: StrPath, create: bool) -> SimulatedFile:
        parts = self._parts(path)
        node = self._find(parts)
        if node is None and create:
            node = SimulatedFile()
            self._folder(parts[:-1]).change({parts[-1]: (_split(path)[-1], node)})
        if not isinstance(node, SimulatedFile):
            raise _error(errno.ENOENT if node is None else errno.EISDIR, path)
        return node

    def _change(self, file: SimulatedFile, path: StrPath, position: int, data: bytes | None) -> None:
        size = len(file.data)
        fits = max(0, max(size, size + self.capacity - self.used) - position)
        file.change(position, data and data[:fits])
        self.used += len(file.data) - size
        self._modified[self._parts(path)] = self._now_ms()
        if data is not None and len(data) > fits:
            raise _error(errno.ENOSPC, path)

    def _write(self, open_file: Callable[[], SimulatedFile], path: StrPath, position: int, data: Data) -> None:
        try:
            self._call("write", path)
        except Crashed:
            raise
        except OSError:
            self._change(open_file(), path, position, bytes(data[: self._random.randint(0, len(data))]))
            raise
        self._change(open_file(), path, position, bytes(data))

    def _release(self, node: Node | None, path: StrPath) -> int:
        """Check that a name may be taken from `node`. Gives the bytes that it holds."""
        files = [] if node is None else files_of(node)
        if self._windows and any(file.handles for file in files):
            raise _error(errno.EACCES, path)
        return sum(len(file.data) for file in files)

    # The Disk protocol

    def file(self, path: StrPath) -> File:
        return _Handle(self, os.fspath(path))

    def read(self, path: StrPath) -> bytes:
        self._call("read", path)
        self._take_descriptor(path)
        return bytes(self._file(path, create=False).data)

    def write(self, path: StrPath, data: Data) -> None:
        self._call("truncate", path)
        self._take_descriptor(path)
        file = self._file(path, create=True)
        self._change(file, path, 0, None)
        self._write(lambda: file, path, 0, data)

    def exists(self, path: StrPath) -> bool:
        return self._find(self._call("exists", path)) is not None

    def entries(self, folder: StrPath) -> list[Entry]:
        parts = self._call("entries", folder)
        self._take_descriptor(folder)
        return sorted(
            Entry(name, False, len(node.data)) if isinstance(node, SimulatedFile) else Entry(name, True, 0)
            for name, node in self._folder(parts).children.values()
        )

    def modified_ms(self, path: StrPath) -> int:
        parts = self._call("modified_ms", path)
        self._file(path, create=False)
        return self._modified.get(parts, 0)

    def make_folder(self, path: StrPath) -> None:
        parts = self._call("make_folder", path)
        for depth, name in enumerate(_split(path)):
            parent = self._folder(parts[:depth])
            if parts[depth] not in parent.children:
                parent.change({parts[depth]: (name, SimulatedFolder())})
        self._folder(parts)

    def restrict(self, path: StrPath) -> None:
        """A simulated disk has one user."""

    def rename(self, source: StrPath, target: StrPath) -> None:
        old, new = self._call("rename", source), self._parts(target)
        node, replaced = self._find(old), self._find(new)
        if node is None or isinstance(replaced, SimulatedFolder):
            raise _error(errno.ENOENT if node is None else errno.EEXIST, source)
        source_folder, target_folder = self._folder(old[:-1]), self._folder(new[:-1])
        self._release(node, source)
        self.used -= self._release(replaced, target)
        child = (_split(target)[-1], node)
        if source_folder is target_folder:
            source_folder.change({old[-1]: None, new[-1]: child})
        else:
            target_folder.change({new[-1]: child})
            source_folder.change({old[-1]: None})
        self._modified[new] = self._modified.pop(old, 0)

    def remove(self, path: StrPath) -> None:
        parts = self._call("remove", path)
        if (node := self._find(parts)) is not None:
            if isinstance(node, SimulatedFolder):
                self._take_descriptor(path)
            self.used -= self._release(node, path)
            self._folder(parts[:-1]).change({parts[-1]: None})
            self._modified.pop(parts, None)

    def sync(self, paths: Sequence[StrPath]) -> None:
        for path in paths:
            if (node := self._find(self._call("sync", path))) is not None:
                self._take_descriptor(path)
                node.sync()

    def space(self, path: StrPath) -> tuple[int, int]:
        self._call("space", path)
        return self.capacity, max(0, self.capacity - self.used)

    def lock(self, path: StrPath) -> Callable[[], None]:
        parts, holder = self._call("lock", path), object()
        self._take_descriptor(path)
        if parts in self._locks:
            raise _error(errno.EAGAIN, path)
        self._file(path, create=True)
        self._locks[parts] = holder

        def unlock() -> None:
            if self._locks.get(parts) is holder:
                del self._locks[parts]

        return unlock

    @contextmanager
    def sure_of_descriptors(self) -> Iterator[None]:
        before, self._is_sure_of_descriptors = self._is_sure_of_descriptors, True
        try:
            yield
        finally:
            self._is_sure_of_descriptors = before

    async def offload(self, work: Callable[[], T]) -> T:
        return work()


class _Handle:
    """Like a descriptor, it stays with its file through a rename or a removal."""

    def __init__(self, disk: SimulatedDisk, path: str) -> None:
        self.path = path
        self._disk = disk
        self._file: SimulatedFile | None = None

    def _open(self, create: bool = True) -> SimulatedFile:
        if self._file is None:
            self._disk._take_descriptor(self.path)
            self._file = self._disk._file(self.path, create)
            self._file.handles += 1
            self._disk._handles[self] = None
        return self._file

    def read(self, position: int, size: int) -> bytes:
        self._disk._call("read", self.path)
        return bytes(self._open(create=False).data[position : position + size])

    def write(self, position: int, data: Data) -> None:
        self._disk._write(self._open, self.path, position, data)

    def truncate(self, size: int) -> None:
        self._disk._call("truncate", self.path)
        self._disk._change(self._open(), self.path, size, None)

    def lend_descriptor(self) -> int | None:
        return None

    def close(self) -> None:
        if self._file is not None:
            self._file.handles -= 1
            self._file = None
            del self._disk._handles[self]


@lru_cache(4096)  # each call splits its path several times
def _split(path: StrPath) -> Parts:
    return tuple(part for part in os.fspath(path).replace("\\", "/").split("/") if part not in ("", "."))


def _is_under(parts: Parts, folder: Parts) -> bool:
    return parts[: len(folder)] == folder


def _error(code: int, path: StrPath) -> OSError:
    return OSError(code, os.strerror(code), os.fspath(path))
