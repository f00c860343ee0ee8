"""DescribeProducers: the producers that a replica remembers, which shows who holds a transaction open (KIP-664)."""

from functools import partial

from odradek.broker.network.yield_budget import YieldBudget
from odradek.broker.requests.context import RequestContext
from odradek.broker.requests.routes import handles
from odradek.broker.security.access import Operation, Resource
from odradek.coordinator.controller.topic_names import check_name
from odradek.wire.errors import ErrorCode, Refusal
from odradek.wire.messages.describe_producers import (
    DescribeProducersRequest,
    DescribeProducersResponse,
    PartitionResponse,
    ProducerState,
    TopicResponse,
)


@handles(DescribeProducersRequest)
async def describe_producers(request: DescribeProducersRequest, context: RequestContext) -> DescribeProducersResponse:
    topics, budget = [], YieldBudget()
    for topic in request.topics:
        partitions = await budget.map(partial(_describe, context, topic.name), topic.partition_indexes)
        topics.append(TopicResponse(name=topic.name, partitions=partitions))
    return DescribeProducersResponse(topics=topics)


def _describe(context: RequestContext, topic: str, index: int) -> PartitionResponse:
    try:
        check_name(topic)
        if not context.allows(Operation.READ, Resource.topic(topic)):
            raise Refusal(ErrorCode.TOPIC_AUTHORIZATION_FAILED, "Topic authorization failed.")
        if topic not in context.broker.metadata.image.topics:
            raise Refusal(ErrorCode.UNKNOWN_TOPIC_OR_PARTITION, "This server does not host this topic-partition.")
        log = context.services.replicas.held_here(topic, index).log
    except Refusal as refusal:
        return PartitionResponse(partition_index=index, error_code=refusal.code, error_message=refusal.message)
    producers = [
        ProducerState(
            producer_id=producer.id,
            producer_epoch=producer.epoch,
            last_sequence=producer.last_sequence,
            last_timestamp=producer.last_timestamp,
            coordinator_epoch=producer.coordinator_epoch,
            current_txn_start_offset=-1 if producer.transaction_start is None else producer.transaction_start,
        )
        for producer in log.producers.all()
    ]
    return PartitionResponse(partition_index=index, active_producers=producers)
