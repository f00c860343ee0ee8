"""Runs retention, compaction, producer expiry, checks and checkpoints on their timers, like Kafka's `LogManager`."""

from __future__ import annotations

from collections.abc import Awaitable, Callable
from contextlib import suppress

import trio

from odradek.broker.metadata.context import BrokerContext
from odradek.broker.metadata.peers import Peers
from odradek.broker.replication.log_checker import LogChecker
from odradek.broker.replication.log_cleaner import LogCleaner
from odradek.broker.replication.partition import Partition
from odradek.storage.log_dir import LogDir
from odradek.wire.errors import Refusal

_PARTITIONS_PER_STEP = 50
_SHORTEST_INTERVAL_MS = 10  # some of these settings allow 0, which would be a busy loop

_CHECKPOINT_INTERVALS = (
    "replica.high.watermark.checkpoint.interval.ms",
    "log.flush.offset.checkpoint.interval.ms",
    "log.flush.start.offset.checkpoint.interval.ms",
)


class LogManager:
    def __init__(
        self,
        broker: BrokerContext,
        log_dir: LogDir,
        peers: Peers,
        partitions: Callable[[], list[Partition]],
        has_left: Callable[[int], bool],
    ) -> None:
        self._broker = broker
        self._log_dir = log_dir
        self._partitions = partitions
        self._has_left = has_left
        self._cleaner = LogCleaner(broker, peers, partitions)
        self.checker = LogChecker(broker, partitions)
        self._untidy = trio.Event()
        self._tidying = trio.Lock()
        self._checkpointing = trio.Lock()
        self.checkpoint_due = False
        self.producer_connections: dict[int, int] = {}  # producer id -> the connection that it last wrote on

    async def run(self) -> None:
        self._log_dir.on_untidy(lambda: self._untidy.set())
        initial_delay_ms = self._broker.settings["log.initial.task.delay.ms"]
        async with trio.open_nursery() as jobs:
            jobs.start_soon(self._repeat, self._apply_retention, initial_delay_ms, "log.retention.check.interval.ms")
            jobs.start_soon(self._repeat, self._retry_tidying, initial_delay_ms, "log.retention.check.interval.ms")
            jobs.start_soon(self._repeat, self._expire_producers, None, "producer.id.expiration.check.interval.ms")
            jobs.start_soon(self._repeat, self._checkpoint, None, *_CHECKPOINT_INTERVALS)
            jobs.start_soon(self._repeat, self.checker.check_all, initial_delay_ms, "log.check.interval.ms")
            if self._broker.settings["log.cleaner.enable"]:
                jobs.start_soon(self._repeat, self._cleaner.compact_what_is_due, None, "log.cleaner.backoff.ms")
            while True:
                await self._untidy.wait()
                self._untidy = trio.Event()
                await self._tidy()

    async def _repeat(self, job: Callable[[], Awaitable[None]], first_ms: int | None, *interval_names: str) -> None:
        """Run a job after `first_ms`, and then at each interval. A changed interval counts from the change."""
        broker = self._broker

        def interval_ms() -> int:
            return max(_SHORTEST_INTERVAL_MS, min(int(broker.settings[name]) for name in interval_names))

        if first_ms is not None:
            await trio.sleep(first_ms / 1000)
            await job()
        while True:
            pause_ms = interval_ms()
            with trio.move_on_after(pause_ms / 1000):
                await broker.metadata.until(lambda: interval_ms() != pause_ms)  # noqa: B023 - awaited within the iteration
                continue
            await job()

    async def clean_now(self) -> None:
        await self._for_each(lambda partition: partition.log.roll())
        await self._apply_retention()
        await self._expire_producers()
        if self._broker.settings["log.cleaner.enable"]:
            await self._cleaner.compact_all()
        await self._checkpoint()
        await self._tidy()

    def clock_advanced(self) -> None:
        """Roll every log, so that records written after the jump keep no segment of old ones alive."""
        for partition in self._partitions():
            with suppress(Refusal):
                partition.log.roll()

    async def _for_each(self, job: Callable[[Partition], None]) -> None:
        for count, partition in enumerate(self._partitions()):
            if count % _PARTITIONS_PER_STEP == 0:
                await trio.lowlevel.checkpoint()
            if partition.is_held:
                with suppress(Refusal):  # storage has reported it, and the next round tries again
                    job(partition)

    async def _retry_tidying(self) -> None:
        if self._log_dir.volume.garbage or self._log_dir.volume.unflushed:
            self._untidy.set()

    async def _apply_retention(self) -> None:
        def apply(partition: Partition) -> None:
            if deleted := partition.log.apply_retention(partition.now_at()):
                start = partition.log.start_offset
                self._broker.log.info(
                    "%s: deleted %d old segments; it now starts at %d.", partition.name, deleted, start
                )
                self.checkpoint_due = True
                partition.wake_everyone()

        await self._for_each(apply)

    async def _expire_producers(self) -> None:
        """Forget silent producers. One that is still connected ages in real time only, whatever the clock's jumps."""
        broker = self._broker
        expiration_ms = broker.settings["producer.id.expiration.ms"]
        self.producer_connections = connected = {
            producer: connection
            for producer, connection in self.producer_connections.items()
            if not self._has_left(connection)
        }

        def expire(partition: Partition) -> None:
            now_ms = broker.env.clock.now_ms()
            partition.guards.expire(now_ms - expiration_ms)
            partition.log.expire_producers(lambda _: now_ms, expiration_ms)
            if broker.metadata.image.ageing.advances:
                partition.log.expire_producers(partition.now_at(), expiration_ms, spare=connected)

        await self._for_each(expire)

    async def expire_all_producers(self) -> None:
        await self._for_each(lambda partition: partition.log.expire_all_producers())

    def offsets_moved(self) -> None:
        self.checkpoint_due = True

    async def checkpoint(self) -> None:
        """Write the logs' offsets to the checkpoint files, if any has moved."""
        async with self._checkpointing:
            if self.checkpoint_due:
                self.checkpoint_due = False
                try:
                    await self._log_dir.checkpoint()
                except BaseException:
                    self.checkpoint_due = True
                    raise

    async def _checkpoint(self) -> None:
        with suppress(Refusal):
            await self.checkpoint()

    async def _tidy(self) -> None:
        async with self._tidying:
            with suppress(Refusal):
                await self._log_dir.tidy()
        self.checkpoint_due = True  # rolled segments were synced, which moves recovery points
