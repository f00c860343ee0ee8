"""Reaches the share coordinator of a share-partition, on whichever broker that is.

Partition leaders read and write state through it, and group coordinators create, inspect and delete it. Kafka's
counterparts are `DefaultStatePersister` and `PersisterStateManager`.
"""

from collections.abc import Mapping
from itertools import islice
from typing import Any, NamedTuple

import msgspec
import trio

from odradek.broker.coordination.partitioning import coordinator_of, partition_of
from odradek.broker.metadata.context import BrokerContext
from odradek.broker.metadata.controller_client import ControllerClient
from odradek.broker.metadata.peers import Peers
from odradek.broker.network.interfaces import ConnectionFailed
from odradek.broker.network.yield_budget import ITEMS_PER_STEP, YieldBudget
from odradek.coordinator.coordinators import OFFSETS_TOPIC, SHARE_STATE_TOPIC
from odradek.coordinator.groups.modern import Partition
from odradek.coordinator.share_state.key import SharePartitionKey
from odradek.wire.errors import ErrorCode, Refusal
from odradek.wire.messages import delete_share_group_state as deletes
from odradek.wire.messages import initialize_share_group_state as initializes
from odradek.wire.messages import read_share_group_state as reads
from odradek.wire.messages import read_share_group_state_summary as summaries
from odradek.wire.messages import write_share_group_state as writes

_RETRY_FOR_S = 30
_FIRST_PAUSE_S = 0.02
_LONGEST_PAUSE_S = 1.0
_TRANSIT_S = 2  # on top of the coordinator's own time limit
_PASSING = (ErrorCode.NOT_COORDINATOR, ErrorCode.COORDINATOR_LOAD_IN_PROGRESS, ErrorCode.COORDINATOR_NOT_AVAILABLE)


class _Api(NamedTuple):
    request: type
    topic: type


_INITIALIZE = _Api(initializes.InitializeShareGroupStateRequest, initializes.InitializeStateData)
_READ = _Api(reads.ReadShareGroupStateRequest, reads.ReadStateData)
_WRITE = _Api(writes.WriteShareGroupStateRequest, writes.WriteStateData)
_DELETE = _Api(deletes.DeleteShareGroupStateRequest, deletes.DeleteStateData)
_SUMMARY = _Api(summaries.ReadShareGroupStateSummaryRequest, summaries.ReadStateSummaryData)


class _Route(NamedTuple):
    """What calls must have in common to share a request."""

    api: _Api
    group_id: str
    broker_id: int


class _Call(msgspec.Struct, eq=False):
    """One attempt at one share-partition."""

    key: SharePartitionKey
    data: Any
    done: trio.Event = msgspec.field(default_factory=trio.Event)
    result: Any = None  # stays None if no answer came


class _Unanswered(Refusal):
    pass


class Persister:
    """Each route has one request in flight, and the calls that come meanwhile share the next.

    A call is retried while the coordinator moves or loads. After COORDINATOR_NOT_AVAILABLE it may have had its effect.
    """

    def __init__(self, broker: BrokerContext, controller: ControllerClient, peers: Peers) -> None:
        self._broker = broker
        self._controller = controller
        self._peers = peers
        self._queues: dict[_Route, dict[_Call, None]] = {}
        self._creating_topic = trio.Lock()
        self.tasks: trio.Nursery

    # For a partition's leader. These raise `Refusal`.

    async def read(self, key: SharePartitionKey, leader_epoch: int) -> reads.PartitionResult:
        """Return the state, and fence the leaders before this one."""
        data = reads.PartitionData(partition=key.partition, leader_epoch=leader_epoch)
        state: reads.PartitionResult = await self._ask(_READ, key, data)
        return state

    async def write(
        self,
        key: SharePartitionKey,
        *,
        state_epoch: int,
        leader_epoch: int,
        start_offset: int,
        delivery_complete_count: int,
        batches: list[writes.StateBatch],
    ) -> None:
        """Add to the state, and return once that is replicated."""
        data = writes.PartitionData(
            partition=key.partition,
            state_epoch=state_epoch,
            leader_epoch=leader_epoch,
            start_offset=start_offset,
            delivery_complete_count=delivery_complete_count,
            state_batches=batches,
        )
        await self._ask(_WRITE, key, data)

    # For a group's coordinator. These return a result or a `Refusal` for each partition.

    async def initialize(
        self, group_id: str, state_epoch: int, start_offsets: Mapping[Partition, int], *, retry_unanswered: bool
    ) -> dict[Partition, initializes.PartitionResult | Refusal]:
        """Start partitions afresh. A request that got no answer may arrive after its retry, and do so once more."""
        asked = {
            partition: initializes.PartitionData(partition=partition[1], state_epoch=state_epoch, start_offset=offset)
            for partition, offset in start_offsets.items()
        }
        return await self._ask_each(_INITIALIZE, group_id, asked, retry_unanswered)

    async def delete(
        self, group_id: str, partitions: list[Partition]
    ) -> dict[Partition, deletes.PartitionResult | Refusal]:
        asked = {partition: deletes.PartitionData(partition=partition[1]) for partition in partitions}
        return await self._ask_each(_DELETE, group_id, asked)

    async def read_summaries(
        self, group_id: str, partitions: list[Partition]
    ) -> dict[Partition, summaries.PartitionResult | Refusal]:
        asked = {partition: summaries.PartitionData(partition=partition[1]) for partition in partitions}
        return await self._ask_each(_SUMMARY, group_id, asked)

    async def _ask_each(
        self, api: _Api, group_id: str, asked: Mapping[Partition, Any], retry_unanswered: bool = True
    ) -> dict[Partition, Any]:
        results: dict[Partition, Any] = dict.fromkeys(asked)

        async def ask(partition: Partition) -> None:
            try:
                key = SharePartitionKey(group_id, *partition)
                results[partition] = await self._ask(api, key, asked[partition], retry_unanswered)
            except Refusal as refusal:
                results[partition] = refusal

        async with trio.open_nursery() as nursery:
            async for partition in YieldBudget().over(asked):
                nursery.start_soon(ask, partition)
        return results

    async def _ask(self, api: _Api, key: SharePartitionKey, data: Any, retry_unanswered: bool = True) -> Any:
        if not key.group_id:  # the coordinator would answer with nothing
            raise Refusal(ErrorCode.INVALID_GROUP_ID)
        pause_s, reason = _FIRST_PAUSE_S, "it did not answer"
        wipes_state = api is _INITIALIZE or api is _DELETE
        first_epoch = self._group_coordinator_epoch(key.group_id) if wipes_state else None
        with trio.move_on_after(_RETRY_FOR_S):
            while True:
                if wipes_state and self._group_coordinator_epoch(key.group_id) != first_epoch:
                    raise Refusal(ErrorCode.NOT_COORDINATOR)  # another may have put new state there since
                try:
                    return await self._attempt(api, _Call(key, data))
                except Refusal as refusal:
                    # The coordinator may not have heard yet of a partition that this broker knows.
                    is_behind = refusal.code == ErrorCode.UNKNOWN_TOPIC_OR_PARTITION and self._exists(key)
                    if refusal.code not in _PASSING and not is_behind:
                        raise
                    if isinstance(refusal, _Unanswered) and not retry_unanswered:
                        raise
                    reason = str(refusal)
                await trio.sleep(pause_s)
                pause_s = min(2 * pause_s, _LONGEST_PAUSE_S)
        raise Refusal(ErrorCode.COORDINATOR_NOT_AVAILABLE, f"The share coordinator cannot be reached: {reason}")

    def _group_coordinator_epoch(self, group_id: str) -> int:
        topic = self._broker.metadata.image.topics.get(OFFSETS_TOPIC)
        return topic.partitions[partition_of(group_id, len(topic.partitions))].leader_epoch if topic else -1

    def _exists(self, key: SharePartitionKey) -> bool:
        topic = self._broker.metadata.image.topics_by_id.get(key.topic_id)
        return topic is not None and key.partition < len(topic.partitions)

    async def _attempt(self, api: _Api, call: _Call) -> Any:
        await trio.lowlevel.checkpoint_if_cancelled()  # a broker that is stopping starts no more tasks
        metadata = self._broker.metadata
        if SHARE_STATE_TOPIC not in metadata.image.topics:
            async with self._creating_topic:
                await self._controller.ensure_internal_topic(SHARE_STATE_TOPIC)
        route = _Route(api, call.key.group_id, coordinator_of(metadata.image, SHARE_STATE_TOPIC, call.key).id)
        if route not in self._queues:
            self._queues[route] = {}
            self.tasks.start_soon(self._drain, route)
        queue = self._queues[route]
        queue[call] = None
        try:
            await call.done.wait()
        finally:
            queue.pop(call, None)  # what was given up must not be sent later
        if call.result is None:
            raise _Unanswered(ErrorCode.COORDINATOR_NOT_AVAILABLE, f"Broker {route.broker_id} did not answer.")
        if call.result.error_code:
            raise Refusal(ErrorCode(call.result.error_code), call.result.error_message)
        return call.result

    async def _drain(self, route: _Route) -> None:
        queue = self._queues[route]
        while queue:
            calls: dict[SharePartitionKey, _Call] = {}
            for call in list(islice(queue, ITEMS_PER_STEP)):
                if calls.setdefault(call.key, call) is call:  # a request names a share-partition only once
                    del queue[call]
            try:
                await self._send(route, calls)
            except ConnectionFailed as failure:
                self._broker.log.debug("Share state did not reach broker %d: %s", route.broker_id, failure)
                for call in queue:  # they would fare no better, and their coordinator may have moved
                    call.done.set()
                queue.clear()
            except Exception:  # in trio this would end the broker
                self._broker.log.exception("A request for the state of share group %r failed.", route.group_id)
            for call in calls.values():
                call.done.set()
        del self._queues[route]

    async def _send(self, route: _Route, calls: Mapping[SharePartitionKey, _Call]) -> None:
        topics: dict[bytes, list[Any]] = {}
        for key, call in calls.items():
            topics.setdefault(key.topic_id, []).append(call.data)
        request = route.api.request(
            group_id=route.group_id, topics=[route.api.topic(topic_id=id_, partitions=topics[id_]) for id_ in topics]
        )
        timeout_s = self._broker.settings["share.coordinator.write.timeout.ms"] / 1000 + _TRANSIT_S
        response = await self._peers.request(route.broker_id, request, timeout_s=timeout_s)
        for topic in response.results:
            for result in topic.partitions:
                calls[SharePartitionKey(route.group_id, topic.topic_id, result.partition)].result = result
