"""`odradek quotas`: lists, sets and deletes the quotas of users, client ids and addresses."""

import math
from collections.abc import Callable, Mapping
from typing import Any

import click

from odradek.broker.requests.quotas.entities import CLIENT_ID, IP, USER, Entity
from odradek.cli.tools.flags import json_option, read_pairs
from odradek.cli.tools.running import connected
from odradek.cli.tools.spelling import ToolWithVerbs
from odradek.cli.tools.terminal import say, say_json, show
from odradek.client.cluster_client import ClusterClient
from odradek.client.errors import Failure
from odradek.client.quotas import alter_quotas, entity_text, list_quotas

_KINDS = {"user": USER, "client": CLIENT_ID, "ip": IP}


def entity_options(command: Callable[..., None]) -> Callable[..., None]:
    for flag, noun in (("ip", "address"), ("client", "client id"), ("user", "user")):
        click.option(f"--{flag}-defaults", is_flag=True, help=f"Each {noun} that has no quota of its own.")(command)
        click.option(f"--{flag}", metavar=noun.split()[-1].upper(), help=f"This {noun}.")(command)
    return command


def entity_from(flags: Mapping[str, Any]) -> Entity:
    parts = {}
    for flag, kind in _KINDS.items():
        if flags[flag] == "" or (flags[flag] and flags[f"{flag}_defaults"]):
            raise click.UsageError(f"Give either a name with --{flag}, or --{flag}-defaults.")
        if flags[flag] or flags[f"{flag}_defaults"]:
            parts[kind] = flags[flag]
    return tuple(sorted(parts.items()))


def read_rate(name: str, text: str) -> float:
    try:
        if math.isfinite(rate := float(text)):
            return rate
    except ValueError:
        pass
    raise click.UsageError(f"{name} is {text!r}: expected a number.")


def show_quotas(found: Mapping[Entity, Mapping[str, float]], as_json: bool) -> None:
    """In JSON a default has the name null, which a table could not tell from a part that the entity lacks."""
    rows = [
        {
            "entity": dict(entity) if as_json else entity_text(entity),
            "quota": name,
            "value": int(rate) if rate % 1 == 0 else rate,
        }
        for entity, rates in found.items()
        for name, rate in rates.items()
    ]
    show(rows, as_json, "There is no such quota.")


@click.group(cls=ToolWithVerbs)
def quotas() -> None:
    """List, set and delete quotas.

    Users and client ids have producer_byte_rate, consumer_byte_rate, request_percentage and controller_mutation_rate.
    Addresses have connection_creation_rate.
    """


@quotas.command("list")
@entity_options
@json_option
@connected()
async def list_(cluster: ClusterClient, **flags: Any) -> None:
    """List all quotas, or those that name a user, a client id or an address."""
    wanted = set(entity_from(flags))
    await cluster.open()
    show_quotas(
        {one: rates for one, rates in (await list_quotas(cluster)).items() if wanted <= set(one)}, flags["as_json"]
    )


@quotas.command("set")
@click.argument("rates", metavar="QUOTA=VALUE...", nargs=-1, required=True, callback=read_pairs)
@entity_options
@json_option
@connected()
async def set_(cluster: ClusterClient, **flags: Any) -> None:
    """Set quotas, as in `odradek quotas set --user ada producer_byte_rate=1048576`."""
    entity, rates = _one_entity(flags), {name: read_rate(name, text) for name, text in flags["rates"].items()}
    await cluster.open()
    await alter_quotas(cluster, entity, rates)
    _report("set", entity, list(rates), flags["as_json"])


@quotas.command()
@click.argument("names", metavar="[QUOTA]...", nargs=-1)
@entity_options
@json_option
@connected()
async def delete(cluster: ClusterClient, **flags: Any) -> None:
    """Delete some quotas of one entity, or all of them."""
    entity = _one_entity(flags)
    await cluster.open()
    rates = (await list_quotas(cluster)).get(entity, {})
    names = list(dict.fromkeys(flags["names"] or rates))
    if not names or not rates.keys() >= set(names):
        raise Failure(
            f"{entity_text(entity)} has no quota {' '.join(name for name in names if name not in rates)}".strip()
        )
    await alter_quotas(cluster, entity, dict.fromkeys(names))
    _report("deleted", entity, names, flags["as_json"])


def _one_entity(flags: dict[str, Any]) -> Entity:
    if not (entity := entity_from(flags)):
        raise click.UsageError("Say whose quota, as with --user, --client, --ip or --user-defaults.")
    return entity


def _report(result: str, entity: Entity, names: list[str], as_json: bool) -> None:
    if as_json:
        say_json([{"entity": dict(entity), "quota": name, "result": result} for name in names])
    else:
        say(f"{result.title()} {', '.join(names)} of {entity_text(entity)}.")
