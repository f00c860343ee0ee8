"""Enrol partitions in a transaction. Clients send up to v3; brokers send v4 and later to verify a write."""

from __future__ import annotations

from typing import Annotated

from odradek.wire.declaration import (
    Int16,
    Int32,
    PartitionIndex,
    ProducerId,
    Request,
    Response,
    Since,
    Struct,
    TopicName,
    TransactionalId,
    Until,
    answers,
    message,
)


class AddPartitionsToTxnTopic(Struct, kw_only=True):
    name: TopicName = ""
    partitions: list[PartitionIndex] = []


class AddPartitionsToTxnTransaction(Struct, kw_only=True):
    transactional_id: TransactionalId = ""
    producer_id: ProducerId = 0
    producer_epoch: Int16 = 0
    verify_only: bool = False
    topics: list[AddPartitionsToTxnTopic] = []


@message(key=24, versions=(0, 5), flexible_since=3)
class AddPartitionsToTxnRequest(Request["AddPartitionsToTxnResponse"], kw_only=True):
    transactions: Annotated[list[AddPartitionsToTxnTransaction], Since(4)] = []
    v3_and_below_transactional_id: Annotated[TransactionalId, Until(3)] = ""
    v3_and_below_producer_id: Annotated[ProducerId, Until(3)] = 0
    v3_and_below_producer_epoch: Annotated[Int16, Until(3)] = 0
    v3_and_below_topics: Annotated[list[AddPartitionsToTxnTopic], Until(3)] = []


class AddPartitionsToTxnPartitionResult(Struct, kw_only=True):
    partition_index: PartitionIndex = 0
    partition_error_code: Int16 = 0


class AddPartitionsToTxnTopicResult(Struct, kw_only=True):
    name: TopicName = ""
    results_by_partition: list[AddPartitionsToTxnPartitionResult] = []


class AddPartitionsToTxnResult(Struct, kw_only=True):
    transactional_id: TransactionalId = ""
    topic_results: list[AddPartitionsToTxnTopicResult] = []


@answers(AddPartitionsToTxnRequest)
class AddPartitionsToTxnResponse(Response, kw_only=True):
    throttle_time_ms: Int32 = 0
    error_code: Annotated[Int16, Since(4)] = 0
    results_by_transaction: Annotated[list[AddPartitionsToTxnResult], Since(4)] = []
    results_by_topic_v3_and_below: Annotated[list[AddPartitionsToTxnTopicResult], Until(3)] = []
