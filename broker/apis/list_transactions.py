"""ListTransactions: the transactional ids that this broker coordinates. A client asks every broker.

v1 adds a filter by duration (KIP-994) and v2 one by pattern (KIP-1152).
"""

from collections.abc import Callable

import trio

from odradek.broker.coordination.patterns import WholeNameMatcher
from odradek.broker.requests.context import RequestContext
from odradek.broker.requests.routes import handles
from odradek.broker.security.access import Operation, Resource
from odradek.coordinator.outcome import Now
from odradek.coordinator.transactions.states import State
from odradek.coordinator.transactions.transaction import Transaction
from odradek.wire.messages.list_transactions import ListTransactionsRequest, ListTransactionsResponse, TransactionState

_STATES = {state.label: state for state in State}

_IDS_PER_TURN = 1000


@handles(ListTransactionsRequest)
async def list_transactions(request: ListTransactionsRequest, context: RequestContext) -> ListTransactionsResponse:
    pattern = request.transactional_id_pattern
    matches = await WholeNameMatcher.of(pattern) if pattern else None
    is_wanted = _filter_of(request, context.services.transactions.runtime.now())
    listed = []
    for count, one in enumerate(filter(is_wanted, await context.services.transactions.describe_all()), start=1):
        may_see = context.allows(Operation.DESCRIBE, Resource.transactional_id(one.id))
        if may_see and (not matches or await matches(one.id)):
            state = one.state.label
            listed.append(
                TransactionState(transactional_id=one.id, producer_id=one.producer_id, transaction_state=state)
            )
        if count % _IDS_PER_TURN == 0:
            await trio.lowlevel.checkpoint()
    unknown = [name for name in dict.fromkeys(request.state_filters) if name not in _STATES]
    return ListTransactionsResponse(unknown_state_filters=unknown, transaction_states=listed)


def _filter_of(request: ListTransactionsRequest, now: Now) -> Callable[[Transaction], bool]:
    states = {_STATES.get(name) for name in request.state_filters}
    producer_ids = set(request.producer_id_filters)
    return lambda transaction: (
        (not states or transaction.state in states)
        and (not producer_ids or transaction.producer_id in producer_ids)
        and (request.duration_filter < 0 or now.age_of(transaction.started_ms) > request.duration_filter)
    )
