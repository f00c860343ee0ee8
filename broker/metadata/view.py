"""One broker's copy of the metadata, kept up to date from the store."""

from collections.abc import Callable
from typing import TYPE_CHECKING

import trio

from odradek.broker.metadata.store import Reload
from odradek.coordinator.controller.image import Delta, Image
from odradek.coordinator.controller.replay import replay, replay_snapshot

if TYPE_CHECKING:
    from odradek.broker.node import Node

_RELOAD_PAUSE_S = 1


class View:
    """`image` is one object for the broker's whole life. It changes only while your task is waiting."""

    def __init__(self, node: "Node") -> None:
        self._node = node
        self.image = Image()
        self._subscribers: list[Callable[[Delta], None]] = []
        self._changed = trio.Event()

    def subscribe(self, callback: Callable[[Delta], None]) -> None:
        """Hear of each later commit as it is applied, in the order of subscription.

        No task runs in between, so a partition takes writes before Metadata shows it (KAFKA-15591).
        """
        self._subscribers.append(callback)

    async def until(self, predicate: Callable[[], object]) -> None:
        """Return once the predicate, which is asked now and after each commit, holds."""
        while not predicate():
            await self._changed.wait()

    async def reach(self, revision: int) -> None:
        await self.until(lambda: self.image.revision >= revision)

    async def run(self, task_status: trio.TaskStatus[None] = trio.TASK_STATUS_IGNORED) -> None:
        await self._load()
        task_status.started()
        while True:
            try:
                commits = await self._node.store.watch(self.image.revision)
            except Reload:
                if not await self._load():  # the store went back in time, as when it is restored from a backup
                    await trio.sleep(_RELOAD_PAUSE_S)
                continue
            for revision, changes in commits:
                self._announce(replay(self.image, revision, changes))

    async def _load(self) -> bool:
        revision, snapshot = await self._node.store.load()
        is_newer = revision > self.image.revision
        if is_newer:
            self._announce(replay_snapshot(self.image, revision, snapshot))
        return is_newer

    def _announce(self, delta: Delta) -> None:
        for callback in self._subscribers:
            callback(delta)
        self._changed.set()
        self._changed = trio.Event()
