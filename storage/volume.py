"""What the logs of one folder share: the disk, the handling of its errors, and pending removals and flushes."""

import errno
import logging
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import AbstractContextManager, contextmanager, suppress
from functools import partial
from types import TracebackType

from odradek.storage.descriptors import is_out_of_descriptors
from odradek.storage.disk import Disk, Entry
from odradek.wire.errors import ErrorCode, Refusal

Logger = logging.Logger | logging.LoggerAdapter[logging.Logger]

_RESERVE, _HALF_RESERVE = ".reserve", ".half-reserve"
_NO_SPACE = (errno.ENOSPC, getattr(errno, "EDQUOT", errno.ENOSPC))


def _is_no_space(error: OSError) -> bool:
    return error.errno in _NO_SPACE


@contextmanager
def if_there_is_room() -> Iterator[None]:
    """Skip a write on a full disk. A broker must be able to start there, or retention could never free it."""
    try:
        yield
    except OSError as error:
        if not _is_no_space(error):
            raise


class Volume:
    """Decides what an I/O error means.

    A full disk is survived: the reserve file is given up, so that markers, checkpoints and deletion can go on, and
    other writes are refused until the reserve can be taken again. A failed fsync is final, because the kernel may have
    dropped the pages and a second try would report success. An open that finds no descriptor changes nothing, so the
    caller is refused and may try again.
    """

    def __init__(self, disk: Disk, path: str, logger: Logger, reserve_bytes: int) -> None:
        self.disk = disk
        self.path = path
        self.logger = logger
        self.offline: str | None = None
        self.full = False
        self.is_offline_or_full = False  # the one flag that an append looks at
        self.damaged = False  # data that had been synced was found broken
        self.closed = False
        self.garbage: list[str] = []
        self._unremovable: set[str] = set()  # garbage that has been warned of
        self.unflushed: dict[tuple[str, int], None] = {}
        self.on_untidy: Callable[[], None] = lambda: None
        self.on_offline: Callable[[], None] = lambda: None
        self.on_damage: Callable[[str, int], None] = lambda folder, offset: None
        self._reserve_bytes = reserve_bytes if disk.durable else 0
        self._drafts = 0
        self._last_error: int | None = None

    def io(self, all_or_nothing: bool = False) -> "IoErrorHandler":
        self.check()
        return IoErrorHandler(self, all_or_nothing)

    def check(self) -> None:
        if self.offline or self.closed:
            raise Refusal(ErrorCode.KAFKA_STORAGE_ERROR, f"The log folder is offline: {self.offline or 'closed'}.")

    def refusal(self, error: OSError) -> Refusal:
        """Take note of a failed call that changed nothing, or whose change was undone."""
        if _is_no_space(error):
            self._note_full()
        elif error.errno != self._last_error:  # every client's every retry would repeat it
            self.logger.error("I/O error in %r: %s", self.path, error)
        self._last_error = error.errno
        return Refusal(ErrorCode.KAFKA_STORAGE_ERROR, f"Disk error: {error.strerror or error}.")

    def go_offline(self, reason: str) -> Refusal:
        if not self.offline:
            self.offline, self.is_offline_or_full = reason, True
            self.logger.error("%r is offline until the broker restarts: %s", self.path, reason)
            self.on_offline()
        return Refusal(ErrorCode.KAFKA_STORAGE_ERROR, f"The log folder is offline: {reason}.")

    def report_damage(self, what: str, folder: str = "", offset: int = -1) -> None:
        """Log damage. The broker then claims no clean stop, so that the controller prefers the other replicas."""
        self.logger.error("Synced data is damaged: %s", what)
        self.damaged = True
        self.on_damage(folder, offset)

    # Space

    def _note_full(self) -> None:
        if not self.full:
            self.logger.error("The disk that holds %r is full: writes are refused until there is room", self.path)
        self.full = self.is_offline_or_full = True
        with suppress(OSError):
            self.disk.remove(f"{self.path}/{_RESERVE}")

    def hold_reserve(self) -> bool:
        """Set the reserve aside if there is room for it and as much again. Says whether writes may go on."""
        path = f"{self.path}/{_RESERVE}"
        try:
            if self._reserve_bytes and not self.disk.exists(path):
                if self.disk.space(self.path)[1] < 2 * self._reserve_bytes:
                    raise OSError(errno.ENOSPC, "No space left on device")
                self.disk.write(path, bytes(self._reserve_bytes))
        except OSError as error:
            self.refusal(error)
            return not self.full
        self.full, self.is_offline_or_full = False, self.offline is not None
        return True

    def remove_short_reserve(self, entries: Sequence[Entry]) -> None:
        """The reserve is never synced, so a power failure can shorten it. `hold_reserve` then writes it anew."""
        if any(entry.name == _RESERVE and entry.size < self._reserve_bytes for entry in entries):
            self.disk.remove(f"{self.path}/{_RESERVE}")

    @contextmanager
    def keeping_room(self) -> Iterator[None]:
        """Keep half a reserve from the indexes that are written meanwhile, for later checkpoints and markers."""
        path = f"{self.path}/{_HALF_RESERVE}"
        if self._reserve_bytes:
            with if_there_is_room():
                self.write_small(path, bytes(self._reserve_bytes // 2))
        try:
            yield
        finally:
            self.disk.remove(path)

    def discard(self, path: str) -> None:
        """Leave a removal for later: freeing a gigabyte takes too long for the event loop."""
        self.garbage.append(path)
        self.on_untidy()

    async def remove_garbage(self) -> None:
        put_off: list[str] = []
        while self.garbage and not self.closed:
            put_off += await self.disk.offload(partial(self._remove, self._take_garbage()))
        self.garbage += put_off

    def remove_garbage_now(self) -> None:
        self._remove(self._take_garbage())

    def _take_garbage(self) -> list[str]:
        garbage, self.garbage = self.garbage, []
        return garbage

    def _remove(self, paths: list[str]) -> list[str]:
        """Returns those that a later round should try again."""
        put_off = []
        for path in paths:
            try:
                self.disk.remove(path)
                self._unremovable.discard(path)
            except OSError as error:
                put_off.append(path)
                if not is_out_of_descriptors(error) and path not in self._unremovable:
                    self._unremovable.add(path)
                    self.logger.warning("Cannot remove %r, and will try again: %s", path, error)
        return put_off

    # Durability

    def sync_now(self, paths: Sequence[str]) -> None:
        try:
            self.disk.sync(paths)
        except OSError as error:
            raise self._failed_sync(error) from error

    async def sync(self, paths: Sequence[str]) -> None:
        if not self.disk.durable:
            return
        try:
            await self.disk.offload(partial(self.disk.sync, paths))
        except OSError as error:
            raise self._failed_sync(error) from error
        self.check()

    def _failed_sync(self, error: OSError) -> Refusal:
        return self.refusal(error) if is_out_of_descriptors(error) else self.go_offline(f"fsync failed: {error}")

    def write_small(self, path: str, content: bytes) -> None:
        """Write one of the small files that the reserve is for."""
        self.draw_on_reserve(partial(self.disk.write, path, content))

    def draw_on_reserve(self, write: Callable[[], None]) -> None:
        """Write, and if the disk is full, give up the reserve and write again."""
        try:
            write()
        except OSError as error:
            if not _is_no_space(error):
                raise
            self._note_full()
            write()

    def draft(self, files: Mapping[str, bytes]) -> dict[str, str]:
        """Write new contents beside their files. Once they are synced, `install` puts each in place atomically."""
        self._drafts += 1
        drafts = {path: f"{path}.{self._drafts}.tmp" for path in files}
        try:
            for path, content in files.items():
                self.write_small(drafts[path], content)
        except OSError:
            self.drop(drafts)
            raise
        return drafts

    def install(self, drafts: dict[str, str]) -> None:
        for path in list(drafts):
            self.disk.rename(drafts[path], path)
            del drafts[path]

    def drop(self, drafts: dict[str, str]) -> None:
        """Remove the drafts that were not installed."""
        for draft in () if self.closed else drafts.values():
            with suppress(OSError):
                self.disk.remove(draft)


class IoErrorHandler:
    """Turns an OSError into a Refusal. Where files and memory may disagree, it takes the folder offline."""

    __slots__ = ("_all_or_nothing", "_descriptors", "_volume")

    _descriptors: AbstractContextManager[None]

    def __init__(self, volume: Volume, all_or_nothing: bool) -> None:
        self._volume = volume
        self._all_or_nothing = all_or_nothing

    def __enter__(self) -> None:
        if self._all_or_nothing:
            self._descriptors = self._volume.disk.sure_of_descriptors()
            self._descriptors.__enter__()

    def __exit__(self, kind: object, error: BaseException | None, traceback: TracebackType | None) -> None:
        if self._all_or_nothing:
            self._descriptors.__exit__(None, None, None)
            if isinstance(error, OSError | Refusal):
                raise self._volume.go_offline(f"a change failed halfway: {error}") from error
        if isinstance(error, OSError):
            raise self._volume.refusal(error) from error
