"""Repairs a damaged log by copying it from a sound replica, or else logs the remedies. Kafka has no such step."""

from __future__ import annotations

import math
from collections.abc import Callable
from contextlib import suppress

import trio

from odradek.broker.metadata.context import BrokerContext
from odradek.broker.metadata.controller_client import ControllerClient
from odradek.broker.network.occasional import OccasionalWarning
from odradek.broker.replication.fetcher_manager import ReplicaFetcherManager
from odradek.broker.replication.log_checker import LogChecker
from odradek.broker.replication.partition import Partition, StartSoon
from odradek.coordinator.controller.commands import LeaveIsr
from odradek.coordinator.controller.image import NO_LEADER
from odradek.coordinator.coordinators import INTERNAL_TOPICS
from odradek.storage.log_dir import LogDir
from odradek.wire.errors import Refusal

_LOOK_AGAIN_S = 0.1
_SALVAGE_RETRY_S = 10


class DamageRepair:
    def __init__(
        self,
        broker: BrokerContext,
        log_dir: LogDir,
        controller: ControllerClient,
        fetchers: ReplicaFetcherManager,
        checker: LogChecker,
        ready: trio.Event,
        start_soon: StartSoon,
    ) -> None:
        self._broker = broker
        self._log_dir = log_dir
        self._controller = controller
        self._fetchers = fetchers
        self._checker = checker
        self._ready = ready
        self._start_soon = start_soon
        self._damaged: dict[Partition, None] = {}
        self._setbacks = OccasionalWarning(broker.log)

    def start(self, partitions: list[Partition], find: Callable[[str, int], Partition | None]) -> None:
        """Deal with what the start has found, and with all that is found later."""
        self._log_dir.on_damage(lambda topic, index, _: self._found(find(topic, index)))
        for partition in partitions:
            self._found(partition)
            if self._may_salvage(partition):
                self._start_soon(self._checker.check, partition, math.inf)

    def _found(self, partition: Partition | None) -> None:
        """Start to deal with a damaged partition. Called in the midst of the read that meets the damage."""
        if partition is None or not self._is_damaged(partition):
            return
        if self._ready.is_set() and self._has_other_in_sync(partition):
            partition.is_under_repair = True
        if partition not in self._damaged:
            self._damaged[partition] = None
            self._start_soon(self._repair, partition)

    def _is_damaged(self, partition: Partition) -> bool:
        return bool(partition.log.segments.damaged())

    def _has_other_in_sync(self, partition: Partition) -> bool:
        return any(other != self._broker.id for other in partition.state.isr)

    def _may_salvage(self, partition: Partition) -> bool:
        return partition.name in self._broker.settings["log.salvage.partitions"]

    async def _repair(self, partition: Partition) -> None:
        """Repair a log, until it is sound and back in the ISR. What was cut off is kept for as long."""
        broker, kept_aside, losses = self._broker, list[str](), partition.log.copied_losses
        await self._ready.wait()
        # Replicas that are only starting may have the records, so they get the time to join the ISR.
        wait_s = broker.settings["replica.lag.time.max.ms"] / 1000 if len(partition.state.replicas) > 1 else 0
        salvage_at, told = trio.current_time() + wait_s, 0
        while partition.is_held:
            if self._is_damaged(partition) and self._has_other_in_sync(partition):
                kept_aside += await self._copy_again(partition)
            elif not self._is_damaged(partition):
                if broker.id in partition.state.isr:
                    break
            elif partition.is_leader and self._may_salvage(partition):
                if trio.current_time() >= salvage_at:
                    await self._salvage(partition)
                    salvage_at = trio.current_time() + _SALVAGE_RETRY_S
            elif partition.is_leader and len(partition.log.segments.damaged()) != told:
                self._tell_remedy(partition)
                told = len(partition.log.segments.damaged())
            self._release(partition)
            await trio.sleep(_LOOK_AGAIN_S)
        self._release(partition)
        del self._damaged[partition]
        if kept_aside and partition.log.copied_losses > losses:
            broker.log.warning("%s: the leader has given up records that may be in %s.", partition.name, kept_aside)
        elif kept_aside and partition.is_held:
            broker.log.info("%s is repaired, and back in the ISR.", partition.name)
            for path in kept_aside:
                self._log_dir.volume.discard(path)

    def _release(self, partition: Partition) -> None:
        if partition.is_under_repair:
            partition.is_under_repair = False
            if partition.is_held:
                self._fetchers.update(partition)

    async def _copy_again(self, partition: Partition) -> list[str]:
        """Leave the ISR, then set the damaged segments aside so that they are fetched again.

        A replica that cut first could be elected, and cut the sound ones down to its size. If the others have left
        meanwhile, this log may be the best there is, and stays whole.
        """
        broker = self._broker
        partition.is_under_repair = True
        self._fetchers.forget(partition)
        try:
            await self._controller.submit(LeaveIsr(broker.id, [(partition.topic_id, partition.index)], lost_data=True))
            state, damaged = partition.state, partition.log.segments.damaged()
            is_out = broker.id not in state.isr and state.leader not in (NO_LEADER, broker.id)
            if partition.is_held and is_out and damaged:
                offset = damaged[0].base_offset
                broker.log.warning("%s is damaged, and is copied again from offset %d.", partition.name, offset)
                kept_aside = partition.log.set_aside_from(offset)
                partition.truncate_to(partition.log.end_offset)
                return kept_aside
        except Refusal as refusal:
            self._setbacks.log("The repair of %s cannot begin, and is tried again: %s", partition.name, refusal)
        return []

    def _tell_remedy(self, partition: Partition) -> None:
        with suppress(Refusal):
            partition.log.roll()  # a copy that is put back must not take the place of later writes
        self._broker.log.error(
            "%s is damaged, and no other replica is in sync. Reads of the damaged offsets fail until one is. "
            "Stop the broker and put back a sound copy of %s, or give those records up by starting once with: "
            "--set log.salvage.partitions=%s",
            partition.name,
            ", ".join(repr(segment.file.path) for segment in partition.log.segments.damaged()),
            partition.name,
        )

    async def _salvage(self, partition: Partition) -> None:
        broker, log = self._broker, partition.log
        await self._checker.check(partition, math.inf)
        try:
            await log.flush(full=True)
            if not partition.is_leader or self._has_other_in_sync(partition) or log.cleaning.running:
                return
            losses = log.salvage()
        except Refusal as refusal:
            broker.log.error("%s cannot be salvaged: %s", partition.name, refusal)
            return
        for path, first_offset, end_offset, aborted in losses:
            broker.log.warning(
                "%s goes on without offsets %d to %d of %r.%s%s",
                *(partition.name, first_offset, end_offset - 1, path, _cost_of_salvage(partition.topic)),
                f" The transactions that producers {aborted} had open there are aborted." if aborted else "",
            )
        broker.log.warning("%s is salvaged, and can be taken out of log.salvage.partitions.", partition.name)
        partition.wake_everyone()


def _cost_of_salvage(topic: str) -> str:
    """Say what the loss of records means to the clients of the topic's coordinator, if it has one."""
    if (coordinator := INTERNAL_TOPICS.get(topic)) is None:
        return ""
    return f" A {coordinator.key_name} whose last {coordinator.record_name} was among them goes back to the one before."
