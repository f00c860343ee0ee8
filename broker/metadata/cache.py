"""One broker's copy of the metadata, kept up to date from the store. Kafka's counterpart is `KRaftMetadataCache`."""

from collections.abc import Callable

import trio

from odradek.broker.metadata.store import WENT_BACK_REMEDY, Reload, Store, StoreError, apply_to, decoding_entries
from odradek.coordinator.controller.image import MetadataDelta, MetadataImage
from odradek.coordinator.controller.replay import replay, replay_snapshot


class MetadataCache:
    """Holds the `image`, and tells subscribers of each change. The image changes in place, and only while your task
    waits.
    """

    def __init__(self, store: Store) -> None:
        self._store = store
        self.image = MetadataImage()
        self.entries: dict[str, bytes] = {}  # the same, as the store holds it
        self._subscribers: list[Callable[[MetadataDelta], None]] = []
        self._changed = trio.Event()

    def subscribe(self, callback: Callable[[MetadataDelta], None]) -> None:
        """Call back with each later commit as it is applied, in the order of subscription.

        No task runs in between, so a partition takes writes before Metadata shows it (KAFKA-15591).
        """
        self._subscribers.append(callback)

    async def until(self, predicate: Callable[[], object]) -> None:
        """Return once the predicate, which is asked now and after each commit, holds."""
        while not predicate():
            await self._changed.wait()

    async def reach(self, revision: int) -> None:
        """Wait until the image shows this revision."""
        await self.until(lambda: self.image.revision >= revision)

    async def run(self, task_status: trio.TaskStatus[None] = trio.TASK_STATUS_IGNORED) -> None:
        """Load the metadata and follow its commits. Raises `StoreError` if it is damaged or has gone back in time."""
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
