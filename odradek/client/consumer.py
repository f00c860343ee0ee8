"""Reading topics, alone or in a group. A round lasts while the set of partitions to read stays the same."""

import re
from collections.abc import Awaitable, Callable, Sequence
from dataclasses import dataclass

import trio

from odradek.client.cluster_client import ClusterClient
from odradek.client.errors import Failure, Unreachable
from odradek.client.fetcher import Chunk, Fetcher
from odradek.client.membership import Membership
from odradek.client.offsets import EARLIEST, LATEST, Offsets, committed_offsets, offsets_at
from odradek.client.topic_partition import TopicPartition

_TICK_S = 1  # between heartbeats, and between commits
_TICKS_PER_LOOK = 3  # at the topics, for new ones and new partitions
_WAIT_FOR_TOPIC_S = 0.25
_TIME_TO_LEAVE_S = 5


@dataclass(frozen=True, kw_only=True)
class Reading:
    topics: Sequence[str]
    pattern: re.Pattern[str] | None = None
    matches_internal: bool = False
    partitions: Sequence[int] = ()
    group: str | None = None
    start_time: int = LATEST  # or EARLIEST, or ms
    start_offset: int | None = None  # a negative one counts back from the end
    stop_at_end: bool = False
    committed_only: bool = False
    commits: bool = True
    """Whether a member of a group commits what it has delivered."""


class Consumer:
    def __init__(self, cluster: ClusterClient, reading: Reading) -> None:
        self.positions: Offsets = {}
        """Past what has been delivered, and so all that is ever committed."""
        self.offsets_done = 0
        self.offsets_due: int | None = None
        self.fetcher: Fetcher | None = None
        """None between rounds, as while it joins a group."""
        self.is_fetching = trio.Event()
        self.commit_failure: Failure | None = None
        """Why the last commit, on leaving, may not have been made."""
        self._cluster, self._reading = cluster, reading
        self._member = None if reading.group is None else Membership(cluster, reading.group)
        self._committed: Offsets = {}
        self._first_seen: set[TopicPartition] = set()

    def delivered(self, tp: TopicPartition, next_offset: int) -> None:
        self.offsets_done += next_offset - self.positions[tp]
        self.positions[tp] = next_offset

    def unread(self, ends: Offsets) -> int:
        """How many offsets before these have yet to be delivered."""
        return sum(max(0, end - self.positions[tp]) for tp, end in ends.items())

    async def run(self, deliver: Callable[[Chunk], Awaitable[None]]) -> None:
        """Pass records to `deliver`. `deliver` calls `delivered`. However this ends, a member commits and leaves."""
        try:
            await self._wait_for_topics()
            while not await self._round(deliver):
                self.fetcher, self.is_fetching = None, trio.Event()
                await self._commit()
        finally:
            with trio.move_on_after(_TIME_TO_LEAVE_S) as scope:
                scope.shield = True
                await self._leave()
            if self._member and self._uncommitted():
                again = "so the group may read the last records again"
                if scope.cancelled_caught:
                    self.commit_failure = Unreachable(f"the coordinator did not answer, {again}")
                else:
                    self._cluster.warn(f"a rebalance came before the last commit, {again}")

    async def _leave(self) -> None:
        if self._member:
            await self._commit()
            await self._member.leave()

    def _uncommitted(self) -> Offsets:
        positions = self.positions if self._reading.commits else {}
        return {tp: offset for tp, offset in positions.items() if self._committed.get(tp) != offset}

    async def _commit(self) -> None:
        moved = self._uncommitted()
        if self._member and moved and await self._member.commit(moved):
            self._committed |= moved

    async def _wait_for_topics(self) -> None:
        """Tutorials start the consumer before the producer that creates the topic."""
        reading = self._reading
        if reading.stop_at_end:
            await self._cluster.require(reading.topics)
        sizes = await self.topic_sizes()
        for name in reading.topics:
            if name not in sizes:
                self._cluster.warn(f"topic {name!r} does not exist: waiting for it")
        if reading.pattern and not sizes:
            if reading.stop_at_end:
                raise Failure(f"no topic matches {reading.pattern.pattern!r}")
            self._cluster.warn(f"no topic matches {reading.pattern.pattern!r}: waiting for one")
        self._first_seen = {TopicPartition(name, index) for name, size in sizes.items() for index in range(size)}
        while not sizes:
            await trio.sleep(_WAIT_FOR_TOPIC_S)
            sizes = await self.topic_sizes()

    async def topic_sizes(self) -> dict[str, int]:
        """The number of partitions of each topic to read that exists."""
        names, pattern, matches_internal = self._reading.topics, self._reading.pattern, self._reading.matches_internal
        return {
            name: len(topic.partitions)
            for name, topic in (await self._cluster.existing(None if pattern else names)).items()
            if name in names or (pattern and pattern.fullmatch(name) and (matches_internal or not topic.is_internal))
        }

    async def _shape(self) -> object:
        """What ends a round when it changes."""
        others = (
            await self._cluster.existing(self._member.group_topics)
            if self._member and self._member.group_topics
            else {}
        )
        return await self.topic_sizes(), {name: len(topic.partitions) for name, topic in others.items()}

    async def _round(self, deliver: Callable[[Chunk], Awaitable[None]]) -> bool:
        """Whether the end was reached."""
        partitions = await self._take_partitions()
        shape = await self._shape()
        ends = None
        if self._reading.stop_at_end:
            ends = await self._ends(partitions)
            self.offsets_due = self.offsets_done + self.unread(ends)
        fetcher = self.fetcher = Fetcher(self._cluster, self.positions, ends, self._reading.committed_only)
        self.is_fetching.set()
        send, receive = trio.open_memory_channel[Chunk](0)
        fetching = trio.CancelScope()
        failures: list[BaseException] = []

        async def fetch() -> None:
            with send, fetching:
                try:
                    await fetcher.run(send)
                except* Failure as group:  # kept until what came before it has been delivered
                    failures.append(group)

        # A rebalance stops the fetching, never a delivery: half of one could be neither committed nor taken back.
        async with trio.open_nursery() as nursery:
            nursery.start_soon(fetch)
            nursery.start_soon(self._keep_up, shape, fetching)
            async for chunk in receive:
                await deliver(chunk)
            nursery.cancel_scope.cancel()
        if failures:
            raise failures[0]
        return not fetching.cancelled_caught

    async def _ends(self, partitions: list[TopicPartition]) -> Offsets:
        """Says so where an open transaction hides what follows it, committed or not."""
        ends = await offsets_at(self._cluster, partitions, LATEST)
        if not self._reading.committed_only:
            return ends
        stable = await offsets_at(self._cluster, partitions, LATEST, committed_only=True)
        for at in partitions:
            if stable[at] < ends[at]:
                self._cluster.warn(f"an open transaction ends {at} at offset {stable[at]}, of {ends[at]} written")
        return stable

    async def _keep_up(self, shape: object, fetching: trio.CancelScope) -> None:
        while True:
            for _ in range(_TICKS_PER_LOOK):
                await trio.sleep(_TICK_S)
                await self._commit()
                if self._member and not await self._member.heartbeat():
                    fetching.cancel()
            if not self._reading.stop_at_end and await self._shape() != shape:
                fetching.cancel()

    async def _take_partitions(self) -> list[TopicPartition]:
        names = sorted(await self.topic_sizes())
        if self._member:
            self.positions = {}  # whoever gets them next must not be overruled by a late commit of ours
            partitions = await self._member.join(sorted({*names, *self._reading.topics}))
            await self._cluster.require(sorted({tp.topic for tp in partitions}))
            known = self._committed = await committed_offsets(self._cluster, self._member.group, stable=True)
        else:
            partitions = [tp for name in names for tp in self._cluster.partitions_of(name, self._reading.partitions)]
            known = self.positions
        fresh = [tp for tp in partitions if tp not in known]
        # All that is in a partition made after we started is new to us.
        late = {at for at in fresh if at not in self._first_seen and self._reading.start_time == LATEST}
        starts = await offsets_at(self._cluster, late, EARLIEST)
        starts |= await self._starts([tp for tp in fresh if tp not in late])
        self.positions = {tp: known[tp] if tp in known else starts[tp] for tp in partitions}
        return partitions

    async def _starts(self, partitions: list[TopicPartition]) -> Offsets:
        offset, committed_only = self._reading.start_offset, self._reading.committed_only
        if offset is None:
            return await offsets_at(self._cluster, partitions, self._reading.start_time, committed_only)
        starts = await offsets_at(self._cluster, partitions, EARLIEST)
        ends = await offsets_at(self._cluster, partitions, LATEST, committed_only and offset < 0)
        if offset > max(ends.values(), default=offset):
            self._cluster.warn(f"offset {offset} is past the end, which is {max(ends.values())}: starting there")
        return {at: max(starts[at], ends[at] + offset if offset < 0 else min(offset, ends[at])) for at in partitions}
