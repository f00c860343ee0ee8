"""What the journal holds: requests with their responses, and notes."""

from __future__ import annotations

from typing import Any

import msgspec

from odradek.commands.journal import JournalEntry
from odradek.coordinator.controller.image import MetadataImage, Topic
from odradek.testkit.faults.items import Item, items_in
from odradek.testkit.faults.layout import request_layout, response_layout
from odradek.testkit.faults.selection import ROLES, Selection
from odradek.testkit.journal.bodies import show, unpack
from odradek.testkit.journal.forms import Form
from odradek.wire.declaration import Api
from odradek.wire.frames import SIZE, read_request_body, read_response
from odradek.wire.messages.fetch import FetchResponse
from odradek.wire.messages.share_fetch import ShareFetchResponse

PENDING = "pending"
WITH_RECORDS = (FetchResponse, ShareFetchResponse)
BYTES_AROUND_AN_ENTRY = 550


class Note(msgspec.Struct, gc=False):
    """Something that the test or a service did, which the timeline shows among the requests."""

    id: int
    timestamp: int
    source: str
    text: str

    @property
    def size(self) -> int:
        return BYTES_AROUND_AN_ENTRY + len(self.source) + len(self.text)


class Entry(msgspec.Struct, gc=False):
    """A request and its response. They are kept as bytes, and decoded each time that they are read."""

    id: int
    timestamp: int
    size: int
    """The memory that it takes, in bytes."""
    began: float
    broker: int
    connection: int
    client_id: str
    service: str | None
    api: Api
    version: int
    form: Form
    topic_names: dict[bytes, str]
    """By id, as they were at the time."""
    kept_request: bytes | None = None
    kept_items: bytes = b""
    """The items of a message that is too large to keep, as MessagePack."""
    kept_response: bytes | None = None
    response_version: int = 0
    errors: tuple[str, ...] = ()
    """The names of the response's error codes, each once."""
    outcome: str = PENDING
    ended: float | None = None
    ended_after: int = 0
    """The id of the journal's last entry when this one ended."""
    faults: tuple[tuple[int, str], ...] = ()
    """The id and the action of each that fired."""

    @property
    def duration_s(self) -> float | None:
        return None if self.ended is None else round(self.ended - self.began, 6)

    def request(self) -> Any:
        if self.kept_request is None:
            return None
        if self.form.pack_request:
            return unpack(self.kept_request, self.api.request)
        return read_request_body(self.api, self.version, self.kept_request, 0)

    def response(self) -> Any:
        if self.kept_response is None:
            return None
        if self.form.pack_response:
            return unpack(self.kept_response, self.api.response)
        return read_response(self.api.response, self.response_version, self.kept_response[SIZE.size :])[1]

    def items(self) -> list[Item]:
        """What it is about, with each of `ROLES`."""
        return self._items(self.request(), self.response() if self.api.response in WITH_RECORDS else None)

    def _items(self, request: Any, response: Any) -> list[Item]:
        image = MetadataImage(topics_by_id={id_: Topic(name, id_, []) for id_, name in self.topic_names.items()})
        items = [] if request is None else items_in(request, request_layout(self.api, self.version), image)
        items += self._kept_items()
        if isinstance(response, WITH_RECORDS) and response.responses:
            # An incremental fetch need not name the partitions that it gets records from.
            above = {"group": items[0].get("group")} if items else {}
            items += items_in(response, response_layout(self.api, self.version), image, above)
        return _as_items(_distinct_names(items))

    def keep_items(self, items: list[Item]) -> None:
        """Keep what a message is about, in place of the message."""
        kept = msgspec.msgpack.encode(_distinct_names(self._kept_items() + items))
        self.size += len(kept) - len(self.kept_items)
        self.kept_items = kept

    def _kept_items(self) -> list[Item]:
        return _as_items(msgspec.msgpack.decode(self.kept_items)) if self.kept_items else []

    def is_in(self, selection: Selection) -> bool:
        return selection.takes_request(self.api, self.broker, self.client_id) and (
            not selection.names or any(map(selection.takes_item, self.items()))
        )

    def shown_request(self) -> dict[str, Any] | None:
        return show(self.request(), self.version)

    def shown_response(self) -> dict[str, Any] | None:
        return show(self.response(), self.response_version)

    def shown(self) -> JournalEntry:
        request, response = self.request(), self.response()
        items = self._items(request, response)

        def named(role: str) -> list[str]:
            return list(dict.fromkeys(item[role] for item in items if item[role] is not None))

        return JournalEntry(
            id=self.id,
            timestamp=self.timestamp,
            duration_s=self.duration_s,
            broker=self.broker,
            connection=self.connection,
            client_id=self.client_id,
            service=self.service,
            api=self.api.name,
            version=self.version,
            topics=named("topic"),
            groups=named("group"),
            transactional_ids=named("transactional_id"),
            outcome=self.outcome,
            errors=list(self.errors),
            faults=[rule_id for rule_id, _ in self.faults],
            request=show(request, self.version),
            response=show(response, self.response_version),
        )


def _as_items(names: list[tuple[Any, ...]]) -> list[Item]:
    return [dict(zip(ROLES, each, strict=True)) for each in names]


def _distinct_names(items: list[Item]) -> list[tuple[Any, ...]]:
    """The names of each item in the order of `ROLES`, without repeats."""
    return list(dict.fromkeys(tuple(map(item.get, ROLES)) for item in items))
