"""A broker's requests to the controller, whether that is another broker or itself.

Kafka's counterparts are `ForwardingManager`, `AlterPartitionManager` and `ProducerIdManager`.
"""

from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress

import msgspec
import trio
from msgspec.structs import replace

from odradek.broker.metadata.context import BrokerContext
from odradek.broker.metadata.controller_channel import ControllerChannel
from odradek.broker.metadata.isr_proposals import IsrProposals
from odradek.broker.metadata.lifecycle import NO_EPOCH, BrokerLifecycle, CannotJoin
from odradek.broker.metadata.peers import Peers
from odradek.broker.metadata.store import Store
from odradek.broker.network.occasional import OccasionalWarning
from odradek.broker.network.yield_budget import YieldBudget
from odradek.broker.settings.replica_shortage import shortage_of
from odradek.coordinator.controller.commands import (
    AdvanceClock,
    CatchUp,
    Command,
    CreateInternalTopic,
    CreateTopics,
    Reply,
    Verdict,
)
from odradek.coordinator.controller.image import NO_LEADER, BrokerInfo, MetadataDelta, Topic
from odradek.coordinator.coordinators import INTERNAL_TOPICS
from odradek.wire.errors import ErrorCode, Refusal
from odradek.wire.messages.allocate_producer_ids import AllocateProducerIdsRequest
from odradek.wire.messages.envelope import EnvelopeRequest
from odradek.wire.uuids import random_uuid


class ControllerClient:
    def __init__(
        self,
        broker: BrokerContext,
        peers: Peers,
        store: Store,
        *,
        clean_shutdown_epoch: int | None,
        is_controller: Callable[[], bool],
    ) -> None:
        """`clean_shutdown_epoch` is the broker epoch in which it last stopped, unless data may have been lost."""
        self._broker = broker
        self._peers = peers
        self._shortages = OccasionalWarning(broker.log)
        incarnation = random_uuid(broker.env.random)
        self.registration = BrokerInfo(
            broker.id, NO_EPOCH, broker.endpoints, broker.settings["broker.rack"], incarnation=incarnation
        )
        self.clean_shutdown_epoch = NO_EPOCH if clean_shutdown_epoch is None else clean_shutdown_epoch
        self._channel = ControllerChannel(broker)
        self._lifecycle = BrokerLifecycle(broker, self._channel, peers, store, is_controller)
        self._proposals = IsrProposals(broker, self._channel, peers, self._lifecycle)

    @property
    def broker_epoch(self) -> int:
        return self._lifecycle.epoch

    @property
    def is_unregistered(self) -> bool:
        return self._lifecycle.is_unregistered

    def controller_silence_s(self) -> float:
        return self._lifecycle.controller_silence_s()

    async def run(self, task_status: trio.TaskStatus[None] = trio.TASK_STATUS_IGNORED) -> None:
        """Register, and then send heartbeats. The broker stays fenced until `until_unfenced`. Raises `CannotJoin`."""
        self._broker.metadata.subscribe(self._on_delta)
        with self._joining():
            await self._lifecycle.register(self.registration, self.clean_shutdown_epoch)
        async with trio.open_nursery() as tasks:
            tasks.start_soon(self._proposals.run)
            task_status.started()
            await self._lifecycle.keep_alive()
            tasks.cancel_scope.cancel()
        raise CannotJoin(self._lifecycle.id_is_taken())

    async def until_unfenced(self) -> None:
        """Tell the controller that this broker can serve, and wait until it may."""
        self._lifecycle.declare_ready()
        with self._joining():
            await self._broker.metadata.until(lambda: not self._lifecycle.is_fenced)
        topics = self._broker.metadata.image.topics.values()
        if any(state.leader == NO_LEADER for topic in topics for state in topic.partitions):
            with suppress(Refusal):  # thousands of partitions get their leaders in several commits
                await self.catch_up(self._broker.settings["broker.session.timeout.ms"] / 1000)

    def leave(self) -> None:
        """Ask to be fenced, and stay so for the rest of this incarnation."""
        self._lifecycle.declare_leaving()

    async def controlled_shutdown(self) -> None:
        """Have this broker's leaderships moved. If no controller answers, they will be when its session times out."""
        if not self._broker.settings["controlled.shutdown.enable"]:
            return
        self.leave()
        with trio.move_on_after(self._broker.settings["broker.session.timeout.ms"] / 1000):
            await self._broker.metadata.until(lambda: self._lifecycle.is_fenced)
            return
        self._broker.log.warning("Stopping without handing over leaderships: %s", self._channel.last_failure)

    async def submit(self, command: Command, timeout_s: float = 30) -> list[Verdict]:
        """Have the controller carry out a command, and return when this broker's cache shows the result.

        Raises the command's `Refusal`, or REQUEST_TIMED_OUT, after which it may still take effect.
        """
        request = EnvelopeRequest(request_data=msgspec.msgpack.encode(await self._with_ids(command)))
        with self._time_limit(timeout_s):
            response = await self._channel.call(lambda to: self._peers.request(to, request, 0, timeout_s))
            if response.error_code or response.response_data is None:
                raise Refusal(ErrorCode(response.error_code))
            reply = msgspec.msgpack.decode(response.response_data, type=Reply)
            await self._broker.metadata.reach(reply.revision)
        if reply.code:
            raise Refusal(reply.code, reply.message)
        return reply.verdicts

    async def catch_up(self, timeout_s: float = 30) -> None:
        """Return when the cache is as new as the controller's was at this call."""
        await self.submit(CatchUp(), timeout_s)

    async def alter_partition(
        self, topic_id: bytes, index: int, leader_epoch: int, partition_epoch: int, new_isr: dict[int, int]
    ) -> None:
        """Propose an ISR, as broker ids with the broker epochs seen in their fetches (-1 for none).

        It waits as long as it takes. Whether it returns or raises `Refusal`, the cache then shows the outcome.
        """
        await self._proposals.propose(topic_id, index, leader_epoch, partition_epoch, new_isr)

    async def allocate_producer_ids(self, timeout_s: float = 30) -> range:
        """Get a block of producer ids that no other broker will hand out."""
        request = AllocateProducerIdsRequest(broker_id=self._broker.id, broker_epoch=self.broker_epoch)
        with self._time_limit(timeout_s):
            response = await self._channel.call(lambda to: self._peers.request(to, request, 0, timeout_s))
        if response.error_code:
            raise Refusal(ErrorCode(response.error_code))
        return range(response.producer_id_start, response.producer_id_start + response.producer_id_len)

    async def ensure_internal_topic(self, name: str, timeout_s: float = 5) -> Topic:
        """Create a coordinator's topic unless it exists. Raises COORDINATOR_NOT_AVAILABLE, as with too few brokers."""
        topics = self._broker.metadata.image.topics
        if name not in topics:
            try:
                await self.submit(CreateInternalTopic(name, random_uuid(self._broker.env.random)), timeout_s)
            except Refusal as refusal:
                brokers = len(self._broker.metadata.image.brokers)
                if name in INTERNAL_TOPICS and (
                    why := shortage_of(self._broker.settings, INTERNAL_TOPICS[name], brokers)
                ):
                    self._shortages.log("%s", why)
                raise Refusal(ErrorCode.COORDINATOR_NOT_AVAILABLE, f"Cannot create {name}: {refusal}") from refusal
        if name not in topics:
            raise Refusal(ErrorCode.COORDINATOR_NOT_AVAILABLE, f"{name} was deleted.")
        return topics[name]

    def _on_delta(self, delta: MetadataDelta) -> None:
        for part in (self._channel, self._lifecycle, self._proposals):
            part.on_delta(delta)

    async def _with_ids(self, command: Command) -> Command:
        """Draw a command's random ids, once, so that the controller can recognise it when it is sent again."""
        random = self._broker.env.random
        if isinstance(command, CreateTopics):
            topics = [
                replace(topic, id=topic.id or random_uuid(random)) async for topic in YieldBudget().over(command.topics)
            ]
            return replace(command, topics=topics)
        if isinstance(command, AdvanceClock) and not command.token:
            return replace(command, token=random.randrange(1, 2**63))
        return command

    @contextmanager
    def _time_limit(self, timeout_s: float) -> Iterator[None]:
        with trio.move_on_after(timeout_s) as scope:
            yield
        if scope.cancelled_caught:
            raise Refusal(ErrorCode.REQUEST_TIMED_OUT, f"The controller did not answer within {timeout_s:g} s.")

    @contextmanager
    def _joining(self) -> Iterator[None]:
        timeout_s = self._broker.settings["initial.broker.registration.timeout.ms"] / 1000
        with trio.move_on_after(timeout_s) as scope:
            yield
        if scope.cancelled_caught:
            reason = self._channel.last_failure
            raise CannotJoin(f"broker {self._broker.id} could not join its cluster within {timeout_s:g} s: {reason}")
