"""Keeps the ISR of the partitions led here true: admits followers that have caught up, and drops those that lag."""

from __future__ import annotations

from typing import TYPE_CHECKING

import trio

from odradek.broker.replication.leader_state import UNKNOWN, IsrProposal, LeaderState
from odradek.broker.replication.partition import Partition
from odradek.wire.errors import ErrorCode, Refusal

if TYPE_CHECKING:
    from odradek.broker.hosting.node import Node

_PAUSE_AFTER_REFUSAL_S = 0.05


class IsrManager:
    """Only a partition in which some follower is behind is ever looked at, so idle ones cost nothing."""

    def __init__(self, node: Node) -> None:
        self._node = node
        self._max_lag_s: float = node.settings["replica.lag.time.max.ms"] / 1000
        self._watched: dict[Partition, None] = {}
        self._has_work = trio.Event()

    def oldest_allowed(self) -> float:
        """A follower that was last caught up before this moment lags."""
        return trio.current_time() - self._max_lag_s

    def is_eligible(self, broker_id: int, broker_epoch: int) -> bool:
        """A fetch from an earlier life of the broker says nothing about what its disk holds now (KIP-903)."""
        broker = self._node.metadata.image.brokers.get(broker_id)
        return broker is not None and not broker.fenced and broker_epoch in (broker.epoch, UNKNOWN)

    def watch(self, partition: Partition) -> None:
        if partition not in self._watched:
            self._watched[partition] = None
            self._has_work.set()

    def follower_fetched(self, partition: Partition, broker: int, broker_epoch: int, offset: int, start: int) -> None:
        """Take note of a fetch whose position is known to lie on the leader's own history."""
        leadership = partition.leading()
        follower = leadership.followers[broker]
        if UNKNOWN < broker_epoch < follower.broker_epoch:
            raise Refusal(ErrorCode.NOT_LEADER_OR_FOLLOWER)  # delayed since before the follower restarted
        follower.broker_epoch = broker_epoch
        follower.fetched(offset, partition.log.end_offset, trio.current_time())
        if start != follower.start_offset:
            follower.start_offset = start
            partition.wake_waiters()
        if leadership.may_join(broker, partition.log.high_watermark, self.is_eligible):
            self._propose(partition, leadership, [*leadership.in_sync, broker])
        elif offset < partition.log.high_watermark and broker in leadership.in_sync and leadership.proposal is None:
            self._node.log.warning("%s: broker %d has lost committed records.", partition.name, broker)
            self._propose(partition, leadership, [member for member in leadership.in_sync if member != broker])
        if offset < partition.log.end_offset:
            self.watch(partition)
        partition.advance_high_watermark()

    def review(self, partition: Partition) -> None:
        """After a change in the cluster, admit a follower that holds everything and so has no news to fetch."""
        leadership, log = partition.leader_state, partition.log
        if leadership is None or not leadership.followers:
            return
        self.watch(partition)
        for broker, follower in leadership.followers.items():
            if follower.end_offset == log.end_offset and leadership.may_join(broker, log.end_offset, self.is_eligible):
                self._propose(partition, leadership, [*leadership.in_sync, broker])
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
        leadership, end = partition.leader_state, partition.log.end_offset
        if leadership is None:
            return
        partition.advance_high_watermark()  # it may have been waiting for a candidate that has since fallen behind
        staying = leadership.keeping_up(end, self.oldest_allowed())
        if staying != leadership.in_sync and leadership.proposal is None:
            lagging = [broker for broker in leadership.in_sync if broker not in staying]
            self._node.log.info("%s: dropping %s from the ISR for lagging.", partition.name, lagging)
            self._propose(partition, leadership, staying)
        if any(leadership.followers[broker].end_offset != end for broker in leadership.in_sync) or (
            partition.log.high_watermark < end and not partition.is_under_min_isr
        ):
            self.watch(partition)

    def _propose(self, partition: Partition, leadership: LeaderState, members: list[int]) -> None:
        proposal = leadership.propose(members, partition.leader_epoch, partition.state.partition_epoch)
        self._node.replicas.tasks.start_soon(self._submit, partition, leadership, proposal)

    async def _submit(self, partition: Partition, leadership: LeaderState, proposal: IsrProposal) -> None:
        """The link retries until the outcome is certain. A proposal whose fate is unknown is never withdrawn."""
        link = self._node.controller
        members = {self._node.id: link.broker_epoch, **proposal.broker_epochs}
        try:
            await link.alter_partition(
                partition.topic_id, partition.index, proposal.leader_epoch, proposal.partition_epoch, members
            )
        except Refusal as refusal:
            self._node.log.debug("%s: the controller refused the ISR %s: %s", partition.name, list(members), refusal)
            await trio.sleep(_PAUSE_AFTER_REFUSAL_S)
        if leadership.proposal is proposal:
            leadership.proposal = None
            self.review(partition)
