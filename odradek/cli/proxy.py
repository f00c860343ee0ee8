"""`odradek proxy`: its flags."""

from __future__ import annotations

from typing import TYPE_CHECKING

import click

from odradek.cli.bootstrap import read_addresses
from odradek.cli.command_config import command_config_option
from odradek.cli.findings import fail_on_option, ignore_option
from odradek.cli.logs import log_to_stderr
from odradek.cli.stale_ready_file import remove_if_stale

if TYPE_CHECKING:
    from odradek.broker.security.client_side import ClientSecurity
    from odradek.commands.findings import Severity


def _read_apis(_: click.Context, __: click.Parameter, texts: tuple[str, ...]) -> frozenset[str]:
    if not texts:
        return frozenset()
    from odradek.wire.apis import APIS

    known = {api.name.lower(): api.name for api in APIS.values()}
    names = [name.strip() for text in texts for name in text.split(",") if name.strip()]
    for name in names:
        if name.lower() not in known:
            raise click.BadParameter(f"{name!r} is not the name of an API, such as Produce or JoinGroup")
    return frozenset(known[name.lower()] for name in names)


@click.command()
@click.option(
    "--bootstrap-server", "brokers", required=True, metavar="HOST:PORT", callback=read_addresses, help="The cluster."
)
@click.option(
    "--port",
    type=click.IntRange(0, 65535),
    default=0,
    metavar="N",
    help="The first port; each further broker takes the next. By default, any free ones.",
)
@click.option("--host", default="localhost", metavar="HOST", help="Where to listen. Default: localhost.")
@click.option("--advertised-host", metavar="HOST", help="What clients are told. Default: the address they dialled.")
@click.option("--api", "only", multiple=True, metavar="NAME", callback=_read_apis, help="Print only these APIs.")
@click.option("--hide", multiple=True, metavar="NAME", callback=_read_apis, help="Do not print these APIs.")
@click.option("--quiet", is_flag=True, help="Print findings and no traffic.")
@click.option("--json", "as_json", is_flag=True, help="Print whole messages, one JSON object a line.")
@click.option("--ready-file", metavar="FILE", help="Write the proxy's address to this file, as JSON, once it listens.")
@fail_on_option
@ignore_option
@command_config_option
def proxy(
    brokers: list[tuple[str, int]],
    port: int,
    host: str,
    advertised_host: str | None,
    only: frozenset[str],
    hide: frozenset[str],
    quiet: bool,
    as_json: bool,
    ready_file: str | None,
    fail_on: Severity | None,
    ignored: list[str],
    security: ClientSecurity | None,
) -> None:
    """Stand in front of any Kafka cluster, and print its clients' traffic and mistakes until Ctrl-C or SIGTERM.

    With --command-config the proxy encrypts and logs in, and its clients connect in plaintext.
    """
    remove_if_stale(ready_file)
    if not host:
        raise click.UsageError("--host is empty")  # an unset shell variable, which must not mean "everywhere"
    from odradek.cli.proxying import Proxying, proxy_until_stopped
    from odradek.cli.transcript import JsonTranscript, TextTranscript

    log_to_stderr("info")
    transcript = (JsonTranscript if as_json else TextTranscript)(only, hide, quiet)
    findings = proxy_until_stopped(Proxying(brokers, host, port, advertised_host, ready_file, security, transcript))
    if fail_on and any(finding.is_at_least(fail_on) for finding in findings if finding.kind not in ignored):
        raise click.exceptions.Exit(1)
