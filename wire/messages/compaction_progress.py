"""A replica asks another how far it has compacted, before dropping tombstones and markers. Not one of Kafka's APIs."""

from __future__ import annotations

from odradek.wire.declaration import Int16, Int32, Int64, Request, Response, Struct, TopicId, answers, message
from odradek.wire.uuids import ZERO_UUID


class AskedPartition(Struct, kw_only=True):
    topic_id: TopicId = ZERO_UUID
    index: Int32 = 0
    partition_epoch: Int32 = 0


@message(key=1010, versions=(0, 0), flexible_since=0)
class CompactionProgressRequest(Request["CompactionProgressResponse"], kw_only=True):
    partitions: list[AskedPartition] = []


@answers(CompactionProgressRequest)
class CompactionProgressResponse(Response, kw_only=True):
    error_code: Int16 = 0
    cleaned_offsets: list[Int64] = []  # in the order asked
