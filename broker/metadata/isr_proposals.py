"""Sends a leader's ISR proposals to the controller, in batches. Kafka's counterpart is `AlterPartitionManager`.

A reply that is lost, or comes from a controller that has been replaced, proves nothing. So a proposal is settled only
when the cache shows a later partition epoch: from then on no copy of it can be accepted.
"""

from typing import Final

import msgspec
import trio

from odradek.broker.metadata.context import BrokerContext
from odradek.broker.metadata.controller_channel import ControllerChannel
from odradek.broker.metadata.lifecycle import BrokerLifecycle
from odradek.broker.metadata.peers import Peers
from odradek.coordinator.controller.image import MetadataDelta
from odradek.wire.errors import ErrorCode, Refusal
from odradek.wire.messages.alter_partition import (
    AlterPartitionRequest,
    AlterPartitionResponse,
    BrokerState,
    PartitionData,
    TopicData,
)

_RESEND_S: Final = 1


class _Proposal(msgspec.Struct):
    data: PartitionData
    settled: trio.Event = msgspec.field(default_factory=trio.Event)


class IsrProposals:
    def __init__(
        self, broker: BrokerContext, channel: ControllerChannel, peers: Peers, lifecycle: BrokerLifecycle
    ) -> None:
        self._broker = broker
        self._peers = peers
        self._lifecycle = lifecycle
        self._channel = channel
        self._open: dict[tuple[bytes, int], _Proposal] = {}
        self._added = trio.Event()

    async def propose(
        self, topic_id: bytes, index: int, leader_epoch: int, partition_epoch: int, new_isr: dict[int, int]
    ) -> None:
        topic = self._broker.metadata.image.topics_by_id.get(topic_id)
        if topic and topic.partitions[index].partition_epoch <= partition_epoch:
            members = [BrokerState(broker_id=broker_id, broker_epoch=epoch) for broker_id, epoch in new_isr.items()]
            data = PartitionData(
                partition_index=index,
                leader_epoch=leader_epoch,
                partition_epoch=partition_epoch,
                new_isr_with_epochs=members,
            )
            proposal = self._open.setdefault((topic_id, index), _Proposal(data))
            self._added.set()
            await proposal.settled.wait()
        else:
            await trio.lowlevel.checkpoint()
        if topic is None or topic_id not in self._broker.metadata.image.topics_by_id:
            raise Refusal(ErrorCode.UNKNOWN_TOPIC_ID)
        state = topic.partitions[index]
        # The proposal may have completed a reassignment, which drops the old replicas in the same step.
        if sorted(state.isr) != sorted(replica for replica in new_isr if replica in state.replicas):
            raise Refusal(ErrorCode.INVALID_UPDATE_VERSION, "the controller did not accept the new ISR")

    def on_delta(self, delta: MetadataDelta) -> None:
        if not self._open:
            return
        deleted = [(topic, index) for topic in delta.deleted_topics for index in range(len(topic.partitions))]
        for topic, index in (*delta.partitions, *deleted):  # every change of a partition raises its epoch
            if proposal := self._open.pop((topic.id, index), None):
                proposal.settled.set()

    async def run(self) -> None:
        while True:
            if not self._open:
                await self._added.wait()
            self._added = trio.Event()
            if self._open:
                await self._channel.call(self._send)
                with trio.move_on_after(_RESEND_S):
                    await self._added.wait()

    async def _send(self, controller_id: int) -> AlterPartitionResponse:
        by_topic: dict[bytes, list[PartitionData]] = {}
        for (topic_id, _), proposal in self._open.items():
            by_topic.setdefault(topic_id, []).append(proposal.data)
        request = AlterPartitionRequest(
            broker_id=self._broker.id,
            broker_epoch=self._lifecycle.epoch,
            topics=[TopicData(topic_id=topic_id, partitions=partitions) for topic_id, partitions in by_topic.items()],
        )
        timeout_s = self._broker.settings["broker.session.timeout.ms"] / 1000
        return await self._peers.request(controller_id, request, request.api.max_version, timeout_s)
