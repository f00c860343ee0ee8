"""Runs one check at each of its versions, retries what fails, and says why an attempt did not pass."""

import math
from collections.abc import Iterator
from contextlib import closing
from dataclasses import replace

import trio

from odradek.conformance.check import Check
from odradek.conformance.cleanup import remove_created
from odradek.conformance.created_resources import CreatedResources
from odradek.conformance.display import plain
from odradek.conformance.levels.causes import cause_of, setup_cause
from odradek.conformance.liveness import Liveness
from odradek.conformance.options import Options
from odradek.conformance.probe import Evidence, Probe
from odradek.conformance.results import Attempt, Result
from odradek.conformance.target import Target
from odradek.conformance.verdicts import Blocked, CouldNotRun, Failed, NoConnection, NotSupported, Outcome
from odradek.wire.apis import Api

Pinned = dict[Api, int]

# A check that keeps getting answers, none of them the last, ends after this many timeouts and its broker's timers.
_TIMEOUTS_PER_ATTEMPT = 8
_LONGEST_TIMER_S = 120
# A process can close a connection on its way to a crash, and answer others for a moment more.
_DYING_S = 0.05
_PASSED_AT_LAST = (Outcome.PASS, Outcome.FLAKY)


def versions_to_run(check: Check, target: Target, options: Options) -> list[Pinned]:
    """The versions of each run, newest first. Several subjects step down together. Raises NotSupported, CouldNotRun."""
    if options.release not in (None, *check.releases):
        raise NotSupported(f"Kafka {options.release} does not have this rule")
    for need in (*check.subjects, *check.needs):
        if not target.versions(need):
            raise NotSupported(f"the target does not advertise {need}")
    if len(target.brokers) < check.brokers:
        raise CouldNotRun(f"it takes {check.brokers} brokers")
    if check.is_broker_wide and not options.broker_wide:
        raise CouldNotRun("it may change broker-wide state, which takes --broker-wide")
    if check.is_long and not options.long:
        raise CouldNotRun("it can last minutes, which takes --long")
    for premise in check.premises:
        if (value := target.settings.get(premise.setting)) is not None and not premise.suits(value):
            raise CouldNotRun(f"the target's setting does not suit it: {premise.setting}={value}")
    served = {need.api: target.versions(need)[::-1] for need in check.subjects}
    steps = range(max(map(len, served.values())))
    return [{api: versions[min(step, len(versions) - 1)] for api, versions in served.items()} for step in steps]


class CheckRun:
    """Fills in a result. If the target dies meanwhile, it stops early, and the result is for the caller to judge."""

    def __init__(
        self, result: Result, target: Target, options: Options, liveness: Liveness, prefix: str, numbers: Iterator[int]
    ) -> None:
        self.result = result
        self.fatal: list[Attempt] = []
        """The attempts after which the target was found dead."""
        self.created = CreatedResources(prefix, numbers, runs=1)
        self._target = target
        self._options = options
        self._liveness = liveness

    async def run(self, runs: list[Pinned], *, is_alone: bool = False) -> None:
        started, self.created.runs = trio.current_time(), len(runs)
        try:
            if self.result.check.is_slow:
                async with trio.open_nursery() as nursery:
                    for pinned in runs:
                        nursery.start_soon(self._run_version, pinned, is_alone)
            else:
                goes_on = True
                for pinned in runs:
                    if not self.fatal and (goes_on or self._is_still_demanded(pinned)):
                        goes_on &= await self._run_version(pinned, is_alone)
            has_failed = any(each.outcome is Outcome.FAIL for each in self.result.attempts)
            takes_long = self.result.check.is_slow or self.result.check.is_long
            if self._options.doubts_passes and (has_failed or not takes_long):
                await self._repeat_passes(runs, is_alone)
        finally:
            if not self._liveness.lost.is_set():
                with trio.move_on_after(2 * self._options.timeout_s) as removal:
                    removal.shield = True  # Ctrl-C leaves nothing behind either
                    await remove_created(lambda: Probe(self._target, self.created, self._options.timeout_s))
        self.result.seconds = trio.current_time() - started
        self.result.attempts.sort(key=lambda attempt: list(attempt.versions.values()), reverse=True)
        await self._liveness.holds()

    async def _run_version(self, pinned: Pinned, is_alone: bool) -> bool:
        """Whether to go on to the next version: not after a timeout, which each of them would cost again."""
        started = trio.current_time()
        attempt = await self._attempt(pinned, is_alone)
        was_quick = trio.current_time() - started < self._options.timeout_s
        for _ in range(self._options.retries if self._is_worth_a_retry(attempt) else 0):
            if self.fatal:
                break
            again = await self._attempt(pinned, is_alone)
            if self.fatal:
                attempt = again
            elif again.outcome is Outcome.PASS:
                attempt = replace(attempt, outcome=Outcome.FLAKY)
                break
        self.result.attempts.append(attempt)
        return was_quick or attempt.outcome in _PASSED_AT_LAST

    def _is_still_demanded(self, pinned: Pinned) -> bool:
        """Whether the baseline has a pass here, and the check has lost none so far."""
        has_lost = any(self._counts(each) for each in self.result.attempts if each.outcome not in _PASSED_AT_LAST)
        return not has_lost and self._counts(Attempt(names_of(pinned), Outcome.PASS))

    async def _repeat_passes(self, runs: list[Pinned], is_alone: bool) -> None:
        """Stops at the first that fails, which makes the check flaky."""
        attempts = self.result.attempts
        passes = [(at, each) for at, each in enumerate(attempts) if each.outcome is Outcome.PASS]
        for at, passed in passes * self._options.retries:
            if self.fatal:
                return
            again = await self._attempt(next(each for each in runs if names_of(each) == passed.versions), is_alone)
            if self.fatal or again.cause is not None:
                attempts[at] = again
                again.outcome = Outcome.FLAKY
                return

    def _is_worth_a_retry(self, attempt: Attempt) -> bool:
        """Not if the failure is expected, or has lasted through the retries of another version."""
        result = self.result
        if result.known_failure is not None or attempt.outcome is Outcome.PASS:
            return False
        lasting = [each.cause for each in result.attempts if each.outcome is not Outcome.FLAKY and self._counts(each)]
        return self._counts(attempt) and (attempt.cause is None or attempt.cause not in lasting)

    def _counts(self, attempt: Attempt) -> bool:
        if (before := self.result.before) is None:
            return attempt.cause is not None
        return any(before.get(version) is Outcome.PASS for version in attempt.versions.items())

    async def _attempt(self, pinned: Pinned, is_alone: bool) -> Attempt:
        result, check, options = self.result, self.result.check, self._options
        limit_s = _TIMEOUTS_PER_ATTEMPT * options.timeout_s + (_LONGEST_TIMER_S if check.is_slow else 0)
        probe = Probe(
            self._target, self.created, options.timeout_s, pinned=pinned, needs=check.needs, release=options.release
        )
        problems: list[tuple[Exception, Evidence]] = []
        try:
            with closing(probe), trio.move_on_after(math.inf if check.is_long else limit_s) as limit:
                await check.body(probe)
            if limit.cancelled_caught:
                raise Failed(f"the check did not end within {limit_s:g} s")
        except Exception as problem:
            problems.append((problem, probe.evidence(probe.at_fault)))
            result.had_no_connection |= isinstance(problem, NoConnection)
            self.created.spare_partitions.pop("shared", None)  # the target may have written to it by mistake
        result.provoked |= probe.provoked
        result.sent |= {(exchange.request.api.name, exchange.version) for exchange in probe.exchanges}
        found = [_explained(check, probe, *each) for each in (*probe.failures, *problems)]
        attempt = min(found, key=lambda each: each.rank, default=Attempt(names_of(pinned), Outcome.PASS))
        if is_alone and probe.saw_a_close:
            await trio.sleep(_DYING_S)
        if (is_alone or problems or probe.saw_a_close) and not await self._liveness.holds():
            attempt = _with(attempt, probe.evidence())
            self.fatal.append(attempt)
        return attempt


def unrun(problem: Exception) -> Attempt:
    outcome = Outcome.NOT_SUPPORTED if isinstance(problem, NotSupported) else Outcome.COULD_NOT_RUN
    return Attempt({}, outcome, plain(str(problem)))


def names_of(pinned: Pinned) -> dict[str, int]:
    return {api.name: version for api, version in pinned.items()}


def _with(attempt: Attempt, evidence: Evidence) -> Attempt:
    return replace(attempt, request=evidence.request, response=evidence.response, earlier=list(evidence.earlier))


def _explained(check: Check, probe: Probe, problem: Exception, evidence: Evidence) -> Attempt:
    attempt = replace(unrun(problem), versions=names_of(probe.pinned))
    if isinstance(problem, NotSupported):
        return attempt
    attempt = _with(attempt, evidence)
    if isinstance(problem, CouldNotRun):
        attempt.cause = setup_cause(attempt.reason) if isinstance(problem, Blocked) else None
        return attempt
    if not isinstance(problem, Failed):  # a check reads answers as Kafka shapes them, so a missing entry ends up here
        attempt.reason = plain(f"the answer is not what the check can read: {problem!r}")
    untold = [
        each.setting for each in check.premises if each.must_be_told and each.setting not in probe.target.settings
    ]
    if untold := [*probe.assumed, *untold]:
        attempt.reason = f"it does not pass with Kafka's default for {untold[0]}, and the target does not tell its own"
    else:
        attempt.outcome, attempt.cause = Outcome.FAIL, cause_of(check.id, attempt.versions, problem, probe.last_api)
    return attempt
