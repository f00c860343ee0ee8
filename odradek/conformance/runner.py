"""Runs checks side by side, each at every version, and lets no target stop the run."""

import itertools
import math
import secrets
from collections.abc import Callable, Mapping, Sequence
from contextlib import closing, nullcontext
from dataclasses import dataclass, field

import trio

from odradek.conformance.check import Check
from odradek.conformance.cleanup import remove_created
from odradek.conformance.created_resources import CreatedResources
from odradek.conformance.display import plain, show
from odradek.conformance.probe import Probe
from odradek.conformance.results import Attempt, Outcome, Result, Run
from odradek.conformance.target import Target
from odradek.conformance.verdicts import CouldNotRun, Failed, Hung, NoConnection, NotSupported
from odradek.wire.apis import Api

_EARLIER_REQUESTS_SHOWN = 12
# A check that keeps getting answers, none of them the last, ends after this many timeouts and its broker's timers.
_TIMEOUTS_PER_ATTEMPT = 8
_LONGEST_TIMER_S = 120


@dataclass(frozen=True)
class Options:
    release: str | None = None
    broker_wide: bool = False
    long: bool = False
    quick: bool = False
    """Only the oldest and the newest version of each check."""
    jobs: int = 12
    timeout_s: float = 15
    prefix: str = "odradek-conform"
    known_failures: Mapping[str, str] = field(default_factory=dict)


async def run_checks(
    target: Target,
    checks: Sequence[Check],
    options: Options,
    on_result: Callable[[Result], None] = lambda _: None,
    stop: trio.CancelScope | None = None,
) -> Run:
    """Run the checks. Cancelling `stop` ends them, they clean up, and the run is returned all the same."""
    started = trio.current_time()
    run = Run(target, options.release)
    run.results = [Result(check, known_failure=options.known_failures.get(check.id)) for check in checks]
    ended: set[str] = set()

    def note(result: Result) -> None:
        ended.add(result.check.id)
        on_result(result)

    with stop or trio.CancelScope() as scope:
        await _survey_and_run(run, options, note)
    run.was_interrupted = scope.cancel_called
    for result in run.results if run.was_interrupted else ():
        if result.check.id not in ended:
            result.attempts.append(Attempt({}, Outcome.COULD_NOT_RUN, "the run was interrupted"))
    run.seconds = trio.current_time() - started
    return run


async def _survey_and_run(run: Run, options: Options, on_result: Callable[[Result], None]) -> None:
    try:
        await run.target.survey(options.timeout_s)
    except CouldNotRun as problem:
        run.unreachable = plain(str(problem))
        for result in run.results:
            result.attempts.append(Attempt({}, Outcome.COULD_NOT_RUN, run.unreachable))
    else:
        runner = _Runner(run, options, on_result)
        async with trio.open_nursery() as nursery:
            for result in run.results:
                nursery.start_soon(runner.run_check, result)
                await trio.lowlevel.checkpoint()  # so that they queue in order


class _Runner:
    def __init__(self, run: Run, options: Options, on_result: Callable[[Result], None]) -> None:
        self._run = run
        self._target = run.target
        self._options = options
        self._on_result = on_result
        self._prefix = f"{options.prefix}-{secrets.token_hex(4)}"
        self._numbers = itertools.count(1)
        self._jobs = trio.CapacityLimiter(options.jobs)

    async def run_check(self, result: Result) -> None:
        check = result.check
        try:
            runs = self._versions_to_run(check)
        except (NotSupported, CouldNotRun) as problem:
            result.attempts.append(Attempt({}, _outcome_of(problem), str(problem)))
        else:
            # A slow check queues like the others, since a cold broker can stall for longer than its timers. Then it
            # only waits, and so does not count as a job, unless the user asked for one thing at a time.
            if check.is_slow:
                async with self._jobs:
                    pass
            async with nullcontext() if check.is_slow and self._options.jobs > 1 else self._jobs:
                started = trio.current_time()
                await self._run_versions(result, runs)
                result.seconds = trio.current_time() - started
        result.attempts.sort(key=lambda attempt: list(attempt.versions.values()), reverse=True)
        self._on_result(result)

    def _versions_to_run(self, check: Check) -> list[dict[Api, int]]:
        """The versions of each run, newest first. Several subjects step down together."""
        if self._options.release not in (None, *check.releases):
            raise NotSupported(f"Kafka {self._options.release} does not have this rule")
        for need in (*check.subjects, *check.needs):
            if not self._target.versions(need):
                raise NotSupported(f"the target does not advertise {need}")
        if len(self._target.brokers) < check.brokers:
            raise CouldNotRun(f"it takes {check.brokers} brokers")
        if check.is_broker_wide and not self._options.broker_wide:
            raise CouldNotRun("it may change broker-wide state, which takes --broker-wide")
        if check.is_long and not self._options.long:
            raise CouldNotRun("it can last minutes, which takes --long")
        served = {need.api: self._target.versions(need)[::-1] for need in check.subjects}
        steps = range(max(map(len, served.values())))
        return [
            {api: versions[min(step, len(versions) - 1)] for api, versions in served.items()}
            for step in steps
            if not self._options.quick or step in (steps[0], steps[-1])
        ]

    async def _run_versions(self, result: Result, runs: list[dict[Api, int]]) -> None:
        timeout_s = self._options.timeout_s
        created = CreatedResources(self._prefix, self._numbers, len(runs))
        try:
            if result.check.is_slow:
                async with trio.open_nursery() as nursery:
                    for pinned in runs:
                        nursery.start_soon(self._attempt, result, created, pinned)
            else:
                for pinned in runs:
                    if not await self._attempt(result, created, pinned):
                        break
        finally:
            with trio.move_on_after(2 * timeout_s) as removal:
                removal.shield = True  # Ctrl-C leaves nothing behind either
                await remove_created(lambda: Probe(self._target, created, timeout_s))
            self._run.left_behind += created.left

    async def _attempt(self, result: Result, created: CreatedResources, pinned: dict[Api, int]) -> bool:
        """Whether to go on to the next version: not after a timeout, which each of them would cost again."""
        check, options = result.check, self._options
        attempt = Attempt({api.name: version for api, version in pinned.items()}, Outcome.PASS)
        limit_s = _TIMEOUTS_PER_ATTEMPT * options.timeout_s + (_LONGEST_TIMER_S if check.is_slow else 0)
        probe = Probe(
            self._target, created, options.timeout_s, pinned=pinned, needs=check.needs, release=options.release
        )
        started = trio.current_time()
        try:
            with closing(probe), trio.move_on_after(math.inf if check.is_long else limit_s) as limit:
                await check.body(probe)
            if limit.cancelled_caught:
                raise Hung(f"the check did not end within {limit_s:g} s")
        except Exception as problem:
            _explain(attempt, problem, probe)
            result.had_no_connection |= isinstance(problem, NoConnection)
        result.attempts.append(attempt)
        result.provoked |= probe.provoked
        result.sent |= {(exchange.request.api.name, exchange.version) for exchange in probe.exchanges}
        return attempt.outcome is Outcome.PASS or trio.current_time() - started < options.timeout_s


def _outcome_of(problem: Exception) -> Outcome:
    if isinstance(problem, NotSupported):
        return Outcome.NOT_SUPPORTED
    return Outcome.COULD_NOT_RUN if isinstance(problem, CouldNotRun) else Outcome.FAIL


def _explain(attempt: Attempt, problem: Exception, probe: Probe) -> None:
    attempt.outcome = _outcome_of(problem)
    if isinstance(problem, Failed | NotSupported | CouldNotRun):
        attempt.reason = plain(str(problem))
    else:  # a check reads answers as Kafka shapes them, and a missing entry or an unreadable batch ends up here
        attempt.reason = plain(f"the answer is not what the check can read: {problem!r}")
    if probe.exchanges and attempt.outcome is not Outcome.NOT_SUPPORTED:
        *earlier, last = probe.exchanges
        attempt.request = plain(f"{last.request.api.name} v{last.version} {show(last.request, last.version)}")
        attempt.response = "" if last.response is None else plain(show(last.response, last.version))
        names = [name for name, _ in itertools.groupby(each.request.api.name for each in earlier)]
        attempt.earlier = names[-_EARLIER_REQUESTS_SHOWN:]
