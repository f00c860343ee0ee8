"""The transactional ids that one broker coordinates."""

from __future__ import annotations

from typing import Annotated

from odradek.wire.declaration import (
    Int16,
    Int32,
    Int64,
    ProducerId,
    Request,
    Response,
    Since,
    Struct,
    TransactionalId,
    answers,
    message,
)


@message(key=66, versions=(0, 2), flexible_since=0)
class ListTransactionsRequest(Request["ListTransactionsResponse"], kw_only=True):
    state_filters: list[str] = []
    producer_id_filters: list[ProducerId] = []
    duration_filter: Annotated[Int64, Since(1)] = -1
    transactional_id_pattern: Annotated[str | None, Since(2)] = None


class TransactionState(Struct, kw_only=True):
    transactional_id: TransactionalId = ""
    producer_id: ProducerId = 0
    transaction_state: str = ""


@answers(ListTransactionsRequest)
class ListTransactionsResponse(Response, kw_only=True):
    throttle_time_ms: Int32 = 0
    error_code: Int16 = 0
    unknown_state_filters: list[str] = []
    transaction_states: list[TransactionState] = []
