"""The shape that all records of `__consumer_offsets` share."""

from typing import Any

import msgspec

from odradek.wire.declaration import Struct


class Entry(msgspec.Struct, frozen=True, gc=False):
    """One decoded record. Kafka's counterpart is `CoordinatorRecord`."""

    key: Any
    value: Any  # None is a tombstone


class RecordType(msgspec.Struct, frozen=True):
    """The declarations of one type of record, and the number that its keys start with."""

    number: int
    key: type[Struct]
    value: type[Struct]
    version: int = 0  # of the value: the one that Kafka 4.4 writes
