"""Finds one page of a topic's records, with its partitions merged by time.

A place in a topic is a cut: an offset in each partition. A search begins at one cut and ends at another, and gives
all that lies between them. So pages that follow one another skip and repeat nothing, whichever way they go. A partition
that cannot be read keeps its offset, and its records come on a later page.
"""

import heapq
from collections.abc import AsyncGenerator
from typing import Annotated, NamedTuple

import msgspec
import trio

from odradek.http.console.cursor import Cursor
from odradek.http.console.decoding import Decoding, Parts, names_a_schema
from odradek.http.console.paging import PAGE_SIZE, Json, Natural, Needle, Query, TimeSlice
from odradek.http.console.record_filter import RecordFilter
from odradek.http.console.survey import Survey, Unavailable, by_cause
from odradek.http.site import Site
from odradek.wire.messages.inspect_partitions import AskedPartition, InspectedPartition
from odradek.wire.records.record import Record

_SEARCH_S = 0.25  # then the page gets what was found, and asks for more if it still wants it
_DECODED_AT_ONCE = 200

Cut = dict[Natural, Natural | None]
"""None stands for a partition that could never be read, and so has no offset yet."""


class OfRecords(Query, kw_only=True):
    topic: str
    partition: Natural | None = None


class Browse(OfRecords, kw_only=True):
    """It begins at `cut`, which is of the topic `topic_id`, and goes forwards no further than `until`.

    A partition that has no offset in the cut begins at `offset` or `timestamp`, or else at its oldest or newest end.
    """

    backwards: bool = False
    offset: Natural | None = None
    timestamp: Natural | None = None
    from_newest: bool = False
    cut: Cut | None = None
    until: dict[Natural, Natural] | None = None
    topic_id: str | None = None
    filter: Needle = ""
    field: Needle = ""
    key: bytes | None = None
    limit: Annotated[int, msgspec.Meta(ge=0, le=5000)] = PAGE_SIZE


class Found(NamedTuple):
    partition: int
    record: Record
    decoded: Parts
    producer_id: int
    outcome: str | None


class Search:
    """`await place()`, and then iterate over `records()`."""

    def __init__(self, query: Browse, site: Site) -> None:
        self._query, self._survey = query, Survey(site.host)
        self.topic = self._survey.topic(query.topic)
        if query.partition is not None and query.partition >= (count := len(self.topic.partitions)):
            raise Unavailable(f"There is no partition {query.partition}: the topic has 0 to {count - 1}.")
        # Without a registry, a number that starts with a zero byte is not taken for a schema's id.
        self._decoding = Decoding(site.harness, query.topic) if site.harness.has_schemas else None
        self._wanted = RecordFilter(query.topic, query.filter, query.field, query.key, bool(self._decoding))
        self._is_anew = query.topic_id not in (None, self.topic.id.hex())
        self._given = None if self._is_anew else query.cut
        self.logs: dict[int, InspectedPartition] = {}
        self.missing: dict[int, Unavailable] = {}
        self._begin: Cut = {}
        self._cursors: list[Cursor] = []
        self._began = trio.current_time()

    async def place(self) -> None:
        """Ask the leaders where their logs stand, and put a cursor in each."""
        query, topic = self._query, self.topic
        indexes = range(len(topic.partitions)) if query.partition is None else [query.partition]
        # A partition that a cut does not name was added later, so all its records are newer.
        self._begin = {index: None if self._given is None else self._given.get(index, 0) for index in indexes}
        timestamp = query.timestamp if None in self._begin.values() else None
        for (_, index), log in (await self._survey.logs([(topic, index) for index in indexes], timestamp)).items():
            if isinstance(log, Unavailable):
                self.missing[index] = log
                continue
            self.logs[index] = log
            self._begin[index] = at = self._offset_in(log, self._begin[index])
            end = log.high_watermark if query.until is None else min(log.high_watermark, query.until.get(index, 0))
            low, high = (min(log.start_offset, at), at) if query.backwards else (max(log.start_offset, at), end)
            self._cursors.append(Cursor(self._survey, topic, index, low, high, query.backwards))

    def _offset_in(self, log: InspectedPartition, given: int | None) -> int:
        if given is not None:
            return given if given <= log.end_offset else log.high_watermark  # the log was cut back
        if self._query.offset is not None:
            return min(self._query.offset, log.high_watermark)
        if self._query.timestamp is not None:
            return log.offset_for_time
        return log.high_watermark if self._query.from_newest else log.start_offset

    async def records(self) -> AsyncGenerator[Found, None]:
        """The matching records, until the limit, the end, or the time for one query is reached."""
        room, time_slice = self._query.limit, TimeSlice()
        waiting = await self._in_order() if room else []
        # Every page pays for placing the cursors, so with very many of them it searches for longer.
        deadline = trio.current_time() + max(_SEARCH_S, 2 * (trio.current_time() - self._began))
        while waiting and room:
            _, index, cursor = heapq.heappop(waiting)
            before = cursor.position
            try:
                record = await cursor.step(self._wanted)
            except Unavailable as cause:
                self.missing[index] = cause
                continue
            if record is not None:
                decoded = await self._decoded(cursor, record, room)
                if self._wanted.matches(record, decoded):
                    room -= 1
                    yield Found(index, record, decoded, cursor.header.producer_id, cursor.outcome)
            if cursor.left:
                heapq.heappush(waiting, (cursor.rank, index, cursor))
            if cursor.position != before and trio.current_time() > deadline:  # never without progress
                break
            await time_slice.yield_if_used()

    async def _in_order(self) -> list[tuple[int, int, Cursor]]:
        """A heap of the cursors by their next timestamps, which leaders tell without sending any records."""
        cursors = [cursor for cursor in self._cursors if cursor.left]
        if len(cursors) > 1:
            asked = [AskedPartition(topic_id=self.topic.id, index=it.index, low=it.low, high=it.high) for it in cursors]
            answers = await self._survey.inspect(asked, backwards=self._query.backwards)
            for cursor, answer in zip(cursors, answers, strict=True):
                if isinstance(answer, Unavailable):
                    self.missing[cursor.index] = answer
                else:
                    cursor.timestamp = answer.next_timestamp
        return sorted((cursor.rank, cursor.index, cursor) for cursor in cursors if cursor.index not in self.missing)

    async def _decoded(self, cursor: Cursor, record: Record, room: int) -> Parts:
        if self._decoding is None or not names_a_schema(record):
            return None, None
        ahead = min(room - 1, _DECODED_AT_ONCE) if self._wanted.is_empty else _DECODED_AT_ONCE
        return await self._decoding.take(cursor.index, record, cursor.following(ahead))

    @property
    def left(self) -> int:
        """How many offsets are still ahead in the partitions that can be read."""
        return sum(cursor.left for cursor in self._cursors if cursor.index not in self.missing)

    @property
    def end(self) -> Cut:
        return self._begin | {cursor.index: cursor.position for cursor in self._cursors}

    def as_json(self) -> Json:
        """Where the search began and ended, and the state of the logs."""
        given = self._given or {}
        return {
            "topic_id": self.topic.id.hex(),
            "is_anew": self._is_anew,
            "begin": self._begin,
            "end": self.end,
            "left": self.left,
            "missing": by_cause(self.missing),
            "logs": {
                index: {
                    "start": log.start_offset,
                    "stable": log.last_stable_offset,
                    "watermark": log.high_watermark,
                    "open": [one.first_offset for one in log.open_transactions],
                    "was_cut_back": (given.get(index) or 0) > log.end_offset,
                }
                for index, log in self.logs.items()
            },
        }
