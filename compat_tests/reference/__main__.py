"""`python -m compat_tests.reference`: the reference Kafka, ZooKeeper and Kafka's tools from a terminal."""

import contextlib
import signal
import subprocess
import sys
import time
from collections.abc import Iterable
from pathlib import Path

import click

from compat_tests.cache import ToolchainError
from compat_tests.process import Process
from compat_tests.reference import NEWEST, OLDEST, TOOLS, ReferenceKafka, ZooKeeper, classpath, tool_command

release_option = click.option("--release", type=click.Choice([NEWEST, OLDEST]), default=NEWEST, show_default=True)
folder_option = click.option("--data-dir", type=click.Path(path_type=Path), help="Keep the data here.")


@click.group()
def main() -> None:
    """Run Apache Kafka, ZooKeeper or one of Kafka's tools."""
    # Leave through the `with` blocks, so that no JVM outlives this process.
    signal.signal(signal.SIGTERM, signal.default_int_handler)


@main.command()
@click.option("--port", default=19092, show_default=True, help="The first broker's port; 0 picks free ones.")
@click.option("--brokers", type=click.IntRange(1), default=1, show_default=True)
@click.option("--set", "settings", multiple=True, metavar="KEY=VALUE")
@release_option
@folder_option
def serve(port: int, brokers: int, settings: tuple[str, ...], release: str, data_dir: Path | None) -> None:
    """Run Kafka until Ctrl-C."""
    if not all("=" in setting for setting in settings):
        raise click.BadParameter("expected KEY=VALUE", param_hint="--set")
    config = dict(setting.split("=", 1) for setting in settings)
    with ReferenceKafka(brokers, config, release=release, folder=data_dir, port=port) as kafka:
        click.echo(f"Kafka {release} is at {kafka.bootstrap_servers}, with data and logs in {kafka.folder}")
        _watch(kafka.processes.values())


@main.command()
@click.option("--port", default=12181, show_default=True)
@folder_option
def zookeeper(port: int, data_dir: Path | None) -> None:
    """Run ZooKeeper until Ctrl-C."""
    with ZooKeeper(folder=data_dir, port=port) as server:
        click.echo(f"ZooKeeper is at {server.address}")
        assert server.process is not None
        _watch([server.process])


@main.command(context_settings={"ignore_unknown_options": True, "allow_interspersed_args": False})
@click.argument("name", type=click.Choice(list(TOOLS)))
@click.argument("arguments", nargs=-1, type=click.UNPROCESSED)
def tool(name: str, arguments: tuple[str, ...]) -> None:
    """Run one of Kafka's tools."""
    is_measurement = "perf" in name or "latency" in name
    sys.exit(subprocess.call(tool_command(name, *arguments, quick_start=not is_measurement)))


@main.command("classpath")
@release_option
def print_classpath(release: str) -> None:
    """Print the class path of Kafka, its tools, Streams and Connect."""
    click.echo(classpath(release))


def _watch(processes: Iterable[Process]) -> None:
    with contextlib.suppress(KeyboardInterrupt):
        while True:
            for process in processes:
                process.check_running()
            time.sleep(1)


if __name__ == "__main__":
    try:
        main()
    except (ToolchainError, RuntimeError) as error:
        sys.exit(str(error))
