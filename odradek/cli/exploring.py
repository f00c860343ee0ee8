"""One run of `odradek explore`: a new cluster, the services, and the command of the tests."""

import math
import os
import shlex
import signal
import sys
from collections import deque
from collections.abc import Awaitable, Callable, Sequence
from functools import partial
from time import monotonic
from typing import TypeVar

import click
import trio

from odradek.cli.around import environment_for
from odradek.cli.logs import Fatal, printable
from odradek.cli.serving import Ready, Serving, run_hosting, started, stop_signals
from odradek.commands.journal import DrawTimeline, LimitJournal, ReadTimeline
from odradek.commands.plans import BadPlan, FollowPlan, Plan, ReadTrace, plan_text
from odradek.explore.runs import TIMELINE_LINES, Run
from odradek.testkit.control.registry import CommandFailed, perform
from odradek.testkit.services.output import LineCutter
from odradek.testkit.services.process_tree import ProcessTree
from odradek.testkit.services.program import Program

T = TypeVar("T")

_OUTPUT_LINES = 30
_LAST_OUTPUT_S = 1
_BY_SIGNAL = 128  # as in a shell


class CommandRunner:
    def __init__(
        self, serving: Serving, command: list[str], names: Sequence[str], services: list[list[str]], instances: int
    ) -> None:
        self._serving = serving
        self._command = command
        self._names = names
        self._services = services
        self._instances = instances
        self.draws_failures = False

    def __call__(self, plan: Plan, limit_s: float | None) -> Run:
        """Only the ordinary run shows its output."""
        run = self._run_to_its_end(plan, limit_s, shows_output=limit_s is None)
        if sys.stderr.isatty():
            click.echo(f"{'passed' if run.has_passed else 'FAILED'}  {plan_text(plan) or 'no faults'}", err=True)
        return run

    def replay(self, plan: Plan, limit_s: float) -> Run:
        return self._run_to_its_end(plan, limit_s, shows_output=True)

    def _run_to_its_end(self, plan: Plan, limit_s: float | None, *, shows_output: bool) -> Run:
        return on_a_new_cluster(self._serving, lambda ready: self._run(ready, plan, limit_s, shows_output))

    async def _run(self, ready: Ready, plan: Plan, limit_s: float | None, shows_output: bool) -> Run:
        do = partial(perform, harness=ready.harness)
        began = monotonic()
        await do(LimitJournal())
        try:
            await do(FollowPlan(plan=plan_text(plan), patient=limit_s is not None))
        except CommandFailed as error:
            raise BadPlan(str(error).removeprefix("plan: ")) from None
        env = environment_for(ready, self._names)
        for command in self._services:
            await ready.harness.services.start(
                Program(command=command, env=env, cwd=os.curdir, instances=self._instances)
            )
        try:
            tests = await ProcessTree.start(self._command, env=env, captures_output=not shows_output)
        except OSError as error:
            raise Fatal(f"cannot run {self._command[0]!r}: {error.strerror}") from None
        output: deque[str] = deque(maxlen=_OUTPUT_LINES)
        status = None
        try:
            async with trio.open_nursery() as reading:
                if not shows_output:
                    reading.start_soon(_keep_output, tests, output)
                with trio.move_on_after(math.inf if limit_s is None else limit_s):
                    status = await tests.wait()
                trace = await perform(ReadTrace(), ready.harness)
                tests.kill()
                reading.cancel_scope.deadline = trio.current_time() + _LAST_OUTPUT_S
        finally:
            await tests.aclose()
        around = trace.strikes[0].entry if trace.strikes else None
        drawing = DrawTimeline(title=f"{shlex.join(self._command)} under {plan_text(plan) or 'no faults'}")
        return Run(
            plan=plan,
            has_passed=status == 0,
            seconds=monotonic() - began,
            trace=trace,
            timeline=await perform(ReadTimeline(lines=TIMELINE_LINES, around=around), ready.harness),
            picture=await perform(drawing, ready.harness) if self.draws_failures and status != 0 else "",
            failure="\n".join([f"exit status {status}", *output] if status else output),
            was_ended=status is None,
        )


def on_a_new_cluster(serving: Serving, work: Callable[[Ready], Awaitable[T]]) -> T:
    """Do some work with a cluster of its own. Exits if a signal comes, once the run's processes have ended."""

    async def run_or_stop() -> T | signal.Signals:
        result: T | signal.Signals = signal.SIGINT

        async def stop_on_signal() -> None:
            nonlocal result
            result = signal.Signals(await anext(signals))
            nursery.cancel_scope.cancel()

        with trio.open_signal_receiver(*stop_signals()) as signals:
            async with trio.open_nursery() as nursery:
                nursery.start_soon(stop_on_signal)
                async with started(serving) as ready:
                    try:
                        result = await work(ready)
                    except (BadPlan, Fatal) as error:
                        problems.append(error)  # not through the nurseries, which would wrap it
                nursery.cancel_scope.cancel()
        return result

    problems: list[Exception] = []
    result = run_hosting(run_or_stop)
    if problems:
        raise problems[0]
    if isinstance(result, signal.Signals):
        sys.exit(_BY_SIGNAL + result)
    return result


async def _keep_output(tests: ProcessTree, output: deque[str]) -> None:
    cutter, data = LineCutter(), None
    while data != b"":
        data = await tests.read_output()
        output.extend(map(printable, cutter.feed(data)))
