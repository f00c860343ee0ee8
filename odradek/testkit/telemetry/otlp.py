"""Reads the gauges and sums out of OpenTelemetry's `MetricsData`, which is a Protocol Buffers message.

The numbers below are those of the fields in opentelemetry/proto/metrics/v1/metrics.proto. OpenTelemetry's own package
pins protobuf, which a test double must not do, so construct reads the wire format.
"""

import math
from collections.abc import Iterator
from typing import Any, Literal, NamedTuple

import construct as c

from odradek.commands.client_metrics import Label
from odradek.wire.records.varint import wrap_int64

_VARINT, _FIXED_64, _DELIMITED, _FIXED_32 = 0, 1, 2, 5
_NUMBER = c.ExprAdapter(  # construct's own takes any length, in quadratic time
    c.RepeatUntil(lambda byte, read, _: byte < 0x80 or len(read) == 10, c.Byte),
    lambda read, _: sum((byte & 0x7F) << 7 * at for at, byte in enumerate(read)) % 2**64,
    None,
)
_VALUES = {
    _VARINT: _NUMBER,
    _FIXED_64: c.Bytes(8),
    _DELIMITED: c.Prefixed(_NUMBER, c.GreedyBytes),
    _FIXED_32: c.Bytes(4),
}
_FIELD = c.Sequence("key" / _NUMBER, c.Switch(c.this.key & 7, _VALUES, default=c.Error))
_MESSAGE = c.FocusedSeq("fields", "fields" / c.GreedyRange(_FIELD), c.Terminated)
_DELTA_TEMPORALITY = 1
# Each point repeats its metric's name and the client's labels, so a small push could decode to gigabytes.
_MOST_GROWTH = 64

Kind = Literal["gauge", "sum", "delta", "other"]


class NotOtlp(ValueError):
    """The bytes are no Protocol Buffers message, or one that no client would send."""


class Point(NamedTuple):
    name: str
    value: int | float | None
    kind: Kind
    labels: dict[str, Label]


class _Message:
    """The fields of one message. One of another wire type than expected counts as absent, as in every decoder."""

    def __init__(self, data: bytes) -> None:
        try:
            self._fields = _MESSAGE.parse(data)
        except c.ConstructError:
            raise NotOtlp from None

    def all(self, number: int, wire_type: int = _DELIMITED) -> list[Any]:
        return [value for key, value in self._fields if key == number << 3 | wire_type]

    def last(self, number: int, wire_type: int = _DELIMITED) -> Any:
        return next(reversed(self.all(number, wire_type)), None)

    def messages(self, number: int, holding: bytes = b"") -> Iterator["_Message"]:
        """The messages in a field. Those that lack `holding` are passed over, which is far quicker than parsing."""
        return (_Message(data) for data in self.all(number) if holding in data)

    def text(self, number: int) -> str:
        return str(self.last(number) or b"", errors="replace")


def read_points(data: bytes, prefix: str = "") -> Iterator[Point]:
    """Yield the data points of the metrics whose names start with `prefix`. Raises NotOtlp."""
    room, wanted = _MOST_GROWTH * len(data), prefix.encode()
    for resource_metrics in _Message(data).messages(1, wanted):
        resource = resource_metrics.last(1) or b""
        shared = _labels(_Message(resource), 1)
        for scope_metrics in resource_metrics.messages(2, wanted):
            for metric in scope_metrics.messages(2, wanted):
                if (name := metric.text(1)).startswith(prefix):
                    for point in _points(name, metric, shared):
                        if (room := room - len(name) - len(resource)) < 0:
                            raise NotOtlp
                        yield point


def _points(name: str, metric: _Message, shared: dict[str, Label]) -> Iterator[Point]:
    kind: Kind
    if (gauge := metric.last(5)) is not None:
        values, kind = _Message(gauge), "gauge"
    elif (total := metric.last(7)) is not None:
        values = _Message(total)
        kind = "delta" if values.last(2, _VARINT) == _DELTA_TEMPORALITY else "sum"
    else:
        yield Point(name, None, "other", shared)
        return
    for point in values.messages(1):
        as_int = point.last(6, _FIXED_64)
        value = _double(point.last(4, _FIXED_64)) if as_int is None else c.Int64sl.parse(as_int)
        yield Point(name, value, kind, shared | _labels(point, 7))


def _labels(message: _Message, number: int) -> dict[str, Label]:
    return {pair.text(1): _label(_Message(pair.last(2) or b"")) for pair in message.messages(number)}


def _label(value: _Message) -> Label:
    """An `AnyValue`, or None for one that is a list, a map or bytes."""
    if value.last(1) is not None:
        return value.text(1)
    if (flag := value.last(2, _VARINT)) is not None:
        return bool(flag)
    if (number := value.last(3, _VARINT)) is not None:
        return wrap_int64(number)
    return _double(value.last(4, _FIXED_64))


def _double(data: bytes | None) -> float | None:
    """Java's client sends NaN for an average of no samples, which JSON cannot carry."""
    value: float = math.nan if data is None else c.Float64l.parse(data)
    return value if math.isfinite(value) else None
