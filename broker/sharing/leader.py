"""Runs one share partition on the broker that leads its partition: loads it, stores its changes and times its locks."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Literal

import msgspec
import trio

from odradek.broker.coordination.persister import Persister
from odradek.broker.metadata.context import BrokerContext
from odradek.broker.network.timers import Timers
from odradek.broker.replication.partition import Partition, StartSoon, Watcher
from odradek.broker.sharing import reading
from odradek.broker.sharing.dead_letters import PASSING_ERRORS, DeadLetterWriter
from odradek.broker.sharing.settings import ShareSettings
from odradek.broker.sharing.stored_state import StoredState
from odradek.coordinator.share_partition.acquiring import Demand
from odradek.coordinator.share_partition.in_flight import Lock, Run
from odradek.coordinator.share_partition.partition import SharePartition
from odradek.coordinator.share_partition.rules import Rules
from odradek.coordinator.share_partition.states import RecordState
from odradek.coordinator.share_state.key import SharePartitionKey
from odradek.wire.errors import ErrorCode, Refusal
from odradek.wire.messages.share_acknowledge import AcknowledgementBatch
from odradek.wire.records.batch import CorruptBatch

_RETRY_S = 0.5

Cause = Literal["acknowledged", "lock expired", "session ended"]
LockObserver = Callable[["SharePartitionLeader", list[Run], Cause], None]
"""Hears of records whose lock is about to end. They still have it, and have their next state."""


class Surroundings(msgspec.Struct, frozen=True, kw_only=True):
    """What all the share partitions of a broker use."""

    broker: BrokerContext
    settings: ShareSettings
    persister: Persister
    dead_letters: DeadLetterWriter
    timers: Timers[SharePartitionLeader]
    start_soon: StartSoon
    forget: Callable[[SharePartitionLeader], None]
    on_unlocking: LockObserver


class StateWrite:
    """Changes that go to the share coordinator together."""

    def __init__(self) -> None:
        self.runs: list[Run] = []
        self.has_expired_locks = False
        self.refusal: Refusal | None = None
        self.done = trio.Event()


class SharePartitionLeader:
    """One write is under way at a time, and the changes made meanwhile share the next."""

    def __init__(self, key: SharePartitionKey, partition: Partition, around: Surroundings) -> None:
        self.key = key
        self.partition = partition
        self.state = SharePartition(0)
        self.is_loaded = False
        self.closed_by: Refusal | None = None
        """What to tell the fetches that still wait here."""
        self.stored = StoredState(key, partition, around.persister)
        self.watchers: dict[Watcher, None] = {}
        self._around = around
        self._next_write: StateWrite | None = None
        self._is_writing = False
        self._is_dead_lettering = False
        self._settling = trio.lowlevel.ParkingLot()
        self._timer_at_ms: int | None = None
        around.start_soon(self._load)

    @property
    def rules(self) -> Rules:
        return self._around.settings.rules(self.key.group_id)

    def now_ms(self) -> int:
        """The time by which locks run out. It never goes back, and jumps when a test advances the clock."""
        return int(trio.current_time() * 1000) + self._around.broker.metadata.image.ageing.total_ms

    async def _load(self) -> None:
        offset_reset = self._around.settings.of(self.key.group_id)["share.auto.offset.reset"]
        try:
            self.state = await self.stored.load(offset_reset, self._around.broker.env.clock.now_ms())
        except Refusal as refusal:
            self.close(refusal)
        if not self.closed_by:
            self.is_loaded = True
            self.notify_watchers()
            self._start_dead_letters()

    async def close_if_reset(self) -> None:
        if self.is_loaded and await self.stored.was_reset(self.state):
            self.close(Refusal(ErrorCode.NOT_LEADER_OR_FOLLOWER))

    def close(self, refusal: Refusal) -> None:
        """Hand out nothing more. The next fetch loads the state again, here or on a new leader."""
        if self.closed_by is None:
            self.closed_by = refusal
            self._around.timers.cancel(self)
            self._around.forget(self)
            self.notify_watchers()

    def notify_watchers(self) -> None:
        for watcher in self.watchers:
            watcher.notify()
        self.watchers.clear()

    # What members do

    def acquire(self, member_id: str, demand: Demand, room: reading.Room) -> reading.Acquired:
        rules = self.rules
        lock = Lock(member_id, self.now_ms() + rules.lock_duration_ms)
        try:
            records, acquired = reading.acquire(self.state, self.partition.log, rules, demand, lock, room)
        except CorruptBatch:
            if self.partition.is_under_repair:
                raise Refusal(ErrorCode.NOT_LEADER_OR_FOLLOWER) from None  # a sound replica is about to take over
            raise
        if acquired:
            self._expire_by(lock.expires_at_ms)
        return records, acquired

    def acknowledge(self, member_id: str, batches: Sequence[AcknowledgementBatch]) -> StateWrite | None:
        """Apply acknowledgements, or raise Refusal. They count once the write is done. Renewals need none."""
        rules, now_ms = self.rules, self.now_ms()
        changing = self.state.acknowledge(member_id, batches, rules, now_ms)
        self._expire_by(now_ms + rules.lock_duration_ms)  # a renewed lock is the first if the duration was lowered
        return self._unlock(changing, "acknowledged")

    def release(self, member_id: str) -> StateWrite | None:
        """Give back all that a member holds."""
        self.state.end_locks_of(member_id, self.now_ms())
        return self._unlock(self.state.expire_locks(self.rules, self.now_ms()), "session ended")

    # Locks

    def expire_locks(self) -> None:
        if write := self._unlock(self.state.expire_locks(self.rules, self.now_ms()), "lock expired"):
            write.has_expired_locks = True
        self._timer_at_ms = None
        if (next_ms := self.state.next_expiry_ms()) is not None:
            self._expire_by(next_ms)

    def _expire_by(self, at_ms: int) -> None:
        """Look at the locks no later than that. Most are gone by then, so one timer serves them all."""
        if (self._timer_at_ms is None or at_ms < self._timer_at_ms) and not self.closed_by:
            self._timer_at_ms = at_ms
            self._around.timers.set(self, trio.current_time() + (at_ms - self.now_ms() + 1) / 1000)

    def _unlock(self, runs: list[Run], cause: Cause) -> StateWrite | None:
        self._around.on_unlocking(self, runs, cause)
        return self._store(runs)

    # Storing

    def _store(self, runs: list[Run]) -> StateWrite | None:
        if not runs:
            return None
        write = self._next_write = self._next_write or StateWrite()
        write.runs += runs
        if not self._is_writing:
            self._is_writing = True
            self._around.start_soon(self._write_all)
        return write

    async def _write_all(self) -> None:
        while (write := self._next_write) is not None:
            self._next_write = None
            try:
                await self.stored.write(self.state, write.runs)
            except Refusal as refusal:
                self.state.roll_back(write.runs)
                write.refusal = refusal
                if refusal.code != ErrorCode.COORDINATOR_NOT_AVAILABLE:
                    self.close(refusal)  # there is a newer leader, or the group's offsets were altered
                self._expire_by(self.now_ms() + int(_RETRY_S * 1000))
            else:
                write.refusal = self.closed_by  # a successor may have read the state before this was in it
                start_offset = self.state.in_flight.start_offset
                self.state.commit(write.runs)
                # Kafka does not wake the waiting fetches for a record that a member has released.
                is_news = write.has_expired_locks or self.state.in_flight.start_offset > start_offset
                if is_news or not self._around.broker.settings["strict"]:
                    self.notify_watchers()
                self._start_dead_letters()
            write.done.set()
        self._is_writing = False
        self._settling.unpark_all()

    @property
    def is_settled(self) -> bool:
        return not self._is_writing and not self._is_dead_lettering

    async def settle(self) -> None:
        """Wait until the changes made so far are stored, and their dead letters too, or have failed."""
        while not self.is_settled:
            await self._settling.park()

    # Dead letters

    def _start_dead_letters(self) -> None:
        if not self._is_dead_lettering and not self.closed_by and self.state.dead_letters():
            self._is_dead_lettering = True
            self._around.start_soon(self._write_dead_letters)

    async def _write_dead_letters(self) -> None:
        """Write each before its record is archived, so that a failover may repeat one but loses none."""
        while not self.closed_by and (waiting := self.state.dead_letters()):
            writes = []
            for run in waiting:
                first = run.first
                if (last := await self._write_letters_for(run)) is not None:
                    writes.append(self._store(self.state.archive(first, last)))
            for write in filter(None, writes):
                await write.done.wait()
            if len(writes) < len(waiting) or any(write and write.refusal for write in writes):
                await trio.sleep(_RETRY_S)
        self._is_dead_lettering = False
        self._settling.unpark_all()

    async def _write_letters_for(self, run: Run) -> int | None:
        """Return the offset up to which the run's records may be archived, or None to try again."""
        if self.closed_by or run.state is not RecordState.ARCHIVING:
            return None
        try:
            return await self._around.dead_letters.write(self.key.group_id, self.partition, run)
        except Refusal as refusal:
            if refusal.code in PASSING_ERRORS:
                return None
            self._around.broker.log.error(
                "Share group %r gives up offsets %d to %d of %s, and cannot write their dead letters. %s",
                *(self.key.group_id, run.first, run.last, self.partition.name, refusal.message or refusal),
            )
            return run.last
