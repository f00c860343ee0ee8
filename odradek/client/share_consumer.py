"""Reading topics as a member of a share group (KIP-932). A round lasts while its partitions and their leaders do."""

import uuid
from collections.abc import Awaitable, Callable, Sequence
from contextlib import suppress

import trio

from odradek.client.addresses import Address
from odradek.client.cluster_client import Backoff, ClusterClient
from odradek.client.errors import Failure, RetriableError, Unreachable, check, failure_of
from odradek.client.fetcher import Chunk
from odradek.client.offsets import Offsets
from odradek.client.share_session import Acquired, Outcome, ShareSession
from odradek.client.topic_partition import TopicPartition
from odradek.wire.errors import ErrorCode
from odradek.wire.messages.share_group_heartbeat import ShareGroupHeartbeatRequest, ShareGroupHeartbeatResponse
from odradek.wire.uuids import uuid_text

Deliver = Callable[[Chunk], Awaitable[None]]

_MOST_RECORDS = 500
_LEAVING_EPOCH = -1
_UNASSIGNED_HEARTBEAT_S = 0.2  # a new group's partitions come with a later heartbeat than the first
_EMPTY_FETCHES_FOR_DRAINED = 2  # a leader may answer the first while it still loads the group's state
_TIME_TO_FINISH_S = 5
_LOOK_AGAIN_S = 0.05


class ShareConsumer:
    def __init__(
        self, cluster: ClusterClient, group: str, topics: Sequence[str], outcome: Outcome, limit: int | None
    ) -> None:
        """Each delivered record is acknowledged with `outcome`. It asks for no more records than `limit`."""
        self.offsets_done, self.offsets_due = 0, limit
        self.commit_failure: Failure | None = None
        """Why some delivered records may not have been acknowledged."""
        self._cluster, self._group, self._topics, self._outcome = cluster, group, list(topics), outcome
        self._id, self._epoch = uuid_text(uuid.uuid4().bytes), 0
        self._assigned: list[tuple[bytes, int]] = []
        self._round_is_over = trio.Event()
        self._delivering = trio.Lock()
        self._delivered: Offsets = {}
        self._empty_fetches: dict[Address, int] = {}
        self._backoff = Backoff(cluster)

    def delivered(self, tp: TopicPartition, next_offset: int) -> None:
        self._delivered[tp] = next_offset

    async def run(self, deliver: Deliver) -> None:
        """Pass records to `deliver`, which calls `delivered`. However this ends, the member leaves."""
        for name in set(self._topics) - (await self._cluster.existing(self._topics)).keys():
            self._cluster.warn(f"topic {name!r} does not exist: waiting for it")
        try:
            async with trio.open_nursery() as nursery:
                nursery.start_soon(self._keep_up)
                while True:
                    await self._round(deliver)
        finally:
            with suppress(Failure), trio.move_on_after(_TIME_TO_FINISH_S) as scope:
                scope.shield = True
                if self._epoch:
                    await self._heartbeat(_LEAVING_EPOCH)

    async def until_idle(self, idle_s: float) -> None:
        """Return when `idle_s` have passed and no leader has a record for us, or raise. Cancel it when records come."""
        await trio.sleep(idle_s)
        await self._cluster.require(self._topics)
        self._empty_fetches = dict.fromkeys(self._empty_fetches, 0)
        with trio.move_on_after(self._cluster.timeout_s):
            while min(self._empty_fetches.values(), default=0) < _EMPTY_FETCHES_FOR_DRAINED:
                await trio.sleep(_LOOK_AGAIN_S)
            return
        raise self._backoff.last_error or Unreachable("the brokers do not say whether there are more records")

    async def _heartbeat(self, epoch: int) -> ShareGroupHeartbeatResponse:
        def read(response: ShareGroupHeartbeatResponse) -> ShareGroupHeartbeatResponse:
            if response.error_code not in (ErrorCode.UNKNOWN_MEMBER_ID, ErrorCode.FENCED_MEMBER_EPOCH):
                check(response.error_code, f"group {self._group!r}", response.error_message)
            return response

        topics = self._topics if epoch == 0 else None
        request = ShareGroupHeartbeatRequest(
            group_id=self._group, member_id=self._id, member_epoch=epoch, subscribed_topic_names=topics
        )
        return await self._cluster.at_coordinator(self._group, request, read)

    async def _keep_up(self) -> None:
        while True:
            response = await self._heartbeat(self._epoch)
            self._epoch = 0 if response.error_code else response.member_epoch
            if response.assignment:
                topics = response.assignment.topic_partitions
                assigned = sorted((topic.topic_id, index) for topic in topics for index in topic.partitions)
                if assigned != self._assigned:
                    self._assigned = assigned
                    self._round_is_over.set()
            is_settled = self._assigned and self._epoch
            await trio.sleep(response.heartbeat_interval_ms / 1000 if is_settled else _UNASSIGNED_HEARTBEAT_S)

    async def _round(self, deliver: Deliver) -> None:
        is_over = self._round_is_over = trio.Event()
        names = {topic.topic_id: name for name, topic in (await self._cluster.existing(self._topics)).items()}
        partitions = [TopicPartition(names[topic_id], at) for topic_id, at in self._assigned if topic_id in names]
        led, leaderless = self._cluster.by_leader(partitions)
        problems = [failure_of(ErrorCode.LEADER_NOT_AVAILABLE, str(tp)) for tp in leaderless[:1]]
        self._empty_fetches = {} if problems else dict.fromkeys(led, 0)

        async def follow(leader: Address) -> None:
            session = ShareSession(self._cluster, leader, self._group, self._id, led[leader])
            try:
                while await self._fetch(session, leader, deliver) and not (problems or is_over.is_set()):
                    self._backoff.renew()
            except RetriableError as problem:
                problems.append(problem)
            finally:
                with suppress(Failure), trio.move_on_after(_TIME_TO_FINISH_S) as scope:
                    scope.shield = True
                    await session.close()

        async with trio.open_nursery() as nursery:
            for leader in led:
                nursery.start_soon(follow, leader)
        if problems:
            self._empty_fetches = {}
            await self._backoff.pause(problems[0])
        elif not led:
            with trio.move_on_after(1):  # the topic may be one that our broker has yet to hear of
                await is_over.wait()

    async def _fetch(self, session: ShareSession, leader: Address, deliver: Deliver) -> bool:
        """Fetch, deliver and acknowledge once. False if the session is lost."""
        await trio.lowlevel.checkpoint()  # a fetch that is sent and then cancelled counts as a delivery
        left = _MOST_RECORDS if self.offsets_due is None else self.offsets_due - self.offsets_done
        acquired = await session.acquire(max(1, min(left, _MOST_RECORDS)))
        outcomes: dict[TopicPartition, dict[int, Outcome]] = {}
        try:
            for each in acquired:
                await self._deliver(each, deliver, outcomes)
        finally:
            if outcomes:
                await self._acknowledge(session, outcomes)
        if session.problem:
            raise session.problem
        if leader in self._empty_fetches:
            self._empty_fetches[leader] = 0 if acquired else self._empty_fetches[leader] + 1
        return session.is_open

    async def _deliver(
        self, acquired: Acquired, deliver: Deliver, outcomes: dict[TopicPartition, dict[int, Outcome]]
    ) -> None:
        first, chunk = acquired
        async with self._delivering:
            self._delivered[chunk.tp] = first
            try:
                await deliver(chunk)
            finally:
                end = self._delivered[chunk.tp]
                done = {record.offset: self._outcome for record in chunk.records if record.offset < end}
                self.offsets_done += len(done)
                if end > first:
                    outcomes.setdefault(chunk.tp, {}).update(dict.fromkeys(range(first, end), Outcome.GAP) | done)

    async def _acknowledge(self, session: ShareSession, outcomes: dict[TopicPartition, dict[int, Outcome]]) -> None:
        """It cannot be tried again: a lost session or an expired lock has released the records."""
        again = "so the group may get some printed records again"
        with trio.move_on_after(_TIME_TO_FINISH_S) as scope:
            scope.shield = True
            try:
                await session.acknowledge(outcomes)
            except Failure as failure:
                self.commit_failure = type(failure)(f"{failure}, {again}", failure.code)
        if scope.cancelled_caught:
            self.commit_failure = Unreachable(f"a leader did not answer, {again}")
