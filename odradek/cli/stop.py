"""`odradek stop`."""

from __future__ import annotations

import os
import socket
from contextlib import suppress
from typing import TYPE_CHECKING

import click

from odradek.cli.logs import Fatal, announce

if TYPE_CHECKING:
    from odradek.cli.detached_records import Record


@click.command()
@click.option("--port", type=click.IntRange(1, 65535), metavar="N", help="The server with a broker on this port.")
@click.option("--data-dir", metavar="DIR", help="The server with this data folder.")
@click.option("--ready-file", metavar="FILE", help="The server that wrote this ready file.")
@click.option("--all", "everything", is_flag=True, help="All that you have detached, from any folder.")
@click.option("--timeout", type=click.IntRange(1, 86400), default=60, metavar="SECONDS", help="Default: 60.")
def stop(port: int | None, data_dir: str | None, ready_file: str | None, everything: bool, timeout: int) -> None:
    """Stop what `serve --detach` started, and wait until it has gone.

    With no flag, that is every server started from the current folder. If none runs anywhere, that is no error.
    """
    from odradek.cli.detached_records import path_key, read_records

    is_named = (port, data_dir, ready_file) != (None, None, None)
    if everything and is_named:
        raise click.UsageError("--all excludes --port, --data-dir and --ready-file")

    def is_meant(record: Record) -> bool:
        if not is_named:
            return everything or record.started_in == path_key(".")
        return (
            (port is None or f":{port}," in f"{record.bootstrap_servers},")
            and (data_dir is None or record.data_dir == path_key(data_dir))
            and (ready_file is None or record.ready_file == path_key(ready_file))
        )

    records = read_records()
    meant = [record for record in records if is_meant(record)]
    if stuck := [record for record in meant if not _stop(record, timeout)]:
        raise Fatal(f"after {timeout} s there is no answer, or no end, from {_listed(stuck)}. No signal was sent")
    if records and not meant:
        raise Fatal(f"no detached server fits. Choose with --port or --all from {_listed(records)}")
    if not records:
        announce(["No detached server is running."])


def _listed(records: list[Record]) -> str:
    return "; ".join(
        f"{record.bootstrap_servers} (process {record.pid}, started in {os.fsdecode(record.started_in)})"
        for record in records
    )


def _stop(record: Record, timeout_s: int) -> bool:
    """Whether it has gone."""
    from odradek.cli.detached_records import STOP_HOST, log_path, record_path

    was_running = False
    try:
        with (
            suppress(ConnectionError),
            socket.create_connection((STOP_HOST, record.stop_port), timeout_s) as line,
            line.makefile("rb") as said,
        ):
            if said.read(len(record.id)) == record.id.encode():  # else the port has gone to another program
                line.sendall(record.secret.encode())
                was_running = True
                if not said.read(1):
                    raise Fatal(f"{_listed([record])} did not accept the secret in {record_path(record.id)}")
                said.read()
    except TimeoutError:
        return False
    record_path(record.id).unlink(missing_ok=True)
    outcome = "Stopped Odradek" if was_running else "Odradek was no longer running"
    kept_log = log_path(record.id)
    if was_running and kept_log.exists() and os.name == "nt":  # there a process cannot remove its own open log
        kept_log.unlink()
    announce([f"{outcome} at {record.bootstrap_servers}" + (f". Its log: {kept_log}" if kept_log.exists() else "")])
    return True
