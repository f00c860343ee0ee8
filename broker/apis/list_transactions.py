"""ListTransactions: the transactional ids that this broker coordinates. A client asks every broker.

v1 adds a filter by duration (KIP-994) and v2 one by pattern (KIP-1152).
"""

from collections.abc import Callable

from odradek.broker.call import Call
from odradek.broker.coordination.patterns import whole_name_matcher
from odradek.broker.dispatch import handles
from odradek.broker.security.access import Operation, Resource
from odradek.coordinator.outcome import Now
from odradek.coordinator.transactions.states import State
from odradek.coordinator.transactions.transaction import Transaction
from odradek.wire.messages.list_transactions import ListTransactionsRequest, ListTransactionsResponse, TransactionState

_STATES = {state.label: state for state in State}


@handles(ListTransactionsRequest)
async def list_transactions(request: ListTransactionsRequest, call: Call) -> ListTransactionsResponse:
    transactions = call.node.transactions
    is_wanted = _filter_of(request, transactions.runtime.now())
    return ListTransactionsResponse(
        unknown_state_filters=[name for name in dict.fromkeys(request.state_filters) if name not in _STATES],
        transaction_states=[
            TransactionState(transactional_id=one.id, producer_id=one.producer_id, transaction_state=one.state.label)
            for one in await transactions.describe_all()
            if is_wanted(one) and call.allows(Operation.DESCRIBE, Resource.transactional_id(one.id))
        ],
    )


def _filter_of(request: ListTransactionsRequest, now: Now) -> Callable[[Transaction], bool]:
    states = {_STATES.get(name) for name in request.state_filters}
    producer_ids = set(request.producer_id_filters)
    matches = whole_name_matcher(request.transactional_id_pattern) if request.transactional_id_pattern else None
    return lambda transaction: (
        (not states or transaction.state in states)
        and (not producer_ids or transaction.producer_id in producer_ids)
        and (request.duration_filter < 0 or now.age_of(transaction.started_ms) > request.duration_filter)
        and (matches is None or matches(transaction.id))
    )
