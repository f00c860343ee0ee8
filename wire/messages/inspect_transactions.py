"""A broker asks a coordinator for its unfinished transactions, for the console. Not one of Kafka's APIs."""

from __future__ import annotations

from odradek.wire.declaration import Int16, Int32, Request, Response, answers, message
from odradek.wire.messages.describe_transactions import TransactionState


@message(key=1023, versions=(0, 0), flexible_since=0)
class InspectTransactionsRequest(Request["InspectTransactionsResponse"], kw_only=True):
    pass


@answers(InspectTransactionsRequest)
class InspectTransactionsResponse(Response, kw_only=True):
    error_code: Int16 = 0
    shards: list[Int32] = []  # the partitions of `__transaction_state` that the answer covers
    transactions: list[TransactionState] = []
