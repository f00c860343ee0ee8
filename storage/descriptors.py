"""The file descriptors that storage keeps for itself, so that it can go on when connections have taken all others."""

import errno
import os
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from typing import TypeVar

T = TypeVar("T")

RESERVED_DESCRIPTORS = 12
_KEPT_FOR_CHANGES = 6  # a truncation opens a segment's four files, and one at a time to sync or to write


def is_out_of_descriptors(error: OSError) -> bool:
    """Whether an open failed for lack of a descriptor. Nothing has happened to the file, and a later try may work."""
    return error.errno in (errno.EMFILE, errno.ENFILE)


class DescriptorReserve:
    """Holds descriptors open on the null device, and closes one for each call that would otherwise fail.

    Any thread may use it. The last few serve only a change that must not stop halfway.
    """

    def __init__(self) -> None:
        self._held: list[int] = []
        self._lock = threading.Lock()
        self._this_thread = threading.local()

    @property
    def is_short(self) -> bool:
        return len(self._held) < RESERVED_DESCRIPTORS

    def refill(self) -> None:
        """Take back as many as are free."""
        if self.is_short:
            with self._lock, suppress(OSError):
                while self.is_short:
                    self._held.append(os.open(os.devnull, os.O_RDONLY))

    def run(self, call: Callable[[], T]) -> T:
        """Make a call that opens something. It is repeated for as long as there is a descriptor to give it."""
        try:
            while True:
                try:
                    return call()
                except OSError as error:
                    if not is_out_of_descriptors(error) or not self._release_one():
                        raise
        finally:
            self.refill()

    @contextmanager
    def all_of_it(self) -> Iterator[None]:
        """Let this thread use the last few too."""
        kept, self._this_thread.kept = self._kept(), 0
        try:
            yield
        finally:
            self._this_thread.kept = kept

    def _kept(self) -> int:
        return getattr(self._this_thread, "kept", _KEPT_FOR_CHANGES)

    def _release_one(self) -> bool:
        with self._lock:
            if len(self._held) <= self._kept():
                return False
            os.close(self._held.pop())
            return True


RESERVE = DescriptorReserve()  # one for the process, as is the limit on descriptors
