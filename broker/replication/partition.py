"""One replica of one partition: its log, its role, and those who wait on it. Kafka's is a `Partition` too.

No method awaits between a check and the change that the check guards, and those that do await look at the role
again afterwards. That is all the locking there is.
"""

from __future__ import annotations

from collections.abc import Callable
from math import inf
from typing import Protocol

import msgspec
import trio

from odradek.broker.metadata.context import BrokerContext
from odradek.broker.replication.leader_state import UNKNOWN, LeaderState
from odradek.broker.replication.rejected_batches import RejectedBatches
from odradek.broker.replication.verification import VerificationGuard, VerificationGuards
from odradek.broker.replication.waits import Deadlines, Waiters, wake_all
from odradek.coordinator.controller.image import PartitionState
from odradek.storage.config import NEVER, LogConfig, NowAt
from odradek.storage.log import Appended, Log, Origin
from odradek.wire.errors import ErrorCode, Refusal
from odradek.wire.records.batch import TRANSACTIONAL, BatchHeader, Buffer, read_header
from odradek.wire.records.validation import BatchRules

StartSoon = Callable[..., None]
"""Starts a task that ends when the broker stops writing to its logs."""


class PartitionConfig(msgspec.Struct, frozen=True):
    """A topic's settings, in the forms that the write path needs."""

    log: LogConfig
    batch: BatchRules
    min_isr: int

    @classmethod
    def of(cls, broker: BrokerContext, topic: str) -> PartitionConfig:
        values = broker.topic_settings(topic)
        batch = BatchRules.from_settings(values.__getitem__, broker.settings["max.inflated.batch.bytes"])
        return cls(LogConfig.from_settings(values), batch, values["min.insync.replicas"])


class PartitionCallbacks(msgspec.Struct, frozen=True, kw_only=True):
    """What a partition asks of the rest of its broker. None of them waits."""

    followers_are_behind: Callable[[Partition], None]  # they are to leave the ISR unless they catch up in time
    write_failed: Callable[[Partition], None]
    offsets_moved: Callable[[], None]  # the high watermark or the log start offset, which checkpoints hold
    sync_soon: Callable[[Partition], None]
    apply_flush_settings: Callable[[Partition], None]


class Watcher(Protocol):
    """A fetch that waits for a partition."""

    def notify(self) -> None:
        """Tell it that there may be something new to read. It is told once, and must then watch again."""

    def note_news(self) -> None:
        """Tell it that its next answer should cover this partition, without ending its wait. It goes on watching."""


class Partition:
    """Appends as the leader or copies as a follower, and moves the high watermark. A leader has a `leader_state`."""

    def __init__(
        self,
        broker: BrokerContext,
        topic: str,
        topic_id: bytes,
        index: int,
        log: Log,
        config: PartitionConfig,
        callbacks: PartitionCallbacks,
        deadlines: Deadlines,
    ) -> None:
        self._broker = broker
        self.callbacks = callbacks
        self.topic = topic
        self.topic_id = topic_id
        self.index = index
        self.name = f"{topic}-{index}"
        self.log = log
        self.config = config
        self.state = PartitionState(replicas=(), leader_epoch=-1)
        self.leader_epoch = -1
        self.leader_state: LeaderState | None = None
        self.is_held = True  # until it is deleted or moved away, which whoever has awaited must check
        self.is_under_repair = False  # it must not fetch meanwhile, since a fetch vouches for the log
        self.is_under_min_isr = False
        self._max_lag_s: float = broker.settings["replica.lag.time.max.ms"] / 1000
        self.guards = VerificationGuards()
        self.rejected_batches = RejectedBatches()
        self.consumers_watching: dict[Watcher, None] = {}
        self.followers_watching: dict[Watcher, None] = {}
        self.syncs_acks_all: bool = broker.env.disk.durable and broker.settings["log.flush.acks.all"]
        self.sync_due_offset = 0  # all below must be on disk before this replica counts as having it
        self.flush_due_offset = 0  # the part of that which `flush.messages` asks for, so that acks=1 waits too
        self.cleaned_everywhere = 0  # every replica is known to have compacted its log up to here
        self._has_flush_settings = False
        self._leading_since_epoch = -1
        self._deadlines = deadlines
        self._waiters: Waiters = {}

    @property
    def is_leader(self) -> bool:
        return self.leader_state is not None

    def now_at(self) -> NowAt:
        """The present for each offset: real time, plus the jumps that a test's clock made after it was written."""
        now_ms, ageing = self._broker.env.clock.now_ms(), self._broker.metadata.image.ageing
        return lambda offset: now_ms + ageing.skew_at(self.topic_id, self.index, offset)

    # What the controller says

    def become_leader_or_follower(self, state: PartitionState) -> None:
        """Apply the controller's latest state: the leader, its epoch, the replicas and the ISR."""
        new_epoch = state.leader_epoch != self.leader_epoch
        self.state = state
        self.leader_epoch = state.leader_epoch
        if state.leader != self._broker.id:
            self.leader_state = None
            self.guards.void_all()
            self.rejected_batches.reject_the_unacknowledged()
        else:
            if self.leader_state is None:
                self._leading_since_epoch = state.leader_epoch
                self._require_sync(self.log.end_offset)  # any of it may have come with acks=all, also before a kill
            if self.leader_state is None or new_epoch:
                self.log.begin_epoch(state.leader_epoch)
                self.leader_state = LeaderState(self.log.epochs.start_of(state.leader_epoch))
            followers = [broker for broker in state.replicas if broker != self._broker.id]
            self.leader_state.assign(followers, state.isr, state.partition_epoch, trio.current_time())
        self.apply_config(self.config)
        self.wake_everyone()

    def apply_config(self, config: PartitionConfig) -> None:
        self.config = config
        self.log.config = config.log
        self._has_flush_settings = config.log.flush_messages != NEVER or config.log.flush_ms != NEVER
        self.is_under_min_isr = len(self.state.isr) < min(config.min_isr, len(self.state.replicas))
        self._schedule_sync()
        self.advance_high_watermark()

    def resign(self) -> None:
        """Stop leading and following, as this broker no longer holds the partition."""
        self.is_held = False
        self.leader_state = None
        self.wake_everyone()

    def check_epoch(self, leader_epoch: int) -> None:
        """Refuse a request from another leader epoch (KIP-320). One that names none is let through."""
        if leader_epoch != self.leader_epoch and leader_epoch != -1:
            stale = leader_epoch < self.leader_epoch
            raise Refusal(ErrorCode.FENCED_LEADER_EPOCH if stale else ErrorCode.UNKNOWN_LEADER_EPOCH)

    def leading(self) -> LeaderState:
        """The leader's state. Raises NOT_LEADER_OR_FOLLOWER on a follower."""
        if self.leader_state is None:
            raise Refusal(ErrorCode.NOT_LEADER_OR_FOLLOWER)
        return self.leader_state

    # Leading

    def append(
        self,
        header: BatchHeader,
        batch: Buffer,
        now_ms: int,
        acks_all: bool,
        origin: Origin = Origin.CLIENT,
        transactions_v2: bool = False,
    ) -> Appended:
        """Write a validated batch. With `acks_all`, refuse it unless enough replicas are there to copy it."""
        leader_state = self.leader_state or self.leading()
        if acks_all and self.is_under_min_isr:
            raise Refusal(ErrorCode.NOT_ENOUGH_REPLICAS)
        if leader_state.followers:
            leader_state.before_append(self.log.end_offset, trio.current_time())
        try:
            appended = self.log.append_as_leader(header, batch, self.leader_epoch, now_ms, origin, transactions_v2)
        except Refusal as refusal:
            if refusal.code == ErrorCode.KAFKA_STORAGE_ERROR:
                self.callbacks.write_failed(self)
            raise
        if header.attributes & TRANSACTIONAL and not appended.duplicate:
            self.guards.appended(header)
        if leader_state.followers:
            self.callbacks.followers_are_behind(self)
            _notify(self.followers_watching)
        if acks_all and self.syncs_acks_all:
            self._require_sync(appended.end_offset)
        if self._has_flush_settings:
            self.callbacks.apply_flush_settings(self)
        self.advance_high_watermark()
        return appended

    def append_from_coordinator(self, batch: Buffer, transactions_v2: bool = False) -> int:
        """Append group state, offsets or a marker, as with acks=all. Returns the offset after the batch."""
        now_ms = self._broker.env.clock.now_ms()
        return self.append(read_header(batch), batch, now_ms, True, Origin.COORDINATOR, transactions_v2).end_offset

    def advance_high_watermark(self) -> None:
        """Raise the high watermark to the lowest log end offset in the ISR.

        Below the minimum ISR it stands still, so that the replicas just dropped stay fit to lead (KIP-966).
        """
        log, leader_state = self.log, self.leader_state
        if leader_state is None or self.is_under_min_isr or log.high_watermark == log.end_offset:
            return
        reached = log.end_offset if self.sync_due_offset <= log.flushed_offset else log.flushed_offset
        if leader_state.followers:
            reached = leader_state.replicated_up_to(reached, self.oldest_allowed(), self.is_eligible)
        self._raise_high_watermark(reached)

    def oldest_allowed(self) -> float:
        """The moment at which a follower must last have been caught up, or else it lags."""
        return trio.current_time() - self._max_lag_s

    def is_eligible(self, broker_id: int, broker_epoch: int) -> bool:
        """Whether a broker may join the ISR. A fetch from before its restart says nothing of its disk (KIP-903)."""
        broker = self._broker.metadata.image.brokers.get(broker_id)
        return broker is not None and not broker.fenced and broker_epoch in (broker.epoch, UNKNOWN)

    def _raise_high_watermark(self, offset: int) -> None:
        if offset > self.log.high_watermark:
            self.log.set_high_watermark(offset)
            self.callbacks.offsets_moved()
            if self._waiters:
                wake_all(self._waiters)
            if self.consumers_watching:
                _notify(self.consumers_watching)
            if self.followers_watching:
                self._tell_followers_the_high_watermark()

    def _tell_followers_the_high_watermark(self) -> None:
        """It can wait for the next answer to their fetches, unless consumers are sent to read from them."""
        if self._broker.settings["replica.selector.class"]:
            _notify(self.followers_watching)
        for watcher in self.followers_watching:
            watcher.note_news()

    def delete_before(self, offset: int) -> None:
        if self.log.advance_start_offset(offset):
            self.callbacks.offsets_moved()
            self.wake_everyone()

    def low_watermark(self) -> int:
        """The lowest start offset among the live replicas. -1 until each has been heard from."""
        is_live = self._broker.metadata.image.is_live
        starts = [follower.start_offset for broker, follower in self.leading().followers.items() if is_live(broker)]
        return min([self.log.start_offset, *starts])

    def begin_verification(
        self, producer_id: int, producer_epoch: int, transactions_v2: bool = False
    ) -> VerificationGuard | None:
        """Take a guard, before asking the coordinator. None means that the transaction is open here already."""
        if self._is_in_transaction(producer_id, producer_epoch):
            return None
        return self.guards.begin(producer_id, producer_epoch, transactions_v2, self._broker.env.clock.now_ms())

    def check_verification(self, guard: VerificationGuard | None, producer_id: int, producer_epoch: int) -> None:
        """Raise INVALID_TXN_STATE if a marker came while the coordinator was asked. Append with no await between."""
        if not self._is_in_transaction(producer_id, producer_epoch):
            self.guards.check(guard)

    def _is_in_transaction(self, producer_id: int, producer_epoch: int) -> bool:
        """Whether the producer has a transaction open here. Refuses one that the log knows to be fenced."""
        self.leading()
        producer = self.log.producers.get(producer_id)
        if producer is not None and producer_epoch < producer.epoch:
            raise Refusal(ErrorCode.INVALID_PRODUCER_EPOCH)
        return producer is not None and producer.transaction_start is not None and producer.epoch == producer_epoch

    # Following

    def copy_from_leader(self, records: Buffer, high_watermark: int, start_offset: int) -> None:
        """Append the batches of a fetch, and take over the leader's high watermark and log start offset."""
        assert self.leader_state is None
        try:
            self.log.append_as_follower(records)
        finally:  # the batches before a bad one are in the log
            self._schedule_sync()
            # Also on a full disk, where retention can free only what is below the high watermark.
            self._raise_high_watermark(min(high_watermark, self.log.end_offset))
            self.delete_before(min(start_offset, self.log.high_watermark))

    def truncate_to(self, offset: int) -> None:
        assert self.leader_state is None
        self.log.truncate_to(offset)
        self._after_cut()

    def restart_at(self, offset: int) -> None:
        assert self.leader_state is None
        self.log.restart_at(offset)
        self._after_cut()

    def _after_cut(self) -> None:
        self.sync_due_offset = min(self.sync_due_offset, self.log.end_offset)
        self.flush_due_offset = min(self.flush_due_offset, self.log.end_offset)
        self.cleaned_everywhere = min(self.cleaned_everywhere, self.log.cleaned_offset)
        self._schedule_sync()  # emptying a log forgets what was synced, and its fetches wait for that
        self.wake_everyone()

    # Waiting

    def is_synced(self) -> bool:
        return self.sync_due_offset <= self.log.flushed_offset

    def has_synced(self, end_offset: int, acks_all: bool) -> bool:
        """Whether a write that ends there is as far onto this disk as its acknowledgement promises."""
        due_offset = self.sync_due_offset if acks_all else self.flush_due_offset
        return not due_offset or min(due_offset, end_offset) <= self.log.flushed_offset

    def may_acknowledge(self, end_offset: int, acks_all: bool) -> bool:
        """Whether a write that ends there has reached the replicas and the disk that its acknowledgement promises."""
        if acks_all and self.log.high_watermark < end_offset:
            return False
        return not self.sync_due_offset or self.has_synced(end_offset, acks_all)

    def _require_sync(self, end_offset: int) -> None:
        """Keep the high watermark, or a follower's fetches, from vouching for these records until they are synced."""
        if self.syncs_acks_all and end_offset > self.log.flushed_offset:
            self.sync_due_offset = max(self.sync_due_offset, end_offset)
            self.callbacks.sync_soon(self)

    def _schedule_sync(self) -> None:
        if self.leader_state is None:
            self._require_sync(self.log.end_offset)  # a batch does not say which acks it came with
        if self._has_flush_settings:
            self.callbacks.apply_flush_settings(self)

    async def acknowledged(self, end_offset: int, leader_epoch: int, acks_all: bool, deadline: float) -> None:
        """Wait until a write may be acknowledged. Raises NOT_LEADER_OR_FOLLOWER or REQUEST_TIMED_OUT.

        The deadline is for replicas alone, as in Kafka: the leader's own sync takes as long as it takes.
        """
        if self.sync_due_offset:
            await self.until(lambda: self.has_synced(end_offset, acks_all), leader_epoch, inf)
        await self.until(lambda: self.may_acknowledge(end_offset, acks_all), leader_epoch, deadline)

    async def sync_up_to(self, end_offset: int, leader_epoch: int) -> None:
        """Sync the records before that offset as if they had come with acks=all. Raises NOT_LEADER_OR_FOLLOWER."""
        if self.is_leader:
            self._require_sync(min(end_offset, self.log.end_offset))
        await self.until(lambda: self.has_synced(end_offset, acks_all=True), leader_epoch, inf)

    async def replicated(self, end_offset: int, leader_epoch: int, timeout_s: float) -> None:
        """Wait for the high watermark. Raises NOT_LEADER_OR_FOLLOWER or REQUEST_TIMED_OUT."""
        await self.until(lambda: self.log.high_watermark >= end_offset, leader_epoch, trio.current_time() + timeout_s)

    async def until(self, condition: Callable[[], bool], leader_epoch: int, deadline: float) -> None:
        """Wait for a condition, for as long as this broker has led since `leader_epoch`.

        Whoever followed in between may have been truncated and refilled, so that the offsets are no longer the
        caller's. A new epoch under the same leader changes nothing.
        """
        while True:
            if self.leader_state is None or leader_epoch < self._leading_since_epoch:
                raise Refusal(ErrorCode.NOT_LEADER_OR_FOLLOWER)
            if condition():
                return
            if trio.current_time() >= deadline:
                raise Refusal(ErrorCode.REQUEST_TIMED_OUT)
            await self._deadlines.wait(self._waiters, deadline)

    async def progress(self) -> None:
        """Wait until an offset or the role has changed."""
        await self._deadlines.wait(self._waiters, inf)

    def wake_waiters(self) -> None:
        wake_all(self._waiters)

    def wake_everyone(self) -> None:
        wake_all(self._waiters)
        _notify(self.consumers_watching)
        _notify(self.followers_watching)


def _notify(watchers: dict[Watcher, None]) -> None:
    for watcher in watchers:
        watcher.notify()
    watchers.clear()
