"""Simulated members of a share group. They accept most records, release or reject some, and at times stall."""

import trio

from odradek.coordinator.controller.commands import SetConfigs
from odradek.coordinator.groups.settings import GROUP_RESOURCE
from odradek.coordinator.share_partition.states import AcknowledgeType
from odradek.wire.errors import ErrorCode
from odradek.wire.messages import share_acknowledge, share_fetch
from odradek.wire.messages.describe_share_group_offsets import (
    DescribeShareGroupOffsetsRequest,
    DescribeShareGroupOffsetsRequestGroup,
)
from odradek.wire.messages.share_group_heartbeat import ShareGroupHeartbeatRequest
from odradek.wire.records.batch import iter_batches
from odradek.wire.records.record import read_records
from tests.simulation.deliveries import LOCK_S, Delivery, Session
from tests.simulation.readers import LATEST, offset_at
from tests.simulation.routing import GROUP, Router
from tests.simulation.topics import EVENTS, LEDGER, partitions_of

SHARE_GROUP = "share"
SHARED = EVENTS, LEDGER
_GROUP_SETTINGS = {"share.auto.offset.reset": "earliest", "share.isolation.level": "read_committed"}
_HEARTBEAT_S = 0.7
_POISON_EVERY = 23  # such a record is released each time


async def configure(world):
    def is_known():
        return all((GROUP_RESOURCE, SHARE_GROUP) in node.metadata.image.configs for node in world.nodes)

    await world.submit(SetConfigs(GROUP_RESOURCE, SHARE_GROUP, dict(_GROUP_SETTINGS)))
    await world.until(is_known)


class Sharer:
    def __init__(self, world, name):
        self.world = world
        self.name = name
        self.assigned = []
        self.router = Router(world, name)
        self.router.on_abandoned = self._on_abandoned
        self._sessions = {}  # by broker

    async def run(self):
        async with trio.open_nursery() as nursery:
            nursery.start_soon(self._stay_in_the_group)
            while True:
                if self.assigned:
                    await self._work_on(self.world.random.choice(self.assigned))
                await self.world.pause(0.2)

    async def _stay_in_the_group(self):
        router, epoch = Router(self.world, self.name), 0
        names = {topic_id: name for name, topic_id in self.world.topic_ids.items()}
        while True:
            if epoch and self.world.is_loading and self.world.random.random() < 0.04:
                epoch = -1
            request = ShareGroupHeartbeatRequest(
                group_id=SHARE_GROUP, member_id=self.name, member_epoch=epoch, subscribed_topic_names=list(SHARED)
            )
            error, response = await router.insist(lambda r=request: router.ask_coordinator(GROUP, SHARE_GROUP, r))
            assert error in (ErrorCode.NONE, ErrorCode.FENCED_MEMBER_EPOCH, ErrorCode.UNKNOWN_MEMBER_ID), error
            topics = response.assignment.topic_partitions if response.assignment else ()
            self.assigned = [(names[topic.topic_id], index) for topic in topics for index in topic.partitions]
            epoch = max(response.member_epoch, 0)
            await trio.sleep(_HEARTBEAT_S)

    async def _work_on(self, place):
        """Acknowledge each fetch by itself, or with the next one."""
        leader, random = await self.router.leader_of(*place), self.world.random
        held = [] if leader is None else await self._fetch(leader, place, [])
        while held:
            is_stalling = self.world.is_loading and random.random() < 0.03
            await trio.sleep(1.5 * LOCK_S if is_stalling else random.uniform(0, 0.1))
            if self._sessions.get(leader) is not held[0].session:
                return
            if random.random() < 0.5:
                await self._acknowledge(leader, place, held)
                return
            held = await self._fetch(leader, place, held)

    async def _fetch(self, leader, place, held):
        random, ids = self.world.random, self.world.topic_ids
        session = self._sessions.setdefault(leader, Session())
        partition = share_fetch.FetchPartition(partition_index=place[1], acknowledgement_batches=self._verdicts(held))
        left = [session.place] if session.place not in (None, place) else []
        request = share_fetch.ShareFetchRequest(
            max_wait_ms=200,
            min_bytes=1,
            max_records=random.choice([3, 10, 40]),
            batch_size=random.choice([2, 40]),
            share_acquire_mode=random.randrange(2),
            topics=[share_fetch.FetchTopic(topic_id=ids[place[0]], partitions=[partition])],
            forgotten_topics_data=[share_fetch.ForgottenTopic(topic_id=ids[t], partitions=[i]) for t, i in left],
        )
        session.place, asked_at, first_epoch = place, trio.current_time(), self._leader_epoch(leader, place)
        if (data := await self._ask(leader, request)) is None:
            return []
        epochs = first_epoch, self._leader_epoch(leader, place)
        self._confirm(held, data.acknowledge_error_code, epochs[1])
        ids_by_offset = {
            record.offset: record.headers[0][1].decode()
            for header, batch in iter_batches(data.records)
            if not header.is_control
            for record in read_records(batch)
        }
        acquired = [
            Delivery(
                place,
                offset,
                ids_by_offset.get(offset),
                each.delivery_count,
                session,
                epochs,
                asked_at,
                trio.current_time(),
            )
            for each in data.acquired_records
            for offset in range(each.first_offset, each.last_offset + 1)
        ]
        self.world.deliveries.made += acquired
        if data.error_code:
            await self.router.back_off()
        return acquired

    async def _acknowledge(self, leader, place, held):
        partition = share_acknowledge.AcknowledgePartition(
            partition_index=place[1], acknowledgement_batches=self._verdicts(held)
        )
        topic = share_acknowledge.AcknowledgeTopic(topic_id=self.world.topic_ids[place[0]], partitions=[partition])
        if data := await self._ask(leader, share_acknowledge.ShareAcknowledgeRequest(topics=[topic])):
            self._confirm(held, data.error_code, self._leader_epoch(leader, place))

    async def _ask(self, leader, request):
        """Send within the session. Returns the answer about the one partition, if there is one."""
        session, asked_at = self._sessions[leader], trio.current_time()
        request.group_id, request.member_id, request.share_session_epoch = SHARE_GROUP, self.name, session.epoch
        response = await self.router.ask(leader, request)
        if response is None or response.error_code:
            del self._sessions[leader]
            await self.router.back_off()
            return None
        session.epoch, session.alive_at = session.epoch + 1, asked_at
        return next((partition for topic in response.responses for partition in topic.partitions), None)

    def _verdicts(self, held):
        batches = []
        for delivery in held:
            if delivery.id is None:
                delivery.verdict = AcknowledgeType.GAP
            elif delivery.offset % _POISON_EVERY == 7:
                delivery.verdict = AcknowledgeType.RELEASE
            else:
                kinds = AcknowledgeType.ACCEPT, AcknowledgeType.RELEASE, AcknowledgeType.REJECT
                [delivery.verdict] = self.world.random.choices(kinds, (17, 2, 1))
            delivery.acknowledged_at = trio.current_time()
            if not batches or batches[-1].last_offset + 1 != delivery.offset:
                batches.append(share_acknowledge.AcknowledgementBatch(first_offset=delivery.offset))
            batches[-1].last_offset = delivery.offset
            batches[-1].acknowledge_types.append(int(delivery.verdict))
        return batches

    def _confirm(self, held, error_code, leader_epoch):
        if held and not error_code and leader_epoch is not None:
            for delivery in held:
                delivery.confirmed = trio.current_time(), leader_epoch
            self.world.awaiting_acknowledgement.unpark_all()

    def _leader_epoch(self, broker_id, place):
        """The partition's epoch as that broker knows it, which no answer says."""
        node = self.world.machines[broker_id].node
        state = node and node.metadata.image.partition(*place)
        return state.leader_epoch if state else None

    def _on_abandoned(self, broker_id, connection, request):
        if isinstance(request, share_fetch.ShareFetchRequest):
            self.world.deliveries.lost_fetches[self._sessions[broker_id].place] += 1


def is_drained(world):
    """Whether each leader has nothing left to deliver."""
    for topic, index in partitions_of(*SHARED):
        machine = world.machines.get(world.image.partition(topic, index).leader)
        leader = (
            machine and machine.node and machine.node.share_partitions.get(SHARE_GROUP, (world.topic_ids[topic], index))
        )
        if not leader or leader.state.in_flight.start_offset < leader.partition.log.end_offset:
            return False
    return True


async def read_lags(world, router):
    request = DescribeShareGroupOffsetsRequest(
        groups=[DescribeShareGroupOffsetsRequestGroup(group_id=SHARE_GROUP, topics=None)]
    )

    def error_of(response):
        [group] = response.groups
        return max([group.error_code, *(each.error_code for topic in group.topics for each in topic.partitions)])

    error, response = await router.insist(lambda: router.ask_coordinator(GROUP, SHARE_GROUP, request), error_of)
    assert not error, error
    for topic in response.groups[0].topics:
        for each in topic.partitions:
            end = await offset_at(router, topic.topic_name, each.partition_index, LATEST)
            world.deliveries.lags[topic.topic_name, each.partition_index] = each.lag, end
