"""`odradek run`: its command line."""

import sys
from functools import partial
from typing import TYPE_CHECKING, Any

import click
from msgspec.structs import replace

from odradek.cli.cluster_flags import Flags, cluster_flags
from odradek.cli.findings import fail_on_option, ignore_option
from odradek.cli.logs import log

if TYPE_CHECKING:
    from odradek.cli.serving import Serving
    from odradek.commands.findings import Severity


class SplitAtDashes(click.Command):
    """All after `--` is the command's, even what looks like a flag of ours or like our settings file."""

    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        at = args.index("--") if "--" in args else len(args)
        ours, command = args[:at], args[at + 1 :]
        if not command and not ctx.resilient_parsing and not set(ours) & set(ctx.help_option_names):
            raise click.UsageError("give the command after two dashes: odradek run -- npm test", ctx)
        left = super().parse_args(ctx, ours)
        ctx.params["command"] = command
        return left

    def collect_usage_pieces(self, ctx: click.Context) -> list[str]:
        return [*super().collect_usage_pieces(ctx), "-- COMMAND..."]


def _read_names(_: click.Context, __: click.Parameter, names: tuple[str, ...]) -> tuple[str, ...]:
    for name in names:
        if not name or "=" in name:
            raise click.BadParameter(f"expected the name of a variable, got {name!r}")
    return names


env_option = click.option(
    "--env", "names", multiple=True, metavar="NAME", callback=_read_names, help="Put the address in this variable too."
)


@click.command(cls=SplitAtDashes)
@cluster_flags(port="any, unless listeners is set", data_dir="a temporary folder", log_level="warning")
@env_option
@fail_on_option
@ignore_option
def run(
    command: list[str], names: tuple[str, ...], fail_on: "Severity | None", ignored: list[str], **given: Any
) -> None:
    """Run a command with a throwaway cluster, and exit as it does.

    The command finds the brokers in KAFKA_BOOTSTRAP_SERVERS. With the extra `http` installed, it finds the control
    address in ODRADEK_URL, and a token in ODRADEK_TOKEN if one is needed. With the extra `registry`, it finds a
    schema registry in SCHEMA_REGISTRY_URL.
    """
    from odradek.cli.around import run_around
    from odradek.cli.serving import run_hosting

    flags = Flags(**given)
    if fail_on and flags.no_journal:
        raise click.UsageError("--fail-on-findings and --no-journal exclude each other")
    sys.exit(run_hosting(partial(run_around, throwaway_serving(flags), command, names, fail_on, ignored)))


def throwaway_serving(flags: Flags) -> "Serving":
    """Fill in the defaults of a cluster that is there for one command."""
    from odradek.http.options import is_installed
    from odradek.http.registry import opening as registry

    flags.ephemeral = flags.ephemeral or flags.data_dir is None
    if flags.http_port is None and (is_installed() or flags.qualifies_http):
        flags.http_port = 0
    serving = replace(flags.serving(), makes_up_token=True)
    if serving.registry_port is None and registry.is_installed():
        serving = replace(serving, registry_port=0)
    if flags.port is None and "listeners" not in serving.config:
        serving = replace(serving, port=0)
    if flags.ephemeral and serving.config.keys() & {"log.dirs", "log.dir"}:
        log.warning("log.dirs is ignored: `odradek run` keeps data only with --data-dir")
    return serving
