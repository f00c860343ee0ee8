"""The `odradek` command. Each subcommand is one module, and imports what is heavy only when it runs."""

from importlib import import_module

import click

from odradek.cli.conform import conform
from odradek.cli.proxy import proxy
from odradek.cli.run import run
from odradek.cli.serve import serve
from odradek.cli.stop import stop

_TOOLS = ("topics", "produce", "consume", "groups", "dump-log", "completion")


class _Commands(click.Group):
    """Loads a tool only when it is named, so that `serve` pays for none of them."""

    def list_commands(self, ctx: click.Context) -> list[str]:
        return sorted([*super().list_commands(ctx), *_TOOLS])

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if cmd_name not in _TOOLS:
            return super().get_command(ctx, cmd_name)
        name = cmd_name.replace("-", "_")
        command: click.Command = getattr(import_module(f"odradek.cli.tools.{name}"), name)
        return command


def _show_version(context: click.Context, _: click.Parameter, wanted: bool) -> None:
    """click's own option needs setuptools before click 8."""
    if wanted:
        from importlib.metadata import version

        click.echo(f"odradek {version('odradek')}")
        context.exit()


@click.group(cls=_Commands, context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 110})
@click.option(
    "--version", is_flag=True, is_eager=True, expose_value=False, callback=_show_version, help="Show the version."
)
def main() -> None:
    """Odradek is a Kafka broker. Start one with `odradek serve`."""


main.add_command(serve)
main.add_command(conform)
main.add_command(run)
main.add_command(stop)
main.add_command(proxy)
