"""Finds the transactions that a delayed EndTxn of the older protocol can decide: those whose coordinator has moved.

A coordinator closes the connection of such a request if the producer has added to the open transaction on a newer
one. One that took over since cannot know. This works out which is the case without asking what the coordinator knows.
"""

from odradek.broker.coordination.partitioning import partition_of
from tests.simulation.world import TRANSACTION_PARTITIONS


class DelayedEnds:
    """Follows one producer. A coordinator is told from the next, on any broker, by the shard that it has loaded."""

    def __init__(self, world, transactional_id):
        self._world = world
        self._index = partition_of(transactional_id, TRANSACTION_PARTITIONS)
        self.begin(None)

    def begin(self, transaction):
        self._transaction = transaction
        self._asked, self._answered = [], []

    def coordinator_on(self, broker_id):
        node = broker_id and self._world.machines[broker_id].node
        return node and node.transactions.runtime._hosted.get(self._index)

    def note_add(self, coordinator, is_answered):
        """The producer has sent this coordinator an AddPartitionsToTxn for the open transaction."""
        if coordinator:
            (self._answered if is_answered else self._asked).append(coordinator)

    def note_abandoned(self, broker_id, connection):
        """The producer has given up on the EndTxn that it sent on this connection, which may yet arrive."""
        meant = self._transaction

        def on_arrival():
            coordinator = self.coordinator_on(broker_id)
            if coordinator is None or self._transaction is meant or coordinator in self._answered:
                return
            if any(other is not coordinator for other in self._asked + self._answered):
                self._world.trace.note(f"the EndTxn of {meant.id} meets {self._transaction.id} at a new coordinator")
                self._transaction.is_exposed = True

        connection.peer.on_arrival = on_arrival
