"""Records that go from the page cache to a socket without passing through the broker."""

import os
from collections.abc import Callable
from typing import ClassVar, Self

from odradek.storage.disk import MOST_LENT_DESCRIPTORS, File


class FileRange:
    """Stands in a response for the bytes of part of a file. It has its own descriptor, so the file may be deleted."""

    _open: ClassVar[int] = 0  # in the whole process, as is the limit on descriptors

    def __init__(self, descriptor: int, position: int, size: int, is_intact: Callable[[], bool]) -> None:
        self.descriptor = descriptor
        self.position = position
        self.size = size
        self.is_intact = is_intact
        """False once the file has been cut, since other records may then be written in the same place."""
        FileRange._open += 1

    @classmethod
    def of(cls, file: File, position: int, size: int, is_intact: Callable[[], bool]) -> Self | None:
        """Open a range of a file.

        None if the bytes must be read in the usual way, which also reports what is wrong with the file.
        """
        try:
            descriptor = file.lend_descriptor() if cls._open < MOST_LENT_DESCRIPTORS else None
            if descriptor is None:
                return None
            lent = cls(descriptor, position, size, is_intact)
            return lent if os.fstat(descriptor).st_size >= position + size else None
        except OSError:
            return None

    def __len__(self) -> int:
        return self.size

    def __bytes__(self) -> bytes:
        os.lseek(self.descriptor, self.position, os.SEEK_SET)
        return os.read(self.descriptor, self.size)

    def close(self) -> None:
        if self.descriptor >= 0:
            descriptor, self.descriptor = self.descriptor, -1
            FileRange._open -= 1
            os.close(descriptor)

    __del__ = close  # a response can be dropped anywhere between the handler and the socket
