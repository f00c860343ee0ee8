"""DescribeTransactions: the state of some transactional ids, from their coordinator (KIP-664)."""

from odradek.broker.network.yield_budget import YieldBudget
from odradek.broker.requests.context import RequestContext
from odradek.broker.requests.routes import handles
from odradek.broker.security.access import Operation, Resource
from odradek.coordinator.transactions.transaction import by_topic
from odradek.wire.errors import Refusal
from odradek.wire.messages.describe_transactions import (
    DescribeTransactionsRequest,
    DescribeTransactionsResponse,
    TopicData,
    TransactionState,
)


@handles(DescribeTransactionsRequest)
async def describe_transactions(
    request: DescribeTransactionsRequest, context: RequestContext
) -> DescribeTransactionsResponse:
    states, budget = {}, YieldBudget()
    for name in dict.fromkeys(request.transactional_ids):
        await budget.step()
        states[name] = await _describe(name, context)
    return DescribeTransactionsResponse(transaction_states=[states[name] for name in request.transactional_ids])


async def _describe(transactional_id: str, context: RequestContext) -> TransactionState:
    try:
        context.require(Operation.DESCRIBE, Resource.transactional_id(transactional_id))
        transaction = await context.services.transactions.describe(transactional_id)
    except Refusal as refusal:
        return TransactionState(transactional_id=transactional_id, error_code=refusal.code)
    return TransactionState(
        transactional_id=transactional_id,
        transaction_state=transaction.state.label,
        transaction_timeout_ms=transaction.timeout_ms,
        transaction_start_time_ms=transaction.started_ms,
        producer_id=transaction.producer_id,
        producer_epoch=transaction.epoch,
        topics=[
            TopicData(topic=topic, partitions=indexes)
            for topic, indexes in by_topic(transaction.partitions).items()
            if context.allows(Operation.DESCRIBE, Resource.topic(topic))
        ],
    )
