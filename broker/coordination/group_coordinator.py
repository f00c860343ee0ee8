"""The group coordinator of one broker: the state machines of `coordinator.groups`, run over `__consumer_offsets`.

Kafka's counterpart is `GroupCoordinatorService`.
"""

from __future__ import annotations

from collections.abc import Callable, Mapping
from functools import partial
from typing import TYPE_CHECKING, TypeVar

import trio

from odradek.broker.coordination.deferred_matching import DeferredMatching
from odradek.broker.coordination.persister import Persister
from odradek.broker.coordination.runtime import CoordinatorRuntime
from odradek.broker.coordination.share_groups import ShareGroups
from odradek.broker.coordination.topic_matching import TopicMatcher
from odradek.broker.metadata.context import BrokerContext
from odradek.broker.replication.replica_manager import ReplicaManager
from odradek.coordinator.controller.image import MetadataDelta
from odradek.coordinator.coordinators import OFFSETS_TOPIC
from odradek.coordinator.groups import admin
from odradek.coordinator.groups.outcome_builder import OutcomeBuilder
from odradek.coordinator.offsets.commit import NewOffsets, store
from odradek.coordinator.offsets.expiry import TopicsDeleted
from odradek.coordinator.outcome import Now, Outcome, Parked
from odradek.storage.descriptors import RESERVE
from odradek.wire.errors import ErrorCode, Refusal
from odradek.wire.messages.offset_commit import OffsetCommitRequestPartition

if TYPE_CHECKING:
    from odradek.coordinator.groups.shard import GroupShard

T = TypeVar("T")


class GroupCoordinator:
    def __init__(self, broker: BrokerContext, replicas: ReplicaManager, persister: Persister) -> None:
        self._broker = broker
        self._replicas = replicas
        self.matcher = TopicMatcher(lambda: broker.metadata.image)
        self.deferred_matching = DeferredMatching()
        self.share = ShareGroups(broker, self.write, persister)
        self.runtime = CoordinatorRuntime(
            broker,
            replicas.on_leadership,
            OFFSETS_TOPIC,
            partial(RESERVE.run, self._new_shard),  # clients may have taken the descriptors that its import needs
            write_timeout_ms=lambda: broker.settings["offsets.commit.timeout.ms"],
            perform=lambda _, initialization: self.share.initialize(initialization),
        )

    async def run(self, task_status: trio.TaskStatus[None] = trio.TASK_STATUS_IGNORED) -> None:
        self._broker.metadata.subscribe(self._on_metadata)
        await self.runtime.run(task_status)

    async def write(self, group_id: str | int, decide: Callable[[OutcomeBuilder], T | Parked]) -> T:
        """Carry out the outcome that `decide` builds, and return its answer once that is replicated."""
        try:
            return await self.runtime.write(group_id, as_transition(decide))
        except Refusal as refusal:
            if refusal.code != ErrorCode.MESSAGE_TOO_LARGE:
                raise
            # Clients of a group don't know this code, so only the log can give the cause.
            self._broker.log.warning("Group %r cannot be stored in %s. %s", group_id, OFFSETS_TOPIC, refusal.message)
            raise Refusal(ErrorCode.UNKNOWN_SERVER_ERROR, refusal.message) from None

    # For tests. Each acts on the groups that this broker coordinates.

    async def force_rebalance(self, group_id: str, reason: str = "a test asked for it") -> None:
        await self.write(group_id, lambda builder: admin.force_rebalance(builder, group_id, reason))

    async def set_offsets(self, group_id: str, offsets: Mapping[tuple[str, int], int]) -> None:
        """Commit by topic name and partition, whether or not the group has members."""
        image = self._broker.metadata.image
        for topic, index in offsets:
            if image.partition(topic, index) is None:
                raise Refusal(ErrorCode.UNKNOWN_TOPIC_OR_PARTITION, f"There is no partition {index} of {topic!r}.")
        new = [
            NewOffsets(
                topic,
                image.topics[topic].id,
                [OffsetCommitRequestPartition(partition_index=index, committed_offset=offset)],
            )
            for (topic, index), offset in offsets.items()
        ]
        await self.write(group_id, lambda builder: store(builder, group_id, new))

    async def clock_jumped(self, step_ms: int, is_gone: Callable[[int | None, str], bool]) -> None:
        """Age the sessions of the members whose client is gone, and remove those that are over. Jumps add up.

        `is_gone` is given a member's last connection id and its client id. The connection id is None if the member has
        not been heard from since this broker became its coordinator.
        """
        for index in self.runtime.indexes():
            try:
                await self.write(index, partial(admin.age_sessions, step_ms=step_ms, is_gone=is_gone))
            except Refusal as refusal:
                if refusal.code != ErrorCode.NOT_COORDINATOR:  # else the sessions start afresh on another broker
                    raise

    def _new_shard(self) -> GroupShard:
        from odradek.coordinator.groups.shard import GroupShard  # thirty modules, of no use until there are groups

        return GroupShard(self._broker.settings, lambda: self._broker.metadata.image)

    def _on_metadata(self, delta: MetadataDelta) -> None:
        if delta.deleted_topics:
            names = tuple(topic.name for topic in delta.deleted_topics)
            for index in self.runtime.indexes():
                if partition := self._replicas.get(OFFSETS_TOPIC, index):
                    self.runtime.post(index, TopicsDeleted(names, partition.log.end_offset))


def as_transition(decide: Callable[[OutcomeBuilder], T | Parked]) -> Callable[[GroupShard, Now], Outcome[T]]:
    """Turn a function that fills an `OutcomeBuilder` into a transition for the runtime."""

    def transition(shard: GroupShard, now: Now) -> Outcome[T]:
        builder = OutcomeBuilder(shard, now)
        return builder.outcome(decide(builder))

    return transition


def require_group_id(group_id: str) -> None:
    """Refuse the empty id. Only offsets can be kept under it, as it was the default of old consumers."""
    if not group_id:
        raise Refusal(ErrorCode.INVALID_GROUP_ID)
