"""Measure, save each section as it ends, and write the tables and the chart of docs/performance.md."""

import dataclasses
import sys
import time
from importlib import import_module
from pathlib import Path

import click

from benchmarks import machine, report, results
from benchmarks.figures import Effort, Figures
from benchmarks.servers import allow_bytecode

SECTIONS = ("one_broker", "start", "three_brokers", "synced", "in_tests", "real_clients", "growth")
QUICK = Effort(rounds=1, warm_up_rounds=1, run_s=0.05, size=0.002, patience_s=0)


@click.command(epilog=f"Sections: {', '.join(SECTIONS)}. By default all, which takes about 30 minutes.")
@click.argument("sections", nargs=-1, type=click.Choice(SECTIONS), metavar="[SECTION]...")
@click.option("--without-kafka", is_flag=True, help="Measure Odradek alone.")
@click.option("--rounds", type=click.IntRange(1), help="The most turns that each side gets. Fewer are less exact.")
@click.option("--quick", is_flag=True, help="Only see that it all runs. The figures mean nothing.")
@click.option("--publish", is_flag=True, help="Save to benchmarks/results.json and rewrite docs/performance.md.")
@click.option("--save", type=click.Path(dir_okay=False, path_type=Path), help="Save the samples to this JSON file.")
def main(
    sections: tuple[str, ...], without_kafka: bool, rounds: int | None, quick: bool, publish: bool, save: Path | None
) -> None:
    """Measure Odradek beside Apache Kafka. It needs Linux, Java, Maven and a machine that does nothing else."""
    if sys.platform != "linux":
        raise click.ClickException("the benchmarks read /proc, and so need Linux")
    if publish and (quick or without_kafka or save):
        raise click.UsageError("--publish goes with none of the other options but --rounds")
    effort = QUICK if quick else Effort()
    effort = dataclasses.replace(effort, with_kafka=not without_kafka, rounds=rounds or effort.rounds)
    path = results.PUBLISHED if publish else save
    allow_bytecode()
    for name in sections or SECTIONS:
        figures, began = Figures(effort), time.monotonic()
        import_module(f"benchmarks.{name}").measure(figures)
        section = results.Section(
            machine.describe(), round(time.monotonic() - began), figures.runs, figures.disturbed_runs, figures.all()
        )
        click.echo(f"\n{name}, in {section.seconds} s\n\n{report.table(section.figures)}\n")
        if section.disturbed_runs:
            click.echo(f"The machine was not quiet before {section.disturbed_runs} of {section.runs} runs.\n")
        if path is not None:
            results.save(path, name, section)
    if publish:
        report.publish()


if __name__ == "__main__":
    main()
