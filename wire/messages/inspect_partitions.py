"""A broker asks a leader where its logs stand, for the console. Not one of Kafka's APIs."""

from __future__ import annotations

from odradek.wire.declaration import Int16, Int32, Int64, Request, Response, Struct, TopicId, answers, message
from odradek.wire.uuids import ZERO_UUID


class AskedPartition(Struct, kw_only=True):
    topic_id: TopicId = ZERO_UUID
    index: Int32 = 0
    # The offsets from `low` to before `high`, in which to find `next_timestamp`.
    low: Int64 = 0
    high: Int64 = 0


@message(key=1020, versions=(0, 0), flexible_since=0)
class InspectPartitionsRequest(Request["InspectPartitionsResponse"], kw_only=True):
    partitions: list[AskedPartition] = []
    backwards: bool = False
    timestamp: Int64 = -1  # for `offset_for_time`
    share_group: str | None = None  # for `deliveries`


class OpenTransaction(Struct, kw_only=True):
    producer_id: Int64 = 0
    producer_epoch: Int16 = 0
    coordinator_epoch: Int32 = 0
    first_offset: Int64 = 0
    last_timestamp: Int64 = 0


class Delivery(Struct, kw_only=True):
    """Offsets that a share group has in flight, in one state."""

    first: Int64 = 0
    last: Int64 = 0
    state: str = ""
    delivery_count: Int16 = 0
    member_id: str = ""  # of the holder of their lock


class InspectedPartition(Struct, kw_only=True):
    error_code: Int16 = 0
    start_offset: Int64 = 0
    last_stable_offset: Int64 = 0
    high_watermark: Int64 = 0
    end_offset: Int64 = 0
    size_bytes: Int64 = 0
    offset_for_time: Int64 = -1  # the high watermark if no record is that late
    next_timestamp: Int64 = -1  # of the batch that InspectRecords would give first
    open_transactions: list[OpenTransaction] = []
    deliveries: list[Delivery] | None = None  # null unless the share partition is loaded
    deliveries_left_out: Int32 = 0


@answers(InspectPartitionsRequest)
class InspectPartitionsResponse(Response, kw_only=True):
    error_code: Int16 = 0
    partitions: list[InspectedPartition] = []  # in the order asked
