"""A stored record as JSON, for the command line, the control commands and the console."""

from collections.abc import Callable
from typing import Any

from odradek.commands.record_text import text_or_base64
from odradek.wire.records.record import Record

Json = dict[str, Any]


def whole_field(name: str, data: bytes | None) -> Json:
    """Bytes as text under `name`, or under `name_base64` if they are not UTF-8."""
    text, binary = text_or_base64(data)
    return {name: text} if binary is None else {f"{name}_base64": binary}


def record_as_json(
    record: Record, field: Callable[[str, bytes | None], Json] = whole_field, exact_names: bool = False
) -> Json:
    """A record's offset, timestamp, key, value and headers. `field` shows each key and value.

    Kafka does not check that a header's name is UTF-8. A bad byte in one becomes "?", unless `exact_names`.
    """
    errors = "surrogateescape" if exact_names else "replace"
    return {
        "offset": record.offset,
        "timestamp": record.timestamp,
        **field("key", record.key),
        **field("value", record.value),
        "headers": [
            whole_field("name", name.encode(errors=errors)) | field("value", value) for name, value in record.headers
        ],
    }
