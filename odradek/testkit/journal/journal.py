"""Records clients' requests and their responses in the order of arrival, up to a count and a size."""

from __future__ import annotations

from collections import deque
from collections.abc import Callable, Iterator
from itertools import takewhile
from typing import NamedTuple

import trio
from msgspec.structs import replace

from odradek.broker.requests.exchange import Exchange
from odradek.broker.requests.hooks import Observer
from odradek.broker.requests.session import Session
from odradek.testkit.faults.items import items_in
from odradek.testkit.faults.layout import Level, request_layout, response_layout
from odradek.testkit.journal.entries import BYTES_AROUND_AN_ENTRY, WITH_RECORDS, Entry, Note
from odradek.testkit.journal.forms import form_of, note_names
from odradek.testkit.journal.registry_entries import RegistryEntry
from odradek.testkit.journal.shares import acknowledge_errors
from odradek.wire.declaration import Struct
from odradek.wire.errors import ErrorCode

_BYTES_OF_A_TOPIC_NAME = 150  # its place in a table: the name itself is the metadata's
_ELEMENTS_OF_A_LARGE_ARRAY = 50
_SHARE_OF_ONE_BODY = 8  # or one large message would push out all else
_OUTPUT_LINES_KEPT = 1000
_LONGEST_OUTPUT_LINE = 500


class Output(NamedTuple):
    """A line that a service wrote."""

    timestamp: int
    source: str
    line: str


class Journal(Observer):
    def __init__(self) -> None:
        self.is_on = False
        self.entries: deque[Entry | Note] = deque()
        self.outputs: deque[Output] = deque(maxlen=_OUTPUT_LINES_KEPT)
        """Apart from the entries, so that a service that writes much cannot push out its requests."""
        self.service_of: Callable[[Session], str | None] | None = None
        """Names the instance of a service that a connection belongs to."""
        self.size = 0
        self.evicted = 0
        self.next_id = 1
        self._unanswered: dict[Exchange, Entry] = {}
        self._max_entries = self._max_bytes = self._max_body_bytes = 0

    def limit(self, max_entries: int, max_bytes: int) -> None:
        self._max_entries, self._max_bytes = max_entries, max_bytes
        self._max_body_bytes = max_bytes // _SHARE_OF_ONE_BODY
        self.is_on = max_entries > 0 and max_bytes > 0
        self._trim()
        if not self.is_on:
            self.outputs.clear()

    def clear(self) -> None:
        self.entries.clear()
        self.outputs.clear()
        self.size = self.evicted = 0

    def after(self, entry_id: int) -> Iterator[Entry | RegistryEntry]:
        """The requests with a higher id, oldest first."""
        newer = list(takewhile(lambda entry: entry.id > entry_id, reversed(self.entries)))
        return (entry for entry in reversed(newer) if isinstance(entry, Entry | RegistryEntry))

    def note(self, timestamp: int, text: str, source: str = "test") -> int:
        """Add a line to the timeline, and return its id."""
        note = Note(self.next_id, timestamp, source, text)
        if self.is_on:
            self.add(note)
        return note.id

    def output(self, timestamp: int, source: str, line: str) -> None:
        if self.is_on:
            self.outputs.append(Output(timestamp, source, line[:_LONGEST_OUTPUT_LINE]))

    def note_fault(self, exchange: Exchange, rule_id: int, action: str) -> None:
        if entry := self._unanswered.get(exchange):
            entry.faults += ((rule_id, action),)

    def add(self, entry: Entry | Note) -> None:
        """Append an entry, whose id must be `next_id`."""
        self.next_id += 1
        self.entries.append(entry)
        self.size += entry.size
        self._trim()

    def received(self, exchange: Exchange) -> None:
        request, context = exchange.request, exchange.context
        if request is None or exchange.is_from_broker:
            return
        broker, api, version = context.broker, request.api, context.version
        form = form_of(api, version)
        kept = None if exchange.is_large else form.pack_request(request) if form.pack_request else exchange.body
        entry = self._unanswered[exchange] = Entry(
            self.next_id,
            broker.env.clock.now_ms(),
            BYTES_AROUND_AN_ENTRY + len(context.client_id),
            exchange.received_at,
            broker.id,
            context.session.id,
            context.client_id,
            self.service_of(context.session) if self.service_of else None,
            api,
            version,
            form,
            {},
        )
        if kept is not None and len(kept) <= self._max_body_bytes:
            entry.kept_request = bytes(kept)
            for way in form.ids_in_request:
                note_names(request, way, broker.metadata.image.topics_by_id, entry.topic_names)
            entry.size += len(kept) + len(entry.topic_names) * _BYTES_OF_A_TOPIC_NAME
        else:
            layout = request_layout(api, version)
            named = _beginning(request, layout) if exchange.is_large else request
            entry.keep_items(items_in(named, layout, broker.metadata.image))
        self.add(entry)

    def answered(self, exchange: Exchange) -> None:
        response, entry = exchange.response, self._unanswered.pop(exchange, None)
        if entry is None:
            return
        entry.outcome = "no reply" if response is None else "answered"
        entry.ended, entry.ended_after = exchange.answered_at, self.next_id - 1
        if response is None or not self.entries or entry.id < self.entries[0].id:
            return
        if exchange.errors:
            entry.errors = tuple(ErrorCode(code).name for code in exchange.errors)
        if refused := acknowledge_errors(response):
            entry.errors = tuple(dict.fromkeys((*entry.errors, *refused)))
        if exchange.is_large:
            return
        context, form, size_before = exchange.context, entry.form, entry.size
        kept = form.pack_response(response) if form.pack_response else b"".join(exchange.frame)
        if len(kept) <= self._max_body_bytes:
            entry.kept_response, entry.response_version = kept, context.version
            entry.size += len(kept)
            for way in form.ids_in_response:
                known = len(entry.topic_names)
                note_names(response, way, context.broker.metadata.image.topics_by_id, entry.topic_names)
                entry.size += (len(entry.topic_names) - known) * _BYTES_OF_A_TOPIC_NAME
        elif isinstance(response, WITH_RECORDS):
            layout = response_layout(entry.api, entry.version)
            entry.keep_items(items_in(response, layout, context.broker.metadata.image))
        self.size += entry.size - size_before
        if self.size > self._max_bytes:
            self._trim()

    def dropped(self, exchange: Exchange) -> None:
        if entry := self._unanswered.pop(exchange, None):
            entry.outcome, entry.ended, entry.ended_after = "disconnected", trio.current_time(), self.next_id - 1

    def _trim(self) -> None:
        while len(self.entries) > self._max_entries or self.size > self._max_bytes:
            self.size -= self.entries.popleft().size
            self.evicted += 1


def _beginning(node: Struct, level: Level) -> Struct:
    """A copy with only the first elements of each array. A walk over a large request would hold up other clients."""
    arrays = {}
    for field, below in level.arrays.items():
        elements = (getattr(node, field) or [])[:_ELEMENTS_OF_A_LARGE_ARRAY]
        arrays[field] = elements if isinstance(below, str) else [_beginning(one, below) for one in elements]
    return replace(node, **arrays)
