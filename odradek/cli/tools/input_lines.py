"""Lines from a file, a pipe or a keyboard, handed on as soon as they are whole."""

import codecs
import io
import re
import time
from collections.abc import Iterator
from itertools import chain
from typing import Any

from odradek.broker.settings.text import UNDECODABLE, decode_stream
from odradek.cli.tools.kcat_json import LINE_START
from odradek.client.errors import Failure

MAX_LINE_BYTES = 128 * 1024 * 1024
_READ_BYTES = 1024 * 1024
_UNDECODABLE = UNDECODABLE.encode(errors="surrogateescape")  # a byte that UTF-8 never has
_CONTROL_BYTE = re.compile(rb"[\0-\x08\x0e-\x19\x1c-\x1f]")  # which no text has

NOT_TEXT_ADVICE = "name its encoding, as in --encoding cp1252, or send a binary file as one record with --whole-file"


class Lines:
    """Gives the numbered lines that each read completes, in UTF-8 unless `is_raw`. Iterating blocks.

    Text may end its lines in any way and start with a byte order mark, and its blank lines are dropped unless
    `keeps_blank_lines` is set.
    """

    def __init__(self, stream: Any, name: str, encoding: str | None, is_raw: bool, is_json: bool = False) -> None:
        self.keeps_blank_lines = False
        self.bytes_read = 0
        self.has_split_binary = False
        self.name = name
        # Past Python's buffer, whose lock a thread that waits for a key would still hold when we exit.
        self._stream = getattr(stream, "raw", stream)
        self._encoding, self._is_raw = encoding, is_raw
        self._may_be_kcats = is_json and encoding is None
        self._checks_text = True
        self._number = 0

    def __iter__(self) -> Iterator[list[tuple[int, bytes]]]:
        unfinished = bytearray()
        for data in self._raw_reads() if self._is_raw else self._decoded():
            whole, newline, rest = data.rpartition(b"\n")
            if newline:
                yield from self._numbered(bytes(unfinished + whole).split(b"\n"))
                unfinished.clear()
            unfinished += rest
            if len(unfinished) > MAX_LINE_BYTES:
                raise Failure(f"{self.name} line {self._number + 1} is longer than {MAX_LINE_BYTES >> 20} MiB")
        if unfinished:
            if not self._is_raw and self._number:  # a binary message can be UTF-8 by chance
                self.has_split_binary = bool(_CONTROL_BYTE.search(unfinished))
            yield from self._numbered([bytes(unfinished)])

    def _reads(self) -> Iterator[bytes]:
        while (data := self._stream.read(_READ_BYTES)) != b"":
            if data is None:  # another program has made the pipe non-blocking
                time.sleep(0.01)
                continue
            self.bytes_read += len(data)
            yield data

    def _raw_reads(self) -> Iterator[bytes]:
        """Refuses what looks like one binary message, in which a line feed is a byte like any other.

        Binary lines end with a line feed. So binary input is held back while it does not, as far as a record's
        usual limit, and none of a message is sent.
        """
        held, is_binary, has_lines = b"", False, False
        for data in self._reads():
            is_binary = is_binary or bool(_CONTROL_BYTE.search(data))
            held += data
            has_lines = has_lines or b"\n" in held[:-1]
            self.has_split_binary = is_binary and has_lines
            if not is_binary or held.endswith(b"\n") or self.bytes_read > _READ_BYTES:
                yield held
                held = b""
        if b"\n" in held:
            raise Failure(
                f"{self.name} is binary, and --raw would split it at its line feeds: send it as one record with "
                "--whole-file, or end it with a line feed if it is lines"
            )
        yield held

    def _decoded(self) -> Iterator[bytes]:
        newlines = io.IncrementalNewlineDecoder(None, translate=True)
        reads = self._reads()
        first = next(reads, b"")
        if self._may_be_kcats and first.startswith(LINE_START):
            self._checks_text = False  # the parser does, once it knows whose line it is
            texts: Iterator[str] = codecs.iterdecode(chain([first], reads), "utf-8", "surrogateescape")
        else:
            texts = decode_stream(chain([first] * bool(first), reads), self._encoding)
        try:
            for text in texts:
                yield newlines.decode(text).encode(errors="surrogateescape")
        except UnicodeError:  # some codecs refuse all of the input, as utf-16 does when it has no byte order mark
            raise self._not_text(f"after line {self._number} is not {self._encoding}") from None

    def _numbered(self, lines: list[bytes]) -> Iterator[list[tuple[int, bytes]]]:
        found: list[tuple[int, bytes]] = []
        for line in lines:
            self._number += 1
            if not self._is_raw:
                line = line.removeprefix(codecs.BOM_UTF8)  # where files were joined
                if not (self.keeps_blank_lines or line.strip(b" \t\f\x1a")):  # the last is DOS's end of file
                    continue
                if self._checks_text and (b"\0" in line or _UNDECODABLE in line):
                    yield found
                    raise self._not_text(f"line {self._number} is not {self._encoding or 'UTF-8'} text")
            found.append((self._number, line))
        yield found

    def _not_text(self, problem: str) -> Failure:
        return Failure(f"{self.name} {problem}: {NOT_TEXT_ADVICE}")
