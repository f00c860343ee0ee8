"""Waiting for a state of the cluster, and saying what was seen instead if it never comes."""

from collections.abc import Awaitable, Callable
from typing import TypeVar

import trio

from odradek.broker.hosting.errors import HostError
from odradek.testkit.control.registry import CommandFailed, WaitTimedOut
from odradek.testkit.harness import Harness
from odradek.wire.errors import ErrorCode, Refusal

T = TypeVar("T")

# Requests and commands wake a wait. Timers and replication do not, so it also looks this often.
_LOOK_AGAIN_S = 0.05
_SHORTEST_REST_S = 0.001
_FAILOVER_TIMEOUT_S = 15
_RETRIABLE = (
    ErrorCode.COORDINATOR_LOAD_IN_PROGRESS,
    ErrorCode.COORDINATOR_NOT_AVAILABLE,
    ErrorCode.NOT_COORDINATOR,
    ErrorCode.NOT_LEADER_OR_FOLLOWER,
)


class NotYet(CommandFailed):
    """The wanted state has not come. A wait goes on, and any other command fails with what is seen, as a clause."""


class InTransition(NotYet):
    """A leader is on its way. Every command waits for that, as a client would retry."""


async def until(harness: Harness, wanted: str, timeout_s: float, look: Callable[[], Awaitable[T]]) -> T:
    """Repeat `look` until it does not raise NotYet, and return its result. Raises WaitTimedOut."""
    try:
        return await _retry(timeout_s, look, NotYet, harness.notifier.next_notification)
    except NotYet as seen:
        raise WaitTimedOut(f"waited {timeout_s:g} s for {wanted}, but {seen}") from None


async def after_failover(attempt: Callable[[], Awaitable[T]]) -> T:
    """Return the result of `attempt`, and repeat it while a leader or coordinator is moving."""
    return await _retry(_FAILOVER_TIMEOUT_S, attempt, InTransition, trio.Event)


async def _retry(
    timeout_s: float, look: Callable[[], Awaitable[T]], retried: type[NotYet], next_change: Callable[[], trio.Event]
) -> T:
    deadline = trio.current_time() + timeout_s
    while True:
        began, changed = trio.current_time(), next_change()
        try:
            return await _looking(look)
        except retried:
            if trio.current_time() >= deadline:
                raise
        # A rest as long as the look took leaves the clients at least half of the broker's time.
        rest_s = min(max(_SHORTEST_REST_S, trio.current_time() - began), _LOOK_AGAIN_S)
        with trio.move_on_at(min(deadline, trio.current_time() + _LOOK_AGAIN_S)):
            await trio.sleep(rest_s)
            await changed.wait()


async def _looking(look: Callable[[], Awaitable[T]]) -> T:
    try:
        return await look()
    except HostError as error:
        raise NotYet(str(error)) from None
    except Refusal as refusal:
        if refusal.code not in _RETRIABLE:
            raise
        raise InTransition(f"the broker answers {refusal}") from None
