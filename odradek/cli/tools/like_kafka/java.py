"""How Java prints: padded columns, numbers, and the order of a HashMap."""

import math
import re
import struct
from collections.abc import Iterable, Sequence
from decimal import Decimal
from typing import TypeVar

from odradek.cli.logs import printable
from odradek.cli.tools.terminal import write
from odradek.client.topic_partition import TopicPartition

K = TypeVar("K", str, TopicPartition)


def put(text: str) -> None:
    """Print text with its tabs and line feeds, and add none."""
    write(re.sub(r"[^\t\n]+", lambda found: printable(found[0]), text).encode(errors="backslashreplace"))


def joined(items: Iterable[object]) -> str:
    return ",".join(map(str, items))


def columns(headings: Sequence[tuple[str, int]], rows: Iterable[Sequence[object]]) -> str:
    """Lines of padded cells, under their headings. A negative width is the least, and grows to fit. None is "-"."""
    cells = [["-" if cell is None else printable(str(cell)) for cell in row] for row in rows]
    widths = [
        width if width >= 0 else max([-width, *(len(row[at]) for row in cells)])
        for at, (_, width) in enumerate(headings)
    ]
    lines = [[name for name, _ in headings], *cells]
    return "".join(" ".join(map(str.ljust, line, widths)) + "\n" for line in lines)


def hash_order(keys: Iterable[K], capacity: int = 16) -> list[K]:
    """Keys as a HashMap of this first capacity lists them. Much of what Kafka's tools print comes in that order."""
    listed = list(keys)
    buckets = 1 << max(capacity - 1, 0).bit_length()
    while len(listed) > buckets * 0.75:
        buckets *= 2
    return sorted(listed, key=lambda key: ((code := _hash_code(key)) ^ code >> 16) % buckets)


def _hash_code(key: str | TopicPartition) -> int:
    if isinstance(key, TopicPartition):
        return (31 * (31 + key.partition) + _hash_code(key.topic)) % 2**32
    code = 0
    for (unit,) in struct.iter_unpack(">H", key.encode("utf-16-be", "surrogatepass")):
        code = (31 * code + unit) % 2**32
    return code


def double_text(number: float) -> str:
    """A number as Double.toString gives it."""
    if not math.isfinite(number):
        return "NaN" if math.isnan(number) else "Infinity" if number > 0 else "-Infinity"
    if number == 0 or 1e-3 <= abs(number) < 1e7:
        return repr(number)
    digits, exponent = f"{Decimal(repr(number)).normalize():E}".split("E")
    return f"{digits}{'.0' * ('.' not in digits)}E{int(exponent)}"


def float_text(number: float) -> str:
    """A number of 32 bits as Float.toString gives it, with the fewest digits that tell it from its neighbours."""
    for digits in range(1, 10) if math.isfinite(number) else ():
        shorter = float(f"{number:.{digits}g}")
        if abs(shorter) < 2**128 - 2**103 and struct.pack("f", shorter) == struct.pack("f", number):
            return double_text(shorter)
    return double_text(number)
