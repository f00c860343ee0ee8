"""Lines from a file, a pipe or a keyboard, handed on as soon as they are whole."""

import codecs
import io
import time
from collections.abc import Iterator
from typing import Any

from odradek.broker.settings.text import UNDECODABLE, decode_stream
from odradek.client.errors import Failure

MAX_LINE_BYTES = 128 * 1024 * 1024
_READ_BYTES = 1024 * 1024
_UNDECODABLE = UNDECODABLE.encode(errors="surrogateescape")  # a byte that UTF-8 never has


class Lines:
    """Gives the numbered lines that each read completes, in UTF-8 unless `is_raw`. Iterating blocks.

    Text may end its lines in any way and start with a byte order mark, and its blank lines are dropped.
    """

    def __init__(self, stream: Any, name: str, encoding: str | None, is_raw: bool) -> None:
        self.bytes_read = 0
        self.name = name
        # Past Python's buffer, whose lock a thread that waits for a key would still hold when we exit.
        self._stream = getattr(stream, "raw", stream)
        self._encoding, self._is_raw = encoding, is_raw
        self._number = 0

    def __iter__(self) -> Iterator[list[tuple[int, bytes]]]:
        unfinished = bytearray()
        for data in self._reads() if self._is_raw else self._decoded():
            whole, newline, rest = data.rpartition(b"\n")
            if newline:
                yield from self._numbered(bytes(unfinished + whole).split(b"\n"))
                unfinished.clear()
            unfinished += rest
            if len(unfinished) > MAX_LINE_BYTES:
                raise Failure(f"{self.name} line {self._number + 1} is longer than {MAX_LINE_BYTES >> 20} MiB")
        if unfinished:
            yield from self._numbered([bytes(unfinished)])

    def _reads(self) -> Iterator[bytes]:
        while (data := self._stream.read(_READ_BYTES)) != b"":
            if data is None:  # another program has made the pipe non-blocking
                time.sleep(0.01)
                continue
            self.bytes_read += len(data)
            yield data

    def _decoded(self) -> Iterator[bytes]:
        newlines = io.IncrementalNewlineDecoder(None, translate=True)
        try:
            for text in decode_stream(self._reads(), self._encoding):
                yield newlines.decode(text).encode(errors="surrogateescape")
        except UnicodeError:  # some codecs refuse all of the input, as utf-16 does when it has no byte order mark
            raise self._not_text(f"after line {self._number} is not {self._encoding}") from None

    def _numbered(self, lines: list[bytes]) -> Iterator[list[tuple[int, bytes]]]:
        found: list[tuple[int, bytes]] = []
        for line in lines:
            self._number += 1
            if not self._is_raw:
                line = line.removeprefix(codecs.BOM_UTF8)  # where files were joined
                if not line.strip(b" \t\f\x1a"):  # the last is DOS's end of file
                    continue
                if b"\0" in line or _UNDECODABLE in line:
                    yield found
                    raise self._not_text(f"line {self._number} is not {self._encoding or 'UTF-8'} text")
            found.append((self._number, line))
        yield found

    def _not_text(self, problem: str) -> Failure:
        return Failure(f"{self.name} {problem}: name its encoding, as in --encoding cp1252, or send bytes with --raw")
