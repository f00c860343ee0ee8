"""The `Disk` of the real file system, with a bounded cache of open files, for Linux, macOS and Windows."""

# Paths stay strings here: a Path costs more to build than most of these calls cost to make.
# ruff: noqa: PTH101, PTH103, PTH110, PTH112, PTH114, PTH116, PTH123

import errno
import os
import shutil
import sys
import threading
from collections import OrderedDict
from collections.abc import Awaitable, Callable, Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager, nullcontext, suppress
from functools import cached_property, partial
from itertools import chain
from typing import TYPE_CHECKING, Any

from odradek.storage.descriptors import RESERVE, RESERVED_DESCRIPTORS, is_out_of_descriptors
from odradek.storage.disk import MOST_LENT_DESCRIPTORS, Data, Entry, File, StrPath, T
from odradek.storage.syncfs import FileSystem

if TYPE_CHECKING:
    from concurrent.futures import Executor

Offload = Callable[[Callable[[], Any]], Awaitable[Any]]

_BINARY = getattr(os, "O_BINARY", 0)
_PARALLEL_SYNCS = 16
_FREEING_THREADS = 8
# For this many it pays to sync the whole file system, though that waits for other programs' files too.
_MANY_PATHS = 2000
_SHARING_PAUSES_S = (0.001, 0.004, 0.015, 0.03, 0.05, 0.1, 0.2, 0.2, 0.4, 0.5, 0.5)
_HELD_BY_ANOTHER = (5, 32, 33, 145)  # Windows's codes: access denied, sharing and lock violation, folder not empty
_CANNOT_SYNC_FOLDERS = (errno.EINVAL, errno.ENOTSUP, errno.EBADF)


def descriptors_for_storage() -> int:
    """The descriptors that connections should leave to a `LocalDisk`. With fewer it works more slowly."""
    open_files = _share_of_descriptors()
    lent = min(MOST_LENT_DESCRIPTORS, open_files // 2)
    on_threads = min(_PARALLEL_SYNCS + _FREEING_THREADS, open_files // 4)
    return open_files + lent + on_threads + RESERVED_DESCRIPTORS


class LocalDisk:
    """The machine's file system. With `durable=False` nothing is ever synced, which suits a throwaway cluster."""

    def __init__(self, durable: bool = True, offload: Offload | None = None, max_open_files: int | None = None) -> None:
        self.durable = durable
        self._offload = offload
        self._descriptors = _Descriptors(max_open_files or _share_of_descriptors())
        # Windows refuses to rename or remove a file that the syncing thread has open.
        self._not_syncing: AbstractContextManager[object] = threading.Lock() if os.name == "nt" else nullcontext()
        self._may_free_aside = threading.Semaphore(_FREEING_THREADS)
        self._locked: dict[str, FileSystem] = {}  # by folder, with a separator at its end
        RESERVE.refill()

    def file(self, path: StrPath) -> File:
        return _LocalFile(os.fspath(path), self._descriptors)

    def read(self, path: StrPath) -> bytes:
        return RESERVE.run(partial(_when_free, _read, path))

    def write(self, path: StrPath, data: Data) -> None:
        RESERVE.run(partial(_when_free, _write, path, data))

    def exists(self, path: StrPath) -> bool:
        return os.path.exists(path)

    def entries(self, folder: StrPath) -> list[Entry]:
        return RESERVE.run(partial(_entries, folder))

    def modified_ms(self, path: StrPath) -> int:
        return os.stat(path).st_mtime_ns // 1_000_000

    def make_folder(self, path: StrPath) -> None:
        os.makedirs(path, exist_ok=True)

    def restrict(self, path: StrPath) -> None:
        with suppress(PermissionError):  # a mounted volume may belong to somebody else, or have no modes
            os.chmod(path, os.stat(path).st_mode & 0o700)

    def rename(self, source: StrPath, target: StrPath) -> None:
        with self._not_syncing, self._freed_aside(target):
            _when_free(os.replace, source, target)

    @contextmanager
    def _freed_aside(self, path: StrPath) -> Iterator[None]:
        """Keep the file that is being replaced open, and close it on a thread.

        Whoever lets go of it last frees its blocks, which can wait behind all that a busy disk has yet to write.
        """
        descriptor = None
        if self.durable and os.name != "nt" and self._may_free_aside.acquire(blocking=False):
            try:
                descriptor = os.open(path, os.O_RDONLY)
            except OSError:
                self._may_free_aside.release()
        try:
            yield
        finally:
            if descriptor is not None:
                try:
                    threading.Thread(target=self._free, args=(descriptor,), name="freeing").start()
                except RuntimeError:  # the system has no thread to spare
                    self._free(descriptor)

    def _free(self, descriptor: int) -> None:
        with suppress(OSError):
            os.close(descriptor)
        self._may_free_aside.release()

    def remove(self, path: StrPath) -> None:
        with self._not_syncing, suppress(FileNotFoundError):
            if os.path.isdir(path) and not os.path.islink(path):
                RESERVE.run(partial(_when_free, shutil.rmtree, path))
            else:
                _when_free(os.unlink, path)

    def sync(self, paths: Sequence[StrPath]) -> None:
        if not self.durable:
            return
        if len(paths) >= _MANY_PATHS:
            paths = self._sync_file_system(paths)
        # Syncs that wait together share one commit of the file system's journal.
        shares = [paths[first::_PARALLEL_SYNCS] for first in range(min(len(paths), _PARALLEL_SYNCS))]
        if len(shares) > 1:
            others = self._sync_threads.map(self._sync_each, shares[1:])
            paths = [*self._sync_each(shares[0]), *chain.from_iterable(others)]
        for path in paths:
            RESERVE.run(partial(self._sync, path))

    def _sync_file_system(self, paths: Sequence[StrPath]) -> Sequence[StrPath]:
        """Returns the paths that are left. A folder's lock has been open since before all writes to the folder."""
        for folder, file_system in self._locked.copy().items():
            if os.fspath(paths[0]).startswith(folder):
                return file_system.sync(paths)
        return paths

    @cached_property
    def _sync_threads(self) -> "Executor":
        from concurrent.futures import ThreadPoolExecutor

        return ThreadPoolExecutor(_PARALLEL_SYNCS, "syncing")

    def _sync_each(self, paths: Sequence[StrPath]) -> Sequence[StrPath]:
        """Returns those that are left because no descriptor was free."""
        for done, path in enumerate(paths):
            try:
                self._sync(path)
            except OSError as error:
                if not is_out_of_descriptors(error):
                    raise
                return paths[done:]
        return ()

    def _sync(self, path: StrPath) -> None:
        if os.name == "nt" and os.path.isdir(path):
            return  # Windows cannot open a folder, and journals its names unasked
        # A descriptor of its own, because the event loop may close the shared ones at any moment.
        with self._not_syncing, suppress(FileNotFoundError):
            try:
                descriptor = _when_free(os.open, path, os.O_RDWR if os.name == "nt" else os.O_RDONLY)
            except PermissionError:
                if not os.path.isdir(path):
                    raise
                _sync_unreadable_folder(path)
                return
            try:
                _fsync(descriptor)
            except OSError as error:
                # Some network file systems and the shared folders of virtual machines sync only files.
                if error.errno not in _CANNOT_SYNC_FOLDERS or not os.path.isdir(path):
                    raise
            finally:
                os.close(descriptor)

    def space(self, path: StrPath) -> tuple[int, int]:
        usage = shutil.disk_usage(path)
        return usage.total, usage.free

    def lock(self, path: StrPath) -> Callable[[], None]:
        file = open(path, "ab")  # noqa: SIM115 - the open file is the lock
        try:
            _lock(file.fileno())
        except OSError:
            file.close()
            raise
        folder = os.path.dirname(path) + os.sep  # noqa: PTH120
        self._locked[folder] = FileSystem(file.fileno())

        def unlock() -> None:
            self._locked.pop(folder, None)
            file.close()

        return unlock

    @contextmanager
    def sure_of_descriptors(self) -> Iterator[None]:
        self._descriptors.give_back_to_reserve()
        try:
            with RESERVE.all_of_it():
                yield
        finally:
            self._descriptors.give_back_to_reserve()

    async def offload(self, work: Callable[[], T]) -> T:
        self._descriptors.give_back_to_reserve()  # a thread cannot close the event loop's files
        if self._offload is None:
            return work()
        result: T = await self._offload(work)
        return result


class _Descriptors:
    """The files that are open, least recently used first."""

    def __init__(self, limit: int) -> None:
        self.limit = limit
        self.holders: OrderedDict[_LocalFile, None] = OrderedDict()

    def open(self, path: str, flags: int) -> int:
        if len(self.holders) >= self.limit:
            next(iter(self.holders)).close()
        call = partial(_when_free, os.open, path, flags | _BINARY, 0o666)
        while self.holders:
            try:
                return call()
            except OSError as error:
                # Connections have taken the rest of the process's descriptors: make do with fewer.
                if not is_out_of_descriptors(error):
                    raise
                next(iter(self.holders)).close()
        return RESERVE.run(call)

    def give_back_to_reserve(self) -> None:
        RESERVE.refill()
        while RESERVE.is_short and self.holders:
            next(iter(self.holders)).close()


class _LocalFile:
    __slots__ = ("_descriptor", "_descriptors", "path")

    def __init__(self, path: str, descriptors: _Descriptors) -> None:
        self.path = path
        self._descriptors = descriptors
        self._descriptor = -1

    def _open(self, create: int) -> int:
        if self._descriptor < 0:
            self._descriptor = self._descriptors.open(self.path, os.O_RDWR | create)
            self._descriptors.holders[self] = None
        else:
            self._descriptors.holders.move_to_end(self)
        return self._descriptor

    def read(self, position: int, size: int) -> bytes:
        descriptor = self._open(0)
        data = _pread(descriptor, size, position)
        while len(data) < size and (more := _pread(descriptor, size - len(data), position + len(data))):
            data += more
        return data

    def write(self, position: int, data: Data) -> None:
        if (descriptor := self._descriptor) < 0:
            descriptor = self._open(os.O_CREAT)
        else:
            self._descriptors.holders.move_to_end(self)
        written = _pwrite(descriptor, data, position)
        while written < len(data):
            written += _pwrite(descriptor, memoryview(data)[written:], position + written)

    def truncate(self, size: int) -> None:
        descriptor = self._open(os.O_CREAT)
        # ext4 takes a file that was cut to nothing for one being replaced, and writes it all out at its next close:
        # a third of a second for a full segment.
        if os.fstat(descriptor).st_size != size:
            os.ftruncate(descriptor, size)

    def lend_descriptor(self) -> int | None:
        return os.dup(self._open(0)) if hasattr(os, "sendfile") else None

    def close(self) -> None:
        if self._descriptor >= 0:
            descriptor, self._descriptor = self._descriptor, -1
            del self._descriptors.holders[self]
            os.close(descriptor)
            RESERVE.refill()  # before a connection can take it


def _when_free(call: Callable[..., T], *arguments: Any) -> T:
    """Make a call, and repeat it for 2 s while Windows says that another program, such as a scanner, has the file."""
    for pause_s in _SHARING_PAUSES_S:
        try:
            return call(*arguments)
        except OSError as error:
            is_from_open = os.name == "nt" and isinstance(error, PermissionError)  # which drops Windows's own code
            if getattr(error, "winerror", None) not in _HELD_BY_ANOTHER and not is_from_open:
                raise
        threading.Event().wait(pause_s)
    return call(*arguments)


def _sync_unreadable_folder(path: StrPath) -> None:
    """Only a reader can sync a folder. If we cannot write to it either, as with mode 711, it has no change of ours."""
    if sys.platform != "win32" and os.access(path, os.W_OK):
        os.sync()


def _read(path: StrPath) -> bytes:
    with open(path, "rb", buffering=0) as file:
        return file.readall()


def _write(path: StrPath, data: Data) -> None:
    descriptor = os.open(path, os.O_WRONLY | os.O_CREAT | os.O_TRUNC | _BINARY, 0o666)  # half the calls of `open`
    try:
        left = memoryview(data)
        while left:
            left = left[os.write(descriptor, left) :]
    finally:
        os.close(descriptor)


def _entries(folder: StrPath) -> list[Entry]:
    with os.scandir(folder) as found:
        return sorted(Entry(e.name, e.is_dir(), 0 if e.is_dir() else e.stat().st_size) for e in found)


def _seek_and_read(descriptor: int, size: int, position: int, /) -> bytes:
    os.lseek(descriptor, position, os.SEEK_SET)
    return os.read(descriptor, size)


def _seek_and_write(descriptor: int, data: Data, position: int, /) -> int:
    os.lseek(descriptor, position, os.SEEK_SET)
    return os.write(descriptor, data)


_pread: Callable[[int, int, int], bytes] = getattr(os, "pread", _seek_and_read)
_pwrite: Callable[[int, Data, int], int] = getattr(os, "pwrite", _seek_and_write)

if sys.platform == "win32":
    import msvcrt

    def _share_of_descriptors() -> int:
        return 512

    def _lock(descriptor: int) -> None:
        try:
            msvcrt.locking(descriptor, msvcrt.LK_NBLCK, 1)
        except PermissionError as error:
            raise BlockingIOError(errno.EAGAIN, "the file is locked") from error

    def _fsync(descriptor: int) -> None:
        os.fsync(descriptor)

else:
    import fcntl
    import resource

    def _share_of_descriptors() -> int:
        """An eighth of the process's allowance: connections and other clusters need the rest."""
        allowed, _ = resource.getrlimit(resource.RLIMIT_NOFILE)
        return 4096 if allowed == resource.RLIM_INFINITY else max(16, min(allowed // 8, 4096))

    def _lock(descriptor: int) -> None:
        fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)

    def _fsync(descriptor: int) -> None:
        if sys.platform == "darwin":
            # There a plain fsync stops at the drive's cache. Network volumes lack the stronger call.
            try:
                fcntl.fcntl(descriptor, fcntl.F_FULLFSYNC)
                return
            except OSError as error:
                if error.errno not in (errno.ENOTSUP, errno.EINVAL, errno.ENOTTY):
                    raise
        os.fsync(descriptor)
