"""Describes the sender of a request to the group coordinator."""

from odradek.broker.requests.context import RequestContext
from odradek.coordinator.groups.outcome_builder import Caller
from odradek.coordinator.groups.sessions import Contact


def caller_of(context: RequestContext) -> Caller:
    # The slash is how Java prints an address without a name, and tools show it as it comes.
    contact = Contact(context.connection_id, context.client_id)
    return Caller(context.version, contact, f"/{context.client_host}", context.broker.env.random)
