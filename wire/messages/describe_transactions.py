"""The state of transactional ids."""

from __future__ import annotations

from odradek.wire.declaration import (
    Int16,
    Int32,
    Int64,
    PartitionIndex,
    ProducerId,
    Request,
    Response,
    Struct,
    TopicName,
    TransactionalId,
    answers,
    message,
)


@message(key=65, versions=(0, 0), flexible_since=0)
class DescribeTransactionsRequest(Request["DescribeTransactionsResponse"], kw_only=True):
    transactional_ids: list[TransactionalId] = []


class TopicData(Struct, kw_only=True):
    topic: TopicName = ""
    partitions: list[PartitionIndex] = []


class TransactionState(Struct, kw_only=True):
    error_code: Int16 = 0
    transactional_id: TransactionalId = ""
    transaction_state: str = ""
    transaction_timeout_ms: Int32 = 0
    transaction_start_time_ms: Int64 = 0
    producer_id: ProducerId = 0
    producer_epoch: Int16 = 0
    topics: list[TopicData] = []


@answers(DescribeTransactionsRequest)
class DescribeTransactionsResponse(Response, kw_only=True):
    throttle_time_ms: Int32 = 0
    transaction_states: list[TransactionState] = []
