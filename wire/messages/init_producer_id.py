"""Get a producer id and epoch. With a transactional id, this fences whoever held it before."""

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


@message(key=22, versions=(0, 5), flexible_since=2)
class InitProducerIdRequest(Request["InitProducerIdResponse"], kw_only=True):
    transactional_id: TransactionalId | None = ""
    transaction_timeout_ms: Int32 = 0
    producer_id: Annotated[ProducerId, Since(3)] = -1
    producer_epoch: Annotated[Int16, Since(3)] = -1


@answers(InitProducerIdRequest)
class InitProducerIdResponse(Response, kw_only=True):
    throttle_time_ms: Int32 = 0
    error_code: Int16 = 0
    producer_id: ProducerId = -1
    producer_epoch: Int16 = 0
