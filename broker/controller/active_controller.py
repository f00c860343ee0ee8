"""One term as controller: the writer, and the tasks that act without being asked."""

from contextlib import suppress
from functools import partial
from typing import TYPE_CHECKING

import trio

from odradek.broker.controller.broker_heartbeats import BrokerHeartbeats
from odradek.broker.controller.unclean_recovery import UncleanRecovery
from odradek.broker.controller.writer import MetadataWriter
from odradek.broker.metadata.store import ControllerEpoch, Rejected, Unknown
from odradek.coordinator.controller import brokers
from odradek.coordinator.controller.commands import Command, ElectLeaders, Reply
from odradek.coordinator.controller.decide import announce, decide, take_over
from odradek.coordinator.controller.draft import Draft
from odradek.coordinator.controller.image import BrokerInfo
from odradek.wire.errors import ErrorCode, Refusal

if TYPE_CHECKING:
    from odradek.broker.hosting.node import Node


class ActiveController:
    """Its methods raise NOT_CONTROLLER once the term is over."""

    def __init__(self, node: "Node", term: ControllerEpoch, tasks: trio.Nursery) -> None:
        self._node = node
        self._term = term
        self._tasks = tasks
        self.writer = MetadataWriter(node, term)
        self.liveness = BrokerHeartbeats(node, self.writer, tasks)
        self.unclean_recovery = UncleanRecovery(node, self.writer)
        self.failure: Exception | None = None  # of the commit that ended the term

    async def run(self, registration: BrokerInfo, clean_shutdown_epoch: int) -> None:
        """Serve until a commit fails."""
        predecessor, silence_s = self._node.metadata.image.controller_id, self._node.controller.controller_silence_s()
        try:
            await self.writer.carry_out(take_over)
            if self._node.controller.broker_epoch < 0:  # the others find the controller through its registration
                await self.writer.carry_out(lambda draft: brokers.register(draft, registration, clean_shutdown_epoch))
            await self.writer.carry_out(lambda draft: announce(draft, self._node.id, self._term.epoch))
            self._node.log.info("Broker %d is the controller, in epoch %d", self._node.id, self._term.epoch)
            self.liveness.expect_all(predecessor, silence_s)
            self._tasks.start_soon(self._recover_partitions)
            if self._node.settings["auto.leader.rebalance.enable"]:
                self._tasks.start_soon(self._rebalance_leaders)
            await self.writer.run()
        except (Rejected, Unknown) as failure:
            self.failure = failure

    def close(self) -> None:
        self.writer.close()
        self.liveness.close()

    async def execute(self, command: Command, *, is_large: bool = False) -> Reply:
        image = self._node.metadata.image
        try:
            verdicts = await self.writer.execute(partial(decide, command=command), is_large=is_large)
        except Refusal as refusal:
            if refusal.code == ErrorCode.NOT_CONTROLLER:
                raise
            return Reply(image.revision, code=refusal.code, message=refusal.message)
        return Reply(image.revision, verdicts)

    async def register(self, newcomer: BrokerInfo, clean_shutdown_epoch: int) -> int:
        def register_unless_taken(draft: Draft) -> int:
            holder = draft.brokers.get(newcomer.id)
            is_taken = newcomer.id == self._node.id or self.liveness.is_connected(newcomer.id)
            if holder and holder.incarnation != newcomer.incarnation and is_taken:
                raise Refusal(ErrorCode.DUPLICATE_BROKER_REGISTRATION)
            return brokers.register(draft, newcomer, clean_shutdown_epoch)

        return await self.writer.execute(register_unless_taken)

    async def heartbeat(self, broker_id: int, epoch: int, revision: int, line: int, *, want_fence: bool) -> bool:
        """Return whether the broker keeps up with the metadata. Most heartbeats change nothing that is stored."""
        broker = brokers.check_epoch(self._node.metadata.image.brokers.get(broker_id), epoch)
        is_caught_up = self.liveness.heard(broker_id, epoch, revision, line)
        if want_fence:
            await self.writer.execute(partial(brokers.fence, broker_id=broker_id, epoch=epoch))
        elif broker.fenced and is_caught_up:
            await self.writer.execute(partial(brokers.unfence, broker_id=broker_id, epoch=epoch))
        return is_caught_up

    async def _recover_partitions(self) -> None:
        with suppress(Refusal):  # the term is over
            await self.unclean_recovery.run()

    async def _rebalance_leaders(self) -> None:
        with suppress(Refusal):
            while True:
                await trio.sleep(self._node.settings["leader.imbalance.check.interval.seconds"])
                await self.execute(ElectLeaders(None))
