"""One broker's copy of the metadata, kept up to date from the store."""

from collections.abc import Callable

import trio

from odradek.broker.metadata.store import WENT_BACK_REMEDY, Reload, Store, StoreError, apply_to, decoding_entries
from odradek.coordinator.controller.image import MetadataDelta, MetadataImage
from odradek.coordinator.controller.replay import replay, replay_snapshot


class MetadataCache:
    """`image` is one object for the broker's whole life. It changes only while your task is waiting."""

    def __init__(self, store: Store) -> None:
        self._store = store
        self.image = MetadataImage()
        self.entries: dict[str, bytes] = {}  # the same, as the store holds it
        self._subscribers: list[Callable[[MetadataDelta], None]] = []
        self._changed = trio.Event()

    def subscribe(self, callback: Callable[[MetadataDelta], None]) -> None:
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
        """Raises `StoreError` if the store is damaged or has gone back in time."""
        await self._load()
        task_status.started()
        while True:
            try:
                commits = await self._store.watch(self.image.revision)
            except Reload:
                await self._load()
                continue
            for revision, changes in commits:
                with decoding_entries(revision):
                    delta = replay(self.image, revision, changes)
                apply_to(self.entries, changes)
                self._announce(delta)

    async def _load(self) -> None:
        revision, snapshot = await self._store.load()
        if revision < self.image.revision:
            evidence = f"the metadata went back from revision {self.image.revision} to {revision}"
            raise StoreError(f"{evidence}: {WENT_BACK_REMEDY}")
        if revision > self.image.revision:
            with decoding_entries(revision):
                delta = replay_snapshot(self.image, revision, snapshot)
            self.entries = snapshot
            self._announce(delta)

    def _announce(self, delta: MetadataDelta) -> None:
        for callback in self._subscribers:
            callback(delta)
        self._changed.set()
        self._changed = trio.Event()
