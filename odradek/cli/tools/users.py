"""`odradek users`: lists SCRAM users, sets their passwords and deletes them."""

import sys
from pathlib import Path
from typing import Any

import click

from odradek.broker.security.sasl.scram import MAX_ITERATIONS, MIN_ITERATIONS
from odradek.broker.settings.setting import BadSetting
from odradek.broker.settings.text import LINE_END, require_decodable
from odradek.cli.tools.flags import json_option, names_from
from odradek.cli.tools.running import Failures, connected
from odradek.cli.tools.spelling import ToolWithVerbs
from odradek.cli.tools.terminal import note, say, say_json, show
from odradek.cli.tools.user_files import read_text
from odradek.cli.user_file import read_users
from odradek.client.cluster_client import ClusterClient
from odradek.client.errors import Failure
from odradek.client.users import MECHANISMS, delete_credential, list_users, set_password

_names = click.argument("names", metavar="[USER]...", nargs=-1)
_mechanism = click.option(
    "--mechanism", multiple=True, type=click.Choice(MECHANISMS, case_sensitive=False), help="Default: both."
)


@click.group(cls=ToolWithVerbs)
def users() -> None:
    """List, set and delete the users who log in by SCRAM."""


@users.command("list")
@_names
@json_option
@connected()
async def list_(cluster: ClusterClient, **flags: Any) -> None:
    """List users with their mechanisms."""
    names, failures = names_from(flags["names"], [], "user", required=False), Failures()
    await cluster.open()
    found = await list_users(cluster, names)
    for name in names:
        if name not in found:
            failures.fail(Failure(f"user {name!r} does not exist"))
    rows = [{"user": name, "mechanism": one, "iterations": n} for name, own in found.items() for one, n in own.items()]
    show(rows, flags["as_json"], "There is no such user.")
    failures.exit()


@users.command("set")
@click.argument("name", metavar="[USER]", required=False)
@click.argument("stray", metavar="", nargs=-1)  # click would quote it in its refusal
@click.option("--password-file", metavar="FILE", help="It holds the password alone. Default: ask, or read a pipe.")
@click.option("--user-file", metavar="FILE", help="Lines of NAME:PASSWORD, as for `serve`, in place of USER.")
@_mechanism
@click.option(
    "--iterations",
    type=click.IntRange(MIN_ITERATIONS, MAX_ITERATIONS),
    default=MIN_ITERATIONS,
    metavar="N",
    help="Of the hash. Default: 4096.",
)
@json_option
@connected(before=lambda flags: flags.update(passwords=_passwords(flags)))
async def set_(cluster: ClusterClient, **flags: Any) -> None:
    """Create a user, or change a password. No flag takes the password itself, which `ps` would show."""
    await cluster.open()
    existing, failures, rows = await list_users(cluster), Failures(), []
    mechanisms = list(dict.fromkeys(flags["mechanism"] or MECHANISMS))
    for name, password in flags["passwords"].items():
        with failures.alone():
            for mechanism in mechanisms:
                await set_password(cluster, name, password, mechanism, flags["iterations"])
            rows.append({"user": name, "result": "changed" if name in existing else "created"})
            if not flags["as_json"]:
                say(f"Changed the password of user {name}." if name in existing else f"Created user {name}.")
            for other in existing.get(name, {}).keys() - mechanisms:
                note(f"User {name} can still log in by {other}, with the password that it had.")
    if flags["as_json"]:
        say_json(rows)
    failures.exit()


def _passwords(flags: dict[str, Any]) -> dict[str, str | None]:
    name, file = flags["name"], flags["password_file"]
    if flags["stray"]:
        raise click.UsageError("Name one user. The password comes from the prompt, a pipe or --password-file.")
    if flags["user_file"] is not None:
        if name is not None or file is not None:
            raise click.UsageError("--user-file has the names and the passwords.")
        try:
            return read_users(Path(flags["user_file"]))
        except BadSetting as error:
            raise Failure(str(error)) from None
    if not name:
        raise click.UsageError("Name a user, or give --user-file.")
    if file is None and sys.stdin.isatty():
        return {name: click.prompt("Password", hide_input=True, confirmation_prompt=True, err=True)}
    lines = [line.strip() for line in LINE_END.split(read_text(file or "-")) if line.strip()]
    if len(lines) != 1 or "\0" in lines[0]:
        raise Failure(f"{file or 'the input'} must hold one line of text, with the password")
    try:
        return {name: require_decodable(lines[0])}
    except UnicodeError as error:
        raise Failure(f"{file or 'the input'} {error}") from None


@users.command()
@_names
@_mechanism
@click.option("--if-exists", is_flag=True, help="A missing user is no error.")
@json_option
@connected()
async def delete(cluster: ClusterClient, **flags: Any) -> None:
    """Delete users' passwords. Their ACLs and quotas stay, and so do connections that have logged in."""
    if not (names := names_from(flags["names"], [], "user", required=False)):
        raise click.UsageError("Name a user.")
    await cluster.open()
    existing, failures, rows = await list_users(cluster, names), Failures(), []
    for name in names:
        with failures.alone():
            mechanisms = [one for one in existing.get(name, ()) if one in (flags["mechanism"] or MECHANISMS)]
            if not mechanisms and not flags["if_exists"]:
                raise Failure(f"user {name!r} {'has no such credential' if name in existing else 'does not exist'}")
            for mechanism in mechanisms:
                await delete_credential(cluster, name, mechanism)
            if mechanisms:
                rows.append({"user": name, "result": "deleted", "mechanisms": mechanisms})
                part = "" if len(mechanisms) == len(existing[name]) else f"the {mechanisms[0]} password of "
                say(*[f"Deleted {part}user {name}."] * (not flags["as_json"]))
    if flags["as_json"]:
        say_json(rows)
    failures.exit()
