"""Runs checks side by side, and when the target dies, finds the check that killed it."""

import itertools
import secrets
from collections.abc import Callable, Sequence
from contextlib import nullcontext
from dataclasses import replace

import trio

from odradek.conformance.attempts import CheckRun, Pinned, names_of, unrun, versions_to_run
from odradek.conformance.check import Check
from odradek.conformance.display import plain
from odradek.conformance.levels.stakes import DEATH, Level
from odradek.conformance.liveness import Liveness
from odradek.conformance.options import Options
from odradek.conformance.results import Attempt, Death, Result, Run
from odradek.conformance.target import Target
from odradek.conformance.target_process import TargetProcess
from odradek.conformance.verdicts import CouldNotRun, NotSupported, Outcome

# These send bytes that are no request, and are the likeliest to kill a target. They come last, and one at a time.
_RISKY_AREA = "framing"
_SURVIVALS = 4
_MOST_RETRIED_ALONE = 10
# Some brokers raise the epoch of every such group when any topic is made, so one check can help another to pass.
_APIS_WITH_EPOCHS = ("ConsumerGroupHeartbeat", "ShareGroupHeartbeat", "StreamsGroupHeartbeat")


async def run_checks(
    target: Target,
    checks: Sequence[Check],
    options: Options,
    on_result: Callable[[Result], None] = lambda _: None,
    stop: trio.CancelScope | None = None,
) -> Run:
    """Run the checks. Cancelling `stop` ends them, they clean up, and the run is returned all the same."""
    started = trio.current_time()
    run = Run(target, options)
    async with trio.open_nursery() as tasks:
        command = options.target_command
        process = TargetProcess(command, target, options.timeout_s, tasks) if command else None
        runner = _Runner(run, process, on_result)
        try:
            with stop or trio.CancelScope() as scope:
                await runner.run_all(checks)
        except CouldNotRun as problem:
            run.unreachable = plain(str(problem))
        finally:
            runner.liveness.close()
            if process is not None:
                await process.stop()
    run.was_interrupted = scope.cancel_called
    left_out = Attempt({}, Outcome.COULD_NOT_RUN, run.unreachable or "the run was interrupted")
    run.results = [runner.ended.get(check.id) or runner.new_result(check, left_out) for check in checks]
    run.seconds = trio.current_time() - started
    return run


class _Runner:
    def __init__(self, run: Run, process: TargetProcess | None, on_result: Callable[[Result], None]) -> None:
        self.ended: dict[str, Result] = {}
        self.liveness = Liveness(run.target, run.options.timeout_s)
        self._run = run
        self._target = run.target
        self._options = run.options
        self._process = process
        self._on_result = on_result
        self._prefix = f"{run.options.prefix}-{secrets.token_hex(4)}"
        self._numbers = itertools.count(1)
        self._checks: Sequence[Check] = ()
        self._versions: dict[str, list[Pinned]] = {}
        self._is_fresh = True
        """Whether no check has run since the target was started."""

    async def run_all(self, checks: Sequence[Check]) -> None:
        """Raises CouldNotRun if the target cannot be reached, or dies for good."""
        self._checks = checks
        await self._start_target()
        for check in checks:
            try:
                self._versions[check.id] = versions_to_run(check, self._target, self._options)
            except (NotSupported, CouldNotRun) as problem:
                self._end(self.new_result(check, unrun(problem)))
        killers = self._options.baseline.killers if self._options.baseline else ()
        together = [check for check in checks if check.area != _RISKY_AREA and check.id not in killers]
        while self._options.jobs > 1 and len(together := self._unfinished(together)) > 1:
            if death := await self._run_side_by_side(together):
                await self._explain(death, [check for name in death.suspects for check in together if check.id == name])
        for result in list(self.ended.values()) if self._options.doubts_passes else ():
            if not result.check.is_slow and any(api in _APIS_WITH_EPOCHS for api, _ in result.sent):
                await self._repeat_a_pass_alone(result)
        for check in sorted(self._unfinished(checks), key=lambda each: (each.id in killers, each.area == _RISKY_AREA)):
            await self._run_alone(check)
        lost = [each for each in self.ended.values() if each.lost and each.is_new_failure and _may_be_chance(each)]
        if self._options.retries and self._options.jobs > 1 and len(lost) <= _MOST_RETRIED_ALONE:
            for result in lost:
                await self._retry_alone(result)

    async def _retry_alone(self, first: Result) -> None:
        """A pass that is lost only beside other checks is flaky."""
        await self._run_alone(first.check)
        if not self.ended[first.check.id].lost:
            lost = first.lost
            for attempt in first.attempts:
                if any(version in lost for version in attempt.versions.items()):
                    attempt.outcome = Outcome.FLAKY
            if not first.lost:
                self.ended[first.check.id] = first

    async def _repeat_a_pass_alone(self, first: Result) -> None:
        """A check that passes only beside others is flaky, so that no baseline demands it."""
        at = next((at for at, each in enumerate(first.attempts) if each.outcome is Outcome.PASS), None)
        if at is None:
            return
        await self._revive()
        running = self._check_run(first.check, replace(self._options, doubts_passes=False, retries=0))
        runs = [each for each in self._versions[first.check.id] if names_of(each) == first.attempts[at].versions]
        await running.run(runs, is_alone=True)
        self._run.left_behind += running.created.left
        if self.liveness.lost.is_set():
            self._run.unexplained_deaths.append(await self._death([first.check.id]))
        elif running.result.causes:
            first.attempts[at] = replace(running.result.deciding, outcome=Outcome.FLAKY)

    def new_result(self, check: Check, *attempts: Attempt) -> Result:
        result = Result(check, list(attempts), known_failure=self._options.known_failures.get(check.id))
        if (baseline := self._options.baseline) is not None:
            result.before, result.may_kill = baseline.outcomes.get(check.id, {}), check.id in baseline.killers
        return result

    def _unfinished(self, checks: Sequence[Check]) -> list[Check]:
        return [check for check in checks if check.id not in self.ended]

    def _end(self, result: Result) -> None:
        if result.check.id not in self.ended:
            self._on_result(result)
        self.ended[result.check.id] = result

    async def _start_target(self) -> None:
        self.liveness.close()
        await (self._target.survey(self._options.timeout_s) if self._process is None else self._process.start())
        self.liveness, self._is_fresh = Liveness(self._target, self._options.timeout_s), True
        await self.liveness.begin()

    async def _revive(self) -> None:
        """Start the target again if it has died."""
        if self.liveness.lost.is_set():
            if self._process is None:
                raise CouldNotRun("the target had died; with --target-command it is started again")
            await self._start_target()

    async def _death(self, suspects: list[str]) -> Death:
        fate, output = await self._process.post_mortem() if self._process else ("", [])
        return Death(f"its process {fate}" if fate else self.liveness.symptom, suspects, output)

    def _check_run(self, check: Check, options: Options | None = None) -> CheckRun:
        self._is_fresh, options = False, options or self._options
        return CheckRun(self.new_result(check), self._target, options, self.liveness, self._prefix, self._numbers)

    async def _run_check(self, running: CheckRun, *, is_alone: bool = False) -> None:
        runs = self._versions[running.result.check.id]
        if self._options.quick and len(runs) > 2:
            every, runs = runs, [runs[0], runs[-1]]
            left_out = {each for pinned in every for each in pinned.items()} - runs[0].items() - runs[1].items()
            running.result.passed_over = {(api.name, version) for api, version in left_out}
        try:
            await running.run(runs, is_alone=is_alone)
        finally:
            self._run.left_behind += running.created.left

    async def _run_side_by_side(self, checks: Sequence[Check]) -> Death | None:
        """Run until all have ended or the target dies. What was running at its death has no result."""
        await self._revive()
        jobs = trio.CapacityLimiter(self._options.jobs)
        begun: list[CheckRun] = []

        async def run_in_turn(check: Check) -> None:
            # A slow check queues like the others, since a cold broker can stall for longer than its timers. Then it
            # only waits, and so does not count as a job.
            if check.is_slow:
                async with jobs:
                    pass
            async with nullcontext() if check.is_slow else jobs:
                begun.append(running := self._check_run(check))
                await self._run_check(running)
                if self.liveness.lost.is_set():
                    nursery.cancel_scope.cancel()
                else:
                    self._end(running.result)

        async with trio.open_nursery() as nursery:
            for check in checks:
                nursery.start_soon(run_in_turn, check)
                await trio.lowlevel.checkpoint()  # so that they queue in order
        if not self.liveness.lost.is_set():
            return None
        begun.sort(key=lambda each: each.result.check.is_slow)
        return await self._death([check.id for check in self._unfinished([each.result.check for each in begun])])

    async def _explain(self, death: Death, suspects: list[Check]) -> None:
        """Run the suspects again by halves, until one kills the target alone."""
        self._run.unexplained_deaths.append(death)
        while suspects:
            count = (len(suspects) + 1) // 2
            batch, suspects = suspects[:count], suspects[count:]
            if count > 1:
                if await self._run_side_by_side(batch):
                    suspects = self._unfinished(batch)
            elif await self._run_alone(batch[0]):
                self._run.unexplained_deaths.remove(death)
                await self._run_the_like_of(self.ended[batch[0].id])
                return

    async def _run_the_like_of(self, killer: Result) -> None:
        """Run the checks of the same API alone while they kill the target too, which saves a search for each."""
        api, survived = killer.deciding.request.partition(" ")[0], 0
        for check in self._unfinished(self._checks):
            if survived < _SURVIVALS and any(need.api.name == api for need in (*check.subjects, *check.needs)):
                survived = 0 if await self._run_alone(check) else survived + 1

    async def _run_alone(self, check: Check) -> bool:
        """Whether the check kills the target. It must do so on a fresh one, where there can be one."""
        await self._revive()
        is_certain = self._is_fresh or self._process is None
        await self._run_check(running := self._check_run(check), is_alone=True)
        if not self.liveness.lost.is_set():
            self._end(running.result)
            return False
        death = await self._death([check.id])
        if is_certain:
            self._end(_as_the_killer(running, death))
        elif not await self._run_alone(check):
            self._run.unexplained_deaths.append(death)
            return False
        return True


def _may_be_chance(result: Result) -> bool:
    """Whether the check ran, and neither lost data nor killed the target."""
    return bool(result.by_version) and not any(each == DEATH or each.level is Level.DATA for each in result.causes)


def _as_the_killer(running: CheckRun, death: Death) -> Result:
    result, when = running.result, ""
    # The versions of a slow check run together, so none of them can be cleared.
    fatal = result.attempts if result.check.is_slow else running.fatal
    if not fatal:
        fatal, when = result.attempts, " when what the check had made was removed"
    for attempt in fatal:
        attempt.outcome, attempt.cause, attempt.output = Outcome.FAIL, DEATH, death.output
        attempt.reason = f"the target died{when}: {death.symptom}"
    result.had_no_connection = False
    return result
