"""Enrol a group's partition of the offsets topic in a transaction."""

from __future__ import annotations

from odradek.wire.declaration import (
    GroupId,
    Int16,
    Int32,
    ProducerId,
    Request,
    Response,
    TransactionalId,
    answers,
    message,
)


@message(key=25, versions=(0, 4), flexible_since=3)
class AddOffsetsToTxnRequest(Request["AddOffsetsToTxnResponse"], kw_only=True):
    transactional_id: TransactionalId = ""
    producer_id: ProducerId = 0
    producer_epoch: Int16 = 0
    group_id: GroupId = ""


@answers(AddOffsetsToTxnRequest)
class AddOffsetsToTxnResponse(Response, kw_only=True):
    throttle_time_ms: Int32 = 0
    error_code: Int16 = 0
