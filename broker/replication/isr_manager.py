"""Expands and shrinks the ISR of the partitions led here. Kafka does this in `Partition` and `ReplicaManager`."""

from __future__ import annotations

import trio

from odradek.broker.metadata.context import BrokerContext
from odradek.broker.metadata.controller_client import ControllerClient
from odradek.broker.replication.leader_state import UNKNOWN, IsrProposal, LeaderState
from odradek.broker.replication.partition import Partition, StartSoon
from odradek.wire.errors import ErrorCode, Refusal

_PAUSE_AFTER_REFUSAL_S = 0.05


class IsrManager:
    """Admits followers that have caught up, and drops those that lag. An idle partition is never looked at."""

    def __init__(self, broker: BrokerContext, controller: ControllerClient, start_soon: StartSoon) -> None:
        self._broker = broker
        self._controller = controller
        self._start_soon = start_soon
        self._max_lag_s: float = broker.settings["replica.lag.time.max.ms"] / 1000
        self._watched: dict[Partition, None] = {}
        self._has_work = trio.Event()

    def watch(self, partition: Partition) -> None:
        """Check this partition for lagging followers at the next round."""
        if partition not in self._watched:
            self._watched[partition] = None
            self._has_work.set()

    def follower_fetched(self, partition: Partition, broker: int, broker_epoch: int, offset: int, start: int) -> None:
        """Record a follower's log end offset, from a fetch that lies on the leader's own history."""
        leader_state = partition.leading()
        follower = leader_state.followers[broker]
        if UNKNOWN < broker_epoch < follower.broker_epoch:
            raise Refusal(ErrorCode.NOT_LEADER_OR_FOLLOWER)  # delayed since before the follower restarted
        follower.broker_epoch = broker_epoch
        follower.fetched(offset, partition.log.end_offset, trio.current_time())
        if start != follower.start_offset:
            follower.start_offset = start
            partition.wake_waiters()
        if leader_state.may_join(broker, partition.log.high_watermark, partition.is_eligible):
            self._propose(partition, leader_state, [*leader_state.in_sync, broker])
        elif offset < partition.log.high_watermark and broker in leader_state.in_sync and leader_state.proposal is None:
            self._broker.log.warning("%s: broker %d has lost committed records.", partition.name, broker)
            self._propose(partition, leader_state, [member for member in leader_state.in_sync if member != broker])
        if offset < partition.log.end_offset:
            self.watch(partition)
        partition.advance_high_watermark()

    def review(self, partition: Partition) -> None:
        """After a change in the cluster, admit a follower that holds everything and so has no news to fetch."""
        leader_state, log = partition.leader_state, partition.log
        if leader_state is None or not leader_state.followers:
            return
        self.watch(partition)
        for broker, follower in leader_state.followers.items():
            if follower.end_offset == log.end_offset and leader_state.may_join(
                broker, log.end_offset, partition.is_eligible
            ):
                self._propose(partition, leader_state, [*leader_state.in_sync, broker])
        partition.advance_high_watermark()
        partition.wake_waiters()  # DeleteRecords does not wait for a broker that is gone

    async def run(self) -> None:
        while True:
            await self._has_work.wait()
            await trio.sleep(self._max_lag_s / 2)
            watched, self._watched, self._has_work = self._watched, {}, trio.Event()
            for partition in watched:
                self._drop_laggards(partition)

    def _drop_laggards(self, partition: Partition) -> None:
        leader_state, end = partition.leader_state, partition.log.end_offset
        if leader_state is None:
            return
        partition.advance_high_watermark()  # it may have been waiting for a candidate that has since fallen behind
        staying = leader_state.keeping_up(end, partition.oldest_allowed())
        if staying != leader_state.in_sync and leader_state.proposal is None:
            lagging = [broker for broker in leader_state.in_sync if broker not in staying]
            self._broker.log.info("%s: dropping %s from the ISR for lagging.", partition.name, lagging)
            self._propose(partition, leader_state, staying)
        if any(leader_state.followers[broker].end_offset != end for broker in leader_state.in_sync) or (
            partition.log.high_watermark < end and not partition.is_under_min_isr
        ):
            self.watch(partition)

    def _propose(self, partition: Partition, leader_state: LeaderState, members: list[int]) -> None:
        proposal = leader_state.propose(members, partition.leader_epoch, partition.state.partition_epoch)
        self._start_soon(self._submit, partition, leader_state, proposal)

    async def _submit(self, partition: Partition, leader_state: LeaderState, proposal: IsrProposal) -> None:
        """Send a proposal, and wait until its outcome is certain. One whose fate is unknown is never withdrawn."""
        members = {self._broker.id: self._controller.broker_epoch, **proposal.broker_epochs}
        try:
            await self._controller.alter_partition(
                partition.topic_id, partition.index, proposal.leader_epoch, proposal.partition_epoch, members
            )
        except Refusal as refusal:
            self._broker.log.debug("%s: the controller refused the ISR %s: %s", partition.name, list(members), refusal)
            await trio.sleep(_PAUSE_AFTER_REFUSAL_S)
        if leader_state.proposal is proposal:
            leader_state.proposal = None
            self.review(partition)
