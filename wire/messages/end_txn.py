"""Commit or abort a transaction. From v5 the reply carries the producer's next epoch (KIP-890)."""

from __future__ import annotations

from typing import Annotated

from odradek.wire.declaration import (
    Int16,
    Int32,
    ProducerId,
    Request,
    Response,
    Since,
    TransactionalId,
    answers,
    message,
)


@message(key=26, versions=(0, 5), flexible_since=3)
class EndTxnRequest(Request["EndTxnResponse"], kw_only=True):
    transactional_id: TransactionalId = ""
    producer_id: ProducerId = 0
    producer_epoch: Int16 = 0
    committed: bool = False


@answers(EndTxnRequest)
class EndTxnResponse(Response, kw_only=True):
    throttle_time_ms: Int32 = 0
    error_code: Int16 = 0
    producer_id: Annotated[ProducerId, Since(5)] = -1
    producer_epoch: Annotated[Int16, Since(5)] = -1
