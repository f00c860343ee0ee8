"""The signed variable-length integers inside records: zigzag first, then seven bits a byte, low bits first."""

from odradek.wire.records.batch import Buffer


def write_varint(value: int) -> bytes:
    """Encode a signed integer of up to 64 bits."""
    bits = (value << 1) ^ (value >> 63)
    if bits < 0x80:
        return _ONE_BYTE[bits]
    if bits < 0x4000:
        return ((bits << 8) & 0x7F00 | 0x8000 | bits >> 7).to_bytes(2)
    out = bytearray()
    while bits > 0x7F:
        out.append(bits & 0x7F | 0x80)
        bits >>= 7
    out.append(bits)
    return bytes(out)


def read_varint(data: Buffer, at: int, width: int = 32) -> tuple[int, int]:
    """Return the integer at `at` and the position after it.

    Raises IndexError if the data ends first, and ValueError if the integer goes on beyond `width` bits. Spare bits in
    its last byte are dropped, as Java's arithmetic drops them.
    """
    bits = data[at]
    if bits < 0x80:
        return _ONE_BYTE_VALUES[bits], at + 1
    bits &= 0x7F
    if (byte := data[at + 1]) < 0x80:  # two bytes hold most lengths and offset deltas
        bits |= byte << 7
        return (bits >> 1) ^ -(bits & 1), at + 2
    shift = 7
    while (byte := data[at := at + 1]) > 0x7F:
        bits |= (byte & 0x7F) << shift
        shift += 7
        if shift >= width:
            raise ValueError("a varint is too long")
    bits |= byte << shift
    if shift + 7 > width:
        bits &= (1 << width) - 1
    return (bits >> 1) ^ -(bits & 1), at + 1


def wrap_int64(value: int) -> int:
    """Overflow as a Java long does, so that we see the same timestamp in a record as its consumers will."""
    return (value + 2**63) % 2**64 - 2**63


_ONE_BYTE_VALUES = [(bits >> 1) ^ -(bits & 1) for bits in range(0x80)]
_ONE_BYTE = [bytes([bits]) for bits in range(0x80)]
