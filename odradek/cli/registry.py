"""`odradek registry`: its flags."""

from __future__ import annotations

from pathlib import Path
from typing import TYPE_CHECKING

import click

from odradek.broker.settings.setting import BadSetting
from odradek.cli.bootstrap import read_addresses
from odradek.cli.command_config import command_config_option
from odradek.cli.logs import FORMATS, Fatal, log_to_stderr
from odradek.cli.stale_ready_file import remove_if_stale

if TYPE_CHECKING:
    from odradek.broker.security.client_side import ClientSecurity


@click.command()
@click.option(
    *("--bootstrap-server", "-b", "brokers"),
    required=True,
    envvar="KAFKA_BOOTSTRAP_SERVERS",
    metavar="HOST:PORT",
    callback=read_addresses,
    help="The cluster. Default: $KAFKA_BOOTSTRAP_SERVERS.",
)
@click.option("--port", type=click.IntRange(0, 65535), default=8081, metavar="N", help="Default: 8081, or 0 for any.")
@click.option("--topic", default="_schemas", metavar="NAME", help="Where schemas are kept. Default: _schemas.")
@command_config_option
@click.option("--user-file", metavar="FILE", help="Let in these users, as lines of NAME:PASSWORD, not the cluster's.")
@click.option("--ready-file", metavar="FILE", help="Write the URL to this file, as JSON, once it answers.")
@click.option("--log-format", type=click.Choice(FORMATS, case_sensitive=False), default="text", help="Default: text.")
def registry(
    brokers: list[tuple[str, int]],
    port: int,
    topic: str,
    security: ClientSecurity | None,
    user_file: str | None,
    ready_file: str | None,
    log_format: str,
) -> None:
    """Run a schema registry alone, on any Kafka cluster, until Ctrl-C or SIGTERM.

    It listens on loopback. If it must log in to the cluster, its clients must log in to it.
    """
    from odradek.cli.registry_alone import Alone, serve_alone
    from odradek.cli.serving import run_hosting

    remove_if_stale(ready_file)
    log_to_stderr("info", log_format)
    passwords = None if user_file is None else _read_passwords(user_file)
    alone = Alone(brokers, port, topic, security, passwords, Path(ready_file) if ready_file else None)
    run_hosting(lambda: serve_alone(alone))


def _read_passwords(name: str) -> dict[str, str]:
    from odradek.cli.user_file import read_users

    try:
        users = read_users(Path(name))
    except BadSetting as error:
        raise Fatal(str(error)) from None
    passwords = {user: password for user, password in users.items() if password}
    if not passwords or passwords != users:
        raise Fatal(f"{name} must have a user, and each needs a password")
    return passwords
