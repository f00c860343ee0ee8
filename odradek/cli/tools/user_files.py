"""Reading the small files that the tools take."""

import sys
import time
from contextlib import ExitStack
from pathlib import Path

from odradek.broker.settings.text import decode
from odradek.client.errors import Failure

_MAX_BYTES = 64 * 1024 * 1024
_READ_BYTES = 1024 * 1024


def read_bytes(name: str, limit: int = _MAX_BYTES) -> bytes:
    """A whole file, or standard input for "-"."""
    try:
        with ExitStack() as stack:
            # Past Python's buffer, whose lock a thread that waits for a key would still hold when we exit.
            stdin = getattr(sys.stdin.buffer, "raw", sys.stdin.buffer) if name == "-" else None
            file = stdin or stack.enter_context(Path(name).open("rb", 0))
            data = bytearray()
            while len(data) <= limit and (more := file.read(_READ_BYTES)) != b"":
                if more is None:  # another program has made the pipe non-blocking
                    time.sleep(0.01)
                data += more or b""
    except OSError as error:
        raise Failure(f"cannot read {name}: {error.strerror}") from None
    if len(data) > limit:
        raise Failure(f"{name}: it is larger than {limit >> 20} MiB")
    return bytes(data)


def read_text(name: str) -> str:
    """The same as text. Pass what is used of it through `require_decodable`."""
    return decode(read_bytes(name)).rstrip("\x1a")  # DOS's end of file
