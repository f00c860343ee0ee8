"""Simulated members of groups, in the classic protocol and in that of KIP-848.

Each commits numbers that nobody else does, so that every read of an offset names its commit.
"""

import json
from itertools import count

import trio

from odradek.history.events import Assignment, Commit, CommittedRead, Outcome
from odradek.wire.errors import ErrorCode
from odradek.wire.messages.consumer_group_heartbeat import ConsumerGroupHeartbeatRequest, TopicPartitions
from odradek.wire.messages.heartbeat import HeartbeatRequest
from odradek.wire.messages.join_group import JoinGroupRequest, JoinGroupRequestProtocol
from odradek.wire.messages.offset_commit import (
    OffsetCommitRequest,
    OffsetCommitRequestPartition,
    OffsetCommitRequestTopic,
)
from odradek.wire.messages.sync_group import SyncGroupRequest, SyncGroupRequestAssignment
from tests.simulation.readers import committed_offsets
from tests.simulation.routing import GROUP, RETRIABLE, Router
from tests.simulation.topics import EVENTS, LEDGER, partitions_of

SUBSCRIBED = [EVENTS, LEDGER]
HEARTBEAT_S = 0.7
STALL_S = 4  # longer than a session
JOIN_EPOCH, LEAVE_EPOCH = 0, -1


class Member:
    GROUP_ID = COMMIT_VERSION = None

    def __init__(self, world, name):
        self.world = world
        self.router = Router(world, name)
        self.assignment = None

    async def _ask(self, request, version, timeout_s=1.5):
        return await self.router.insist(
            lambda: self.router.ask_coordinator(GROUP, self.GROUP_ID, request, version, timeout_s)
        )

    async def _work_until_the_next_heartbeat(self):
        world, partitions = self.world, self.assignment.partitions
        if partitions and world.is_loading:
            await self._commit_and_read(self.assignment, *world.random.choice(partitions))
        is_stalling = world.is_loading and world.random.random() < 0.04
        await trio.sleep(STALL_S if is_stalling else HEARTBEAT_S)
        if is_stalling and partitions:  # a zombie, which the group has replaced by now
            await self._commit_and_read(self.assignment, *partitions[0])

    async def _commit_and_read(self, assignment, topic, partition):
        history, place = self.world.history, {"group": self.GROUP_ID, "topic": topic, "partition": partition}
        who = {"generation": assignment.generation, "member": assignment.member}
        commit = history.add(Commit(offset=len(history.events), start=trio.current_time(), **who, **place))
        committed = OffsetCommitRequestPartition(partition_index=partition, committed_offset=commit.offset)
        request = OffsetCommitRequest(
            group_id=self.GROUP_ID,
            generation_id_or_member_epoch=assignment.generation,
            member_id=self.member_id,
            topics=[OffsetCommitRequestTopic(name=topic, partitions=[committed])],
        )
        response = await self.router.ask_coordinator(GROUP, self.GROUP_ID, request, self.COMMIT_VERSION)
        if response and (error := response.topics[0].partitions[0].error_code) not in RETRIABLE:
            commit.end, commit.outcome = trio.current_time(), Outcome.FAILED if error else Outcome.OK
            self.world.awaiting_acknowledgement.unpark_all()
        await read_committed_offsets(self.world, self.router, self.GROUP_ID, [(topic, partition)])


class ClassicMember(Member):
    GROUP_ID, COMMIT_VERSION = "classic", 7
    member_id = ""

    async def run(self):
        while True:
            self.assignment = await self._join()
            while self.assignment and await self._heartbeat():
                await self._work_until_the_next_heartbeat()
            self.assignment = None

    async def _ask(self, request, version, timeout_s=1.5):
        error, response = await super()._ask(request, version, timeout_s)
        if error == ErrorCode.UNKNOWN_MEMBER_ID:
            self.member_id = ""
        return error, response

    async def _join(self):
        request = JoinGroupRequest(
            group_id=self.GROUP_ID,
            member_id=self.member_id,
            session_timeout_ms=3000,
            rebalance_timeout_ms=3000,
            protocol_type="simulated",
            protocols=[JoinGroupRequestProtocol(name="spread")],
        )
        error, joined = await self._ask(request, 5, timeout_s=5)
        if error in (ErrorCode.NONE, ErrorCode.MEMBER_ID_REQUIRED):
            self.member_id = joined.member_id
        if error:
            return None
        partitions = self.world.random.sample(partitions_of(*SUBSCRIBED), 4)
        shares = [
            SyncGroupRequestAssignment(
                member_id=member.member_id, assignment=json.dumps(partitions[index :: len(joined.members)]).encode()
            )
            for index, member in enumerate(joined.members)
        ]
        who = {"group_id": self.GROUP_ID, "generation_id": joined.generation_id, "member_id": self.member_id}
        error, synced = await self._ask(SyncGroupRequest(assignments=shares, **who), 3, timeout_s=5)
        if error:
            return None
        own = [tuple(partition) for partition in json.loads(synced.assignment)]
        fields = {"group": self.GROUP_ID, "generation": joined.generation_id, "member": self.member_id}
        return self.world.history.add(Assignment(partitions=own, at=trio.current_time(), **fields))

    async def _heartbeat(self):
        generation = self.assignment.generation
        request = HeartbeatRequest(group_id=self.GROUP_ID, generation_id=generation, member_id=self.member_id)
        return not (await self._ask(request, 3))[0]


class ConsumerMember(Member):
    """A member of a KIP-848 group. It commits to a partition once more before it gives that up, as real clients do."""

    GROUP_ID, COMMIT_VERSION = "consumer", 9

    async def run(self):
        world, assignor = self.world, self.world.random.choice(["uniform", "range"])
        self.member_id = self.router.name  # it keeps its id, but the history tells one membership from the next
        for joins in count(1):
            self.assignment = self._given_up = None
            while await self._heartbeat(assignor, f"{self.router.name}/{joins}"):
                await self._work_until_the_next_heartbeat()
                if world.is_loading and world.random.random() < 0.06:
                    await self._leave()
                    break

    async def _heartbeat(self, assignor, name):
        """Returns whether it is a member. Every heartbeat is a full one, as that of a client after an error is."""
        before = self.assignment
        if before:
            before.revoked_at = trio.current_time()
        topic_ids = self.world.topic_ids
        owned = [TopicPartitions(topic_id=topic_ids[t], partitions=[i]) for t, i in before.partitions] if before else []
        request = self._request(
            before.generation if before else JOIN_EPOCH,
            rebalance_timeout_ms=3000,
            subscribed_topic_names=SUBSCRIBED,
            server_assignor=assignor,
            topic_partitions=owned,
        )
        error, response = await self._ask(request, 1)
        if error:
            assert error in (ErrorCode.FENCED_MEMBER_EPOCH, ErrorCode.UNKNOWN_MEMBER_ID), error
            return False
        names = {topic_id: name for name, topic_id in topic_ids.items()}
        own = [(names[t.topic_id], index) for t in response.assignment.topic_partitions for index in t.partitions]
        fields = {"group": self.GROUP_ID, "generation": response.member_epoch, "member": name}
        self.assignment = Assignment(partitions=own, at=trio.current_time(), is_incremental=True, **fields)
        self.world.history.add(self.assignment)
        for place in before.partitions if before else ():
            if place not in own:
                await self._commit_and_read(before, *place)
                self._given_up = before, place
        if self._given_up and self._given_up[0].generation < before.generation:
            (stale, place), self._given_up = self._given_up, None
            await self._commit_and_read(stale, *place)  # a commit that was held up until after the handover
        return True

    async def _leave(self):
        self.assignment = None
        await self._ask(self._request(LEAVE_EPOCH), 1)
        await self.world.pause(2)

    def _request(self, epoch, **fields):
        return ConsumerGroupHeartbeatRequest(
            group_id=self.GROUP_ID, member_id=self.member_id, member_epoch=epoch, **fields
        )


def is_settled(members):
    """Whether the members of one group agree on the generation, and own each partition once."""
    assignments = [member.assignment for member in members]
    if not all(assignments) or len({assignment.generation for assignment in assignments}) > 1:
        return False
    owned = sorted(partition for assignment in assignments for partition in assignment.partitions)
    return owned == sorted(partitions_of(*SUBSCRIBED))


async def read_committed_offsets(world, router, group, partitions):
    start = trio.current_time()
    for (topic, partition), offset in (await committed_offsets(router, group, partitions)).items():
        place = {"group": group, "topic": topic, "partition": partition}
        world.history.add(CommittedRead(offset=offset, start=start, end=trio.current_time(), **place))
