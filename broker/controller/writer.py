"""Commits the controller's decisions one at a time, each after the cache shows the one before."""

from collections.abc import Callable
from contextlib import suppress
from functools import partial
from typing import TypeVar, cast

import trio

from odradek.broker.controller.policy import policy_from
from odradek.broker.metadata.context import BrokerContext
from odradek.broker.metadata.store import MAX_COMMIT_BYTES, ControllerEpoch, Store, size_of, split
from odradek.coordinator.controller.draft import Draft
from odradek.coordinator.controller.leadership import settle_all
from odradek.wire.errors import ErrorCode, Refusal

T = TypeVar("T")


class _Job:
    def __init__(self, decision: Callable[[Draft], object], is_large: bool) -> None:
        self.decision = decision
        self.is_large = is_large
        self.result: object = None
        self.error: Exception | None = Refusal(ErrorCode.NOT_CONTROLLER)  # stands if the epoch ends first
        self.done = trio.Event()


class MetadataWriter:
    """Queues decisions for a task of its own, so that a caller who gives up never leaves one half done."""

    def __init__(self, broker: BrokerContext, controller_epoch: ControllerEpoch, store: Store) -> None:
        self._broker = broker
        self._store = store
        self._controller_epoch = controller_epoch
        self._policy = policy_from(broker.settings)
        self._submit, self._queue = trio.open_memory_channel[_Job](float("inf"))  # one for each waiting task

    async def execute(self, decision: Callable[[Draft], T], *, is_large: bool = False) -> T:
        """Decide, commit, and return the decision's result.

        Raises its `Refusal`, or NOT_CONTROLLER if the epoch ended, in which case it may have been committed.
        """
        job = _Job(decision, is_large)
        try:
            self._submit.send_nowait(job)
        except trio.ClosedResourceError:
            raise Refusal(ErrorCode.NOT_CONTROLLER) from None
        await job.done.wait()
        if job.error:
            raise job.error
        return cast(T, job.result)

    async def run(self) -> None:
        """Work off the queue. Raises `Rejected` or `Unknown`, which end the epoch."""
        async for job in self._queue:
            try:
                draft = self._new_draft()
                try:
                    job.result = await self._decide_aside(job, draft) if job.is_large else _decide(job, draft)
                except Exception as error:  # the caller's to deal with; a draft that is dropped has changed nothing
                    job.error = error
                    continue
                await self._commit(draft)
                await self._follow_policy()
                job.error = None
            finally:
                job.done.set()

    async def _decide_aside(self, job: _Job, draft: Draft) -> object:
        """Make a large decision on a thread, so that other clients are served meanwhile. It only reads the image."""
        revision = draft.image.revision
        try:
            return await self._broker.env.disk.offload(partial(_decide, job, draft))
        finally:
            if draft.image.revision != revision:  # only a successor can have changed it
                raise Refusal(ErrorCode.NOT_CONTROLLER)

    def close(self) -> None:
        """Refuse all decisions that wait, and all that come later."""
        self._submit.close()
        with suppress(trio.EndOfChannel):
            while True:
                self._queue.receive_nowait().done.set()

    async def execute_now(self, decision: Callable[[Draft], object]) -> None:
        """Decide and commit ahead of the queue. Only for the task that calls `run`."""
        draft = self._new_draft()
        decision(draft)
        await self._commit(draft)

    def _new_draft(self) -> Draft:
        return Draft(self._broker.metadata.image, self._policy, self._broker.env.clock.now_ms())

    async def _commit(self, draft: Draft) -> None:
        revision = draft.image.revision
        for changes in split(draft.changes):
            revision = await self._store.commit(self._controller_epoch, revision, changes)
        await self._broker.metadata.reach(revision)

    async def _follow_policy(self) -> None:
        """Settle all partitions again if a commit has changed the default minimum ISR or unclean elections."""
        policy = policy_from(self._broker.settings)
        if policy != self._policy:
            is_deferred = policy.defers_unclean_election and policy.unclean_election > self._policy.unclean_election
            self._policy = policy
            if not is_deferred:
                await self.execute_now(settle_all)


def _decide(job: _Job, draft: Draft) -> object:
    result = job.decision(draft)
    # A large change is split into several commits, but one value cannot be.
    if any(size_of(part) > MAX_COMMIT_BYTES for part in split(draft.changes)):
        raise Refusal(ErrorCode.POLICY_VIOLATION, f"One item of metadata may take at most {MAX_COMMIT_BYTES} bytes.")
    return result
