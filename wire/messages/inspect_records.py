"""A broker reads a leader's log from either end of a range, for the console. Not one of Kafka's APIs."""

from __future__ import annotations

from odradek.wire.declaration import Int16, Int32, Int64, Records, Request, Response, Struct, TopicId, answers, message
from odradek.wire.uuids import ZERO_UUID


@message(key=1021, versions=(0, 0), flexible_since=0)
class InspectRecordsRequest(Request["InspectRecordsResponse"], kw_only=True):
    topic_id: TopicId = ZERO_UUID
    index: Int32 = 0
    low: Int64 = 0
    high: Int64 = 0  # the first offset that is not wanted
    backwards: bool = False
    max_bytes: Int32 = 0  # the first batch comes whole


class TransactionalBatch(Struct, kw_only=True):
    base_offset: Int64 = 0
    outcome: str = ""  # "committed", "aborted" or "uncommitted"


@answers(InspectRecordsRequest)
class InspectRecordsResponse(Response, kw_only=True):
    error_code: Int16 = 0
    error_message: str | None = None
    records: Records | None = None  # whole batches, in the order of reading. Empty only if the range has none.
    transactional_batches: list[TransactionalBatch] = []
