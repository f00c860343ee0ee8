"""Walks a range of one partition's log in either direction, a batch at a time."""

from odradek.broker.apis.helpers.inspection import Batches, first_timestamp
from odradek.coordinator.controller.image import Topic
from odradek.http.console.record_filter import RecordFilter
from odradek.http.console.survey import Survey, Unavailable
from odradek.wire.messages.inspect_records import InspectRecordsRequest
from odradek.wire.records.batch import BatchHeader, CorruptBatch, iter_batches
from odradek.wire.records.record import Record, read_records

_FIRST_READ_BYTES, _MOST_READ_BYTES = 8 * 1024, 64 * 1024


class Cursor:
    """The offsets from `low` to before `high` are still to be seen. Each step takes from one end of them.

    An offset is passed only once its leader has shown what is there, so a failure skips nothing.
    """

    def __init__(self, survey: Survey, topic: Topic, index: int, low: int, high: int, backwards: bool) -> None:
        self.index, self.low, self.high = index, low, high
        self.timestamp = -1
        """Of the next record, or the best guess at it."""
        self.header: BatchHeader
        """Of the open batch."""
        self._survey, self._topic, self._backwards = survey, topic, backwards
        self._batches: Batches = []  # in both lists the next is last
        self._records: list[Record] = []
        self._outcomes: dict[int, str] = {}
        self._read_bytes = _FIRST_READ_BYTES

    @property
    def position(self) -> int:
        return self.high if self._backwards else self.low

    @property
    def left(self) -> int:
        return max(self.high - self.low, 0)

    @property
    def rank(self) -> int:
        """What orders this cursor among those of other partitions, least first."""
        return -self.timestamp if self._backwards else self.timestamp

    @property
    def outcome(self) -> str | None:
        """What became of the open batch's transaction, if it is in one."""
        return self._outcomes.get(self.header.base_offset)

    async def step(self, wanted: RecordFilter) -> Record | None:
        """Take the next record that may match. Or else read or open a batch, and give None. Raises Unavailable."""
        record = None
        try:
            if self._records:
                record = self._take()
            elif self._batches:
                self._open(wanted)
            else:
                await self._read()
        except CorruptBatch as error:
            raise Unavailable(str(error.message)) from None
        if self._records:
            self.timestamp = self._records[-1].timestamp
        elif self._batches:
            self.timestamp = first_timestamp(self._batches[-1][0], self._backwards)
        return record

    def following(self, count: int) -> list[Record]:
        """The records that the next steps will give, as far as the open batch goes."""
        return self._records[: -count - 1 : -1]

    def _take(self) -> Record:
        record = self._records.pop()
        self._pass(record.offset, record.offset)
        if not self._records:  # the rest of its batch did not match
            self._pass(self.header.base_offset, self.header.last_offset)
        return record

    def _open(self, wanted: RecordFilter) -> None:
        self.header, batch = self._batches.pop()
        if not self.header.is_control and wanted.may_be_in(self.header, batch):
            inside = (one for one in read_records(batch) if self.low <= one.offset < self.high)
            self._records = list(filter(wanted.may_match, inside))
            if not self._backwards:
                self._records.reverse()
        if not self._records:
            self._pass(self.header.base_offset, self.header.last_offset)

    async def _read(self) -> None:
        request = InspectRecordsRequest(
            topic_id=self._topic.id,
            index=self.index,
            low=self.low,
            high=self.high,
            backwards=self._backwards,
            max_bytes=self._read_bytes,
        )
        response = await self._survey.ask(self._topic.partitions[self.index].leader, request)
        assert not isinstance(response.records, list)
        self._batches = list(iter_batches(response.records or b""))[::-1]
        self._outcomes = {one.base_offset: one.outcome for one in response.transactional_batches}
        self._read_bytes = min(self._read_bytes * 2, _MOST_READ_BYTES)
        if not self._batches:
            self._pass(self.low, self.high - 1)

    def _pass(self, first: int, last: int) -> None:
        if self._backwards:
            self.high = max(min(self.high, first), self.low)
        else:
            self.low = min(max(self.low, last + 1), self.high)
