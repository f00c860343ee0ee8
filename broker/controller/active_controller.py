"""The controller for the length of one epoch. Kafka's counterpart is `QuorumController`.

It owns the writer, and the tasks that act unasked: fencing silent brokers, unclean recovery, preferred elections
and the removal of expired delegation tokens.
"""

from contextlib import suppress
from functools import partial

import trio

from odradek.broker.controller.broker_heartbeats import BrokerHeartbeats
from odradek.broker.controller.unclean_recovery import UncleanRecovery
from odradek.broker.controller.writer import MetadataWriter
from odradek.broker.metadata.context import BrokerContext
from odradek.broker.metadata.controller_client import ControllerClient
from odradek.broker.metadata.peers import Peers
from odradek.broker.metadata.store import ControllerEpoch, Rejected, Store, Unknown
from odradek.coordinator.controller import brokers, tokens
from odradek.coordinator.controller.commands import Command, ElectLeaders, Reply
from odradek.coordinator.controller.decide import announce, decide, take_over
from odradek.coordinator.controller.draft import Draft
from odradek.coordinator.controller.image import BrokerInfo
from odradek.coordinator.controller.leadership import settle_all
from odradek.wire.errors import ErrorCode, Refusal


class ActiveController:
    """Carries out what brokers ask of the controller. Each method raises NOT_CONTROLLER once the epoch is over."""

    def __init__(
        self, broker: BrokerContext, controller_epoch: ControllerEpoch, tasks: trio.Nursery, store: Store, peers: Peers
    ) -> None:
        self._broker = broker
        self._controller_epoch = controller_epoch
        self._tasks = tasks
        self.writer = MetadataWriter(broker, controller_epoch, store)
        self.heartbeats = BrokerHeartbeats(broker, self.writer, tasks, peers)
        self.unclean_recovery = UncleanRecovery(broker, self.writer, peers)
        self.failure: Exception | None = None  # of the commit that ended the epoch

    async def run(self, own: ControllerClient) -> None:
        """Take over, register this broker if need be, and then serve until a commit fails."""
        predecessor, silence_s = self._broker.metadata.image.controller_id, own.controller_silence_s()
        settings = self._broker.settings
        earlier = self._broker.metadata.image.brokers.get(self._broker.id)
        if settings["strict"] and own.broker_epoch < 0 and earlier and not earlier.fenced:
            await trio.sleep(settings["broker.session.timeout.ms"] / 1000)  # that of our earlier incarnation
        try:
            await self.writer.execute_now(partial(self._begin_epoch, own))
            self._broker.log.info(
                "Broker %d is the controller, in epoch %d", self._broker.id, self._controller_epoch.epoch
            )
            self.heartbeats.expect_all(predecessor, silence_s)
            self._tasks.start_soon(self._recover_partitions)
            if self._broker.settings["auto.leader.rebalance.enable"]:
                self._tasks.start_soon(self._rebalance_leaders)
            if settings["strict"]:
                self._tasks.start_soon(self._elect_unclean_leaders)
            if self._broker.settings["delegation.token.secret.key"]:
                self._tasks.start_soon(self._remove_expired_tokens)
            await self.writer.run()
        except (Rejected, Unknown) as failure:
            self.failure = failure

    def _begin_epoch(self, own: ControllerClient, draft: Draft) -> None:
        """Make the epoch's first decision. Its three steps share a commit, as each commit waits for the disk."""
        take_over(draft)
        if own.broker_epoch < 0:  # the others find the controller through its registration
            brokers.register(draft, own.registration, own.clean_shutdown_epoch)
        announce(draft, self._broker.id, self._controller_epoch.epoch)

    def close(self) -> None:
        self.writer.close()
        self.heartbeats.close()

    async def execute(self, command: Command, *, is_large: bool = False) -> Reply:
        """Decide and commit one command. A refusal of it goes into the reply."""
        image = self._broker.metadata.image
        try:
            verdicts = await self.writer.execute(partial(decide, command=command), is_large=is_large)
        except Refusal as refusal:
            if refusal.code == ErrorCode.NOT_CONTROLLER:
                raise
            return Reply(image.revision, code=refusal.code, message=refusal.message)
        return Reply(image.revision, verdicts)

    async def register(self, newcomer: BrokerInfo, clean_shutdown_epoch: int) -> int:
        """Register a new incarnation of a broker, and return its broker epoch."""

        def register_unless_taken(draft: Draft) -> int:
            holder = draft.brokers.get(newcomer.id)
            is_taken = newcomer.id == self._broker.id or self.heartbeats.is_connected(newcomer.id)
            if holder and self._broker.settings["strict"]:
                is_taken |= not holder.fenced
            if holder and holder.incarnation != newcomer.incarnation and is_taken:
                raise Refusal(ErrorCode.DUPLICATE_BROKER_REGISTRATION)
            return brokers.register(draft, newcomer, clean_shutdown_epoch)

        return await self.writer.execute(register_unless_taken)

    async def heartbeat(
        self, broker_id: int, epoch: int, revision: int, connection_id: int, *, want_fence: bool
    ) -> bool:
        """Count a heartbeat, fence or unfence its broker, and return whether that keeps up with the metadata."""
        registered = brokers.check_epoch(self._broker.metadata.image.brokers.get(broker_id), epoch)
        is_caught_up = self.heartbeats.heard(broker_id, epoch, revision, connection_id)
        if want_fence:
            await self.writer.execute(partial(brokers.fence, broker_id=broker_id, epoch=epoch))
        elif registered.fenced and is_caught_up:
            await self.writer.execute(partial(brokers.unfence, broker_id=broker_id, epoch=epoch))
        return is_caught_up

    async def _recover_partitions(self) -> None:
        with suppress(Refusal):  # the epoch is over
            await self.unclean_recovery.run()

    async def _elect_unclean_leaders(self) -> None:
        with suppress(Refusal):
            while True:
                await trio.sleep(self._broker.settings["unclean.leader.election.interval.ms"] / 1000)
                await self.writer.execute(settle_all)

    async def _rebalance_leaders(self) -> None:
        with suppress(Refusal):
            while True:
                await trio.sleep(self._broker.settings["leader.imbalance.check.interval.seconds"])
                await self.execute(ElectLeaders(None))

    async def _remove_expired_tokens(self) -> None:
        with suppress(Refusal):
            while True:
                await trio.sleep(self._broker.settings["delegation.token.expiry.check.interval.ms"] / 1000)
                await self.writer.execute(tokens.remove_expired)
