"""Syncs logs to disk as `flush.messages` and `flush.ms` ask, off the event loop.

A partition has one fsync under way at a time. All that is appended meanwhile shares the next.
"""

from __future__ import annotations

from typing import TYPE_CHECKING

import trio

from odradek.broker.coordination.timers import Timers
from odradek.broker.replication.partition import Partition
from odradek.storage.config import NEVER
from odradek.wire.errors import Refusal

if TYPE_CHECKING:
    from odradek.broker.node import Node

_PAUSE_WHEN_FULL_S = 1


class Syncer:
    def __init__(self, node: Node) -> None:
        self._node = node
        self._timers: Timers[Partition] = Timers(self._time_is_up)
        self._timed: dict[Partition, int] = {}  # the flush.ms that each running timer was set by
        self._wanted: dict[Partition, bool] = {}  # those being synced, and whether once more is needed

    def schedule(self, partition: Partition) -> None:
        """Call after an append, a cut or a change of settings."""
        log = partition.log
        if log.flush_due or not partition.is_synced():
            partition.sync_due_offset = log.end_offset
            self._sync_soon(partition)
        elif log.flushed_offset < log.end_offset and log.config.flush_ms < self._timed.get(partition, NEVER):
            self._timed[partition] = log.config.flush_ms
            self._timers.set(partition, trio.current_time() + log.config.flush_ms / 1000)

    async def run(self) -> None:
        await self._timers.run()

    def _time_is_up(self, partition: Partition) -> None:
        del self._timed[partition]
        self._sync_soon(partition)

    def _sync_soon(self, partition: Partition) -> None:
        if partition not in self._wanted:
            self._node.replicas.tasks.start_soon(self._sync, partition)
        self._wanted[partition] = True

    async def _sync(self, partition: Partition) -> None:
        while self._wanted[partition] and self._node.replicas.holds(partition):
            self._wanted[partition] = False
            try:
                await partition.log.flush()
            except Refusal:
                # A failed fsync takes the folder offline, and is never retried. This was a write that found no room.
                await trio.sleep(_PAUSE_WHEN_FULL_S)
                self._wanted[partition] = True
            self._wanted[partition] |= not partition.is_synced()
            partition.advance_high_watermark()
            partition.wake_waiters()
        del self._wanted[partition]
