"""`odradek grade`: its command line."""

from __future__ import annotations

import shlex
import sys
from functools import partial
from typing import TYPE_CHECKING, TextIO

import click

from odradek.cli.logs import log_to_stderr, printable
from odradek.cli.run import SplitAtDashes

if TYPE_CHECKING:
    from odradek.grader.contract import Promise, Verb
    from odradek.grader.trial import Worker

_FAILED, _NOT_GRADED = 1, 3  # 2 is for bad usage
DEFAULT_PATIENCE_S = 60  # beyond the 45 s of a session, after which many clients recover


@click.command(cls=SplitAtDashes)
@click.option("--only", type=click.Choice(("send", "receive")), help="Grade the producer alone, or the consumer.")
@click.option(
    "--promise",
    "promises",
    multiple=True,
    type=click.Choice(("idempotent", "ordered", "keeps-position")),
    help="What the worker promises beyond at least once. There may be several.",
)
@click.option("--faults", type=click.IntRange(min=0), metavar="N", help="Try so many for each verb. Default: all.")
@click.option(
    "--patience",
    type=click.FloatRange(0, 86400, min_open=True),
    default=DEFAULT_PATIENCE_S,
    metavar="SECONDS",
    help=f"A longer wait for the worker is a hang. Default: {DEFAULT_PATIENCE_S}.",
)
@click.option("--replay", metavar="PLAN", help="Run the verb of --only once with this plan, and show the timeline.")
@click.option(
    "--json",
    "json_file",
    type=click.File("w", encoding="utf-8", lazy=False),
    metavar="FILE",
    help="Also write the grades here.",
)
def grade(
    command: list[str],
    only: Verb | None,
    promises: tuple[Promise, ...],
    faults: int | None,
    patience: float,
    replay: str | None,
    json_file: TextIO | None,
) -> None:
    """Run a client library's worker under faults, and report lost, repeated and reordered records, and hangs.

    The worker is run as `COMMAND send JOB` and `COMMAND receive JOB`, where JOB is a JSON file. This exits with 1 if
    it breaks a promise, and with 3 if it could not be graded.
    """
    import msgspec

    from odradek.cli.grading import try_worker
    from odradek.grader import grades, report
    from odradek.grader.trial import Worker

    log_to_stderr("error")  # the faults make the brokers warn
    worker = Worker(command, frozenset(promises), patience)
    if replay is not None:
        if only is None or json_file is not None:
            raise click.UsageError("--replay needs --only send or --only receive, and writes no --json")
        sys.exit(_replay(worker, only, replay))
    verbs: tuple[Verb, ...] = (only,) if only else ("send", "receive")
    results = {}
    for verb in verbs:
        results[verb] = grades.grade(partial(try_worker, worker, verb), faults)
        for line in report.grade_lines(verb, results[verb], partial(_replay_command, worker, verb)):
            click.echo(printable(line))
    if json_file is not None:
        click.echo(msgspec.json.format(msgspec.json.encode(results).decode()), json_file)
    if any(result.accusations for result in results.values()):
        sys.exit(_FAILED)
    sys.exit(_NOT_GRADED if any(result.not_graded for result in results.values()) else 0)


def _replay(worker: Worker, verb: Verb, plan: str) -> int:
    from odradek.cli.grading import try_worker
    from odradek.commands.plans import BadPlan, parse_plan
    from odradek.explore.report import unreached
    from odradek.grader import grades, report

    try:
        trial = try_worker(worker, verb, parse_plan(plan))
    except BadPlan as error:
        raise click.BadParameter(str(error), param_hint="--replay") from None
    reason = grades.reason_not_to_judge(trial)
    accusations = [] if reason else grades.accusations_in(trial)
    if not reason and len(trial.struck) < len(trial.plan):
        reason = "a fault of the plan did not fire"
    if not reason and not trial.plan:
        reason = grades.reason_not_to_grade(trial)
    lines = [
        *trial.timeline,
        unreached(trial.plan, trial.trace) if trial.trace else None,
        trial.gave_up and f"It gave up: {trial.gave_up}",
        *(f"Allowed: {breach.detail}" for breach in trial.breaches if breach.is_allowed),
        *(line for accusation in accusations for line in report.accusation_lines(verb, accusation)),
        f"{verb}: " + ("FAILED" if accusations else f"not graded: {reason}" if reason else "passed"),
    ]
    for line in filter(None, lines):
        click.echo(printable(line))
    return _FAILED if accusations else _NOT_GRADED if reason else 0


def _replay_command(worker: Worker, verb: Verb, plan: str) -> str:
    flags = [f"--promise={promise}" for promise in sorted(worker.promises)]
    flags += [f"--patience={worker.patience_s:g}"] * (worker.patience_s != DEFAULT_PATIENCE_S)
    return shlex.join(["odradek", "grade", f"--only={verb}", *flags, "--replay", plan, "--", *worker.command])
