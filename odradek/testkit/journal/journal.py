"""Records clients' requests and their responses in the order of arrival, up to a count and a size."""

from __future__ import annotations

from collections import deque
from collections.abc import Iterator
from itertools import takewhile
from typing import Any

import msgspec
import trio
from msgspec.structs import replace

from odradek.broker.requests.exchange import Exchange
from odradek.broker.requests.hooks import Observer
from odradek.commands.journal import JournalEntry
from odradek.testkit.faults.items import Item, items_in
from odradek.testkit.faults.layout import Level, request_layout, response_layout
from odradek.testkit.faults.selection import ROLES, Selection
from odradek.testkit.journal.bodies import keep, show
from odradek.wire.declaration import Api, Struct
from odradek.wire.errors import ErrorCode
from odradek.wire.messages.fetch import FetchResponse

PENDING = "pending"

_BYTES_AROUND_AN_ENTRY = 500
_ELEMENTS_OF_A_LARGE_ARRAY = 50
_SHARE_OF_ONE_BODY = 8  # or one large message would push out all else


class Note(msgspec.Struct, gc=False):
    """Something that the test did, which the timeline shows among the requests."""

    id: int
    timestamp: int
    text: str

    @property
    def size(self) -> int:
        return _BYTES_AROUND_AN_ENTRY + len(self.text)


class Entry(msgspec.Struct, gc=False):
    id: int
    timestamp: int
    began: float
    broker: int
    connection: int
    client_id: str
    api: Api
    version: int
    about: bytes  # its items, as MessagePack
    request: bytes | None
    response: bytes | None = None
    response_version: int = 0
    errors: tuple[str, ...] = ()  # the names of the response's error codes, each once
    outcome: str = PENDING
    duration_s: float | None = None
    faults: list[tuple[int, str]] = []  # the id and the action of each that fired

    @property
    def size(self) -> int:
        bodies = len(self.about) + len(self.request or b"") + len(self.response or b"")
        return _BYTES_AROUND_AN_ENTRY + len(self.client_id) + bodies

    def items(self) -> list[Item]:
        return [dict(zip(ROLES, names, strict=True)) for names in msgspec.msgpack.decode(self.about)]

    def is_in(self, selection: Selection) -> bool:
        return selection.takes_request(self.api, self.broker, self.client_id) and (
            not selection.names or any(map(selection.takes_item, self.items()))
        )

    def shown_response(self) -> dict[str, Any] | None:
        return show(self.response, self.api.response, self.response_version)

    def shown(self) -> JournalEntry:
        items = self.items()

        def named(role: str) -> list[str]:
            return list(dict.fromkeys(item[role] for item in items if item[role] is not None))

        return JournalEntry(
            id=self.id,
            timestamp=self.timestamp,
            duration_s=self.duration_s,
            broker=self.broker,
            connection=self.connection,
            client_id=self.client_id,
            api=self.api.name,
            version=self.version,
            topics=named("topic"),
            groups=named("group"),
            transactional_ids=named("transactional_id"),
            outcome=self.outcome,
            errors=list(self.errors),
            faults=[rule_id for rule_id, _ in self.faults],
            request=show(self.request, self.api.request, self.version),
            response=self.shown_response(),
        )


class Journal(Observer):
    def __init__(self) -> None:
        self.is_on = False
        self.entries: deque[Entry | Note] = deque()
        self.size = 0
        self.evicted = 0
        self._unanswered: dict[Exchange, Entry] = {}
        self._last_id = 0
        self._max_entries = self._max_bytes = 0

    def limit(self, max_entries: int, max_bytes: int) -> None:
        self._max_entries, self._max_bytes = max_entries, max_bytes
        self.is_on = max_entries > 0 and max_bytes > 0
        self._trim()

    def clear(self) -> None:
        self.entries.clear()
        self.size = self.evicted = 0

    def after(self, entry_id: int) -> Iterator[Entry]:
        """The requests with a higher id, oldest first."""
        newer = list(takewhile(lambda entry: entry.id > entry_id, reversed(self.entries)))
        return (entry for entry in reversed(newer) if isinstance(entry, Entry))

    def note(self, timestamp: int, text: str) -> None:
        if self.is_on:
            self._add(Note(self._last_id + 1, timestamp, text))

    def note_fault(self, exchange: Exchange, rule_id: int, action: str) -> None:
        if entry := self._unanswered.get(exchange):
            entry.faults.append((rule_id, action))

    def received(self, exchange: Exchange) -> None:
        request, context = exchange.request, exchange.context
        if request is None or exchange.is_from_broker:
            return
        broker, layout = context.broker, request_layout(request.api, context.version)
        named = _beginning(request, layout) if exchange.is_large else request
        entry = self._unanswered[exchange] = Entry(
            self._last_id + 1,
            broker.env.clock.now_ms(),
            trio.current_time(),
            broker.id,
            context.connection_id,
            context.client_id,
            request.api,
            context.version,
            _about(items_in(named, layout, broker.metadata.image)),
            None if exchange.is_large else self._body(request),
        )
        self._add(entry)

    def answered(self, exchange: Exchange) -> None:
        response, context = exchange.response, exchange.context
        entry = self._end(exchange, "no reply" if response is None else "answered")
        if entry is None or response is None or not self.entries or entry.id < self.entries[0].id:
            return
        entry.errors = tuple(ErrorCode(code).name for code in exchange.errors)
        if exchange.is_large:
            return
        self.size -= entry.size
        entry.response, entry.response_version = self._body(response), context.version
        if isinstance(response, FetchResponse) and response.responses:
            # An incremental fetch need not name the partitions that it gets records from.
            layout = response_layout(response.api, context.version)
            entry.about = _about([*entry.items(), *items_in(response, layout, context.broker.metadata.image)])
        self.size += entry.size
        self._trim()

    def dropped(self, exchange: Exchange) -> None:
        self._end(exchange, "disconnected")

    def _end(self, exchange: Exchange, outcome: str) -> Entry | None:
        if entry := self._unanswered.pop(exchange, None):
            entry.outcome = outcome
            entry.duration_s = round(trio.current_time() - entry.began, 6)
        return entry

    def _body(self, message: Struct) -> bytes | None:
        kept = keep(message)
        return kept if len(kept) * _SHARE_OF_ONE_BODY <= self._max_bytes else None

    def _add(self, entry: Entry | Note) -> None:
        self._last_id = entry.id
        self.entries.append(entry)
        self.size += entry.size
        self._trim()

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


def _about(items: list[Item]) -> bytes:
    return msgspec.msgpack.encode(list(dict.fromkeys(tuple(map(item.get, ROLES)) for item in items)))
