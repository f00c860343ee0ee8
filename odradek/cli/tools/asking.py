"""Asking before a deletion whose extent the user has not spelt out."""

import sys
from collections.abc import Sequence

import click
import trio

from odradek.cli.tools.terminal import note
from odradek.client.errors import Failure

_MOST_SHOWN = 40

yes_option = click.option("--yes", "-y", is_flag=True, help="Do not ask first, as happens on a terminal.")


async def confirm(question: str, names: Sequence[str]) -> bool:
    """Show the names and ask. Raises Failure for any answer but yes, and gives False if nobody is there to ask."""
    if not names or not (sys.stdin.isatty() and sys.stderr.isatty()):
        return False
    for name in names[:_MOST_SHOWN]:
        note(f"  {name}")
    if len(names) > _MOST_SHOWN:
        note(f"  and {len(names) - _MOST_SHOWN:,} more")
    click.echo(f"{question} [y/N] ", err=True, nl=False)
    # In a thread and past Python's buffer, so that Ctrl-C ends the wait and the process.
    keyboard = getattr(sys.stdin.buffer, "raw", sys.stdin.buffer)
    answer = await trio.to_thread.run_sync(keyboard.readline, abandon_on_cancel=True)
    if answer.strip().lower() not in (b"y", b"yes"):
        raise Failure("nothing was deleted")
    return True
