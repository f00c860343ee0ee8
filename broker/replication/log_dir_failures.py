"""What a broker does when its disk is full, when a log on it is damaged, and when it has failed."""

from __future__ import annotations

from contextlib import suppress
from typing import TYPE_CHECKING

import trio

from odradek.broker.replication.damage_repair import DamageRepair
from odradek.broker.replication.partition import Partition
from odradek.coordinator.controller.commands import LeaveIsr
from odradek.storage.log_dir import LogDirUnusable
from odradek.wire.errors import Refusal

if TYPE_CHECKING:
    from odradek.broker.hosting.node import Node

# Brokers in one process fill one disk together, and would otherwise pass a partition round at full speed.
_LEAVE_INTERVAL_S = 1


class LogDirFailures:
    def __init__(self, node: Node) -> None:
        self._node = node
        self._leaving: dict[Partition, None] = {}
        self._reason = ""
        self._repair = DamageRepair(node)
        self.under_repair = self._repair.under_repair
        self._failed = trio.Event()

    @property
    def has_failed(self) -> bool:
        return self._failed.is_set()

    async def failure(self) -> str:
        """Wait for the disk to fail, and return how it did."""
        await self._failed.wait()
        return self._reason

    def cannot_write(self, partition: Partition) -> None:
        """A full disk may empty again, and reads still work. Meanwhile the other replicas go on without this one."""
        node, isr = self._node, partition.state.isr
        if node.id in isr and len(isr) > 1 and partition not in self._leaving and not node.folder.offline:
            self._leaving[partition] = None
            node.replicas.tasks.start_soon(self._leave_isr, partition)

    async def _leave_isr(self, partition: Partition) -> None:
        self._node.log.info("%s cannot be written here, so this replica leaves the ISR.", partition.name)
        with suppress(Refusal):
            await self._node.controller.submit(LeaveIsr(self._node.id, [(partition.topic_id, partition.index)]))
        await trio.sleep(_LEAVE_INTERVAL_S)
        del self._leaving[partition]

    def give_up(self, reason: str) -> None:
        """After a failed fsync nobody knows what the disk holds, and a later success would only hide that."""
        self._reason = self._reason or reason
        self._failed.set()

    async def run(self) -> None:
        node = self._node
        node.folder.on_offline(lambda: self.give_up(node.folder.offline or ""))
        self._repair.start()
        await self._failed.wait()
        if not node.ready.is_set():
            raise LogDirUnusable(f"the disk of broker {node.id} failed while it started: {self._reason}")
        node.log.error("This broker leaves the cluster until it is restarted. Its disk failed: %s", self._reason)
        node.replicas.drop_all()
        node.controller.leave()
