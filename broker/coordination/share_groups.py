"""The work on share groups that takes both the group coordinator and the share coordinator.

Kafka has it in `GroupCoordinatorService`.
"""

from collections.abc import AsyncIterator, Awaitable, Callable, Mapping
from contextlib import asynccontextmanager
from functools import partial
from typing import Any

import trio

from odradek.broker.coordination.persister import Persister
from odradek.broker.metadata.context import BrokerContext
from odradek.coordinator.groups.modern import Partition
from odradek.coordinator.groups.outcome_builder import OutcomeBuilder
from odradek.coordinator.groups.share import state_partitions
from odradek.coordinator.groups.share.state_partitions import Initialization
from odradek.wire.errors import ErrorCode, Refusal

Write = Callable[[str, Callable[[OutcomeBuilder], Any]], Awaitable[Any]]


class ShareGroups:
    def __init__(self, broker: BrokerContext, write: Write, persister: Persister) -> None:
        """`write` is the group coordinator's."""
        self._broker = broker
        self._write = write
        self._persister = persister
        self._under_way: dict[str, trio.Event] = {}  # by group id

    async def initialize(self, asked: Initialization) -> None:
        """Have state made for a group's new partitions. After a failure, a heartbeat asks again in a higher epoch."""
        await self._wait_for_turn(asked.group_id)
        try:
            failures = await self._initialize(asked, retry_unanswered=False)
        except Refusal:
            return  # the group has moved or is gone
        if failures:
            cause = next(iter(failures.values()))
            self._broker.log.warning("Share group %r cannot start on new partitions yet. %s", asked.group_id, cause)

    async def alter_offsets(self, group_id: str, start_offsets: Mapping[Partition, int]) -> dict[Partition, Refusal]:
        """Set where an empty group starts, and return the failures."""
        async with self._turn(group_id):
            asked = await self._write(
                group_id, partial(state_partitions.begin_altering, group_id=group_id, start_offsets=start_offsets)
            )
            return await self._initialize(asked, retry_unanswered=True) if start_offsets else {}

    async def delete_offsets(self, group_id: str, topic_ids: set[bytes]) -> dict[bytes, Refusal | None] | None:
        """Delete an empty group's state in these topics.

        Returns the failure, or None, for each topic that had state. Returns None if the group has never had any.
        """
        async with self._turn(group_id):
            partitions = await self._write(
                group_id, partial(state_partitions.begin_deleting_offsets, group_id=group_id, topic_ids=topic_ids)
            )
            if partitions is None:
                return None
            failures = await self._delete(group_id, partitions) if partitions else {}
            return {topic_id: failures.get(topic_id) for topic_id, _ in partitions}

    async def delete_group(self, group_id: str) -> None:
        """Delete an empty group of any type. A share group's state goes first."""
        async with self._turn(group_id):
            while partitions := await self._write(group_id, partial(state_partitions.delete_group, group_id=group_id)):
                for failure in (await self._delete(group_id, partitions)).values():
                    if failure.code != ErrorCode.UNKNOWN_TOPIC_OR_PARTITION:  # else its topic is gone
                        raise failure

    @asynccontextmanager
    async def _turn(self, group_id: str) -> AsyncIterator[None]:
        """Let a group's alterations and deletions run one by one, or the retry of one could undo the next."""
        await self._wait_for_turn(group_id)
        self._under_way[group_id] = trio.Event()
        try:
            yield
        finally:
            self._under_way.pop(group_id).set()

    async def _wait_for_turn(self, group_id: str) -> None:
        while group_id in self._under_way:
            await self._under_way[group_id].wait()

    async def _initialize(self, asked: Initialization, *, retry_unanswered: bool) -> dict[Partition, Refusal]:
        results = await self._persister.initialize(
            asked.group_id, asked.state_epoch, asked.start_offsets, retry_unanswered=retry_unanswered
        )
        failures = {partition: result for partition, result in results.items() if isinstance(result, Refusal)}
        done = results.keys() - failures
        ready = await self._write(asked.group_id, partial(state_partitions.end_initializing, asked=asked, done=done))
        overtaken = Refusal(ErrorCode.FENCED_STATE_EPOCH, "A later request has changed the same partitions.")
        return failures | dict.fromkeys(done - ready, overtaken)

    async def _delete(self, group_id: str, partitions: list[Partition]) -> dict[bytes, Refusal]:
        """Delete the state of these partitions, and return a failure for each topic that has one."""
        results = await self._persister.delete(group_id, partitions)
        failures = {topic_id: result for (topic_id, _), result in results.items() if isinstance(result, Refusal)}
        asked = {topic_id for topic_id, _ in partitions}
        await self._write(
            group_id, partial(state_partitions.end_deleting, group_id=group_id, asked=asked, failed=set(failures))
        )
        return failures
