"""Checks the form of every produced record. `_scan.c` is the same loop in C: change both together."""

import os
from collections.abc import Callable

from odradek.wire.records.batch import NO_TIMESTAMP, Buffer
from odradek.wire.records.varint import read_varint, wrap_int64

# A well-formed record that its topic refuses: index in the batch, offset delta, timestamp, whether it has a key.
Offender = tuple[int, int, int, bool]
# The greatest timestamp and record length, whether the offset deltas are 0, 1, 2 and so on, and the first offenders.
Findings = tuple[int, int, bool, list[Offender]]
Scan = Callable[[Buffer, int, int, int, int, bool, int, int], Findings]


def scan_in_python(
    body: Buffer,
    count: int,
    base_timestamp: int,
    earliest: int,
    latest: int,
    needs_key: bool,
    max_offenders: int,
    max_headers: int,
) -> Findings:
    """Check that `body` is exactly `count` well-formed records, or raise ValueError. Keys and values are not read.

    Raises OverflowError if they have more than `max_headers` headers in all.
    """
    max_timestamp = NO_TIMESTAMP
    in_order = True
    offenders: list[Offender] = []
    at = index = max_length = 0
    try:
        for index in range(count):
            length, at = read_varint(body, at)
            end = at + length
            timestamp_delta, at = read_varint(body, at + 1, 64)
            offset_delta, at = read_varint(body, at)
            key_length, at = read_varint(body, at)
            value_length, at = read_varint(body, at + key_length if key_length > 0 else at)
            if value_length > 0:
                at += value_length
            if body[at]:
                at, max_headers = _skip_headers(body, at, max_headers)
            else:
                at += 1
            if at != end or end > len(body):
                raise ValueError

            timestamp = base_timestamp + timestamp_delta
            if not earliest <= timestamp <= latest or (needs_key and key_length < 0):
                timestamp = wrap_int64(timestamp)
                on_time = timestamp == NO_TIMESTAMP or earliest <= timestamp <= latest
                if (not on_time or (needs_key and key_length < 0)) and len(offenders) < max_offenders:
                    offenders.append((index, offset_delta, timestamp, key_length >= 0))
            if timestamp > max_timestamp:
                max_timestamp = timestamp
            if length > max_length:
                max_length = length
            if offset_delta != index:
                in_order = False
    except (IndexError, ValueError):
        raise ValueError(f"record {index} is malformed") from None
    if at != len(body):
        raise ValueError("bytes are left after the last record")
    return max_timestamp, max_length, in_order, offenders


def _skip_headers(body: Buffer, at: int, allowed: int) -> tuple[int, int]:
    """Return the position after them, and how many more are allowed."""
    count, at = read_varint(body, at)
    if not 0 <= count <= len(body) - at:
        raise ValueError
    if count > allowed:
        raise OverflowError("too many headers")
    for _ in range(count):
        name_length, at = read_varint(body, at)
        if name_length < 0:
            raise ValueError
        value_length, at = read_varint(body, at + name_length)
        if value_length > 0:
            at += value_length
    return at, allowed - count


def _fastest_scan() -> Scan:
    if os.environ.get("ODRADEK_PURE_PYTHON", "0") in ("", "0"):
        try:
            from odradek.wire.records._scan import scan
        except ImportError:  # installed without a compiler
            pass
        else:
            return scan
    return scan_in_python


scan_records = _fastest_scan()
