"""AddPartitionsToTxn: enrol partitions in a transaction, all of them or none.

Clients send up to v3. From v4 it comes from the leader of a partition, which has a transaction's first write in hand
and wants the partition either verified or, under `transaction.version` 2, added (KIP-890).
"""

from odradek.broker.call import Call
from odradek.broker.coordination.fencing import code_for_client
from odradek.broker.dispatch import handles
from odradek.broker.pacing import Pace
from odradek.broker.security.access import Operation, Resource
from odradek.coordinator.controller.image import INTERNAL_TOPICS
from odradek.coordinator.outcome import Producer
from odradek.coordinator.transactions.transaction import TopicPartition
from odradek.wire.errors import ErrorCode, Refusal
from odradek.wire.messages.add_partitions_to_txn import (
    AddPartitionsToTxnPartitionResult,
    AddPartitionsToTxnRequest,
    AddPartitionsToTxnResponse,
    AddPartitionsToTxnResult,
    AddPartitionsToTxnTopicResult,
    AddPartitionsToTxnTransaction,
)

_FIRST_BROKER_VERSION = 4


@handles(AddPartitionsToTxnRequest)
async def add_partitions_to_txn(request: AddPartitionsToTxnRequest, call: Call) -> AddPartitionsToTxnResponse:
    if call.version < _FIRST_BROKER_VERSION:
        only = AddPartitionsToTxnTransaction(
            transactional_id=request.v3_and_below_transactional_id,
            producer_id=request.v3_and_below_producer_id,
            producer_epoch=request.v3_and_below_producer_epoch,
            topics=request.v3_and_below_topics,
        )
        return AddPartitionsToTxnResponse(results_by_topic_v3_and_below=await _answer(only, call))
    call.require(Operation.CLUSTER_ACTION, Resource.cluster())
    results, pace = [], Pace()
    for one in request.transactions:
        await pace.step()
        topics = await _answer(one, call)
        results.append(AddPartitionsToTxnResult(transactional_id=one.transactional_id, topic_results=topics))
    return AddPartitionsToTxnResponse(results_by_transaction=results)


async def _answer(transaction: AddPartitionsToTxnTransaction, call: Call) -> list[AddPartitionsToTxnTopicResult]:
    partitions = list(dict.fromkeys((topic.name, index) for topic in transaction.topics for index in topic.partitions))
    try:
        codes = await _enrol(transaction, partitions, call)
    except Refusal as refusal:
        codes = dict.fromkeys(partitions, code_for_client(refusal.code, knows_fenced=call.version >= 2))
    results: dict[str, list[AddPartitionsToTxnPartitionResult]] = {}
    for (topic, index), code in codes.items():
        result = AddPartitionsToTxnPartitionResult(partition_index=index, partition_error_code=code)
        results.setdefault(topic, []).append(result)
    return [AddPartitionsToTxnTopicResult(name=name, results_by_partition=each) for name, each in results.items()]


async def _enrol(
    transaction: AddPartitionsToTxnTransaction, partitions: list[TopicPartition], call: Call
) -> dict[TopicPartition, ErrorCode]:
    from_client = call.version < _FIRST_BROKER_VERSION
    if from_client:
        call.require(Operation.WRITE, Resource.transactional_id(transaction.transactional_id))
    faults = {partition: code for partition in partitions if (code := _fault_of(partition, from_client, call))}
    if faults:
        return {partition: faults.get(partition, ErrorCode.OPERATION_NOT_ATTEMPTED) for partition in partitions}
    transactions = call.node.transactions
    producer = Producer(transaction.producer_id, transaction.producer_epoch)
    if transaction.verify_only:
        return await transactions.check_enrolled(transaction.transactional_id, producer, partitions)
    await transactions.add_partitions(transaction.transactional_id, producer, partitions, 0 if from_client else 2)
    return dict.fromkeys(partitions, ErrorCode.NONE)


def _fault_of(partition: TopicPartition, from_client: bool, call: Call) -> ErrorCode:
    topic, index = partition
    if from_client and (topic in INTERNAL_TOPICS or not call.allows(Operation.WRITE, Resource.topic(topic))):
        return ErrorCode.TOPIC_AUTHORIZATION_FAILED
    if call.node.view.image.partition(topic, index) is None:
        return ErrorCode.UNKNOWN_TOPIC_OR_PARTITION
    return ErrorCode.NONE
