"""For partitions that no replica can be trusted with, ask the replicas where their logs end and elect the best."""

import math
from functools import partial
from typing import Final

import trio

from odradek.broker.controller.writer import MetadataWriter
from odradek.broker.metadata.context import BrokerContext
from odradek.broker.metadata.peers import Peers
from odradek.broker.network.interfaces import ConnectionFailed
from odradek.coordinator.controller.image import MetadataDelta, Topic
from odradek.coordinator.controller.recovery import LogEnd, Poll, elect_by_logs, needs_recovery, replicas_to_hear
from odradek.wire.messages.replica_log_ends import Replica, ReplicaLogEndsRequest

_RETRY_S: Final = 1


class UncleanRecovery:
    def __init__(self, broker: BrokerContext, writer: MetadataWriter, peers: Peers) -> None:
        self._broker = broker
        self._peers = peers
        self._writer = writer
        self._patience_s: float = broker.settings["unclean.recovery.timeout.ms"] / 1000
        self._stranded: dict[tuple[bytes, int], float] = {}  # (topic id, partition) -> when patience ends
        self._wake = trio.Event()

    def on_delta(self, delta: MetadataDelta) -> None:
        for topic, index in delta.partitions:
            self._note(topic, index)
        for topic in delta.deleted_topics:
            for index in range(len(topic.partitions)):
                self._stranded.pop((topic.id, index), None)
        if self._stranded and (delta.partitions or delta.brokers):
            self._wake.set()

    async def run(self) -> None:
        for topic in self._broker.metadata.image.topics.values():
            for index in range(len(topic.partitions)):
                self._note(topic, index)
        while True:
            self._wake = trio.Event()
            now = trio.current_time()
            next_look = min((end for end in self._stranded.values() if end > now), default=math.inf)
            if ready := self._ready(now):
                await self._poll_and_elect(ready)
                next_look = trio.current_time() + _RETRY_S if self._stranded else math.inf
            with trio.move_on_at(next_look):
                await self._wake.wait()

    def _note(self, topic: Topic, index: int) -> None:
        if needs_recovery(topic.partitions[index]):
            self._stranded.setdefault((topic.id, index), trio.current_time() + self._patience_s)
        else:
            self._stranded.pop((topic.id, index), None)

    def _ready(self, now: float) -> list[tuple[Poll, list[int]]]:
        """An empty poll, and whom to ask, for each partition whose replicas are back."""
        image = self._broker.metadata.image
        ready = []
        for (topic_id, index), patient_until in self._stranded.items():
            state = image.topics_by_id[topic_id].partitions[index]
            if replicas := replicas_to_hear(state, image.is_live, patient=now < patient_until):
                ready.append((Poll(topic_id, index, state.leader_epoch, {}), replicas))
        return ready

    async def _poll_and_elect(self, ready: list[tuple[Poll, list[int]]]) -> None:
        by_broker: dict[int, list[Poll]] = {}
        for poll, replicas in ready:
            for broker_id in replicas:
                by_broker.setdefault(broker_id, []).append(poll)
        broker_epochs: dict[int, int] = {}
        async with trio.open_nursery() as nursery:
            for broker_id, polls in by_broker.items():
                nursery.start_soon(self._ask, broker_id, polls, broker_epochs)
        if answered := [poll for poll, replicas in ready if len(poll.ends) == len(replicas)]:
            recovered = await self._writer.execute(partial(elect_by_logs, polls=answered, broker_epochs=broker_epochs))
            if recovered:
                self._broker.log.info(
                    "Compared the replicas' logs to elect leaders for %d partition(s)", len(recovered)
                )

    async def _ask(self, broker_id: int, polls: list[Poll], broker_epochs: dict[int, int]) -> None:
        request = ReplicaLogEndsRequest(
            revision=self._broker.metadata.image.revision,
            replicas=[Replica(topic_id=poll.topic_id, partition_index=poll.partition) for poll in polls],
        )
        timeout_s = self._broker.settings["broker.session.timeout.ms"] / 1000
        try:
            response = await self._peers.request(broker_id, request, 0, timeout_s)
        except ConnectionFailed:
            return
        broker_epochs[broker_id] = response.broker_epoch
        for poll, end in zip(polls, response.ends, strict=False):  # a refusal of the whole request has no ends
            if not end.error_code:
                poll.ends[broker_id] = LogEnd(end.last_epoch, end.end_offset)
