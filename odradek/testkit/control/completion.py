"""Running a command that must not stop halfway because its sender gave up."""

import logging
from collections.abc import Awaitable, Callable

import trio

from odradek.testkit.control.registry import CommandFailed
from odradek.testkit.harness import Harness

log = logging.getLogger("odradek.host")


async def run_to_completion(harness: Harness, work: Callable[[], Awaitable[None]]) -> None:
    """Run `work` in a task of the host's, when no other seed, snapshot or restore is under way.

    A shield would also hold up the end of the host, which needs no wait: the next start finishes the work.
    """
    ended, is_awaited = trio.Event(), True
    failure: Exception | None = CommandFailed("the cluster has been stopped")

    async def run() -> None:
        nonlocal failure
        try:
            async with harness.saved.lock:
                await work()
            failure = None
        except OSError as error:
            failure = CommandFailed(f"cannot write to the data folder {harness.host.options.path}: {error.strerror}")
        except Exception as error:
            failure = error
        finally:
            ended.set()
        if failure and not is_awaited:
            log.error("A command failed after its sender had left: %s", failure)

    harness.host.tasks.start_soon(run)
    try:
        await ended.wait()
    finally:
        is_awaited = False
    if failure:
        raise failure
