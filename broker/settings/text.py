"""Turns the bytes of users' files and input into text: UTF-8, or the UTF-16 that a byte order mark announces.

Decoding never fails, since a stray byte in a comment harms nobody. It leaves a mark in the text, and whoever uses a
value checks it for one.
"""

import codecs
import re
from collections.abc import Iterable, Iterator
from itertools import chain

UNDECODABLE = "\udcff"  # a lone surrogate, which no text holds
LINE_END = re.compile(r"\r{0,2}\n|\r")  # a file that was converted for Windows twice has two CRs

_MARK = "odradek.undecodable"
_MARK_WITH_LINE = re.compile("\ufffdline([0-9]+)\ufffd")

codecs.register_error(_MARK, lambda error: (UNDECODABLE, error.end))


def decode(data: bytes) -> str:
    """The text of a whole file. Pass what is used of it through `require_decodable`.

    Each mark holds its line's number and is printable, so it survives any parser.
    """
    import webencodings

    text: str = webencodings.decode(data, webencodings.UTF8, _MARK)[0]
    if UNDECODABLE not in text:
        return text
    lines = enumerate(LINE_END.split(text), start=1)
    return "\n".join(re.sub(f"{UNDECODABLE}+", f"\ufffdline{number}\ufffd", line) for number, line in lines)


def require_decodable(value: str) -> str:
    """Give back a part of a decoded file, or raise UnicodeError with its line. The error quotes nothing."""
    if found := _MARK_WITH_LINE.search(value):
        raise UnicodeError(f"line {found[1]} is not UTF-8 text")
    return value


def decode_stream(chunks: Iterable[bytes], encoding: str | None = None) -> Iterator[str]:
    """The text of each chunk as it comes, with UNDECODABLE for bad bytes. `encoding` is the user's own choice."""
    if encoding is not None:
        yield from codecs.iterdecode(chunks, encoding, _MARK)
        return
    import webencodings

    decoder = webencodings.IncrementalDecoder(webencodings.UTF8, _MARK)
    for chunk in chain(chunks, [b""]):
        # The decoder waits for three bytes before it begins, which would hold back a typed line of one letter.
        is_short_line = decoder.encoding is None and len(chunk) < 3 and chunk.endswith(b"\n")
        yield decoder.decode(chunk, final=not chunk or is_short_line)
