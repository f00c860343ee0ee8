"""The controller's one writer: decide, commit, wait until the view shows it, and only then decide the next thing."""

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
        self.error: Exception | None = Refusal(ErrorCode.NOT_CONTROLLER)  # stands if the term ends first
        self.done = trio.Event()


class MetadataWriter:
    """Commits run in a task of their own, so that a caller who gives up never leaves one half done."""

    def __init__(self, broker: BrokerContext, term: ControllerEpoch, store: Store) -> None:
        self._broker = broker
        self._store = store
        self._term = term
        self._policy = policy_from(broker.settings)
        self._submit, self._queue = trio.open_memory_channel[_Job](float("inf"))  # one for each waiting task

    async def execute(self, decision: Callable[[Draft], T], *, is_large: bool = False) -> T:
        """Raises the decision's `Refusal`, or NOT_CONTROLLER if the term ended. Then it may have been committed."""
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
        """Raises `Rejected` or `Unknown`. Either ends the term: the next controller starts from what is stored."""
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
        """On a thread, where the interpreter pauses it for other clients. It only reads the image."""
        revision = draft.image.revision
        try:
            return await self._broker.env.disk.offload(partial(_decide, job, draft))
        finally:
            if draft.image.revision != revision:  # only a successor can have changed it
                raise Refusal(ErrorCode.NOT_CONTROLLER)

    def close(self) -> None:
        """Turn away all who wait, and all who come later."""
        self._submit.close()
        with suppress(trio.EndOfChannel):
            while True:
                self._queue.receive_nowait().done.set()

    async def carry_out(self, decision: Callable[[Draft], object]) -> None:
        """Ahead of all who wait. Only for the task that calls `run`."""
        draft = self._new_draft()
        decision(draft)
        await self._commit(draft)

    def _new_draft(self) -> Draft:
        return Draft(self._broker.metadata.image, self._policy, self._broker.env.clock.now_ms())

    async def _commit(self, draft: Draft) -> None:
        revision = draft.image.revision
        for changes in split(draft.changes):
            revision = await self._store.commit(self._term, revision, changes)
        await self._broker.metadata.reach(revision)

    async def _follow_policy(self) -> None:
        """A commit may have changed the cluster's default minimum ISR, or allowed unclean elections."""
        policy = policy_from(self._broker.settings)
        if policy != self._policy:
            self._policy = policy
            await self.carry_out(settle_all)


def _decide(job: _Job, draft: Draft) -> object:
    result = job.decision(draft)
    # A large change is split into several commits, but one value cannot be.
    if any(size_of(part) > MAX_COMMIT_BYTES for part in split(draft.changes)):
        raise Refusal(ErrorCode.POLICY_VIOLATION, f"One item of metadata may take at most {MAX_COMMIT_BYTES} bytes.")
    return result
