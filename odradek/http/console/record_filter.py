"""Decides which records a search wants: by text, by a JSON field, or by key."""

import re
from collections.abc import Iterator

import msgspec

from odradek.coordinator.coordinators import INTERNAL_TOPICS
from odradek.coordinator.internal_records import decode_internal
from odradek.http.console.content import as_text
from odradek.http.console.decoding import Parts, names_a_schema
from odradek.http.console.json_field import FieldTest
from odradek.wire.records.batch import BatchHeader
from odradek.wire.records.record import Record

_NO_BREAK_SPACE = "\u00a0".encode()
_SPACE_BYTES = b" \t\n\r\v\f" + _NO_BREAK_SPACE
_PUNCTUATION = [bytes([mark]) for mark in b"{}[],:"]
_HEX = re.compile(r"(?:0x\s*)?((?:[0-9a-fA-F]{2}\s*)+)", re.ASCII)
_TOMBSTONE = b"tombstone"


class Text:
    """Finds text as the console shows it, which is spaced anew if it is JSON, and in hex if it is binary."""

    def __init__(self, text: str) -> None:
        self.spaced = _evenly_spaced(text.encode(errors="replace"))
        self._unspaced = _unspaced(self.spaced)
        digits = _HEX.fullmatch(text.strip())
        self._binary = bytes.fromhex(digits[1]) if digits else None

    def may_be_in(self, data: bytes) -> bool:
        return self._unspaced in _unspaced(data) or (self._binary is not None and self._binary in data)

    def is_in(self, data: bytes) -> bool:
        if self._unspaced in _unspaced(data) and self.spaced in _evenly_spaced(data):
            return True
        return self._binary is not None and self._binary in data and as_text(data) is None


def _unspaced(data: bytes) -> bytes:
    return data.translate(None, _SPACE_BYTES).lower()


def _evenly_spaced(data: bytes) -> bytes:
    """In lower case, with one space for each run of white space, and none beside JSON's punctuation."""
    data = b" ".join(data.replace(_NO_BREAK_SPACE, b" ").lower().split())
    for mark in _PUNCTUATION:
        data = data.replace(b" " + mark, mark).replace(mark + b" ", mark)
    return data


class RecordFilter:
    def __init__(self, topic: str, text: str, field: str, key: bytes | None, has_schemas: bool) -> None:
        self._topic, self._key, self._has_schemas = topic, key, has_schemas
        self._text = Text(text) if text.strip() else None
        self._field = FieldTest(field) if field.strip() else None
        self.is_empty = self._text is None and self._field is None and key is None

    def may_be_in(self, header: BatchHeader, batch: memoryview) -> bool:
        """Whether a batch is worth parsing."""
        if header.compression:
            return True
        if self._key is not None and self._key not in bytes(batch):
            return False
        if self._text is None or self._text.spaced == _TOMBSTONE or self._has_schemas or self._topic in INTERNAL_TOPICS:
            return True
        return self._text.may_be_in(bytes(batch))

    def may_match(self, record: Record) -> bool:
        """Whether a record matches, or could once its schema has decoded it."""
        if self._key not in (None, record.key):
            return False
        return self.matches(record, (None, None)) or (self._has_schemas and names_a_schema(record))

    def matches(self, record: Record, decoded: Parts) -> bool:
        if self._text is None and self._field is None:
            return True
        key, value = (part and part.json for part in decoded)
        if internal := decode_internal(self._topic, record.key, record.value):
            value = msgspec.json.encode(internal.as_json())
        if self._field and not self._field.holds(key or record.key, value or record.value):
            return False
        if self._text is None or (record.value is None and self._text.spaced == _TOMBSTONE):
            return True
        return any(map(self._text.is_in, filter(None, _texts(record, key, value))))


def _texts(record: Record, *decoded: bytes | None) -> Iterator[bytes | None]:
    yield record.value
    yield record.key
    yield from decoded
    for name, value in record.headers:
        yield name.encode(errors="replace")
        yield value
