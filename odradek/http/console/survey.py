"""One query's look at the cluster. It asks leaders and coordinators, in this process or another, and never retries.

What a broker cannot tell comes back with the cause, so that a page can say what it lacks.
"""

from collections import defaultdict
from collections.abc import Awaitable, Callable, Container, Iterable, Sequence
from contextlib import suppress
from difflib import get_close_matches
from heapq import nlargest
from operator import eq
from typing import Any, Generic, NamedTuple

import trio

from odradek.broker.hosting.host import Host
from odradek.broker.network.interfaces import ConnectionFailed
from odradek.coordinator.controller.image import PartitionState, Topic
from odradek.http.console.paging import Json
from odradek.wire.declaration import Request, ResponseT
from odradek.wire.errors import ErrorCode
from odradek.wire.messages.api_versions import ApiVersionsRequest
from odradek.wire.messages.inspect_partitions import AskedPartition, InspectedPartition, InspectPartitionsRequest

_TIMEOUT_S = 3
_NAMES_COMPARED = 50
_CHANGING = (ErrorCode.NOT_LEADER_OR_FOLLOWER, ErrorCode.OFFSET_NOT_AVAILABLE, ErrorCode.UNKNOWN_TOPIC_ID)


class Unavailable(Exception):
    """Something cannot be shown. The text is the cause, for the user."""


Inspected = InspectedPartition | Unavailable


class FromCoordinators(NamedTuple, Generic[ResponseT]):
    responses: list[ResponseT]
    missing: dict[int, Unavailable]
    """The shards that no response covers."""


class Survey:
    def __init__(self, host: Host) -> None:
        self._host = host
        self.is_current = bool(host.nodes())
        """False if no broker of this process runs. The image is then the last that one of them had."""
        if self.is_current:
            self.image = host.best_informed().metadata.image
        else:
            self.image = max((one.broker.last_image for one in host.brokers.values()), key=lambda it: it.revision)
        self._silent: set[int] = set()

    def topic(self, name: str) -> Topic:
        if name not in self.image.topics:
            advice = "".join(f" Did you mean {close!r}?" for close in self.similar_topics(name))
            raise Unavailable(f"There is no topic {name!r}.{advice}")
        return self.image.topics[name]

    def similar_topics(self, name: str) -> list[str]:
        """The closest name, if any is close. Comparing two is slow, so only those with most letters in place are."""
        near = (one for one in self.image.topics if abs(len(one) - len(name)) < 4)
        likely = nlargest(_NAMES_COMPARED, near, lambda it: sum(map(eq, it, name)) + sum(map(eq, it[::-1], name[::-1])))
        return get_close_matches(name[:249], likely, n=1)

    def state_of(self, broker_id: int) -> str:
        """What is known of a broker. The metadata alone calls a dead one live until its session has ended."""
        hosted = self._host.brokers.get(broker_id)
        if hosted is not None and hosted.node is None:
            return "stopped" if hosted.broker.node is None else "starting"
        if not self.is_current:
            return "unknown"
        if not self.image.is_live(broker_id):
            return "fenced"
        return "not answering" if broker_id in self._silent else "running"

    def is_down(self, broker_id: int) -> bool:
        return self.state_of(broker_id) not in ("running", "unknown")

    def leader_of(self, partition: PartitionState) -> int | None:
        return None if partition.leader < 0 or self.is_down(partition.leader) else partition.leader

    def in_sync(self, partition: PartitionState) -> list[int]:
        return [replica for replica in partition.isr if not self.is_down(replica)]

    async def probe(self) -> None:
        """Find out which brokers of other processes answer."""

        async def ask(broker_id: int) -> None:
            with suppress(Unavailable):
                await self.ask(broker_id, ApiVersionsRequest())

        await _side_by_side(ask, self.image.brokers.keys() - self._host.brokers.keys())

    async def ask(
        self, leader: int, request: Request[ResponseT], version: int = 0, expected: Container[int] = ()
    ) -> ResponseT:
        """Send a request to a partition's leader. Raises Unavailable, also for an error code that is not `expected`."""
        self._require_running(leader)
        hosted = self._host.brokers.get(leader)
        node = (hosted and hosted.node) or self._host.best_informed()
        try:
            response = await node.peers.request(leader, request, version, _TIMEOUT_S)
        except ConnectionFailed:
            self._silent.add(leader)
        self._require_running(leader)  # what a broker says as it goes down cannot be trusted
        if (code := getattr(response, "error_code", 0)) and code not in expected:
            raise _refused(leader, code, getattr(response, "error_message", None))
        return response

    def _require_running(self, leader: int) -> None:
        if leader < 0:
            raise Unavailable("there is no leader")
        if (state := self.state_of(leader)) == "unknown" or (state == "running" and not self._host.nodes()):
            raise Unavailable(f"no broker of this process is running to ask broker {leader}")
        if state != "running":
            raise Unavailable(f"there is no leader, as broker {leader} is {state}")

    async def inspect(
        self,
        asked: Sequence[AskedPartition],
        *,
        backwards: bool = False,
        timestamp: int | None = None,
        share_group: str | None = None,
    ) -> list[Inspected]:
        """Ask each leader about its partitions. The answers are in the order asked."""
        answers: list[Inspected] = [Unavailable("the topic was deleted")] * len(asked)
        places = defaultdict(list)
        for place, one in enumerate(asked):
            if topic := self.image.topics_by_id.get(one.topic_id):
                places[topic.partitions[one.index].leader].append(place)

        async def ask(leader: int) -> None:
            request = InspectPartitionsRequest(
                partitions=[asked[place] for place in places[leader]],
                backwards=backwards,
                share_group=share_group,
                timestamp=-1 if timestamp is None else timestamp,
            )
            try:
                found = (await self.ask(leader, request)).partitions
                told = [_refused(leader, one.error_code) if one.error_code else one for one in found]
            except Unavailable as cause:
                told = [cause] * len(places[leader])
            for place, answer in zip(places[leader], told, strict=True):
                answers[place] = answer

        await _side_by_side(ask, places)
        return answers

    async def logs(
        self, partitions: Iterable[tuple[Topic, int]], timestamp: int | None = None
    ) -> dict[tuple[str, int], Inspected]:
        """Where these partitions' logs stand, by topic name and index."""
        asked = {(topic.name, index): AskedPartition(topic_id=topic.id, index=index) for topic, index in partitions}
        return dict(zip(asked, await self.inspect(list(asked.values()), timestamp=timestamp), strict=True))

    async def ask_coordinators(
        self, topic_name: str, request: Request[ResponseT], shards: Iterable[int] | None = None
    ) -> FromCoordinators[ResponseT]:
        """Ask the leaders of all or some partitions of an internal topic. A response names the `shards` it covers."""
        topic = self.image.topics.get(topic_name)
        if topic is None:
            return FromCoordinators([], {} if self.is_current else {0: Unavailable("no broker is running")})
        leaders = {
            at: topic.partitions[at].leader for at in (range(len(topic.partitions)) if shards is None else shards)
        }
        responses: list[Any] = []
        causes = {leader: Unavailable(f"broker {leader} is still loading") for leader in leaders.values()}

        async def ask(leader: int) -> None:
            try:
                responses.append(await self.ask(leader, request))
            except Unavailable as cause:
                causes[leader] = cause

        await _side_by_side(ask, list(causes))
        covered = {shard for response in responses for shard in response.shards}
        return FromCoordinators(responses, {at: causes[leader] for at, leader in leaders.items() if at not in covered})


def partitions_of(topics: Iterable[Topic]) -> list[tuple[Topic, int]]:
    return [(topic, index) for topic in topics for index in range(len(topic.partitions))]


def by_cause(missing: dict[int, Unavailable]) -> list[Json]:
    """Partitions that cannot be read, as the page shows them."""
    causes = defaultdict(list)
    for index, cause in sorted(missing.items()):
        causes[str(cause)].append(index)
    return [{"cause": cause, "partitions": indexes} for cause, indexes in causes.items()]


def _refused(leader: int, code: int, message: str | None = None) -> Unavailable:
    if code in _CHANGING:
        return Unavailable("the leader is changing")
    return Unavailable(f"broker {leader} answers {message or ErrorCode(code).name}")


async def _side_by_side(ask: Callable[[int], Awaitable[None]], broker_ids: Iterable[int]) -> None:
    async with trio.open_nursery() as nursery:
        for broker_id in broker_ids:
            nursery.start_soon(ask, broker_id)
