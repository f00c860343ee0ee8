"""Runs one pytest item again and again with fresh fixtures, and reports all of that as one test."""

from __future__ import annotations

import queue
import shlex
import subprocess
import threading
import traceback
import warnings
from collections.abc import Callable, Generator
from contextlib import nullcontext, suppress
from functools import partial
from pathlib import Path
from time import monotonic
from typing import Any

import pytest
from _pytest.pathlib import bestrelpath
from _pytest.runner import runtestprotocol

from odradek.cluster.cluster import Cluster
from odradek.cluster.errors import ClusterError
from odradek.commands.plans import Plan, Trace, plan_text
from odradek.explore import report
from odradek.explore.client_faults import is_librdkafka
from odradek.explore.hangs import Watchdog
from odradek.explore.pytest_pictures import save_picture
from odradek.explore.ranking import LikeliestFirst, Strategy
from odradek.explore.runs import TIMELINE_LINES, Run
from odradek.explore.search import Verdict, explore
from odradek.explore.tracing import follow, read_trace

_TIMEOUTS = (TimeoutError, queue.Empty, subprocess.TimeoutExpired)
_ASSERTIONS = (AssertionError, pytest.fail.Exception, type(None))
_TEARDOWN_S = 20


class _Attempt:
    """One run of the item. The fixture `kafka_cluster` hands it the cluster."""

    def __init__(self, plan: Plan, limit_s: float | None, picture_title: str | None) -> None:
        self.plan = plan
        self.picture = ""
        self._picture_title = picture_title
        self.watchdog = None if limit_s is None else Watchdog(limit_s, self._end_cluster)
        self.trace: Trace | None = None
        self.timeline: list[str] = []
        self.error: BaseException | None = None
        self.is_given_up = False
        self._cluster: Cluster | None = None

    def begin(self, cluster: Cluster) -> None:
        follow(cluster, plan_text(self.plan), patient=self.watchdog is not None)
        self._cluster = cluster

    def end(self) -> None:
        cluster, self._cluster = self._cluster, None
        if cluster is not None:
            with suppress(ClusterError):  # the test has stopped it
                self.trace = read_trace(cluster)
                if self.trace.strikes:
                    self.timeline = cluster.timeline(TIMELINE_LINES, around=self.trace.strikes[0].entry).splitlines()
                    if self._picture_title and (self.error or (self.watchdog and self.watchdog.has_fired)):
                        self.picture = cluster.timeline_html(f"{self._picture_title} under {plan_text(self.plan)}")

    def _end_cluster(self) -> None:
        """Keep what a hanging run has shown, and end all that it could be waiting for in the cluster."""
        cluster = self._cluster
        self.end()
        if cluster is not None:
            with suppress(ClusterError):
                cluster.stop()


class Explorer:
    """The pytest plugin that `--kafka-explore` registers."""

    strategy: Callable[[Run, Run], Strategy] = LikeliestFirst

    def __init__(self, seconds: float) -> None:
        self._seconds = seconds
        self._summaries: list[str] = []
        self.attempt: _Attempt | None = None

    @pytest.hookimpl(tryfirst=True)
    def pytest_runtest_protocol(self, item: pytest.Item, nextitem: pytest.Item | None) -> bool | None:
        if "kafka_cluster" not in getattr(item, "fixturenames", ()):
            return None
        item.ihook.pytest_runtest_logstart(nodeid=item.nodeid, location=item.location)
        runner, began = _ItemRunner(self, item), monotonic()
        if item.get_closest_marker("kafka_replay"):
            runner.reports = runtestprotocol(item, log=False, nextitem=_parent(item))
            verdict = Verdict("not explored", "it is pinned to a plan")
        else:
            verdict = explore(runner, self._seconds, self.strategy)
        reports = _with_verdict(item, runner.reports, verdict, nextitem)
        reports[-2].duration += max(0, monotonic() - began - sum(one.duration for one in reports))  # of all runs
        for one in reports:
            item.ihook.pytest_runtest_logreport(report=one)
        item.ihook.pytest_runtest_logfinish(nodeid=item.nodeid, location=item.location)
        return True

    @pytest.hookimpl(hookwrapper=True, trylast=True)
    def pytest_runtest_call(self) -> Generator[None, Any, None]:
        attempt = self.attempt
        if attempt is None or attempt.watchdog is None:
            yield
            return
        attempt.watchdog.may_interrupt = True
        yield
        attempt.watchdog.may_interrupt = False
        if attempt.is_given_up:  # pytest has moved on, and this thread must not touch its state
            threading.Event().wait()

    pytest_runtest_setup = pytest_runtest_teardown = pytest_runtest_call

    def pytest_runtest_logreport(self, report: pytest.TestReport) -> None:
        properties = dict(report.user_properties)
        if report.when == "teardown" and "kafka_explore" in properties:
            self._summaries.append(f"{report.nodeid}: {properties['kafka_explore']}")

    def pytest_terminal_summary(self, terminalreporter: Any) -> None:
        terminalreporter.section("Kafka explorer")
        for line in self._summaries or ["No test uses the fixture kafka_cluster."]:
            terminalreporter.line(line)

    def pytest_runtest_makereport(self, call: pytest.CallInfo[None]) -> None:
        if self.attempt and call.excinfo and self.attempt.error is None:
            self.attempt.error = call.excinfo.value

    @pytest.hookimpl(optionalhook=True, tryfirst=True)
    def pytest_timeout_set_timer(self) -> bool | None:
        """Keep pytest-timeout out of the runs that have a watchdog."""
        return True if self.attempt and self.attempt.watchdog else None


class _ItemRunner:
    def __init__(self, explorer: Explorer, item: pytest.Item) -> None:
        self._explorer = explorer
        self._item = item
        self._properties = list(item.user_properties)
        self._runs_aside = False
        self._is_way_known = False
        self.reports: list[pytest.TestReport] = []
        """Those of the test's ordinary run."""

    def __call__(self, plan: Plan, limit_s: float | None) -> Run:
        run = self._run(plan, limit_s)
        if limit_s is None:
            self._runs_aside = any(event.instance is None and is_librdkafka(event) for event in run.events)
            if hasattr(self._item.ihook, "pytest_timeout_cancel_timer"):  # its time is meant for one run
                self._item.ihook.pytest_timeout_cancel_timer(item=self._item)
        elif not self._is_way_known:
            self._is_way_known = True
            if self._runs_aside and not run.has_passed:  # it may need the main thread
                self._runs_aside = False
                run = self._run(plan, limit_s)
        return run

    def _run(self, plan: Plan, limit_s: float | None) -> Run:
        title = self._item.nodeid if self._item.config.getoption("kafka_timelines", None) else None
        attempt = self._explorer.attempt = _Attempt(plan, limit_s, title)
        began = monotonic()
        try:
            with nullcontext() if limit_s is None else warnings.catch_warnings(record=True):
                reports = self._run_protocol(attempt)
        finally:
            self._explorer.attempt = None
        if limit_s is None:
            self.reports = reports
        was_ended = attempt.watchdog is not None and attempt.watchdog.has_fired
        failed = next((one for one in reports if one.failed), None)
        is_skipped = any(one.skipped or hasattr(one, "wasxfail") for one in reports)
        return Run(
            plan=plan,
            # A calm run must reach the assertions. A test that skips itself under a fault has not failed.
            has_passed=not was_ended and failed is None and (bool(plan) or not is_skipped),
            seconds=monotonic() - began,
            trace=attempt.trace,
            timeline=attempt.timeline,
            picture=attempt.picture,
            failure="" if failed is None or was_ended else _failure_text(self._item, failed, attempt.error),
            was_ended=was_ended,
            has_timed_out=isinstance(attempt.error, _TIMEOUTS),
            exception=None if isinstance(attempt.error, _ASSERTIONS) else type(attempt.error).__name__,
        )

    def _run_protocol(self, attempt: _Attempt) -> list[pytest.TestReport]:
        item, watchdog = self._item, attempt.watchdog
        once = partial(runtestprotocol, item, log=False, nextitem=_parent(item))
        if watchdog is None:
            return once()
        self._forget_last_run()
        if not self._runs_aside and threading.current_thread() is threading.main_thread():
            with watchdog.here():
                return once()
        reports = watchdog.run_aside(once)
        if reports is None:
            ending = partial(item.ihook.pytest_runtest_teardown, item=item, nextitem=_parent(item))
            attempt.is_given_up, self._explorer.attempt = True, None
            Watchdog(_TEARDOWN_S, lambda: None).run_aside(partial(pytest.CallInfo.from_call, ending, "teardown"))
            item._request = False  # type: ignore[attr-defined]
        return reports or []

    def _forget_last_run(self) -> None:
        item = self._item
        item._report_sections.clear()
        item.user_properties = list(self._properties)
        if getattr(item, "cls", None) is not None:  # a method gets a new `self`
            vars(item).pop("_instance", None)
            item._obj = None  # type: ignore[attr-defined]


def _parent(item: pytest.Item) -> Any:
    """Given as the next item, it has the test's own fixtures torn down and no others."""
    return item.parent


def _failure_text(item: pytest.Item, failed: pytest.TestReport, error: BaseException | None) -> str:
    """The error, and the last line of the test's own file that led to it."""
    crash = getattr(failed.longrepr, "reprcrash", None)
    frames = traceback.extract_tb(error.__traceback__) if error else []
    own = [f"at {item.path.name}:{frame.lineno}: {frame.line}" for frame in frames if Path(frame.filename) == item.path]
    return "\n".join([crash.message if crash else failed.longreprtext, *own[-1:]])


def _with_verdict(
    item: pytest.Item, reports: list[pytest.TestReport], verdict: Verdict, nextitem: pytest.Item | None
) -> list[pytest.TestReport]:
    """The reports of the ordinary run with the verdict in them, once the wider fixtures that end here have ended."""
    setup, *call, teardown = reports
    if verdict.outcome == "failed":
        assert verdict.failure is not None
        plan = plan_text(verdict.failure.run.plan)
        test = "::".join(
            [str(bestrelpath(item.config.invocation_params.dir, item.path)), *item.nodeid.split("::", 1)[1:]]
        )
        text = report.accusation(
            verdict, shlex.join(["pytest", test, "--kafka-replay", plan]), f'@pytest.mark.kafka_replay("{plan}")'
        )
        if picture := verdict.failure.run.picture:
            text += f"\n{save_picture(item, picture)}"
        failing = pytest.CallInfo.from_call(partial(pytest.fail, text, pytrace=False), "call")
        call = [pytest.TestReport.from_item_and_call(item, failing)]
        call[0].sections = []
    ending = pytest.CallInfo.from_call(partial(item.session._setupstate.teardown_exact, nextitem), "teardown")
    if ending.excinfo is not None and teardown.passed:
        teardown = pytest.TestReport.from_item_and_call(item, ending)
    notes = report.warnings(verdict)
    for note in [*notes, *[report.summary(verdict)] * (verdict.outcome == "flaky")]:
        path, line, _ = item.reportinfo()
        message = warnings.WarningMessage(pytest.PytestWarning(note), pytest.PytestWarning, str(path), (line or 0) + 1)
        item.ihook.pytest_warning_recorded.call_historic(
            kwargs={"warning_message": message, "when": "runtest", "nodeid": item.nodeid, "location": None}
        )
    # Properties reach the terminal from a worker of xdist too, and JUnit XML has those of the last report.
    teardown.user_properties += [
        ("kafka_explore", report.summary(verdict)),
        ("kafka_explore_outcome", verdict.outcome),
        ("kafka_explore_seconds", round(verdict.seconds, 1)),
        *[("kafka_explore_plan", plan_text(failure.run.plan)) for failure in filter(None, [verdict.failure])],
    ]
    return [setup, *call, teardown]
