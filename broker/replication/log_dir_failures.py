"""Reacts to a disk that is full or has failed. Kafka's counterpart is `LogDirFailureChannel`."""

from __future__ import annotations

from contextlib import suppress

import trio

from odradek.broker.metadata.context import BrokerContext
from odradek.broker.metadata.controller_client import ControllerClient
from odradek.broker.replication.partition import Partition, StartSoon
from odradek.coordinator.controller.commands import LeaveIsr
from odradek.storage.log_dir import LogDir
from odradek.wire.errors import Refusal

# Brokers in one process fill one disk together, and would otherwise pass a partition round at full speed.
_LEAVE_INTERVAL_S = 1


class LogDirFailures:
    def __init__(
        self, broker: BrokerContext, log_dir: LogDir, controller: ControllerClient, start_soon: StartSoon
    ) -> None:
        self._broker = broker
        self._log_dir = log_dir
        self._controller = controller
        self._start_soon = start_soon
        self._leaving: dict[Partition, None] = {}
        self._reason = ""
        self._failed = trio.Event()

    @property
    def has_failed(self) -> bool:
        return self._failed.is_set()

    async def failure(self) -> str:
        """Wait for the disk to fail, and return how it did."""
        await self._failed.wait()
        return self._reason

    def cannot_write(self, partition: Partition) -> None:
        """Leave the partition's ISR, so that the other replicas go on. A full disk may empty again."""
        broker, isr = self._broker, partition.state.isr
        if broker.id in isr and len(isr) > 1 and partition not in self._leaving and not self._log_dir.offline:
            self._leaving[partition] = None
            self._start_soon(self._leave_isr, partition)

    async def _leave_isr(self, partition: Partition) -> None:
        self._broker.log.info("%s cannot be written here, so this replica leaves the ISR.", partition.name)
        with suppress(Refusal):
            await self._controller.submit(LeaveIsr(self._broker.id, [(partition.topic_id, partition.index)]))
        await trio.sleep(_LEAVE_INTERVAL_S)
        del self._leaving[partition]

    def give_up(self, reason: str) -> None:
        """Declare the disk failed. After a failed fsync nobody knows what it holds, even if a later one works."""
        self._reason = self._reason or reason
        self._failed.set()
