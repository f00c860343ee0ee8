"""`odradek serve`."""

from functools import partial
from pathlib import Path
from typing import Any

import click
from msgspec.structs import replace

from odradek.cli.cluster_flags import Flags, cluster_flags


@click.command()
@cluster_flags(port="9092, or 0 for any", data_dir="./odradek-data unless log.dirs is set", log_level="info")
@click.option("--detach", is_flag=True, help="Run in the background until `odradek stop`. Returns once it answers.")
@click.option("--log-file", metavar="FILE", help="With --detach: add the log to this file, and keep it.")
@click.option(
    "--recover-metadata",
    is_flag=True,
    help="Rebuild metadata that is damaged, or older than the logs, from the copy that each broker keeps.",
)
def serve(detach: bool, log_file: str | None, recover_metadata: bool, **given: Any) -> None:
    """Run a broker, or several, until Ctrl-C or SIGTERM.

    The file is Kafka's server.properties, or a compose file whose Kafka, ZooKeeper and registry services it then
    stands in for. Flags beat --set, which beats the file. --set and --topic can be repeated.
    """
    if log_file is not None and not detach:
        raise click.UsageError("--log-file needs --detach: in the foreground, logs go to standard error")
    flags = Flags(**given)
    serving = replace(flags.serving(), recovers_metadata=recover_metadata)
    if detach:
        from odradek.cli.detach import Job, start_detached

        start_detached(Job(serving, flags.log_level, flags.log_format), Path(log_file) if log_file else None)
    else:
        from odradek.cli.serving import run_hosting, serve_until_stopped

        run_hosting(partial(serve_until_stopped, serving))
