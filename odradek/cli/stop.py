"""`odradek stop`."""

import io
import os
import socket
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress

import click

from odradek.cli.detached_records import STOP_HOST, Record, log_path, path_key, read_records, record_path
from odradek.cli.logs import Fatal, announce

_PROBE_TIMEOUT_S = 2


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
    if meant:
        return
    if others := [record for record in records if _may_be_running(record)]:
        raise Fatal(f"no detached server fits. Choose with --port or --all from {_listed(others)}")
    announce(["No detached server is running."])


def _listed(records: list[Record]) -> str:
    return "; ".join(
        f"{record.bootstrap_servers} (process {record.pid}, started in {os.fsdecode(record.started_in)})"
        for record in records
    )


@contextmanager
def _connect(record: Record, timeout_s: float) -> Iterator[io.BufferedRWPair | None]:
    """Connect to a server's stop port. Gives None if it has died, whoever has its port. Raises TimeoutError."""
    with ExitStack() as stack:
        greeted = None
        with suppress(ConnectionError):
            connection = stack.enter_context(socket.create_connection((STOP_HOST, record.stop_port), timeout_s))
            stream = stack.enter_context(connection.makefile("rwb"))
            if stream.read(len(record.id)) == record.id.encode():
                greeted = stream
        yield greeted


def _may_be_running(record: Record) -> bool:
    with suppress(TimeoutError), _connect(record, _PROBE_TIMEOUT_S) as stream:
        return stream is not None
    return True


def _stop(record: Record, timeout_s: int) -> bool:
    """Stop a server, and return whether it has gone."""
    try:
        with suppress(ConnectionError), _connect(record, timeout_s) as stream:
            if stream:
                stream.write(record.secret.encode())
                stream.flush()
                if not stream.read():  # which returns when the process has ended
                    raise Fatal(f"{_listed([record])} did not accept the secret in {record_path(record.id)}")
    except TimeoutError:
        return False
    record_path(record.id).unlink(missing_ok=True)
    outcome = "Stopped Odradek" if stream else "Odradek was no longer running"
    log = log_path(record.id)
    if stream and os.name == "nt":  # there a process cannot remove its own open log
        with suppress(OSError):
            log.unlink()
    announce([f"{outcome} at {record.bootstrap_servers}" + (f". Its log: {log}" if log.exists() else "")])
    return True
