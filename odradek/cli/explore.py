"""`odradek explore`: its command line."""

import shlex
import sys
from typing import Any, TextIO

import click

from odradek.cli.cluster_flags import Flags, cluster_flags
from odradek.cli.run import SplitAtDashes, env_option, throwaway_serving

_FAILED, _NOT_EXPLORED = 1, 3  # 2 is for bad usage


def _read_services(_: click.Context, __: click.Parameter, commands: tuple[str, ...]) -> list[list[str]]:
    from odradek.commands.services import split_command

    try:
        services = [split_command(command) for command in commands]
    except ValueError as error:
        raise click.BadParameter(str(error)) from None
    if not all(services):
        raise click.BadParameter("it is empty")
    return services


@click.command(cls=SplitAtDashes)
@click.option(
    "--service",
    "services",
    multiple=True,
    metavar="COMMAND",
    callback=_read_services,
    help="A program to run beside the tests, which may be killed and is started again.",
)
@click.option("--instances", type=click.IntRange(min=1), default=1, metavar="N", help="Of each service. Default: 1.")
@click.option("--seconds", type=click.FloatRange(min=0), metavar="N", help="How long to search. Default: 60.")
@click.option("--replay", metavar="PLAN", help="Run the tests once, with the faults of a plan that was printed.")
@click.option(
    "--timeline",
    type=click.File("w", encoding="utf-8", lazy=True),
    metavar="FILE",
    help="Save the picture of the failing run here, as HTML.",
)
@cluster_flags(port="any, unless listeners is set", data_dir="a temporary folder", log_level="warning")
@env_option
def explore(
    command: list[str],
    names: tuple[str, ...],
    services: list[list[str]],
    instances: int,
    seconds: float | None,
    replay: str | None,
    timeline: TextIO | None,
    **given: Any,
) -> None:
    """Run tests again and again with faults, to find those that a service does not survive.

    Each run has a new cluster, which the command finds as with `odradek run`, and its exit status decides. This exits
    with 1 if faults make the tests fail, and with 3 if the tests could not be explored or are flaky.
    """
    from odradek.cli.exploring import CommandRunner
    from odradek.commands.plans import BadPlan, parse_plan, plan_text
    from odradek.explore import report, search

    flags = Flags(**given)
    if flags.data_dir is not None or flags.no_journal:
        raise click.UsageError("each run needs a new cluster with a journal: leave out --data-dir and --no-journal")
    runner = CommandRunner(throwaway_serving(flags), command, names, services, instances)
    runner.draws_failures = timeline is not None
    seconds = search.DEFAULT_SECONDS if seconds is None else seconds
    if replay is not None:
        try:
            run = runner.replay(parse_plan(replay), max(seconds, search.DEFAULT_SECONDS))
        except BadPlan as error:
            raise click.BadParameter(str(error), param_hint="--replay") from None
        for line in filter(
            None, [*run.timeline * (not run.has_passed), run.trace and report.unreached(run.plan, run.trace)]
        ):
            click.echo(line, err=True)
        if run.was_ended:
            click.echo(f"The command hung, and was ended after {run.seconds:.0f} s.", err=True)
        _save(run.picture, timeline)
        sys.exit(0 if run.has_passed else _FAILED)

    verdict = search.explore(runner, seconds)
    for warning in report.warnings(verdict):
        click.echo(f"Warning: {warning}")
    if verdict.outcome == "failed":
        assert verdict.failure is not None
        plan = plan_text(verdict.failure.run.plan)
        again = shlex.join(["odradek", "explore", "--replay", plan, *sys.argv[sys.argv.index("explore") + 1 :]])
        pin = "run that command among your tests" if services else f'POST /v1/follow-plan {{"plan": "{plan}"}}'
        click.echo(f"FAILED {shlex.join(command)}: {report.accusation(verdict, again, pin)}\n")
        _save(verdict.failure.run.picture, timeline)
    click.echo(f"{shlex.join(command)}: {report.summary(verdict)}")
    sys.exit({"passed": 0, "failed": _FAILED}.get(verdict.outcome, _NOT_EXPLORED))


def _save(picture: str, file: TextIO | None) -> None:
    if picture and file is not None:
        file.write(picture)
        click.echo(f"Its picture is in {file.name}")
