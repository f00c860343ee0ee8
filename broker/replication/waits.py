"""Lets tasks wait on a partition or a session until a deadline. Kafka's counterpart is `DelayedOperationPurgatory`.

Every write with acks=all and every long poll waits here. The deadlines share one timer: a cancel scope for each wait
would cost as much as the write.
"""

from math import ceil, floor, inf, log2

from trio.lowlevel import Abort, Task, current_task, reschedule, wait_task_rescheduled

from odradek.broker.network.timers import Timers

Waiters = dict[Task, None]

_TICKS_PER_WAIT = 100
_LONGEST_TICK_S = 1 / 128


def tick_after(start: float, wait_s: float) -> float:
    """The end of a wait, rounded up so that thousands of idle consumers share a few passes of the event loop.

    A wait so lasts up to a hundredth longer than asked, and at most 8 ms.
    """
    tick_s = min(_LONGEST_TICK_S, 2.0 ** floor(log2(wait_s / _TICKS_PER_WAIT)))
    return ceil((start + wait_s) / tick_s) * tick_s


class Deadlines:
    """The deadlines of all that wait on one broker. They pass only while `run` runs."""

    def __init__(self) -> None:
        self._timers: Timers[float] = Timers(self._expire)
        self._due: dict[float, dict[Task, Waiters]] = {}

    async def run(self) -> None:
        await self._timers.run()

    async def wait(self, waiters: Waiters, deadline: float) -> None:
        """Wait among `waiters` until `wake_all` is called on them, or the deadline has come."""
        task = current_task()

        def abort(_: object) -> Abort:
            del waiters[task]
            return Abort.SUCCEEDED

        if (due := self._due.get(deadline)) is None:
            due = self._due[deadline] = {}
            if deadline < inf:
                self._timers.set(deadline, deadline)
        waiters[task], due[task] = None, waiters
        try:
            await wait_task_rescheduled(abort)
        finally:
            del due[task]
            if not due and self._due.get(deadline) is due:
                del self._due[deadline]
                self._timers.cancel(deadline)

    def _expire(self, deadline: float) -> None:
        for task, waiters in self._due.pop(deadline).items():
            if task in waiters:  # or else it has been woken, and has yet to run
                del waiters[task]
                reschedule(task)


def wake_all(waiters: Waiters) -> None:
    for task in waiters:
        reschedule(task)
    waiters.clear()
