"""Check a saved history again."""

import sys

import click
import msgspec

from odradek.history.checker import check
from odradek.history.events import AnyEvent, History


@click.command(help=__doc__)
@click.argument("file", type=click.File("rb"))
def main(file):
    try:
        history = History(msgspec.json.decode(file.read(), type=list[AnyEvent]))
    except msgspec.DecodeError as error:
        raise click.ClickException(f"{file.name} is not a history: {error}") from None
    violations = check(history)
    for violation in violations:
        click.echo(f"{violation.promise}: {violation.detail}")
    click.echo(f"{len(history.events)} events, {len(violations)} violations")
    sys.exit(1 if violations else 0)


if __name__ == "__main__":
    main()
