"""Runs a coordinator's state machines over the partitions of one internal topic that this broker leads.

There is no await between a transition, the append of its records and their replay, so a transition always sees all that
came before it and needs no lock. Its answer then waits until the log is replicated as far as it saw it.

Kafka's counterpart is `CoordinatorRuntime`.
"""

from __future__ import annotations

from collections import deque
from collections.abc import Awaitable, Callable, Hashable
from typing import TYPE_CHECKING, Any, Generic, TypeVar

import trio

from odradek.broker.coordination.hosted_shard import HostedShard, State, as_coordinator
from odradek.broker.coordination.loader import replay_log
from odradek.broker.coordination.partitioning import partition_of
from odradek.broker.metadata.context import BrokerContext
from odradek.broker.network.timers import Timers
from odradek.broker.replication.replica_manager import LeadershipCallback
from odradek.coordinator.outcome import AgeingTimer, LivenessTimer, Now, Outcome, Parked, Timer
from odradek.wire.errors import ErrorCode, Refusal

if TYPE_CHECKING:
    from odradek.broker.replication.partition import Partition
    from odradek.coordinator.controller.image import MetadataDelta
    from odradek.coordinator.share_state.key import SharePartitionKey

T = TypeVar("T")

# Most loads take less time than a client's back-off, so a request waits this long before it is told to come back.
_WAIT_FOR_LOAD_S = 0.5
_RETRY_S = 0.5
_RELOAD_AFTER_FAILURE_S = 5.0


class CoordinatorRuntime(Generic[State]):
    """Hosts the shards of one coordinator, addressed by key (a group id or a transactional id) or by partition index.

    Every call can raise a `Refusal` with NOT_COORDINATOR, COORDINATOR_LOAD_IN_PROGRESS or COORDINATOR_NOT_AVAILABLE.
    `write` also passes on what the transition raised, MESSAGE_TOO_LARGE, and the log's refusal of a stale producer.
    """

    def __init__(
        self,
        broker: BrokerContext,
        on_leadership: Callable[[str, LeadershipCallback], None],
        topic: str,
        new_shard: Callable[[], State],
        *,
        write_timeout_ms: Callable[[], int],
        obeys_max_message_bytes: bool = True,
        perform: Callable[[HostedShard[State], Any], Awaitable[None]] | None = None,
    ) -> None:
        """`on_leadership` is the `ReplicaManager`'s. `perform` carries out an effect, in a task of its own."""
        self._broker = broker
        self._follow_leadership = on_leadership
        self.topic = topic
        self._new_shard = new_shard
        self._write_timeout_ms = write_timeout_ms
        self._obeys_max_message_bytes = obeys_max_message_bytes
        self._perform = perform
        self._hosted: dict[int, HostedShard[State]] = {}
        self._timers: Timers[tuple[int, Hashable]] = Timers(self._fire)
        self._tasks: trio.Nursery
        self._load_lock = trio.Lock()
        self._has_stopped = False

    async def run(self, task_status: trio.TaskStatus[None] = trio.TASK_STATUS_IGNORED) -> None:
        try:
            async with trio.open_nursery() as self._tasks:
                self._follow_leadership(self.topic, self._on_leadership)
                self._broker.metadata.subscribe(self._on_metadata)
                task_status.started()
                await self._timers.run()
        finally:
            self._has_stopped = True
            self._timers.cancel_where(lambda _: True)  # in one pass, rather than one for each shard
            for index in list(self._hosted):
                self._unload(index)

    def now(self) -> Now:
        ageing = self._broker.metadata.image.ageing
        return Now(self._broker.env.clock.now_ms(), ageing.skew_since, int(trio.current_time() * 1000), ageing.total_ms)

    def index_of(self, key: str | SharePartitionKey) -> int:
        topic = self._broker.metadata.image.topics.get(self.topic)
        if topic is None:
            raise Refusal(ErrorCode.NOT_COORDINATOR)
        return partition_of(key, len(topic.partitions))

    def indexes(self) -> list[int]:
        """Return the partitions led here, loaded or not."""
        return sorted(self._hosted)

    def loaded(self) -> dict[int, State]:
        """Return the loaded shards by partition, for an observer, which waits neither for loads nor for replication."""
        return {index: hosted.state for index, hosted in self._hosted.items() if hosted.is_active}

    async def write(self, key: str | int, transition: Callable[[State, Now], Outcome[T]]) -> T:
        """Run a transition on the key's shard, and return its response once the log is replicated."""
        hosted = self._active(key) or await self.hosted(key)
        now = self.now()
        try:
            outcome = transition(hosted.state, now)
        except Refusal:
            await self._replicated(hosted)  # a client must not be fenced by a record that a failover then undoes
            raise
        if outcome.records:
            self._record(hosted, outcome, now)
        response: T
        if isinstance(outcome.response, Parked):
            requests = hosted.park(outcome.response.key)
            self._finish_outcome(hosted, outcome, now)
            response = await hosted.wait_for_reply(requests, outcome.response.key)
        else:
            self._finish_outcome(hosted, outcome, now)
            response = outcome.response
        if not hosted.is_replicated():
            await self._replicated(hosted)
        return response

    async def read(self, key: str | int, query: Callable[[State], T]) -> T:
        """Answer a query on the key's shard. It must copy what it returns, as the answer waits for replication."""
        hosted = await self.hosted(key)
        try:
            answer = query(hosted.state)
        except Refusal:
            await self._replicated(hosted)
            raise
        await self._replicated(hosted)
        return answer

    async def read_all(self, query: Callable[[State], T]) -> list[T]:
        """Ask every shard. One that moves to another broker meanwhile is left out."""
        answers = []
        for index in self.indexes():
            try:
                answers.append(await self.read(index, query))
            except Refusal as refusal:
                if refusal.code != ErrorCode.NOT_COORDINATOR:
                    raise
        return answers

    def post(self, index: int, event: Hashable) -> None:
        """Have an event delivered soon, as if by a timer: after the load, and again if its records are refused."""
        if index in self._hosted:
            self._timers.set((index, event), trio.current_time())

    def _active(self, key: str | int) -> HostedShard[State] | None:
        """Return the shard if it is led here and loaded."""
        hosted = self._hosted.get(self.index_of(key) if isinstance(key, str) else key)
        return hosted if hosted is not None and hosted.is_active else None

    async def hosted(self, key: str | int) -> HostedShard[State]:
        """Return the loaded shard. Never yields to another task unless the shard is loading."""
        hosted = self._hosted.get(self.index_of(key) if isinstance(key, str) else key)
        if hosted is None:
            raise Refusal(ErrorCode.NOT_COORDINATOR)
        if not hosted.loaded.is_set():
            with trio.move_on_after(0 if self._broker.settings["strict"] else _WAIT_FOR_LOAD_S):
                await hosted.loaded.wait()
            if not hosted.loaded.is_set():
                raise Refusal(ErrorCode.COORDINATOR_LOAD_IN_PROGRESS)
        if not hosted.is_active:
            raise Refusal(ErrorCode.NOT_COORDINATOR)
        return hosted

    def peek(self, key: str) -> State | None:
        """Return the key's shard if it is loaded here, for an observer, which cannot wait for replication."""
        hosted = self._active(key) if self._hosted else None
        return None if hosted is None else hosted.state

    async def settle_ageing(self) -> None:
        """Fire the timers that an advance of the ageing clock has made due."""
        for hosted in list(self._hosted.values()):
            await hosted.loaded.wait()
        self._reschedule_ageing()
        await self._timers.fire_due()

    # Carrying out an outcome

    async def _replicated(self, hosted: HostedShard[State]) -> None:
        await hosted.replicated(self._write_timeout_ms() / 1000)

    def _record(self, hosted: HostedShard[State], outcome: Outcome[Any], now: Now) -> None:
        try:
            config = hosted.partition.config
            max_bytes = config.log.segment_bytes
            if self._obeys_max_message_bytes and config.batch.max_message_bytes < max_bytes:
                max_bytes = config.batch.max_message_bytes
            hosted.record(outcome, now.ms, max_bytes)
        except Refusal as refusal:
            raise as_coordinator(refusal) from None
        finally:
            if hosted.may_differ_from_log:  # only a part of the outcome happened
                self._load(hosted.partition)

    def _finish_outcome(self, hosted: HostedShard[State], outcome: Outcome[Any], now: Now) -> None:
        """Carry out all that comes after the records, for this outcome and those of its follow-ups."""
        self._apply(hosted, outcome, now)
        if not outcome.follow_ups:
            return
        events = deque(outcome.follow_ups)
        while events and hosted.is_active:
            event = events.popleft()
            outcome = hosted.state.on_event(event, now)
            try:
                if outcome.records:
                    self._record(hosted, outcome, now)
            except Refusal as refusal:
                self._broker.log.debug("%s-%d: %r waits, %s", self.topic, hosted.partition.index, event, refusal)
                if hosted.is_active:
                    self._timers.set((hosted.partition.index, event), trio.current_time() + _RETRY_S)
            else:
                self._apply(hosted, outcome, now)
                events.extend(outcome.follow_ups)

    def _apply(self, hosted: HostedShard[State], outcome: Outcome[Any], now: Now) -> None:
        for change in outcome.changes:
            hosted.state.apply(change)
        for timer in outcome.timers:
            self._set_timer(hosted, timer, now)
        for reply in outcome.replies:
            hosted.answer(reply)
        for effect in outcome.effects:
            self._tasks.start_soon(self._perform_when_replicated, hosted, effect)

    async def _perform_when_replicated(self, hosted: HostedShard[State], effect: Any) -> None:
        assert self._perform is not None
        while hosted.is_active:
            try:
                await self._replicated(hosted)
            except Refusal:
                await trio.sleep(_RETRY_S)
            else:
                await self._perform(hosted, effect)
                return

    # Timers

    def _set_timer(self, hosted: HostedShard[State], timer: Timer, now: Now) -> None:
        key = (hosted.partition.index, timer.event)
        if isinstance(timer, AgeingTimer):
            hosted.ageing_timers[timer.event] = timer
            self._timers.set(key, trio.current_time() + max(0, timer.left_ms(now)) / 1000)
            return
        hosted.ageing_timers.pop(timer.event, None)
        if isinstance(timer, LivenessTimer):
            self._timers.set(key, trio.current_time() + timer.after_ms / 1000)
        else:
            self._timers.cancel(key)

    def _fire(self, key: tuple[int, Hashable]) -> None:
        index, event = key
        hosted = self._hosted[index]
        if not hosted.is_active:
            self._timers.set(key, trio.current_time() + _RETRY_S)
            return
        now = self.now()
        timer = hosted.ageing_timers.pop(event, None)
        if timer is not None and timer.left_ms(now) > 0:
            self._set_timer(hosted, timer, now)  # early by a rounding error
            return
        try:
            self._finish_outcome(hosted, Outcome(None, follow_ups=(event,)), now)
        except Exception:
            # In trio this would end the broker. The log is the truth, so only this shard's soft state need be lost.
            self._broker.log.exception("%s-%d failed on %r and is loaded again.", self.topic, index, event)
            self._load(hosted.partition, after_s=_RETRY_S)

    def _on_metadata(self, delta: MetadataDelta) -> None:
        if delta.advances:
            self._reschedule_ageing()

    def _reschedule_ageing(self) -> None:
        now = self.now()
        for hosted in self._hosted.values():
            for timer in list(hosted.ageing_timers.values()):
                self._set_timer(hosted, timer, now)

    # Leadership

    def _on_leadership(self, index: int, partition: Partition | None) -> None:
        hosted = self._hosted.get(index)
        if partition is None:
            self._unload(index)
        elif hosted and hosted.partition is partition and partition.leader_epoch - hosted.epoch in (0, 1):
            hosted.epoch = partition.leader_epoch  # nobody else can have led in between, so the state stands
        else:
            self._load(partition)

    def _load(self, partition: Partition, after_s: float = 0) -> None:
        self._unload(partition.index)
        if self._has_stopped:
            return
        hosted = self._hosted[partition.index] = HostedShard(partition, self._new_shard())
        if partition.log.start_offset == partition.log.end_offset:
            self._activate(hosted)
        else:
            self._tasks.start_soon(self._replay_and_activate, hosted, after_s)

    async def _replay_and_activate(self, hosted: HostedShard[State], after_s: float) -> None:
        with hosted.loading:
            await trio.sleep(after_s)
            try:
                await replay_log(hosted.partition, hosted.state, self._load_lock)
                await trio.lowlevel.checkpoint_if_cancelled()
                self._activate(hosted)
            except Exception as error:
                # One unreadable partition must not end the broker, nor be served from half its records.
                is_ours = not isinstance(error, Refusal)
                self._broker.log.error("Cannot load %s: %s", hosted.partition.name, error, exc_info=is_ours)
                self._load(hosted.partition, after_s=_RELOAD_AFTER_FAILURE_S)

    def _activate(self, hosted: HostedShard[State]) -> None:
        hosted.is_active = True
        hosted.loaded.set()
        now = self.now()
        self._finish_outcome(hosted, hosted.state.on_loaded(now), now)

    def _unload(self, index: int) -> None:
        if hosted := self._hosted.pop(index, None):
            hosted.close()
            self._timers.cancel_where(lambda key: key[0] == index)
