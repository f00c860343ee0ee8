"""Reading and writing a frame that is like an earlier one but for a few fields, without the codec.

The bytes that stay the same are found by encoding the message with two sets of values and comparing the frames. So
nothing here knows the layout of any version.
"""

import struct
from collections.abc import Callable
from typing import Any

from odradek.wire.declaration import Request, Response
from odradek.wire.frames import SIZE, request_frame, response_frame
from odradek.wire.lengths import read_uvarint
from odradek.wire.records.batch import HEADER_SIZE

START_AT = 8  # in a payload, after the API key, the version and the correlation id

_FRONT = struct.Struct(">4si")


class RequestStencil:
    """The bytes around the one `records` field of a request."""

    __slots__ = ("_end", "_is_flexible", "_kind", "start")

    def __init__(self, around: Callable[[bytes], Request[Any]], version: int, client_id: str | None) -> None:
        """`around` makes the request that holds some records."""
        one, other = (request_frame(around(records), version, 0, client_id)[SIZE.size :] for records in (b"1", b"2"))
        (at,) = _differences(one, other)
        self._is_flexible = version >= around(b"").flexible_since
        self._kind, _ = _FRONT.unpack_from(one)
        self._end = one[at + 1 :]
        self.start = one[START_AT : at - (1 if self._is_flexible else SIZE.size)]
        """From the client id up to the length of the records."""

    def cut(self, payload: memoryview) -> tuple[int, memoryview] | None:
        """The correlation id and the records of a payload that has our `start`. None unless all the rest fits too."""
        at = START_AT + len(self.start)
        if len(payload) < at + HEADER_SIZE:
            return None
        if not self._is_flexible:
            size, at = SIZE.unpack_from(payload, at)[0], at + SIZE.size
        else:
            try:
                size, at = read_uvarint(payload, at)
            except ValueError:
                return None
            size -= 1
        kind, correlation_id = _FRONT.unpack_from(payload)
        end = at + size
        if kind != self._kind or size < 0 or end + len(self._end) != len(payload) or payload[end:] != self._end:
            return None
        return correlation_id, payload[at:end]


class ResponseStencil:
    """The bytes around some neighbouring int64 fields of a response. An old version may lack the last of them."""

    __slots__ = ("_count", "_end", "_layout", "_middle", "_size")

    def __init__(self, around: Callable[[int], Response], version: int) -> None:
        """`around` makes the response that has one number in all those fields."""
        one, other = (b"".join(response_frame(around(number), version, 0)) for number in (0, -1))
        first, *_, last = _differences(one, other)
        self._size, self._middle, self._end = one[: SIZE.size], one[_FRONT.size : first], one[last + 1 :]
        self._count = (last + 1 - first) // 8
        self._layout = struct.Struct(f"{_FRONT.format}{len(self._middle)}s{self._count}q{len(self._end)}s")

    def frame(self, correlation_id: int, *numbers: int) -> bytes:
        return self._layout.pack(self._size, correlation_id, self._middle, *numbers[: self._count], self._end)


def _differences(one: bytes, other: bytes) -> list[int]:
    return [at for at in range(len(one)) if one[at] != other[at]]
