"""`node.controller`: all that a broker has to do with the controller, whether that is another broker or itself."""

from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import TYPE_CHECKING

import msgspec
import trio
from msgspec.structs import replace

from odradek.broker.controller.active_controller import ActiveController
from odradek.broker.controller.election import ControllerElection
from odradek.broker.metadata.controller_channel import ControllerChannel
from odradek.broker.metadata.isr_proposals import IsrProposals
from odradek.broker.metadata.lifecycle import NO_EPOCH, BrokerLifecycle, CannotJoin
from odradek.broker.network.yield_budget import YieldBudget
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
from odradek.wire.errors import ErrorCode, Refusal
from odradek.wire.messages.allocate_producer_ids import AllocateProducerIdsRequest
from odradek.wire.messages.envelope import EnvelopeRequest
from odradek.wire.uuids import random_uuid

if TYPE_CHECKING:
    from odradek.broker.hosting.node import Node


class ControllerClient:
    def __init__(self, node: "Node") -> None:
        self._node = node
        self._channel = ControllerChannel(node)
        self._election = ControllerElection(node)
        self._membership = BrokerLifecycle(node, self._channel)
        self._proposals = IsrProposals(node, self._channel)

    @property
    def broker_epoch(self) -> int:
        return self._membership.epoch

    @property
    def is_controller(self) -> bool:
        return self._election.office is not None

    def controller_silence_s(self) -> float:
        return self._membership.controller_silence_s()

    def office(self) -> ActiveController:
        """For the handlers of requests to the controller. Raises NOT_CONTROLLER."""
        if self._election.office is None:
            raise Refusal(ErrorCode.NOT_CONTROLLER)
        return self._election.office

    def stand_aside(self, aside: bool) -> None:
        """For tests that cut this broker off: resign and stop campaigning, as if the store were out of reach too."""
        self._election.stand_aside(aside)

    async def run(self, task_status: trio.TaskStatus[None] = trio.TASK_STATUS_IGNORED) -> None:
        """Has started once the broker is registered. It stays fenced until `until_unfenced`. Raises `CannotJoin`."""
        node = self._node
        node.metadata.subscribe(self._on_delta)
        registration = BrokerInfo(
            node.id, NO_EPOCH, node.endpoints, node.settings["broker.rack"], incarnation=random_uuid(node.env.random)
        )
        marker = node.folder.clean_shutdown_epoch
        clean_shutdown_epoch = NO_EPOCH if marker is None else marker
        node.tasks.start_soon(self._election.run, registration, clean_shutdown_epoch)
        with self._joining():
            await self._membership.register(registration, clean_shutdown_epoch)
        node.tasks.start_soon(self._proposals.run)
        task_status.started()
        await self._membership.keep_alive()
        raise CannotJoin(self._membership.id_is_taken())

    async def until_unfenced(self) -> None:
        """Tell the controller that this broker can serve, and wait until it may."""
        self._membership.declare_ready()
        with self._joining():
            await self._node.metadata.until(lambda: not self._membership.is_fenced)
        topics = self._node.metadata.image.topics.values()
        if any(state.leader == NO_LEADER for topic in topics for state in topic.partitions):
            with suppress(Refusal):  # thousands of partitions get their leaders in several commits
                await self.catch_up(self._node.settings["broker.session.timeout.ms"] / 1000)

    def leave(self) -> None:
        """Ask to be fenced, and stay so for the rest of this life."""
        self._membership.declare_leaving()

    async def controlled_shutdown(self) -> None:
        """Have this broker's leaderships moved. If no controller answers, they will be when its session times out."""
        if not self._node.settings["controlled.shutdown.enable"]:
            return
        self.leave()
        with trio.move_on_after(self._node.settings["broker.session.timeout.ms"] / 1000):
            await self._node.metadata.until(lambda: self._membership.is_fenced)
            return
        self._node.log.warning("Stopping without handing over leaderships: %s", self._channel.last_failure)

    async def submit(self, command: Command, timeout_s: float = 30) -> list[Verdict]:
        """Have the controller carry out a command, and return when this broker's view shows the result.

        Raises the command's `Refusal`, or REQUEST_TIMED_OUT, after which it may still take effect.
        """
        request = EnvelopeRequest(request_data=msgspec.msgpack.encode(await self._with_ids(command)))
        with self._time_limit(timeout_s):
            response = await self._channel.call(lambda to: self._node.peers.request(to, request, 0, timeout_s))
            if response.error_code or response.response_data is None:
                raise Refusal(ErrorCode(response.error_code))
            reply = msgspec.msgpack.decode(response.response_data, type=Reply)
            await self._node.metadata.reach(reply.revision)
        if reply.code:
            raise Refusal(reply.code, reply.message)
        return reply.verdicts

    async def catch_up(self, timeout_s: float = 30) -> None:
        """Return when the view is as new as the controller's was at this call."""
        await self.submit(CatchUp(), timeout_s)

    async def alter_partition(
        self, topic_id: bytes, index: int, leader_epoch: int, partition_epoch: int, new_isr: dict[int, int]
    ) -> None:
        """Propose an ISR, as broker ids with the broker epochs seen in their fetches (-1 for none).

        It waits as long as it takes. Whether it returns or raises `Refusal`, the view then shows the outcome.
        """
        await self._proposals.propose(topic_id, index, leader_epoch, partition_epoch, new_isr)

    async def allocate_producer_ids(self, timeout_s: float = 30) -> range:
        request = AllocateProducerIdsRequest(broker_id=self._node.id, broker_epoch=self.broker_epoch)
        with self._time_limit(timeout_s):
            response = await self._channel.call(lambda to: self._node.peers.request(to, request, 0, timeout_s))
        if response.error_code:
            raise Refusal(ErrorCode(response.error_code))
        return range(response.producer_id_start, response.producer_id_start + response.producer_id_len)

    async def ensure_internal_topic(self, name: str, timeout_s: float = 5) -> Topic:
        """Raises COORDINATOR_NOT_AVAILABLE, as when there are fewer brokers than the topic needs replicas."""
        topics = self._node.metadata.image.topics
        if name not in topics:
            try:
                await self.submit(CreateInternalTopic(name, random_uuid(self._node.env.random)), timeout_s)
            except Refusal as refusal:
                raise Refusal(ErrorCode.COORDINATOR_NOT_AVAILABLE, f"Cannot create {name}: {refusal}") from refusal
        if name not in topics:
            raise Refusal(ErrorCode.COORDINATOR_NOT_AVAILABLE, f"{name} was deleted.")
        return topics[name]

    def _on_delta(self, delta: MetadataDelta) -> None:
        for part in (self._channel, self._election, self._membership, self._proposals):
            part.on_delta(delta)

    async def _with_ids(self, command: Command) -> Command:
        """Random ids are drawn once, here, so that the controller can recognise a command that is sent again."""
        random = self._node.env.random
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
        timeout_s = self._node.settings["initial.broker.registration.timeout.ms"] / 1000
        with trio.move_on_after(timeout_s) as scope:
            yield
        if scope.cancelled_caught:
            reason = self._channel.last_failure
            raise CannotJoin(f"broker {self._node.id} could not join its cluster within {timeout_s:g} s: {reason}")
