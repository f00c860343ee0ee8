"""A broker reserves a block of producer ids with the controller."""

from __future__ import annotations

from odradek.wire.declaration import BrokerId, Int16, Int32, Int64, ProducerId, Request, Response, answers, message


@message(key=67, versions=(0, 0), flexible_since=0)
class AllocateProducerIdsRequest(Request["AllocateProducerIdsResponse"], kw_only=True):
    broker_id: BrokerId = 0
    broker_epoch: Int64 = -1


@answers(AllocateProducerIdsRequest)
class AllocateProducerIdsResponse(Response, kw_only=True):
    throttle_time_ms: Int32 = 0
    error_code: Int16 = 0
    producer_id_start: ProducerId = 0
    producer_id_len: Int32 = 0
