"""`odradek serve`: its flags, and how they combine with the settings file."""

from contextlib import suppress
from pathlib import Path

import click

from odradek.broker.settings.review import Entry, review
from odradek.broker.settings.setting import BadSetting
from odradek.broker.settings.values import Settings
from odradek.cli.logs import LEVELS, log, log_to_stderr, printable


def _read_sets(_: click.Context, __: click.Parameter, pairs: tuple[str, ...]) -> list[Entry]:
    entries = []
    for pair in pairs:
        name, equals, text = pair.partition("=")
        if not equals or not name.strip():
            raise click.BadParameter(f"expected KEY=VALUE, got {pair!r}")
        entries.append(Entry(name.strip(), text, "--set"))
    return entries


def _read_topics(_: click.Context, __: click.Parameter, topics: tuple[str, ...]) -> dict[str, int]:
    partitions = {}
    for topic in topics:
        name, colon, count = topic.partition(":")
        if colon and not (count.isascii() and count.isdigit() and len(count) < 10):
            raise click.BadParameter(f"expected NAME or NAME:PARTITIONS, got {topic!r}")
        partitions[name] = int(count) if colon else -1
    return partitions


@click.command()
@click.argument("properties", metavar="[server.properties]", required=False)
@click.option("--port", type=click.IntRange(0, 65535), metavar="N", help="The first broker's port: 9092, or 0 for any.")
@click.option("--data-dir", metavar="DIR", help="Where data is kept: ./odradek-data unless log.dirs is set.")
@click.option("--ephemeral", is_flag=True, help="Keep data in a temporary folder, and remove it at the end.")
@click.option("--brokers", type=int, metavar="N", help="How many brokers: 1, or as many as the data folder holds.")
@click.option("--set", "sets", multiple=True, metavar="KEY=VALUE", callback=_read_sets, help="A Kafka broker setting.")
@click.option(
    "--topic",
    "topics",
    multiple=True,
    metavar="NAME[:PARTITIONS]",
    callback=_read_topics,
    help="Create this topic unless it exists.",
)
@click.option("--ready-file", metavar="FILE", help="Write the address to this file, as JSON, once all brokers answer.")
@click.option("--log-level", type=click.Choice(LEVELS, case_sensitive=False), default="info", help="Default: info.")
def serve(
    properties: str | None,
    port: int | None,
    data_dir: str | None,
    ephemeral: bool,
    brokers: int | None,
    sets: list[Entry],
    topics: dict[str, int],
    ready_file: str | None,
    log_level: str,
) -> None:
    """Run a broker, or several, until Ctrl-C or SIGTERM.

    Flags beat --set, which beats the file. --set and --topic can be repeated.
    """
    if ephemeral and data_dir is not None:
        raise click.UsageError("--ephemeral and --data-dir exclude each other")
    if data_dir == "":
        raise click.UsageError("--data-dir is empty")  # an unset shell variable, which must not mean "here"
    log_to_stderr(log_level)
    try:
        config, warnings = review([*_read_file(properties), *sets])
    except BadSetting as error:
        raise click.ClickException(printable(str(error))) from None
    for warning in warnings:
        log.warning("%s", warning)

    from odradek.cli.serving import Serving, serve_until_stopped

    serve_until_stopped(
        Serving(
            config=config,
            data_dir=None if ephemeral else _data_dir(data_dir, config),
            brokers=brokers,
            port=port,
            topics=topics,
            ready_file=Path(ready_file) if ready_file else None,
        )
    )


def _read_file(name: str | None) -> list[Entry]:
    if name is None:
        return []
    from odradek.broker.settings.properties import read_properties

    return read_properties(Path(name))


def _data_dir(flag: str | None, config: dict[str, str]) -> Path:
    path = Path(flag or next(filter(None, Settings(config)["log.dirs"])))
    with suppress(RuntimeError):  # ~ of no known user is a name like any other
        path = path.expanduser()
    return path.absolute()
