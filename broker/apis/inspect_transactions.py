"""InspectTransactions: the unfinished transactions coordinated here, for any broker's console.

Unlike ListTransactions it says which shards it covers, and leaves out nothing. One that is left out would seem to hang.
"""

from odradek.broker.network.yield_budget import YieldBudget
from odradek.broker.requests.context import RequestContext
from odradek.broker.requests.routes import handles
from odradek.broker.security.access import Operation, Resource
from odradek.coordinator.transactions.states import State
from odradek.coordinator.transactions.transaction import Transaction, by_topic
from odradek.wire.messages.describe_transactions import TopicData, TransactionState
from odradek.wire.messages.inspect_transactions import InspectTransactionsRequest, InspectTransactionsResponse


@handles(InspectTransactionsRequest)
async def inspect_transactions(
    request: InspectTransactionsRequest, context: RequestContext
) -> InspectTransactionsResponse:
    context.require(Operation.CLUSTER_ACTION, Resource.cluster())
    shards = context.services.transactions.runtime.loaded()
    known = [transaction for shard in shards.values() for transaction in shard.transactions.values()]
    unfinished = [one async for one in YieldBudget().over(known) if one.state is State.ONGOING or one.state.is_ending]
    return InspectTransactionsResponse(shards=list(shards), transactions=await YieldBudget().map(_state, unfinished))


def _state(transaction: Transaction) -> TransactionState:
    return TransactionState(
        transactional_id=transaction.id,
        transaction_state=transaction.state.label,
        transaction_timeout_ms=transaction.timeout_ms,
        transaction_start_time_ms=transaction.started_ms,
        producer_id=transaction.producer_id,
        producer_epoch=transaction.epoch,
        topics=[TopicData(topic=name, partitions=own) for name, own in by_topic(transaction.partitions).items()],
    )
