"""The life of one broker: the order in which its parts start and stop.

Apache Kafka's counterpart is `BrokerServer`.
"""

import logging
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

import trio

from odradek.broker.hosting.node import Node
from odradek.broker.hosting.startup_barrier import StartupBarrier
from odradek.broker.metadata.store import Store
from odradek.broker.network.buffers import Buffers
from odradek.broker.network.environment import Environment
from odradek.broker.network.interfaces import Listener
from odradek.broker.requests.hooks import Hooks
from odradek.broker.settings.values import Settings
from odradek.coordinator.controller.image import Endpoint, MetadataImage
from odradek.storage.log_dir import LogDir


class BoundListener(NamedTuple):
    endpoint: Endpoint
    """What clients are told. With an empty host, each is told the address that it dialled."""
    listener: Listener


class Broker:
    """One broker, which can be run again and again. `await nursery.start(broker.run)` returns once it answers."""

    def __init__(
        self,
        broker_id: int,
        cluster_id: str,
        env: Environment,
        settings: Settings,
        folder_path: Path,
        store: Store,
        listeners: Sequence[BoundListener],
        buffers: Buffers | None = None,
        hooks: Hooks | None = None,
    ) -> None:
        self.id = broker_id
        self.cluster_id = cluster_id
        self.env = env
        self.settings = settings
        self.folder_path = folder_path
        self.store = store
        self.listeners = listeners
        self.buffers = buffers or Buffers.of(settings)
        self.hooks = hooks or Hooks()
        self.log = logging.getLogger(f"odradek.broker.{broker_id}")
        self.node: Node | None = None
        """None unless it runs."""
        self.last_image = MetadataImage()
        """What it knew of the cluster when it last went down."""
        self._is_clean_stop = False
        self._ended = trio.Event()

    async def run(
        self, barrier: StartupBarrier | None = None, task_status: trio.TaskStatus[None] = trio.TASK_STATUS_IGNORED
    ) -> None:
        """Serve until stopped. Being cancelled is a crash: nothing is handed over and nothing is written."""
        assert self.node is None, "the broker is running already"
        self._is_clean_stop = False
        self._ended = trio.Event()
        log_dir = LogDir(self.env.disk, self.folder_path, self.log)
        log_dir.open()
        try:
            for _, listener in self.listeners:
                listener.listen()
            async with trio.open_nursery() as tasks:
                node = self.node = self._new_node(log_dir, tasks)
                await self._start_parts(node, barrier)
                task_status.started()
            if self._is_clean_stop:
                log_dir.close(node.controller.broker_epoch)
        finally:
            for _, listener in self.listeners:
                listener.stop_listening()
            if self.node is not None:
                self.node.peers.close()
                self.last_image = self.node.metadata.image
            log_dir.abandon()
            self.node = None
            self._ended.set()

    async def stop(self) -> None:
        """Hand over leaderships, then close the logs so that the next start need not check them."""
        if self.node is None or not self.node.ready.is_set() or self.node.tasks.cancel_scope.cancel_called:
            await self.kill()
            return
        self.node.tasks.start_soon(self._shut_down, self.node)
        await self._ended.wait()

    async def kill(self) -> None:
        """Stop as the death of the process would. What was written stays, as it would in the page cache."""
        if self.node is not None:
            self.node.tasks.cancel_scope.cancel()
            await self._ended.wait()

    async def _shut_down(self, node: Node) -> None:
        await node.controller.controlled_shutdown()
        await node.replicas.close()
        await node.metadata_checkpoint.write()
        self._is_clean_stop = True
        node.tasks.cancel_scope.cancel()

    def _new_node(self, log_dir: LogDir, tasks: trio.Nursery) -> Node:
        return Node(
            broker_id=self.id,
            cluster_id=self.cluster_id,
            env=self.env,
            settings=Settings(self.settings.static),  # dynamic values come from the metadata again
            endpoints=[endpoint for endpoint, _ in self.listeners],
            log_dir=log_dir,
            store=self.store,
            tasks=tasks,
            log=self.log,
            buffers=self.buffers,
            hooks=self.hooks,
        )

    async def _start_parts(self, node: Node, barrier: StartupBarrier | None) -> None:
        await node.server.prepare()
        await node.tasks.start(node.metadata.run)
        # Other brokers may need this one, as their controller, before it is ready for clients.
        node.tasks.start_soon(node.server.run, {endpoint.listener: listener for endpoint, listener in self.listeners})
        node.tasks.start_soon(node.election.run)
        for part in (node.controller, node.replicas, *node.coordinators, node.share_partitions):
            await node.tasks.start(part.run)
        node.tasks.start_soon(node.metadata_checkpoint.run)
        await node.controller.until_unfenced()
        if barrier is not None:
            await barrier.wait_for_all(self.id, node.metadata)
        node.ready.set()
