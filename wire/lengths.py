"""Lengths and counts: their varint form in flexible versions (KIP-482), and the limits that both codecs keep."""

from odradek.wire.declaration import Buffer

MAX_STRING_BYTES = 2**15 - 1  # in flexible versions too, whose varint could say more
ALWAYS_FITTING_STRING_BYTES = MAX_STRING_BYTES // 3  # even if each byte is bad UTF-8 and becomes U+FFFD
MAX_VARINT_BYTES = 5


class TooManyElements(Exception):
    """The arrays and tagged fields of one message hold more elements than its reader allowed."""


def check_string(text: str) -> None:
    """Refuse a string that was read but would not fit when written again: in a reply, or in a coordinator's log."""
    if len(text.encode()) > MAX_STRING_BYTES:
        raise ValueError("a string is too long")


def read_uvarint(data: Buffer, at: int) -> tuple[int, int]:
    """An unsigned varint and the position after it. Raises IndexError if it is cut off, ValueError if too long."""
    low = data[at]
    if low > 0x7F and (high := data[at + 1]) < 0x80:  # the length of most small batches
        return low - 0x80 | high << 7, at + 2
    value = 0
    for shift in range(0, 7 * MAX_VARINT_BYTES, 7):
        byte = data[at]
        at += 1
        value |= (byte & 0x7F) << shift
        if byte < 0x80:
            return value, at
    raise ValueError("a varint is too long")


def write_uvarint(value: int) -> bytearray:
    out = bytearray()
    while value > 0x7F:
        out.append(value & 0x7F | 0x80)
        value >>= 7
    out.append(value)
    return out
