"""Elects a leader for each partition with no ISR or ELR, by asking its replicas for their log end offsets (KIP-966)."""

import math
from functools import partial
from typing import Final

import trio

from odradek.broker.controller.writer import MetadataWriter
from odradek.broker.metadata.context import BrokerContext
from odradek.broker.metadata.peers import Peers
from odradek.broker.network.interfaces import ConnectionFailed
from odradek.coordinator.controller.image import MetadataDelta, Topic
from odradek.coordinator.controller.recovery import LogEnd, LogEnds, elect_by_logs, needs_recovery, replicas_to_hear
from odradek.wire.messages.replica_log_ends import Replica, ReplicaLogEndsRequest

_RETRY_S: Final = 1


class UncleanRecovery:
    def __init__(self, broker: BrokerContext, writer: MetadataWriter, peers: Peers) -> None:
        self._broker = broker
        self._peers = peers
        self._writer = writer
        self._timeout_s: float = broker.settings["unclean.recovery.timeout.ms"] / 1000
        self._leaderless: dict[
            tuple[bytes, int], float
        ] = {}  # (topic id, partition) -> when the wait for all replicas ends
        self._wake = trio.Event()

    def on_delta(self, delta: MetadataDelta) -> None:
        for topic, index in delta.partitions:
            self._note(topic, index)
        for topic in delta.deleted_topics:
            for index in range(len(topic.partitions)):
                self._leaderless.pop((topic.id, index), None)
        if self._leaderless and (delta.partitions or delta.brokers):
            self._wake.set()

    async def run(self) -> None:
        for topic in self._broker.metadata.image.topics.values():
            for index in range(len(topic.partitions)):
                self._note(topic, index)
        while True:
            self._wake = trio.Event()
            now = trio.current_time()
            next_look = min((end for end in self._leaderless.values() if end > now), default=math.inf)
            if ready := self._ready(now):
                await self._ask_and_elect(ready)
                next_look = trio.current_time() + _RETRY_S if self._leaderless else math.inf
            with trio.move_on_at(next_look):
                await self._wake.wait()

    def _note(self, topic: Topic, index: int) -> None:
        if needs_recovery(topic.partitions[index]):
            self._leaderless.setdefault((topic.id, index), trio.current_time() + self._timeout_s)
        else:
            self._leaderless.pop((topic.id, index), None)

    def _ready(self, now: float) -> list[tuple[LogEnds, list[int]]]:
        """The partitions whose replicas are back, each with the brokers to ask."""
        image = self._broker.metadata.image
        ready = []
        for (topic_id, index), deadline in self._leaderless.items():
            state = image.topics_by_id[topic_id].partitions[index]
            if replicas := replicas_to_hear(state, image.is_live, waits_for_all=now < deadline):
                ready.append((LogEnds(topic_id, index, state.leader_epoch, {}), replicas))
        return ready

    async def _ask_and_elect(self, ready: list[tuple[LogEnds, list[int]]]) -> None:
        by_broker: dict[int, list[LogEnds]] = {}
        for logs, replicas in ready:
            for broker_id in replicas:
                by_broker.setdefault(broker_id, []).append(logs)
        broker_epochs: dict[int, int] = {}
        async with trio.open_nursery() as nursery:
            for broker_id, partitions in by_broker.items():
                nursery.start_soon(self._ask, broker_id, partitions, broker_epochs)
        if answered := [logs for logs, replicas in ready if len(logs.ends) == len(replicas)]:
            recovered = await self._writer.execute(
                partial(elect_by_logs, partitions=answered, broker_epochs=broker_epochs)
            )
            if recovered:
                self._broker.log.info(
                    "Compared the replicas' logs to elect leaders for %d partition(s)", len(recovered)
                )

    async def _ask(self, broker_id: int, partitions: list[LogEnds], broker_epochs: dict[int, int]) -> None:
        request = ReplicaLogEndsRequest(
            revision=self._broker.metadata.image.revision,
            replicas=[Replica(topic_id=logs.topic_id, partition_index=logs.partition) for logs in partitions],
        )
        timeout_s = self._broker.settings["broker.session.timeout.ms"] / 1000
        try:
            response = await self._peers.request(broker_id, request, 0, timeout_s)
        except ConnectionFailed:
            return
        broker_epochs[broker_id] = response.broker_epoch
        for logs, end in zip(partitions, response.ends, strict=False):  # a refusal of the whole request has no ends
            if not end.error_code:
                logs.ends[broker_id] = LogEnd(end.last_epoch, end.end_offset)
