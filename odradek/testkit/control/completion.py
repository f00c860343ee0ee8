"""Running a command that must not stop halfway because its sender gave up."""

import logging
from collections.abc import Awaitable, Callable

import trio

from odradek.broker.hosting.host import Host
from odradek.testkit.control.registry import CommandFailed

log = logging.getLogger("odradek.host")


async def run_to_completion(host: Host, work: Callable[[], Awaitable[None]]) -> None:
    """Run `work` in a task of the host's, when no other seed, snapshot or restore is under way.

    A shield would also hold up the end of the host, which needs no wait: the next start finishes the work.
    """
    ended, is_awaited = trio.Event(), True
    failure: Exception | None = CommandFailed("the cluster has been stopped")

    async def run() -> None:
        nonlocal failure
        try:
            async with host.saved.turn:
                await work()
            failure = None
        except OSError as error:
            failure = CommandFailed(f"cannot write to the data folder {host.plan.path}: {error.strerror}")
        except Exception as error:
            failure = error
        finally:
            ended.set()
        if failure and not is_awaited:
            log.error("A command failed after its sender had left: %s", failure)

    host.tasks.start_soon(run)
    try:
        await ended.wait()
    finally:
        is_awaited = False
    if failure:
        raise failure
