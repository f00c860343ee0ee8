"""What a broker does when its disk is full, when a log on it is damaged, and when it has failed."""

from __future__ import annotations

from contextlib import suppress
from typing import TYPE_CHECKING

import trio

from odradek.broker.replication.partition import Partition
from odradek.coordinator.controller.commands import LeaveIsr
from odradek.storage.folder import FolderUnusable
from odradek.wire.errors import Refusal
from odradek.wire.records.batch import Buffer, CorruptBatch, has_valid_crc, iter_batches

if TYPE_CHECKING:
    from odradek.broker.node import Node

# Brokers in one process fill one disk together, and would otherwise pass a partition round at full speed.
_LEAVE_INTERVAL_S = 1


def check_old_records(partition: Partition, offset: int, records: Buffer) -> None:
    """For a follower that is catching up. It would refuse a damaged batch for ever, and only the leader can act."""
    sound_bytes = 0
    with suppress(CorruptBatch):
        for header, batch in iter_batches(records):
            if not has_valid_crc(batch):
                break
            sound_bytes, offset = sound_bytes + header.size, header.last_offset + 1
    if sound_bytes < len(records):
        directory, what = partition.log.directory, f"the batch at offset {offset} of {partition.name} fails its CRC"
        directory.volume.report_damage(what, directory.path, offset)
        raise CorruptBatch(what)


class DiskTrouble:
    def __init__(self, node: Node) -> None:
        self._node = node
        self._leaving: dict[Partition, None] = {}
        self._reason = ""
        self.under_repair: dict[Partition, None] = {}  # these must not fetch: a fetch vouches for the log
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

    def _found_damage(self, topic: str, index: int, offset: int) -> None:
        """Without another replica in sync the damaged log is the best there is, and is left as it is."""
        node = self._node
        partition = node.replicas.get(topic, index)
        if partition and partition not in self.under_repair and any(other != node.id for other in partition.state.isr):
            self.under_repair[partition] = None
            node.replicas.tasks.start_soon(self._repair, partition, offset)

    async def _repair(self, partition: Partition, offset: int) -> None:
        """Leave the ISR before cutting, or this replica could be elected and cut the healthy ones down to its size."""
        node, following = self._node, self._node.replicas.following
        following.forget(partition)
        with suppress(Refusal):  # the next read that meets the damage tries again
            await node.controller.submit(LeaveIsr(node.id, [(partition.topic_id, partition.index)], lost_data=True))
            if node.replicas.holds(partition) and node.id not in partition.state.isr and not partition.is_leader:
                node.log.warning("%s is damaged at offset %d, and is copied again from there.", partition.name, offset)
                partition.truncate_to(offset)
        del self.under_repair[partition]
        if node.replicas.holds(partition):
            following.update(partition)

    def give_up(self, reason: str) -> None:
        """After a failed fsync nobody knows what the disk holds, and a later success would only hide that."""
        self._reason = self._reason or reason
        self._failed.set()

    async def run(self) -> None:
        node = self._node
        node.folder.on_offline(lambda: self.give_up(node.folder.offline or ""))
        node.folder.on_damage(self._found_damage)
        await self._failed.wait()
        if not node.ready.is_set():
            raise FolderUnusable(f"the disk of broker {node.id} failed while it started: {self._reason}")
        node.log.error("This broker leaves the cluster until it is restarted. Its disk failed: %s", self._reason)
        node.replicas.drop_all()
        node.controller.leave()
