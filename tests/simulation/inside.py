"""What no client can see, checked from inside the brokers while they run."""

import errno
import os

import trio

from odradek.wire.errors import Refusal

_TIME_TO_DELETE_S = 10
_NAMING_FILES = "partition.metadata", "leader-epoch-checkpoint"


class Inspector:
    def __init__(self, world):
        self.world = world
        self._leaders = {}
        self._committed_up_to = {}

    async def run(self):
        while not self.world.violations:
            await trio.sleep(0.25)
            self._check_leaders()
            self._check_electable_replicas()
            self._check_disk_trouble()

    def compare_replicas(self):
        """Every batch below the high watermark is the same on all replicas, unless cleaning has been at it."""
        for topic, index, state in self.world.partition_states():
            partitions = [self.world.machines[broker_id].node.replicas.get(topic, index) for broker_id in state.isr]
            if "compact" in self.world.nodes[0].context.topic_settings(topic)["cleanup.policy"]:
                continue
            start = max(partition.log.start_offset for partition in partitions)
            end = min(partition.log.high_watermark for partition in partitions)
            try:
                copies = {b"".join(batch for _, batch in part.log.batches(start, end)) for part in partitions}
            except Refusal as refusal:
                self.world.violate("same_records", f"{topic}-{index} cannot be read: {refusal}")
            else:
                if len(copies) > 1:
                    self.world.violate("same_records", f"the replicas of {topic}-{index} differ below offset {end}")

    async def check_folders(self):
        """A replica that was deleted or moved leaves its disk, and none is set aside as a stray without cause."""
        with trio.move_on_after(_TIME_TO_DELETE_S):
            await self.world.until(lambda: not self._misplaced_folders())
        for folder in self._misplaced_folders():
            self.world.violate("only_assigned_replicas", f"the folder {folder} is still there")

    def _misplaced_folders(self):
        misplaced = []
        for machine in self.world.machines.values():
            assigned = {
                f"{t}-{index}" for t, index, state in self.world.partition_states() if machine.id in state.replicas
            }
            folders = {path.parts[2] for path in machine.files() if len(path.parts) > 3}
            # Whose a folder is, and whether it is older than a move, is told by these files.
            with_cause = {path.parent.name for path, _ in machine.flipped if path.name in _NAMING_FILES}
            with_cause |= {path.parent.name for path in machine.torn}
            folders -= {name for name in folders if name.endswith("-stray") and name.split(".")[0] in with_cause}
            misplaced += [f"{name} of broker {machine.id}" for name in sorted(folders - assigned)]
        return misplaced

    def _check_leaders(self):
        for node in self.world.nodes:
            for partition in node.replicas.all():
                if partition.is_leader:
                    place = partition.topic_id, partition.index
                    if (other := self._leaders.setdefault((*place, partition.leader_epoch), node.id)) != node.id:
                        detail = f"{other} and {node.id} led {partition.name} in epoch {partition.leader_epoch}"
                        self.world.violate("one_leader", detail)
                    committed = max(self._committed_up_to.get(place, 0), partition.log.high_watermark)
                    self._committed_up_to[place] = committed

    def _check_electable_replicas(self):
        image = self.world.image
        if image is None or image.revision != self.world.store.store.revision:
            return
        for topic, index, state in self.world.partition_states():
            topic_id = image.topics[topic].id
            committed = self._committed_up_to.get((topic_id, index), 0)
            for broker_id in (*state.isr, *state.elr):
                node = self.world.machines[broker_id].node
                is_that_life = node and node.controller.broker_epoch == image.brokers[broker_id].epoch
                partition = is_that_life and not node.log_dir.offline and node.replicas.get(topic, index)
                if partition and partition.topic_id == topic_id and partition.log.end_offset < committed:
                    detail = f"broker {broker_id} may lead {topic}-{index} and ends at {partition.log.end_offset}"
                    self.world.violate("electable_is_complete", f"{detail}, though {committed} is committed")

    def _check_disk_trouble(self):
        for node in self.world.nodes:
            if node.log_dir.volume.damaged and not self.world.machines[node.id].flipped:
                self.world.violate("no_false_alarm", f"broker {node.id} takes its sound disk for damaged")
            if node.ready.is_set() and os.strerror(errno.EMFILE) in (node.log_dir.offline or ""):
                self.world.violate("descriptors_are_outlasted", f"broker {node.id} gave up: {node.log_dir.offline}")
