"""A message's fields as the journal shows them, with the headers of its batches and what consumers put into bytes."""

from collections.abc import Callable
from itertools import islice
from typing import Any

from odradek.coordinator.groups.embedded import CONSUMER_PROTOCOL_TYPE, read_assignment, read_subscription
from odradek.testkit.findings.ledger import Recent, short
from odradek.testkit.findings.traffic import Exchange
from odradek.testkit.journal.bodies import show
from odradek.wire.declaration import Buffer, Struct
from odradek.wire.messages.join_group import JoinGroupRequest
from odradek.wire.records.batch import COMPRESSION_BITS, BatchHeader, CorruptBatch, iter_batches
from odradek.wire.records.compression import Compression

DECODED = "_decoded"
"""Ends the name of the field that has what the field of the same name holds as bytes."""

_MOST_BATCHES = 100  # of one partition
_MOST_BYTES_DECODED = 64 * 1024  # more would hold up the other connections
_CODECS = {codec.value: codec.name.lower() for codec in Compression}

_WITH_BATCHES = ("Produce", "Fetch", "ShareFetch")
_EMBEDDED: dict[str, dict[str, Callable[[bytes], Struct | None]]] = {
    "JoinGroup": {"metadata": read_subscription},
    "SyncGroup": {"assignment": read_assignment},
    "DescribeGroups": {"member_metadata": read_subscription, "member_assignment": read_assignment},
}


class Showing:
    def __init__(self) -> None:
        self._protocol_types: Recent[str, str] = Recent()  # by group: older versions of SyncGroup do not say

    def note(self, exchange: Exchange) -> None:
        """Learn from a request, whether or not it is shown."""
        if isinstance(request := exchange.request, JoinGroupRequest):
            self._protocol_types.put(short(request.group_id), short(request.protocol_type))

    def fields(self, message: Struct, exchange: Exchange) -> dict[str, Any]:
        shown, api = show(message, exchange.header.version) or {}, exchange.api.name if exchange.api else ""
        if api in _WITH_BATCHES or api in _EMBEDDED:
            group_id = short(getattr(exchange.request, "group_id", ""))
            protocol_type = getattr(exchange.request, "protocol_type", None) or self._protocol_types.get(group_id)
            _add_details(shown, message, api, protocol_type)
        return shown


def _add_details(shown: dict[str, Any], node: Struct, api: str, protocol_type: str | None) -> None:
    protocol_type = getattr(node, "protocol_type", None) or protocol_type
    for name in list(shown):
        value = getattr(node, name)
        if isinstance(value, list):
            for element, shown_element in zip(value, shown[name], strict=True):
                if isinstance(element, Struct):
                    _add_details(shown_element, element, api, protocol_type)
        elif name == "records" and value:
            shown[name] |= _batches(value, has_offsets=api != "Produce")
        elif name in _EMBEDDED.get(api, ()) and protocol_type == CONSUMER_PROTOCOL_TYPE:
            decoded = _EMBEDDED[api][name](value) if 0 < len(value) <= _MOST_BYTES_DECODED else None
            if decoded is not None:
                version = int.from_bytes(value[:2])
                shown[name + DECODED] = {"version": version, **(show(decoded, version) or {})}


def _batches(records: Buffer, *, has_offsets: bool) -> dict[str, Any]:
    batches: list[dict[str, Any]] = []
    try:
        for header, _ in islice(iter_batches(records), _MOST_BATCHES + 1):
            batches.append(({"offset": header.base_offset} if has_offsets else {}) | _header(header))
    except CorruptBatch as problem:
        return {"batches": batches, "unreadable": str(problem)}
    return {"batches": batches[:_MOST_BATCHES]} | ({"has_more_batches": True} if batches[_MOST_BATCHES:] else {})


def _header(header: BatchHeader) -> dict[str, Any]:
    codec = header.attributes & COMPRESSION_BITS
    flags = {"transactional": header.is_transactional, "control": header.is_control}
    return {
        "count": header.record_count,
        "producer_id": header.producer_id,
        "epoch": header.producer_epoch,
        "sequence": header.base_sequence,
        "codec": _CODECS.get(codec, codec),
        **{name: True for name, is_set in flags.items() if is_set},
    }
