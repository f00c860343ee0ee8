"""Lines from a file, a pipe or a keyboard, handed on as soon as they are whole."""

import codecs
import io
import json
import time
from collections.abc import Iterator
from itertools import chain
from typing import Any

from odradek.client.errors import Failure

MAX_LINE_BYTES = 128 * 1024 * 1024
_READ_BYTES = 1024 * 1024


class Lines:
    """Iterating blocks, and gives what each read completed: numbered lines, in UTF-8 unless `is_raw`.

    Text may end its lines in any way and start with any byte order mark, and its blank lines are dropped.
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
        reads, first = self._reads(), b""
        while len(first) < 4 and b"\n" not in first and (more := next(reads, b"")):
            first += more
        encoding = self._encoding or json.detect_encoding(first)
        # Bytes that are not UTF-8 pass for now, so that the message can name their line.
        inner = codecs.getincrementaldecoder(encoding)("surrogateescape" if encoding.startswith("utf-8") else "strict")
        decoder = io.IncrementalNewlineDecoder(inner, translate=True)
        try:
            for data in chain([first], reads, [b""]):
                yield decoder.decode(data, final=not data).encode(errors="surrogateescape")
        except UnicodeError:
            raise self._not_text(f"after line {self._number} is not {encoding}") from None

    def _numbered(self, lines: list[bytes]) -> Iterator[list[tuple[int, bytes]]]:
        found: list[tuple[int, bytes]] = []
        for line in lines:
            self._number += 1
            if not self._is_raw:
                line = line.removeprefix(codecs.BOM_UTF8)  # where files were joined
                if not line.strip(b" \t\f\x1a"):  # the last is DOS's end of file
                    continue
                if b"\0" in line or not _is_utf8(line):
                    yield found
                    raise self._not_text(f"line {self._number} is not UTF-8 text")
            found.append((self._number, line))
        yield found

    def _not_text(self, problem: str) -> Failure:
        return Failure(f"{self.name} {problem}: name its encoding, as in --encoding cp1252, or send bytes with --raw")


def _is_utf8(line: bytes) -> bool:
    try:
        return line.isascii() or bool(line.decode())
    except UnicodeDecodeError:
        return False
