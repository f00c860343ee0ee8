"""Measure, save each section as it ends, and write the tables and the chart of docs/performance.md."""

import dataclasses
import sys
import time
import traceback
from contextlib import closing
from importlib import import_module
from pathlib import Path

import click

from benchmarks import machine, report, results
from benchmarks.figures import Effort, Figures
from benchmarks.rival import Rival
from benchmarks.servers import allow_bytecode
from odradek.wire import twins

# The first six share one Kafka.
SECTIONS = (
    "traffic",
    "one_partition",
    "synced",
    "real_clients",
    "share_groups",
    "in_tests",
    "secured",
    "three_brokers",
    "start",
    "growth",
)
QUICK = Effort(rounds=1, run_s=0.05, size=0.002, patience_s=0)


def _measure(name: str, effort: Effort, rival: Rival) -> results.Section:
    figures, began = Figures(effort), time.monotonic()
    import_module(f"benchmarks.{name}").measure(figures, rival)
    seconds = round(time.monotonic() - began)
    return results.Section(machine.describe(), seconds, figures.runs, figures.disturbed_runs, figures.all())


@click.command(epilog=f"Sections: {', '.join(SECTIONS)}. By default all, which takes about 20 minutes.")
@click.argument("sections", nargs=-1, type=click.Choice(SECTIONS), metavar="[SECTION]...")
@click.option("--without-kafka", is_flag=True, help="Measure Odradek alone.")
@click.option("--rounds", type=click.IntRange(1), help=f"The most turns that each side gets: {Effort.rounds}.")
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
    if publish and not (twins.COMPILED and twins.COMPILED_CODEC):
        raise click.ClickException("--publish needs both modules in C: install Odradek again, with a compiler")
    effort = QUICK if quick else Effort()
    effort = dataclasses.replace(effort, with_kafka=not without_kafka, rounds=rounds or effort.rounds)
    path = results.PUBLISHED if publish else save
    allow_bytecode()
    failed = []
    with closing(Rival(effort)) as rival:
        for name in sections or SECTIONS:
            try:
                section = _measure(name, effort, rival)
            except Exception:
                traceback.print_exc()
                failed.append(name)
                rival.close()  # its state is unknown
                continue
            if path is not None:
                results.save(path, name, section)
            if publish:
                report.publish()
            click.echo(f"\n{name}, in {section.seconds} s\n\n{report.section_text(section)}\n")
    if failed:
        raise click.ClickException(f"these sections failed, and nothing of them is saved: {' '.join(failed)}")


if __name__ == "__main__":
    main()
