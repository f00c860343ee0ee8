"""`--command-config`, for every command that connects to a broker."""

from __future__ import annotations

from pathlib import Path
from typing import TYPE_CHECKING

import click

from odradek.broker.settings.setting import BadSetting
from odradek.cli.logs import printable

if TYPE_CHECKING:
    from odradek.broker.security.client_side import ClientSecurity


def _read(_: click.Context, __: click.Parameter, name: str | None) -> ClientSecurity | None:
    if name is None:
        return None
    from odradek.broker.security.client_side import ClientSecurity

    try:
        return ClientSecurity.from_file(Path(name))
    except BadSetting as error:
        raise click.BadParameter(printable(str(error))) from None


def with_security_properties(security: ClientSecurity | None, pairs: dict[str, str]) -> ClientSecurity | None:
    """Move the properties of TLS and SASL out of `pairs`, and lay them over those of the file."""
    from odradek.broker.security.client_file import as_java_properties
    from odradek.broker.security.client_side import ClientSecurity

    names = [name for name in pairs if name.startswith(("security.protocol", "ssl.", "sasl."))]
    if not names:
        return security
    given = (security.properties if security else {}) | {name: pairs.pop(name) for name in names}
    try:
        return ClientSecurity(as_java_properties(given))
    except BadSetting as error:
        raise click.UsageError(printable(str(error))) from None


# Gives the command an argument `security`, to pass on to `Client.connect`.
command_config_option = click.option(
    "--command-config",
    "security",
    metavar="FILE",
    callback=_read,
    envvar="ODRADEK_COMMAND_CONFIG",
    help="A client's properties file, Java's or librdkafka's, for a broker that needs TLS or SASL.",
)
