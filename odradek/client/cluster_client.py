"""Sends requests to the right broker of any Kafka cluster, and retries while leaders and coordinators move.

In Kafka's clients this is the work of NetworkClient and Metadata.
"""

from __future__ import annotations

import copy
from collections.abc import Awaitable, Callable, Iterable, Sequence
from typing import TYPE_CHECKING, TypeVar

import trio

from odradek.broker.network.client import Client, ConnectionFailed, LoginFailed
from odradek.broker.network.interfaces import Network
from odradek.client.addresses import Address, address_text
from odradek.client.errors import Failure, RetriableError, Unreachable, check, failure_of
from odradek.client.topic_partition import TopicPartition
from odradek.wire.declaration import Api, Request, ResponseT
from odradek.wire.errors import ErrorCode, Refusal, UnencodableMessage
from odradek.wire.messages.find_coordinator import FindCoordinatorRequest
from odradek.wire.messages.metadata import MetadataRequest, MetadataRequestTopic, MetadataResponseTopic

if TYPE_CHECKING:
    from odradek.broker.security.client_side import ClientSecurity

T = TypeVar("T")

# Later versions name topics by id or batch their keys. They bring a tool nothing, and these reach older brokers too.
_NEWEST = {"Produce": 11, "Fetch": 12, "OffsetCommit": 8, "OffsetFetch": 7, "FindCoordinator": 3, "DescribeGroups": 5}
_CONNECT_TIMEOUT_S = 5
_FIRST_PAUSE_S, _LONGEST_PAUSE_S = 0.02, 0.5
_SILENT_FOR_S = 3


def version_to_send(api: Api, shared: range) -> int:
    """Choose among the versions that both sides have."""
    return min(shared[-1], max(shared.start, _NEWEST.get(api.name, shared[-1])))


class ClusterClient:
    def __init__(
        self,
        network: Network,
        bootstrap: Sequence[Address],
        security: ClientSecurity | None = None,
        timeout_s: float = 30,
        warn: Callable[[str], None] = lambda _: None,
    ) -> None:
        self.bootstrap = list(bootstrap)
        self.properties = security.properties if security else {}
        self.timeout_s = timeout_s
        self.warn = warn
        self.client_id = "odradek"
        self.brokers: dict[int, Address] = {}
        self.topics: dict[str, MetadataResponseTopic] = {}
        """Those that existed when they were last asked about."""
        self._network, self._security = network, security
        self._idle: dict[Address, list[Client]] = {}
        self._answered: set[Address] = set()
        self._preferred: Address | None = None
        self._served: dict[int, range] = {}
        self._controller = -1
        self._leaders: dict[TopicPartition, int] = {}
        self._coordinators: dict[str, Address] = {}

    @property
    def broker_timeout_ms(self) -> int:
        """The time limit to put in a request. It is shorter than ours, so that we hear the broker's reason."""
        return int(self.timeout_s * 800)

    async def open(self) -> None:
        """Load the list of brokers.

        It fails at once if no bootstrap address answers, as that is nearly always a wrong address.
        """
        await self.look_up([])

    def close(self) -> None:
        for clients in self._idle.values():
            while clients:
                clients.pop().close()

    def with_own_connections(self) -> ClusterClient:
        """A copy for requests that must keep to their connection. It needs closing too."""
        other = copy.copy(self)
        other._idle = {}
        return other

    def serves(self, api: Api) -> bool:
        return api.key in self._served

    async def ask(self, address: Address, request: Request[ResponseT], held_s: float = 0) -> ResponseT:
        """Send a request to one broker, once. `held_s` is how long the broker may delay its response."""
        idle = self._idle.setdefault(address, [])
        try:
            client = idle.pop() if idle else await self._connect(address)
            with trio.fail_after(self.timeout_s + held_s):
                if not self.serves(request.api):
                    raise Failure(f"the broker at {address_text(address)} does not serve {request.api.name}")
                version = await client.best_version(request.api)
                shared = range(self._served[request.api.key].start, version + 1)
                response = await client.request(request, version_to_send(request.api, shared))
        except (LoginFailed, Refusal) as error:
            raise Failure(f"{address_text(address)}: {error}") from None
        except (UnencodableMessage, UnicodeEncodeError) as error:
            raise Failure(f"cannot put that in a {request.api.name} request: {error}") from None
        except (ConnectionFailed, trio.TooSlowError) as error:
            raise Unreachable(self._explain(address, error)) from None
        idle.append(client)
        return response

    async def _connect(self, address: Address) -> Client:
        with trio.fail_after(min(self.timeout_s, _CONNECT_TIMEOUT_S)):
            client = await Client.connect(self._network, *address, self.client_id, self._security)
            await client.best_version(MetadataRequest.api)
        self._served = client.served or {}
        self._answered.add(address)
        return client

    def _explain(self, address: Address, error: Exception) -> str:
        where, reason = address_text(address), str(error) or "no answer in time"
        if isinstance(error, ConnectionFailed) and error.refused:
            reason = f"nothing listens at {where}"
        elif not reason.startswith("cannot connect"):
            reason = f"{where}: {reason}"
            if self._security is None and not self.brokers:
                reason += " (is that a Kafka port, and does it need --command-config for TLS or SASL?)"
        if address not in self._answered and address not in self.bootstrap:
            reason += " (the cluster gave this address: is its advertised.listeners right for this machine?)"
        return reason

    async def ask_any(self, request: Request[ResponseT]) -> ResponseT:
        """Send a request to each known address until one answers, the last good one first."""
        problems = []
        for address in filter(None, dict.fromkeys([self._preferred, *self.bootstrap, *self.brokers.values()])):
            try:
                response = await self.ask(address, request)
            except Unreachable as problem:
                problems.append(str(problem))
            else:
                self._preferred = address
                return response
        raise Unreachable("; ".join(problems))

    async def retrying(self, attempt: Callable[[], Awaitable[T]]) -> T:
        backoff = Backoff(self)
        while True:
            try:
                return await attempt()
            except RetriableError as error:
                await backoff.pause(error)

    async def at_controller(self, request: Request[ResponseT], read: Callable[[ResponseT], T]) -> T:
        """Send a request to the controller, with retries.

        `read` may raise a RetriableError. Any broker forwards the request, but for those of a cluster on ZooKeeper.
        """

        async def attempt() -> T:
            try:
                return read(await self.ask_any(request))
            except RetriableError as error:
                if error.code == ErrorCode.NOT_CONTROLLER:
                    await self.look_up([])
                    self._preferred = self.brokers.get(self._controller, self._preferred)
                raise

        return await self.retrying(attempt)

    async def at_coordinator(
        self, group: str, request: Request[ResponseT], read: Callable[[ResponseT], T], held_s: float = 0
    ) -> T:
        """Send a request to a group's coordinator, which is looked up again if `read` raises a RetriableError."""

        async def attempt() -> T:
            if (address := self._coordinators.get(group)) is None:
                found = await self.ask_any(FindCoordinatorRequest(key=group, coordinator_keys=[group]))
                answer = found.coordinators[0] if found.coordinators else found
                check(answer.error_code, f"group {group!r}", answer.error_message)
                address = self._coordinators[group] = (answer.host, answer.port)
            try:
                return read(await self.ask(address, request, held_s))
            except RetriableError:
                self._coordinators.pop(group, None)
                raise

        return await self.retrying(attempt)

    def coordinator_of(self, group: str) -> tuple[int | None, Address]:
        """The id and address of the broker that has last answered for this group."""
        address = self._coordinators[group]
        return next((broker for broker, at in self.brokers.items() if at == address), None), address

    async def look_up(self, names: Iterable[str] | None, create: bool = False) -> dict[str, MetadataResponseTopic]:
        """Fetch, once, the metadata of those topics that exist, or of all for None.

        `create` lets the broker create missing ones.
        """
        wanted = None if names is None else [MetadataRequestTopic(name=name) for name in dict.fromkeys(names)]
        response = await self.ask_any(MetadataRequest(topics=wanted, allow_auto_topic_creation=create))
        self.brokers = {broker.node_id: (broker.host, broker.port) for broker in response.brokers}
        self._controller = response.controller_id
        found = {}
        for topic in response.topics:
            name = topic.name or ""
            if topic.error_code == ErrorCode.UNKNOWN_TOPIC_OR_PARTITION:
                self.topics.pop(name, None)
                continue
            check(topic.error_code, f"topic {name!r}")
            topic.partitions.sort(key=lambda partition: partition.partition_index)
            found[name] = self.topics[name] = topic
            self._leaders |= {TopicPartition(name, each.partition_index): each.leader_id for each in topic.partitions}
        return found

    async def existing(self, names: Iterable[str] | None) -> dict[str, MetadataResponseTopic]:
        listed = None if names is None else list(names)
        return await self.retrying(lambda: self.look_up(listed))

    async def require(self, names: Iterable[str]) -> None:
        """Bring these topics up to date, and fail if one is missing."""
        listed = list(names)
        found = await self.existing(listed)
        for name in listed:
            if name not in found:
                raise failure_of(ErrorCode.UNKNOWN_TOPIC_OR_PARTITION, f"topic {name!r}")

    def partitions_of(self, topic: str, indexes: Iterable[int] = ()) -> list[TopicPartition]:
        """All partitions of a known topic, or the chosen ones, which must exist."""
        count = len(self.topics[topic].partitions)
        partitions = [TopicPartition(topic, index) for index in dict.fromkeys(indexes) or range(count)]
        for tp in partitions:
            if not 0 <= tp.partition < count:
                raise Failure(f"topic {topic!r} has no partition {tp.partition}: its last is {count - 1}")
        return partitions

    def by_leader(
        self, partitions: Iterable[TopicPartition]
    ) -> tuple[dict[Address, list[TopicPartition]], list[TopicPartition]]:
        """Group partitions by their last known leader, and list apart those that have none."""
        led: dict[Address, list[TopicPartition]] = {}
        leaderless: list[TopicPartition] = []
        for tp in partitions:
            address = self.brokers.get(self._leaders.get(tp, -1))
            (leaderless if address is None else led.setdefault(address, [])).append(tp)
        return led, leaderless

    async def at_leaders(
        self, due: set[TopicPartition], visit: Callable[[Address, list[TopicPartition]], Awaitable[None]]
    ) -> None:
        """Visit the leaders side by side until `visit` has taken every partition out of `due`.

        A failure at one leader cancels nothing at the others, whose outcome would then be unknown.
        """
        backoff = Backoff(self)
        problems: list[Failure] = []

        async def visit_one(address: Address, partitions: list[TopicPartition]) -> None:
            try:
                await visit(address, partitions)
            except Failure as problem:
                problems.append(problem)

        while due:
            led, leaderless = self.by_leader(sorted(due))
            problems[:] = [failure_of(ErrorCode.LEADER_NOT_AVAILABLE, str(tp)) for tp in leaderless[:1]]
            async with trio.open_nursery() as nursery:
                for address, partitions in led.items():
                    nursery.start_soon(visit_one, address, partitions)
            for problem in problems:
                if not isinstance(problem, RetriableError):
                    raise problem
            if problems:
                await backoff.pause(problems[0])
                await self.require(sorted({tp.topic for tp in due}))


class Backoff:
    """Longer and longer pauses between tries, until the time is up. The user hears why nothing happens."""

    def __init__(self, cluster: ClusterClient) -> None:
        self._cluster = cluster
        self.renew()

    def renew(self) -> None:
        self._began = trio.current_time()
        self._pause_s = _FIRST_PAUSE_S
        self._has_warned = False
        self.last_error: Failure | None = None
        """The latest, until something has worked again."""

    async def pause(self, error: Failure) -> None:
        self.last_error = error
        waited_s = trio.current_time() - self._began
        if waited_s >= self._cluster.timeout_s:
            raise error
        if waited_s >= _SILENT_FOR_S and not self._has_warned:
            self._has_warned = True
            self._cluster.warn(f"{error}. Trying for up to {self._cluster.timeout_s:g} s.")
        await trio.sleep(self._pause_s)
        self._pause_s = min(self._pause_s * 2, _LONGEST_PAUSE_S)
