"""The value of `--bootstrap-server`, which every command reads alike."""

import click

from odradek.client.addresses import Address, parse_addresses


def read_addresses(_: click.Context, __: click.Parameter, text: str | None) -> list[Address] | None:
    try:
        return None if text is None else parse_addresses(text)
    except ValueError as error:
        raise click.BadParameter(str(error)) from None
