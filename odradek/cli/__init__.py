"""The `odradek` command. Each subcommand is one module, and imports what is heavy only when it runs."""

from importlib import import_module

import click

_COMMANDS = ("serve", "run", "explore", "grade", "stop", "adopt", "proxy", "registry", "conform")
_TOOLS = (
    "topics",
    "produce",
    "consume",
    "groups",
    "configs",
    "acls",
    "users",
    "quotas",
    "status",
    "faults",
    "schemas",
    "dump-log",
    "completion",
)


class _Commands(click.Group):
    """Loads a command only when it is named, so that none pays for the others."""

    def list_commands(self, ctx: click.Context) -> list[str]:
        return sorted([*_COMMANDS, *_TOOLS])

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if cmd_name not in self.list_commands(ctx):
            return None
        package = "odradek.cli.tools" if cmd_name in _TOOLS else "odradek.cli"
        name = cmd_name.replace("-", "_")
        command: click.Command = getattr(import_module(f"{package}.{name}"), name)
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
